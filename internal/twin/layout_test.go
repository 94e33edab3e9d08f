package twin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// sample is a Parquet file from arrow-go's own writer, taken apart into a manifest and chunks.
type sample struct {
	manifest *Manifest
	chunks   [][][]byte
	values   [][][]int64
	filters  map[[2]int][]byte // by group and leaf, once they are read
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSample(t *testing.T, groups, columns, rows int) sample {
	t.Helper()
	var fields schema.FieldList
	for column := range columns {
		fields = append(fields, schema.NewInt64Node(fmt.Sprint("c", column), parquet.Repetitions.Required, -1))
	}
	var out bytes.Buffer
	writer := file.NewParquetWriter(&out, must(schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)),
		file.WithWriterProps(parquet.NewWriterProperties(parquet.WithDictionaryFor("c1", false))))
	s := sample{manifest: &Manifest{Version: "v", Segments: []int{0}}, values: make([][][]int64, groups), chunks: make([][][]byte, groups)}
	s.filters = map[[2]int][]byte{}
	random := rand.New(rand.NewPCG(3, 4))
	for group := range groups {
		rowGroup := must(writer.AppendRowGroupChecked())
		for range columns {
			values := make([]int64, rows)
			for i := range values {
				values[i] = random.Int64()
			}
			s.values[group] = append(s.values[group], values)
			must(must(rowGroup.NextColumn()).(*file.Int64ColumnChunkWriter).WriteBatch(values, nil, nil))
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	data := out.Bytes()
	s.manifest.Footer = data[len(data)-8-int(binary.LittleEndian.Uint32(data[len(data)-8:])) : len(data)-8]
	for group, rowGroup := range must(file.NewParquetReader(bytes.NewReader(data))).MetaData().RowGroups {
		entry := Group{Rows: rowGroup.NumRows}
		for _, column := range rowGroup.Columns {
			start := column.MetaData.DataPageOffset
			if column.MetaData.IsSetDictionaryPageOffset() {
				start = *column.MetaData.DictionaryPageOffset
			}
			chunk := data[start : start+column.MetaData.TotalCompressedSize]
			s.chunks[group] = append(s.chunks[group], chunk)
			entry.Chunks = append(entry.Chunks, ChunkOf(chunk))
		}
		s.manifest.Groups = append(s.manifest.Groups, entry)
	}
	return s
}

// render reads the whole twin in uneven steps, into dirty buffers.
func (s sample) render(layout *Layout) []byte {
	random := rand.New(rand.NewPCG(5, 6))
	var whole []byte
	for {
		buffer := bytes.Repeat([]byte{0xff}, 1+random.IntN(1<<random.IntN(20)))
		n := must(layout.ReadRanges(buffer, int64(len(whole)), func(group, column int, p []byte, offset int64) error {
			if leaf, ok := s.manifest.Filtered(column); ok {
				if s.filters[[2]int{group, leaf}] == nil {
					s.filters[[2]int{group, leaf}] = must(layout.Filters(leaf).Filters[group].Make(s.chunks[group][leaf]))
				}
				copy(p, s.filters[[2]int{group, leaf}][offset:])
			} else {
				copy(p, s.chunks[group][column][offset:])
			}
			return nil
		}))
		if whole = append(whole, buffer[:n]...); n < len(buffer) {
			return whole
		}
	}
}

func TestTwinHoldsEveryValueAtAnySlack(t *testing.T) {
	s := newSample(t, 5, 6, 5000)
	for _, slack := range []int64{-1, 0, 1000, 600 << 10, 5 << 20, 20 << 20, 40 << 20} {
		layout := must(CompactLayout(s.manifest))
		if slack >= 0 {
			layout = must(NewLayout(s.manifest, s.manifest.Needs()+slack))
		}
		whole := s.render(layout)
		if int64(len(whole)) != layout.Size() {
			t.Fatalf("slack %d: read %d of %d bytes", slack, len(whole), layout.Size())
		}
		reader := must(file.NewParquetReader(bytes.NewReader(whole)))
		for group, columns := range s.values {
			for column, want := range columns {
				got := make([]int64, len(want))
				_, _, err := must(reader.RowGroup(group).Column(column)).(*file.Int64ColumnChunkReader).ReadBatch(int64(len(got)), got, nil, nil)
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("slack %d: group %d, column %d differs (%v)", slack, group, column, err)
				}
			}
		}
		checkHoles(t, layout, whole)
	}
}

// checkHoles copies the twin as cp does, by seeking for data.
func checkHoles(t *testing.T, layout *Layout, whole []byte) {
	t.Helper()
	sparse, stored := make([]byte, len(whole)), int64(0)
	for offset := int64(0); offset < layout.Size(); {
		start := layout.NextData(offset)
		offset = layout.NextHole(start)
		stored += int64(copy(sparse[start:offset], whole[start:offset]))
	}
	if !bytes.Equal(sparse, whole) || stored != layout.Stored() {
		t.Errorf("a sparse copy took %d bytes of %d, or differs", stored, layout.Stored())
	}
}

func TestTooSmallADeclaredSizeIsRefused(t *testing.T) {
	m := newSample(t, 1, 2, 10).manifest
	if _, err := NewLayout(m, m.Needs()-1); !errors.Is(err, ErrNoRoom) {
		t.Errorf("got %v", err)
	}
}

func TestWideTablesKeepWideGapsBetweenColumns(t *testing.T) {
	m := &Manifest{}
	for range 12 {
		m.Groups = append(m.Groups, Group{Chunks: slices.Repeat([]Chunk{{Size: 150 << 10}}, 100)})
	}
	extents := place(m, 700<<20)
	for i, e := range extents[1:] {
		if gap := e.offset - extents[i].end(); gap < 0 || e.column != extents[i].column && gap < wideGap {
			t.Fatalf("%d bytes lie between %+v and %+v", gap, extents[i], e)
		}
	}
}
