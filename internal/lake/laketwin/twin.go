// Package laketwin makes the virtual Parquet file of one slice of a lake table:
// by lending its data file's column chunks where that is enough, and otherwise
// by encoding its live rows.
package laketwin

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
)

// sliceVersion changes whenever the same slice would be lent or sifted as other bytes.
const sliceVersion = 2

// Shape is what the twins of one snapshot share.
type Shape struct {
	*arrowtwin.Shape
	Fields []lake.Field

	id string
}

// NewShape fails for fields that Parquet cannot hold.
func NewShape(fields []lake.Field, bloomColumn string) (*Shape, error) {
	bloom := slices.IndexFunc(fields, func(field lake.Field) bool { return field.Name == bloomColumn && field.Hashable() })
	shape, err := arrowtwin.NewShape(datafile.Schema(fields), bloom)
	if err != nil {
		return nil, err
	}
	return &Shape{shape, fields, digest.Of(fieldsID(fields), bloomColumn)}, nil
}

func fieldsID(fields []lake.Field) string {
	var parts []string
	for _, field := range fields {
		standIn := ""
		if field.Default != nil && field.Default.IsValid() {
			standIn = "=" + field.Default.String()
		}
		if field.Tick != 0 {
			standIn += " in " + field.Tick.String()
		}
		parts = append(parts, field.Name, field.Type.String(), strconv.FormatBool(field.Required), strconv.Itoa(field.ID),
			digest.Of(field.Stored...), standIn, fieldsID(field.Children))
	}
	return digest.Of(parts...)
}

// Twin is one version of a slice in one shape.
type Twin struct {
	Shape *Shape
	Slice lake.Slice
	// Version is a hash of all that decides the twin's bytes.
	Version string
	Tag     twin.Tag

	files lake.Files
}

// New reads nothing.
func New(files lake.Files, shape *Shape, slice lake.Slice) *Twin {
	size := arrowtwin.Declare(slice.Bytes, shape.Parquet.NumColumns())
	// A rewritten slice and a lent one differ in their bytes, even if their rows are the same.
	version := digest.Of(fmt.Sprint(arrowtwin.EncoderVersion, sliceVersion), shape.id, slice.Name, slice.Version,
		fmt.Sprint(slice.Bytes, slice.Merged != nil, slice.Deleted != nil))
	return &Twin{Shape: shape, Slice: slice, Version: version, Tag: twin.NewTag(version, size), files: files}
}

// Stream is the slice's live rows, for when its chunks cannot be lent.
func (t *Twin) Stream() arrowtwin.Stream {
	return arrowtwin.Stream{Shape: t.Shape.Shape, Size: t.Tag.Size(), Sifted: t.sifted, Rows: func(ctx context.Context) lake.Batches {
		return lake.LiveRows(ctx, t.files, t.Shape.Fields, t.Slice)
	}}
}

// Probe reads the slice's deletes or logs and its first rows, which is where most faults show.
func (t *Twin) Probe(ctx context.Context) error {
	for _, err := range t.Stream().Rows(ctx) {
		return err
	}
	return nil
}
