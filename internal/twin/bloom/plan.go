// Package bloom makes Parquet's bloom filters. Which chunks get one, and its size, follow from
// a footer alone, so a twin can declare them before any value is read.
package bloom

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	minBitset = 32
	maxBitset = 8 << 20
	// A smaller chunk is read as quickly as a filter.
	minChunkBytes = 32 << 10
	// A smaller dictionary, if it is also the lesser part of its chunk, has values that most chunks share.
	largeDictionary = 128 << 10
	// Where one in this many of the integers between a chunk's bounds is present, a filter seldom rules it out.
	denseSpan = 2
)

// Column is the filters of one leaf column.
type Column struct {
	Leaf    int
	Filters []Filter // by row group, some of which may have none
}

// Size is that of all its filters.
func (c Column) Size() (size int64) {
	for _, filter := range c.Filters {
		size += filter.Size()
	}
	return size
}

// Filter describes one chunk's filter, and how to read that chunk.
type Filter struct {
	Group int

	bitset               int64
	rows                 int64
	compressed, unpacked int64
	physical             parquet.Type
	repetition           parquet.Repetition
	codec                compress.Compression
}

// Size is that of its header and bits.
func (f Filter) Size() int64 { return int64(len(f.header())) + f.bitset }

// header is Parquet's BloomFilterHeader in Thrift's compact form: the size,
// then the first choice of three unions (split block, xxHash, uncompressed).
func (f Filter) header() []byte {
	const nextInt32, firstChoice, end = "\x15", "\x1c\x1c\x00\x00", "\x00"
	return append(binary.AppendVarint([]byte(nextInt32), f.bitset), firstChoice+firstChoice+firstChoice+end...)
}

// Plan gives a leaf's filters: one for each chunk where it is likely to pay, or for every chunk of a key.
func Plan(footer *metadata.FileMetaData, leaf int, key bool) Column {
	planned, column := Column{Leaf: leaf}, footer.Schema.Column(leaf)
	if !hashable(column) || !key && ascends(footer, leaf) {
		return planned
	}
	for group, row := range footer.RowGroups {
		chunk := row.Columns[leaf].MetaData
		f := Filter{
			Group: group, rows: chunk.NumValues, compressed: chunk.TotalCompressedSize, unpacked: chunk.TotalUncompressedSize,
			physical: column.PhysicalType(), repetition: column.SchemaNode().RepetitionType(), codec: compress.Compression(chunk.Codec),
		}
		if f.compressed > parquet.DefaultMaxCompressedPageSize || f.unpacked > parquet.DefaultMaxUncompressedPageSize {
			continue
		}
		keys := f.rows
		if chunk.Statistics != nil {
			keys -= chunk.Statistics.GetNullCount()
		}
		varied := f.compressed >= minChunkBytes
		if start := chunk.GetDictionaryPageOffset(); start > 0 {
			varied = varied && chunk.DataPageOffset-start >= min(largeDictionary, f.compressed/2)
		}
		if least, most := bounds(footer, group, leaf); f.physical != parquet.Types.ByteArray && least != nil {
			low, high := integer(least), integer(most)
			varied = varied && uint64(high-low)/denseSpan >= uint64(keys)
			if fits32(low) && fits32(high) {
				keys *= 2 // each is hashed at both widths
			}
		}
		if varied || key {
			// Some readers need a power of two. At 8 to 16 bits a key, between 3% and 0.1% of look-ups read a chunk in vain.
			f.bitset = 1 << bits.Len64(uint64(min(max(keys, minBitset), maxBitset)-1))
			planned.Filters = append(planned.Filters, f)
		}
	}
	return planned
}

// hashable is true of top-level text and signed integers of 32 and 64 bits, which all engines hash alike.
// DuckDB 1.5 hashes a blob's escaped text, and others have hashed decimals and small or unsigned integers at their own widths.
func hashable(column *schema.Column) bool {
	if len(column.ColumnPath()) > 1 || column.MaxRepetitionLevel() > 0 {
		return false
	}
	switch logical := column.LogicalType().(type) {
	case schema.StringLogicalType:
		return true
	case schema.IntLogicalType:
		return logical.IsSigned() && logical.BitWidth() >= 32
	case schema.NoLogicalType:
		return column.PhysicalType() == parquet.Types.Int32 || column.PhysicalType() == parquet.Types.Int64
	}
	return false
}

// ascends reports whether bounds alone lead an engine to the one or two chunks that may hold a value.
func ascends(footer *metadata.FileMetaData, leaf int) bool {
	compare := func(a, b []byte) int { return cmp.Compare(integer(a), integer(b)) }
	if footer.Schema.Column(leaf).PhysicalType() == parquet.Types.ByteArray {
		compare = bytes.Compare
	}
	step := min(2, len(footer.RowGroups)-1)
	for group := step; group < len(footer.RowGroups) && step > 0; group++ {
		_, before := bounds(footer, group-step, leaf)
		if after, _ := bounds(footer, group, leaf); before == nil || after == nil || compare(before, after) > 0 {
			return false
		}
	}
	return step > 0
}

// bounds gives nil unless the chunk has both.
func bounds(footer *metadata.FileMetaData, group, leaf int) (least, most []byte) {
	known := footer.RowGroups[group].Columns[leaf].MetaData.Statistics
	if known == nil || known.MinValue == nil || known.MaxValue == nil {
		return nil, nil
	}
	return known.MinValue, known.MaxValue
}

func integer(bound []byte) int64 {
	var padded [8]byte
	unused := 64 - 8*copy(padded[:], bound)
	return int64(binary.LittleEndian.Uint64(padded[:])) << unused >> unused
}

func fits32(value int64) bool { return math.MinInt32 <= value && value <= math.MaxInt32 }
