package laketwin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
)

// ErrMustEncode means that a twin cannot be made of its data file's chunks.
var ErrMustEncode = errors.New("it is encoded again")

// notStored marks a leaf that is not in the data file.
const notStored = -1

// Merges reports whether the slice has deletes or logs, so that Lend is no use.
func (t *Twin) Merges() bool { return t.Slice.Merged != nil || t.Slice.Deleted != nil }

// lender builds a Lent from the footer of its data file.
type lender struct {
	data   io.ReaderAt
	source *metadata.FileMetaData
	footer *metadata.FileMetaData
	leaves []int // for each leaf of the twin, that of the source, or notStored
	// required has the source's leaves that cannot hold a null, where the twin's can.
	required  map[int]bool
	constants constants
}

// Lend lays the twin out over the chunks of data, the slice's data file. It reads only
// its footer, and the columns that it stores as required where the twin has them optional.
func (t *Twin) Lend(ctx context.Context, data objstore.Object) (*Lent, error) {
	if t.Merges() {
		return nil, fmt.Errorf("%w: it has deletes or logs to merge", ErrMustEncode)
	}
	content := t.files.Open(ctx, data)
	if format, err := datafile.FormatOf(data.Key, content); err != nil {
		return nil, fmt.Errorf("%s: %w", data.Key, err)
	} else if format != datafile.Parquet {
		return nil, fmt.Errorf("%w: it is an %s file", ErrMustEncode, format)
	}
	reader, err := file.NewParquetReader(io.NewSectionReader(content, 0, data.Size))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", data.Key, err)
	}
	l := &lender{data: content, source: reader.MetaData(), required: map[int]bool{}, constants: constants{values: t.Slice.Constants}}
	if err := l.plan(t.Shape); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMustEncode, err)
	}
	lent := &Lent{Manifest: &twin.Manifest{Key: t.Shape.Key, KeyOnly: true}, data: data}
	for index, group := range l.source.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		if err := checkGroup(l.source, index, data.Size); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", data.Key, err)
		}
		if !l.isWidelyRead(index) {
			return nil, fmt.Errorf("%w: not every engine reads its codec or encoding", ErrMustEncode)
		}
		if err := l.addGroup(ctx, lent, index); err != nil {
			return nil, err
		}
	}
	if arrowtwin.SumUp(l.footer); l.footer.NumRows != l.source.NumRows {
		return nil, fmt.Errorf("%s is damaged: its footer counts %d rows, and its row groups %d", data.Key, l.source.NumRows, l.footer.NumRows)
	}
	if lent.Manifest.Footer, err = l.footer.Serialize(ctx); err != nil {
		return nil, err
	}
	if lent.Layout, err = twin.NewLayout(lent.Manifest, t.Tag.Size()); errors.Is(err, twin.ErrNoRoom) {
		err = fmt.Errorf("%w: its row groups are too many and too small", ErrMustEncode)
	}
	return lent, err
}

// plan finds each field's leaves, and starts the new footer.
func (l *lender) plan(shape *Shape) error {
	fields := shape.Fields
	stored, err := pqarrow.NewSchemaManifest(l.source.Schema, nil, nil)
	if err != nil {
		return err
	}
	positions := datafile.Locate(fields, datafile.StoredFields(stored.Fields))
	for i, field := range fields {
		if _, constant := l.constants.values[field.Name]; constant || positions[i] < 0 {
			l.constants.fields = append(l.constants.fields, field)
			l.leaves = append(l.leaves, slices.Repeat([]int{notStored}, countLeaves(field))...)
			continue
		}
		shown, column := shape.Arrow.Field(i), stored.Fields[positions[i]]
		if shown.Nullable && !column.Field.Nullable && len(column.Children) == 0 {
			shown.Nullable, l.required[column.ColIndex] = false, true
		}
		leaves, ok := match(field, shown, column)
		if !ok {
			return fmt.Errorf("column %q is stored as another type, or differs in whether it may be null", field.Name)
		}
		l.leaves = append(l.leaves, leaves...)
	}
	for leaf := range l.source.Schema.NumColumns() {
		if !keepsDates(l.source, stored, leaf) {
			return errors.New("it may have old dates in Spark's legacy calendar")
		}
	}
	if len(l.constants.fields) == len(fields) {
		return errors.New("the data file has none of the table's columns")
	}
	empty, err := arrowtwin.EncodeGroup(shape.Arrow)
	if err != nil {
		return err
	}
	l.footer = empty.Footer
	// Readers work around a writer's known faults by its name.
	l.footer.CreatedBy = l.source.CreatedBy
	return l.adoptPhysicalTypes()
}

// keepsDates is false for a leaf whose dates may have to be rebased.
func keepsDates(footer *metadata.FileMetaData, stored *pqarrow.SchemaManifest, leaf int) bool {
	calendar := datafile.CalendarOf(footer)
	column, err := stored.GetColumnField(leaf)
	for _, group := range footer.RowGroups {
		if err != nil || leaf >= len(group.Columns) {
			continue
		}
		var least []byte
		if meta := group.Columns[leaf].MetaData; meta != nil && meta.Statistics != nil {
			if least = meta.Statistics.MinValue; meta.Statistics.GetNullCount() == meta.NumValues {
				continue
			}
		}
		if !calendar.Keeps(column.Field.Type, least) {
			return false
		}
	}
	return true
}

func countLeaves(field lake.Field) (leaves int) {
	field.Type = storageOf(field.Type)
	for _, part := range field.Parts() {
		leaves += countLeaves(part)
	}
	return max(leaves, 1)
}

