package arrowtwin

import (
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin/pages"
)

const (
	// windowRows are added at a time, which keeps their cells in the CPU's cache.
	windowRows = 1024
	// spareBytes is the capacity that package pages wants after the values.
	spareBytes = 64
)

var flatKinds = map[arrow.Type]values.Kind{
	arrow.INT8: values.TinyInt, arrow.INT16: values.SmallInt, arrow.INT32: values.Integer, arrow.DATE32: values.Date,
	arrow.INT64: values.BigInt, arrow.TIMESTAMP: values.BigInt, arrow.TIME64: values.BigInt,
	arrow.FLOAT32: values.Real, arrow.FLOAT64: values.Double, arrow.STRING: values.Text, arrow.BINARY: values.Text,
}

// flatKind says how package pages stores a column, if it can. That is several times as fast as arrow-go's writer.
func flatKind(parts []arrow.Array) (values.Kind, bool) {
	const intDigits, longDigits = 9, 18
	if (Column{Values: parts}).ValueBytes() > math.MaxInt32/2 {
		return "", false
	}
	if decimal, ok := parts[0].DataType().(*arrow.Decimal128Type); ok {
		if decimal.Precision <= intDigits {
			return values.Integer, true
		}
		return values.BigInt, decimal.Precision <= longDigits
	}
	kind, ok := flatKinds[parts[0].DataType().ID()]
	return kind, ok
}

// flatRoom is the memory that one column is encoded in.
type flatRoom struct {
	pages.Scratch
	bytes []byte
	cells [windowRows]values.Span
}

var flatRooms = sync.Pool{New: func() any { return new(flatRoom) }}

func encodeFlat(column arrow.Field, kind values.Kind, parts []arrow.Array) pages.Bare {
	room := flatRooms.Get().(*flatRoom)
	defer flatRooms.Put(room)
	room.bytes = room.bytes[:0]
	starts := make([]int, len(parts))
	for i, part := range parts {
		starts[i], room.bytes = len(room.bytes), append(room.bytes, storedBytes(part)...)
	}
	room.bytes = append(room.bytes, make([]byte, spareBytes)...)[:len(room.bytes)]

	leaf := pages.Leaf{Type: values.Type{Kind: kind}}
	if column.Nullable {
		leaf.MaxDef = 1
	}
	encoder := pages.NewBinaryColumn(leaf, &room.Scratch)
	for i, part := range parts {
		for first := 0; first < part.Len(); first += windowRows {
			cells := room.cells[:min(windowRows, part.Len()-first)]
			locate(cells, part, first, starts[i])
			encoder.Values(room.bytes, addLevels(encoder, cells, part, first))
			encoder.EndRows()
		}
	}
	return encoder.FinishBare(room.bytes)
}

func storedBytes(part arrow.Array) []byte {
	if texts, ok := part.(array.BinaryLike); ok {
		return texts.ValueBytes()
	}
	width, data := part.DataType().(arrow.FixedWidthDataType).Bytes(), part.Data()
	return data.Buffers()[1].Bytes()[data.Offset()*width:][:data.Len()*width]
}

// locate finds the rows from first on, given where the part's stored bytes start. Of a decimal it takes the low word.
func locate(cells []values.Span, part arrow.Array, first, start int) {
	if texts, ok := part.(interface{ ValueOffsets() []int32 }); ok {
		offsets := texts.ValueOffsets()
		shift := int32(start) - offsets[0]
		for i, offset := range offsets[first:][:len(cells)] {
			cells[i] = values.Span{Start: offset + shift, Len: offsets[first+i+1] - offset}
		}
		return
	}
	width := part.DataType().(arrow.FixedWidthDataType).Bytes()
	for i := range cells {
		cells[i] = values.Span{Start: int32(start + (first+i)*width), Len: int32(min(width, 8))}
	}
}

// addLevels gives the cells that are not null.
func addLevels(encoder *pages.Column, cells []values.Span, part arrow.Array, first int) []values.Span {
	if part.NullN() == 0 {
		encoder.Levels(0, encoder.MaxDef, len(cells))
		return cells
	}
	kept, valid, at := cells[:0], part.NullBitmapBytes(), part.Data().Offset()+first
	for i, cell := range cells {
		level := valid[(at+i)>>3] >> ((at + i) & 7) & 1
		if encoder.Levels(0, level, 1); level != 0 {
			kept = append(kept, cell)
		}
	}
	return kept
}

// settle makes a group of the columns that have chunks, of which there is at least one.
func (s *Shape) settle(group RowGroup) (Group, error) {
	var fields []arrow.Field
	var bare []pages.Bare
	for i, column := range group.Columns {
		if column.Chunks != nil {
			fields, bare = append(fields, s.Arrow.Field(i)), append(bare, column.Chunks...)
		}
	}
	chunks := pages.Settle(bare)
	stored, err := pqarrow.ToParquet(arrow.NewSchema(fields, nil), quickProperties, pqarrow.DefaultWriterProps())
	if err != nil {
		return Group{}, err
	}
	footer, err := pages.FooterOf(stored)
	if err == nil {
		err = footer.Add(group.Rows, chunks)
	}
	var described *metadata.FileMetaData
	if err == nil {
		described, err = footer.Finish()
	}
	settled := Group{Footer: described}
	for _, chunk := range chunks {
		settled.Chunks = append(settled.Chunks, chunk.Bytes)
	}
	return settled, err
}
