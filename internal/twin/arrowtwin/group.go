package arrowtwin

import (
	"bytes"
	"context"
	"encoding/binary"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/twin/pages"
)

const (
	// Readers trust statistics by the writer's name and version.
	createdBy = "colcache version 1.0.0"
	// footerEnd is the footer's length and the magic.
	footerEnd = 8
	// A larger dictionary seldom pays, and trying for it is a third of the work.
	dictionaryBytes = 256 << 10
	tightZstdLevel  = 9
	tightPageBytes  = 8 << 20
)

// quick is what engines scan fastest.
func quick(more ...parquet.WriterProperty) *parquet.WriterProperties {
	return parquet.NewWriterProperties(append([]parquet.WriterProperty{
		parquet.WithCreatedBy(createdBy),
		parquet.WithRootRepetition(parquet.Repetitions.Required),
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithStoreDecimalAsInteger(true),
		parquet.WithDictionaryPageSizeLimit(dictionaryBytes),
	}, more...)...)
}

var quickProperties = quick()

// tight gives the ways to try on rows whose source is packed far better than quick packs it.
func tight(columns *schema.Schema) []*parquet.WriterProperties {
	zstd := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(tightZstdLevel),
		parquet.WithDataPageSize(tightPageBytes), parquet.WithDictionaryPageSizeLimit(tightPageBytes),
	}
	deltas := append(slices.Clone(zstd), parquet.WithDictionaryDefault(false))
	for _, column := range columns.Columns() {
		switch column.PhysicalType() {
		case parquet.Types.Int32, parquet.Types.Int64:
			deltas = append(deltas, parquet.WithEncodingFor(column.Path(), parquet.Encodings.DeltaBinaryPacked))
		case parquet.Types.ByteArray:
			deltas = append(deltas, parquet.WithEncodingFor(column.Path(), parquet.Encodings.DeltaByteArray))
		}
	}
	return []*parquet.WriterProperties{quick(zstd...), quick(deltas...)}
}

// Group is one encoded row group: the footer of a file that holds only it, and its chunks.
type Group struct {
	Footer *metadata.FileMetaData
	Chunks [][]byte
}

// EncodeGroup gives every column a dictionary where it can. Without batches it gives a footer with no row group.
func EncodeGroup(columns *arrow.Schema, batches ...arrow.RecordBatch) (Group, error) {
	for _, batch := range batches {
		for i, values := range batch.Columns() {
			if err := checkRequired(columns.Field(i), values); err != nil {
				return Group{}, err
			}
		}
	}
	return write(columns, batches, quickProperties)
}

func write(columns *arrow.Schema, batches []arrow.RecordBatch, properties *parquet.WriterProperties) (Group, error) {
	var out bytes.Buffer
	writer, err := pqarrow.NewFileWriter(columns, &out, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return Group{}, err
	}
	if err := writer.AppendKeyValueMetadata(pages.SparkVersionKey, pages.SparkVersion); err != nil {
		return Group{}, err
	}
	for _, batch := range batches {
		if err := writer.WriteBuffered(array.NewRecordBatch(columns, batch.Columns(), batch.NumRows())); err != nil {
			return Group{}, err
		}
	}
	if err := writer.Close(); err != nil {
		return Group{}, err
	}
	file := out.Bytes()
	end := len(file) - footerEnd
	footer, err := metadata.NewFileMetaData(file[end-int(binary.LittleEndian.Uint32(file[end:])):end], nil)
	if err != nil || len(batches) == 0 {
		return Group{Footer: footer}, err
	}
	encoded := Group{Footer: footer}
	for leaf, chunk := range footer.RowGroups[0].Columns {
		start := datafile.ChunkStart(footer, 0, leaf)
		encoded.Chunks = append(encoded.Chunks, file[start:start+chunk.MetaData.TotalCompressedSize])
		// The writer lists these in the order of a Go map.
		slices.Sort(chunk.MetaData.Encodings)
		chunk.MetaData.EncodingStats = nil
	}
	return encoded, nil
}

// encode makes one row group, its columns in parallel. With ways, each chunk is the smallest that any of them gives.
func (s *Shape) encode(ctx context.Context, group RowGroup, ways []*parquet.WriterProperties) (Group, error) {
	for i, column := range group.Columns {
		if err := checkRequired(s.Arrow.Field(i), column.Values...); err != nil {
			return Group{}, err
		}
	}
	columns := make([]Group, s.Arrow.NumFields())
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i := range group.Columns {
		if group.Columns[i].Chunks != nil {
			continue
		}
		work.Go(func() error {
			return flight.Recovering(func() (err error) {
				columns[i], err = datafile.OnWorker(ctx, func() (Group, error) { return encodeColumn(s.Arrow.Field(i), &group.Columns[i], ways) })
				return err
			})
		})
	}
	if err := work.Wait(); err != nil {
		return Group{}, err
	}
	return s.join(ctx, group, columns)
}

// join puts the columns that have chunks together with the written ones.
func (s *Shape) join(ctx context.Context, group RowGroup, written []Group) (whole Group, err error) {
	whole = written[0]
	if slices.ContainsFunc(group.Columns, func(c Column) bool { return c.Chunks != nil }) {
		if whole, err = datafile.OnWorker(ctx, func() (Group, error) { return s.settle(group) }); err != nil {
			return whole, err
		}
	}
	row := whole.Footer.RowGroups[0]
	for i, column := range written {
		if at := s.FirstLeaf(i); column.Footer != nil && column.Footer != whole.Footer {
			row.Columns, whole.Chunks = slices.Insert(row.Columns, at, column.Footer.RowGroups[0].Columns...), slices.Insert(whole.Chunks, at, column.Chunks...)
		}
	}
	return whole, nil
}

// encodeColumn gives a flat column its chunk, and writes any other.
func encodeColumn(field arrow.Field, given *Column, ways []*parquet.WriterProperties) (best Group, err error) {
	column, parts := arrow.NewSchema([]arrow.Field{field}, nil), given.Values
	alone := make([]arrow.RecordBatch, len(parts))
	for i, part := range parts {
		alone[i] = array.NewRecordBatch(column, parts[i:i+1], int64(part.Len()))
	}
	if ways == nil {
		if kind, ok := flatKind(parts); ok {
			given.Chunks = []pages.Bare{encodeFlat(field, kind, parts)}
			return Group{}, nil
		}
		ways = []*parquet.WriterProperties{quickProperties}
	}
	if best, err = write(column, alone, ways[0]); err != nil {
		return best, err
	}
	for _, way := range ways[1:] {
		other, err := write(column, alone, way)
		if err != nil {
			return other, err
		}
		for leaf, chunk := range other.Chunks {
			if len(chunk) < len(best.Chunks[leaf]) {
				best.Chunks[leaf], best.Footer.RowGroups[0].Columns[leaf] = chunk, other.Footer.RowGroups[0].Columns[leaf]
			}
		}
	}
	dropMisleadingBounds(best.Footer, alone)
	return best, nil
}

// SumUp sets a footer's totals from its chunks.
func SumUp(footer *metadata.FileMetaData) {
	footer.NumRows = 0
	for _, group := range footer.RowGroups {
		footer.NumRows += group.NumRows
		group.TotalByteSize, group.TotalCompressedSize, group.Ordinal, group.SortingColumns = 0, new(int64), nil, nil
		for _, chunk := range group.Columns {
			group.TotalByteSize += chunk.MetaData.TotalUncompressedSize
			*group.TotalCompressedSize += chunk.MetaData.TotalCompressedSize
		}
	}
}
