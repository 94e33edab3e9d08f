// Package sift drops rows from a Parquet file's columns. It takes levels, dictionary
// indexes and plain values from the pages as they are, and hands the live ones to package pages.
package sift

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
	"github.com/colcache/colcache/internal/twin/pages"
)

const (
	// MostBytes bounds the values of one column in one Group, which a footer only hints at.
	MostBytes = arrowtwin.GroupBytes * 3 / 2
	// levelBytes is about what any value or null takes while it is encoded.
	levelBytes = 8
	// mostRows bounds the dead rows of a Group too.
	mostRows = 8 * arrowtwin.GroupRows
)

// declined is for all that the file's own bytes make it impossible to go on with. A full reader may do better, or name the damage.
func declined(why string) error { return fmt.Errorf("%w: %s", arrowtwin.ErrDeclined, why) }

var (
	errShort    = declined("a page ends too soon")
	errLong     = declined("its values are far longer than its footer suggests")
	errRows     = declined("its pages do not add up to its rows")
	errPacking  = declined("a page does not unpack")
	errEncoding = declined("a page has an encoding that its footer does not list")
)

// File is a Parquet file whose row groups' chunks are known to lie within it.
type File struct {
	Content io.ReaderAt
	Footer  *metadata.FileMetaData

	held atomic.Int64 // by all its columns
}

// hold counts a buffer that the file gives the size of, before it is made.
func (f *File) hold(ctx context.Context, size, replaced int) error {
	return datafile.Fits(ctx, int64(size), f.held.Add(int64(size-replaced)))
}

// Group is a run of the file's rows, whose live ones make a row group.
type Group struct {
	Rows int
	// Live counts from the first of them, and is sorted.
	Live []int32
}

// Groups cuts the file's rows by its footer's sizes of these leaves, whatever its own row groups are.
// A Group is valid until the next.
func (f *File) Groups(leaves []int, deleted lake.Positions) iter.Seq[Group] {
	return func(yield func(Group) bool) {
		next := Group{Live: make([]int32, 0, min(f.Footer.NumRows, arrowtwin.GroupRows))}
		var position uint64
		var bytes int64
		for index, stored := range f.Footer.RowGroups {
			perRow := f.rowBytes(index, leaves)
			// The chunks of two large row groups are never held together.
			large := perRow > 0 && stored.NumRows > arrowtwin.GroupBytes/perRow
			for left := stored.NumRows; left > 0; left-- {
				if deleted == nil || !deleted.Contains(position) {
					next.Live = append(next.Live, int32(next.Rows))
				}
				position, next.Rows, bytes = position+1, next.Rows+1, bytes+perRow
				if len(next.Live) == arrowtwin.GroupRows || bytes >= arrowtwin.GroupBytes || next.Rows == mostRows || large && left == 1 {
					if !yield(next) {
						return
					}
					next, bytes = Group{Live: next.Live[:0]}, 0
				}
			}
		}
		if next.Rows > 0 {
			yield(next)
		}
	}
}

func (f *File) rowBytes(group int, leaves []int) (bytes int64) {
	stored := f.Footer.RowGroups[group]
	if stored.NumRows == 0 {
		return 0
	}
	for _, leaf := range leaves {
		chunk := stored.Columns[leaf].MetaData
		size := max(chunk.TotalUncompressedSize, chunk.TotalCompressedSize) / stored.NumRows
		bytes += max(min(size, MostBytes), levelBytes*min(chunk.NumValues/stored.NumRows, MostBytes))
	}
	return bytes
}

var kinds = map[parquet.Type]values.Kind{
	parquet.Types.Boolean: values.Boolean, parquet.Types.Int32: values.Integer, parquet.Types.Int64: values.BigInt,
	parquet.Types.Float: values.Real, parquet.Types.Double: values.Double, parquet.Types.ByteArray: values.Text,
}

// BIT_PACKED is how some writers list levels that a column does not have.
var encodings = []parquet.Encoding{
	parquet.Encodings.Plain, parquet.Encodings.PlainDict, parquet.Encodings.RLEDict, parquet.Encodings.RLE, parquet.Encodings.BitPacked,
}

// Column reads a leaf as shown, which has the same type and nesting. It gives nil if it cannot.
func (f *File) Column(leaf int, shown *schema.Column) *Column {
	const deepest = 255
	stored := f.Footer.Schema.Column(leaf)
	kind, known := kinds[shown.PhysicalType()]
	if _, date := shown.LogicalType().(schema.DateLogicalType); date {
		kind = values.Date // which keeps its dictionary
	}
	form, readable := formOf(stored, shown)
	// Package pages orders numbers with their signs.
	ordered := kind == values.Text || kind == values.Boolean || shown.SortOrder() == schema.SortSIGNED
	madeOptional := stored.MaxDefinitionLevel() == 0 && shown.MaxDefinitionLevel() == 1
	if !known || !readable || !ordered || !f.plainly(leaf) || shown.MaxDefinitionLevel() > deepest ||
		stored.MaxRepetitionLevel() != shown.MaxRepetitionLevel() || stored.MaxDefinitionLevel() != shown.MaxDefinitionLevel() && !madeOptional {
		return nil
	}
	return &Column{
		reader: reader{file: f, leaf: leaf, maxRep: uint32(stored.MaxRepetitionLevel()), maxDef: uint32(stored.MaxDefinitionLevel())},
		form:   form,
		shown:  pages.Leaf{Type: values.Type{Kind: kind}, MaxRep: uint8(shown.MaxRepetitionLevel()), MaxDef: uint8(shown.MaxDefinitionLevel())},
	}
}

// plainly reports whether the footer promises only encodings that can be sifted.
func (f *File) plainly(leaf int) bool {
	for _, group := range f.Footer.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		for _, encoding := range group.Columns[leaf].MetaData.Encodings {
			if !slices.Contains(encodings, parquet.Encoding(encoding)) {
				return false
			}
		}
	}
	return true
}
