// Package arrowtwin encodes a stream of Arrow batches as a twin's row groups.
package arrowtwin

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/colcache/colcache/internal/twin/pages"
)

// EncoderVersion changes whenever the same batches would give other bytes.
const EncoderVersion = 7 + 1000*pages.PortableCompressor

// A twin is declared before its rows are read. The factor covers zstd turning
// into snappy, with room for gaps; the allowances cover files that are mostly metadata or runs.
const (
	sizeFactor    = 3
	tinyFactor    = 256
	tinyAllowance = 4 << 20
	baseAllowance = 64 << 10
	bytesPerLeaf  = 2 << 10
)

// Shape is the columns of some twins.
type Shape struct {
	Arrow   *arrow.Schema
	Parquet *schema.Schema
	// Key, unless nil, is the leaf column that always gets bloom filters.
	Key *int

	firstLeaves []int
}

// NewShape fails for columns that Parquet cannot hold. key is the field that always gets bloom filters, or negative.
func NewShape(columns *arrow.Schema, key int) (*Shape, error) {
	stored, err := pqarrow.ToParquet(columns, quick(), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, fmt.Errorf("the table's columns do not fit Parquet: %w", err)
	}
	if stored.NumColumns() == 0 {
		return nil, errors.New("the table has no columns")
	}
	s := &Shape{Arrow: columns, Parquet: stored}
	for leaf := range stored.NumColumns() {
		if leaf == 0 || stored.ColumnRoot(leaf) != stored.ColumnRoot(leaf-1) {
			s.firstLeaves = append(s.firstLeaves, leaf)
		}
	}
	if key >= 0 {
		s.Key = new(s.FirstLeaf(key))
	}
	return s, nil
}

// FirstLeaf is where a field's leaf columns begin.
func (s *Shape) FirstLeaf(field int) int { return s.firstLeaves[field] }

// Declare is the size of a twin with this many leaf columns, whose rows take these bytes in files of a packed format.
func Declare(bytes int64, leaves int) int64 {
	return sizeFactor*bytes + min(tinyFactor*bytes, tinyAllowance) + baseAllowance + bytesPerLeaf*int64(leaves)
}

// ChunkNames says what each chunk of a row group holds.
func (s *Shape) ChunkNames() []string {
	var names []string
	for _, column := range s.Parquet.Columns() {
		names = append(names, strings.Join(column.ColumnPath(), "."))
	}
	return names
}
