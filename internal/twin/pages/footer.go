package pages

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	pq "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
)

// createdBy has the form that readers parse before they trust text statistics.
const createdBy = "colcache version 1.0.0 (build 1)"

const noFieldID = -1

// Spark goes by this mark alone to tell that old dates are in Parquet's own calendar, and not in that of Spark 2.
const SparkVersionKey, SparkVersion = "org.apache.spark.version", "3.1.0"

// Footer builds the metadata of a file whose chunks lie back to back after "PAR1".
type Footer struct {
	builder *metadata.FileMetaDataBuilder
	offset  int64
}

// NewFooter starts the footer for these columns.
func NewFooter(columns []schema.Field) (*Footer, error) {
	nodes, err := nodesOf(columns)
	if err != nil {
		return nil, err
	}
	root, err := pq.NewGroupNode("schema", parquet.Repetitions.Required, nodes, noFieldID)
	if err != nil {
		return nil, err
	}
	return FooterOf(pq.NewSchema(root))
}

// FooterOf starts the footer for a Parquet schema.
func FooterOf(columns *pq.Schema) (*Footer, error) {
	properties := parquet.NewWriterProperties(
		parquet.WithCreatedBy(createdBy), parquet.WithCompression(compress.Codecs.Snappy))
	builder := metadata.NewFileMetadataBuilder(columns, properties, nil)
	return &Footer{builder: builder, offset: 4}, builder.AppendKeyValueMetadata(SparkVersionKey, SparkVersion)
}

// Add appends a row group.
func (f *Footer) Add(rows int64, chunks []Chunk) error {
	group := f.builder.AppendRowGroup()
	group.SetNumRows(int(rows))
	for _, c := range chunks {
		column := group.NextColumnChunk()
		column.SetStats(metadata.EncodedStatistics{
			HasMin: c.min != nil, Min: c.min, HasMax: c.max != nil, Max: c.max,
			HasNullCount: true, NullCount: c.levels - c.present,
		})
		info := metadata.ChunkMetaInfo{
			NumValues: c.levels, IndexPageOffset: -1, DataPageOffset: f.offset + c.dictionarySize,
			CompressedSize: c.size, UncompressedSize: c.uncompressed,
		}
		stats := metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{}}
		if c.indexPages > 0 {
			info.DictPageOffset = f.offset
			stats.DictEncodingStats = map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
			stats.DataEncodingStats[parquet.Encodings.RLEDict] = c.indexPages
		}
		if c.plainPages > 0 {
			stats.DataEncodingStats[parquet.Encodings.Plain] = c.plainPages
		}
		if c.deltaPages > 0 {
			stats.DataEncodingStats[parquet.Encodings.DeltaBinaryPacked] = c.deltaPages
		}
		if err := column.Finish(info, c.indexPages > 0, false, stats); err != nil {
			return err
		}
		if !c.compressed {
			column.Contents().MetaData.Codec = 0 // uncompressed, in a type that cannot be named here
		}
		// The builder lists these in map order.
		if list := column.Contents().MetaData.EncodingStats; len(list) == 2 && list[0].Encoding > list[1].Encoding {
			list[0], list[1] = list[1], list[0]
		}
		f.offset += c.size
	}
	return group.Finish(0, 0)
}

// Finish returns the footer as a structure.
func (f *Footer) Finish() (*metadata.FileMetaData, error) { return f.builder.Finish() }

// Bytes returns the finished footer.
func (f *Footer) Bytes() ([]byte, error) {
	file, err := f.Finish()
	if err != nil {
		return nil, err
	}
	for _, group := range file.RowGroups {
		group.Ordinal = nil // optional, and too small for a large source
	}
	var out bytes.Buffer
	_, err = file.WriteTo(&out, nil)
	return out.Bytes(), err
}

func nodesOf(fields []schema.Field) (pq.FieldList, error) {
	nodes := make(pq.FieldList, len(fields))
	for i, field := range fields {
		var err error
		if nodes[i], err = nodeOf(field, parquet.Repetitions.Optional); err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return nodes, nil
}

func nodeOf(f schema.Field, repetition parquet.Repetition) (pq.Node, error) {
	if len(f.Children) == 0 {
		length := -1
		if f.IsWide() {
			length = wideBytes
		}
		return pq.NewPrimitiveNodeLogical(f.Name, repetition, logicalType(f.Type), physicalType(f.Type), length, noFieldID)
	}
	children, err := nodesOf(f.Children)
	if err != nil {
		return nil, err
	}
	if f.Kind == values.Struct {
		return pq.NewGroupNode(f.Name, repetition, children, noFieldID)
	}
	name, logical := "list", pq.NewListLogicalType()
	if f.Kind == values.Map {
		name, logical = "key_value", pq.MapLogicalType{}
		if children[0], err = nodeOf(f.Children[0], parquet.Repetitions.Required); err != nil {
			return nil, err
		}
	}
	repeated, err := pq.NewGroupNode(name, parquet.Repetitions.Repeated, children, noFieldID)
	if err != nil {
		return nil, err
	}
	return pq.NewGroupNodeLogical(f.Name, repetition, pq.FieldList{repeated}, logical, noFieldID)
}

func physicalType(t values.Type) parquet.Type {
	switch t.Kind {
	case values.Text, values.JSON, values.Binary:
		return parquet.Types.ByteArray
	case values.Boolean:
		return parquet.Types.Boolean
	case values.Double:
		return parquet.Types.Double
	case values.Real:
		return parquet.Types.Float
	case values.Integer, values.SmallInt, values.TinyInt, values.Date:
		return parquet.Types.Int32
	}
	switch {
	case t.Int96:
		return parquet.Types.Int96
	case t.IsWide():
		return parquet.Types.FixedLenByteArray
	case t.Kind == values.Decimal && t.Precision <= 9:
		return parquet.Types.Int32
	}
	return parquet.Types.Int64
}

func logicalType(t values.Type) pq.LogicalType {
	switch t.Kind {
	case values.Text, values.JSON:
		return pq.StringLogicalType{}
	case values.SmallInt:
		return pq.NewIntLogicalType(16, true)
	case values.TinyInt:
		return pq.NewIntLogicalType(8, true)
	case values.Decimal:
		return pq.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	case values.Date:
		return pq.DateLogicalType{}
	case values.Timestamp, values.TimestampTZ:
		if !t.Int96 {
			return pq.NewTimestampLogicalType(t.Kind == values.TimestampTZ, pq.TimeUnitMicros)
		}
	}
	return pq.NoLogicalType{}
}