// adoptPhysicalTypes checks that the new schema reads the source's pages rightly. Decimals have several forms, and keep theirs.
func (l *lender) adoptPhysicalTypes() error {
	leaf := -1
	for _, element := range l.footer.FileMetaData.Schema {
		if element.Type == nil {
			continue
		}
		if leaf++; l.leaves[leaf] == notStored {
			continue
		}
		ours, theirs := l.footer.Schema.Column(leaf), l.source.Schema.Column(l.leaves[leaf])
		decimal := element.LogicalType != nil && element.LogicalType.IsSetDECIMAL()
		if ours.MaxDefinitionLevel() != theirs.MaxDefinitionLevel() && !l.required[l.leaves[leaf]] ||
			ours.MaxRepetitionLevel() != theirs.MaxRepetitionLevel() || ours.PhysicalType() != theirs.PhysicalType() && !decimal {
			return fmt.Errorf("column %q is stored in an older form", ours.Path())
		}
		assign(element.Type, int64(theirs.PhysicalType()))
		if element.TypeLength = nil; theirs.TypeLength() > 0 {
			element.TypeLength = new(int32(theirs.TypeLength()))
		}
	}
	return nil
}

// assign sets one of the footer's enums, whose types arrow-go does not export.
func assign[T ~int64](enum *T, value int64) { *enum = T(value) }

// checkGroup makes sure that a row group's chunks lie in the file.
func checkGroup(footer *metadata.FileMetaData, index int, size int64) error {
	group := footer.RowGroups[index]
	if group.NumRows < 0 || len(group.Columns) != footer.Schema.NumColumns() {
		return fmt.Errorf("row group %d does not fit its schema", index)
	}
	for leaf, chunk := range group.Columns {
		if chunk.MetaData == nil || chunk.GetFilePath() != "" || chunk.CryptoMetadata != nil {
			return fmt.Errorf("column %d of row group %d is encrypted or kept elsewhere", leaf, index)
		}
		start, length := datafile.ChunkStart(footer, index, leaf), chunk.MetaData.TotalCompressedSize
		if start <= 0 || length <= 0 || length > size-start || chunk.MetaData.NumValues < group.NumRows {
			return fmt.Errorf("column %d of row group %d is not all there", leaf, index)
		}
	}
	return nil
}

// isWidelyRead is false for Hadoop's LZ4, which DuckDB refuses, and for prefixed chunks, which Polars does.
func (l *lender) isWidelyRead(index int) bool {
	return !slices.ContainsFunc(l.leaves, func(leaf int) bool {
		return leaf != notStored && (datafile.IsPrefixed(l.source, index, leaf) ||
			compress.Compression(l.source.RowGroups[index].Columns[leaf].MetaData.Codec) == compress.Codecs.Lz4)
	})
}

func (l *lender) addGroup(ctx context.Context, lent *Lent, index int) error {
	ours := *l.source.RowGroups[index]
	var made arrowtwin.Group
	if len(l.constants.fields) > 0 {
		var err error
		if made, err = l.constants.group(ctx, ours.NumRows); err != nil {
			return fmt.Errorf("%s: %w", lent.data.Key, err)
		}
	}
	ours.Columns = nil
	var pieces []piece
	nextMade := 0
	for leaf, from := range l.leaves {
		if from == notStored {
			pieces = append(pieces, piece{}.with(madeSpan(slices.Clone(made.Chunks[nextMade]))))
			ours.Columns = append(ours.Columns, made.Footer.RowGroups[0].Columns[nextMade])
			nextMade++
			continue
		}
		chunk, err := l.chunk(index, from)
		if err != nil {
			return fmt.Errorf("%s: column %q: %w", lent.data.Key, l.source.Schema.Column(from).Path(), err)
		}
		pieces = append(pieces, chunk)
		l.detach(index, from, l.footer.Schema.Column(leaf).ColumnPath())
		ours.Columns = append(ours.Columns, l.source.RowGroups[index].Columns[from])
	}
	described := twin.Group{Rows: ours.NumRows}
	for _, chunk := range ours.Columns {
		described.Chunks = append(described.Chunks, twin.Chunk{Size: chunk.MetaData.TotalCompressedSize})
	}
	l.footer.RowGroups = append(l.footer.RowGroups, &ours)
	lent.Manifest.Groups, lent.pieces = append(lent.Manifest.Groups, described), append(lent.pieces, pieces)
	return nil
}

func (l *lender) chunk(group, leaf int) (piece, error) {
	if l.required[leaf] {
		return l.makeOptional(group, leaf)
	}
	return piece{}.with(span{start: datafile.ChunkStart(l.source, group, leaf), length: l.source.RowGroups[group].Columns[leaf].MetaData.TotalCompressedSize}), nil
}

// detach renames a source chunk, and drops what points to other parts of its file.
func (l *lender) detach(index, leaf int, path []string) {
	chunk := l.source.RowGroups[index].Columns[leaf]
	chunk.OffsetIndexOffset, chunk.OffsetIndexLength, chunk.ColumnIndexOffset, chunk.ColumnIndexLength = nil, nil, nil, nil
	meta := chunk.MetaData
	meta.PathInSchema, meta.IndexPageOffset, meta.BloomFilterOffset, meta.BloomFilterLength = path, nil, nil, nil
	if datafile.ChunkStart(l.source, index, leaf) == meta.DataPageOffset {
		meta.DictionaryPageOffset = nil
	}
	// The new footer says that bounds follow each type's order, which the source may not have said.
	if orders := l.source.ColumnOrders; meta.Statistics != nil && (leaf >= len(orders) || !orders[leaf].IsSetTYPE_ORDER()) {
		meta.Statistics.MinValue, meta.Statistics.MaxValue = nil, nil
	}
}
