package arrowtwin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/pages"
)

// A row group ends with the batch that brings it to either bound.
const (
	GroupRows  = 240 << 10
	GroupBytes = 32 << 20
)

// ErrDeclined means that a stream's rows cannot be sifted, for a reason that lies in its files alone.
var ErrDeclined = errors.New("it cannot be sifted")

// RowGroup is some rows, by the shape's fields.
type RowGroup struct {
	Rows    int64
	Columns []Column
}

// Column has either values to encode, or the chunks of its leaves.
type Column struct {
	Values []arrow.Array
	Chunks []pages.Bare
}

// RowGroups stops after an error.
type RowGroups = iter.Seq2[RowGroup, error]

// Stream is the rows of one twin.
type Stream struct {
	Shape *Shape
	// Size is the twin's declared size.
	Size int64
	// Rows yields the same batches every time, in the shape's types. They stay valid for ever.
	Rows func(context.Context) datafile.Batches
	// Sifted, unless nil, is a quicker way to the same rows. It may end with ErrDeclined.
	Sifted func(context.Context) RowGroups
}

// origin is how a manifest was made.
type origin struct {
	Sifted bool `json:"sifted,omitempty"`
	Tight  bool `json:"tight,omitempty"`
}

// Convert encodes the rows. If they outgrow the declared size, it starts again and packs them tightly.
func (s Stream) Convert(ctx context.Context, sink twin.Sink) (*twin.Manifest, error) {
	manifest, err := s.encode(ctx, origin{Sifted: s.Sifted != nil}, sink)
	if errors.Is(err, ErrDeclined) {
		manifest, err = s.encode(ctx, origin{}, sink)
	}
	if errors.Is(err, twin.ErrNoRoom) {
		manifest, err = s.encode(ctx, origin{Tight: true}, sink)
	}
	return manifest, err
}

// Accept takes any manifest that fits: the entry's version covers all else.
func (s Stream) Accept(_ context.Context, manifest *twin.Manifest) error {
	if manifest.Needs() > s.Size {
		return twin.ErrNoRoom
	}
	return nil
}

// Rebuild starts from the first row, since a stream cannot begin in the middle.
func (s Stream) Rebuild(ctx context.Context, manifest *twin.Manifest, sink twin.Sink) error {
	var made origin
	if err := json.Unmarshal(manifest.Origin, &made); err != nil {
		return err
	}
	_, err := s.encode(ctx, made, sink)
	return err
}

func (s Stream) encode(ctx context.Context, how origin, sink twin.Sink) (*twin.Manifest, error) {
	var ways []*parquet.WriterProperties
	if how.Tight {
		ways = tight(s.Shape.Parquet)
	}
	whole, err := EncodeGroup(s.Shape.Arrow)
	if err != nil {
		return nil, err
	}
	manifest := &twin.Manifest{Key: s.Shape.Key}
	var size int64
	groups := func(ctx context.Context) RowGroups { return grouped(s.Rows(ctx)) }
	if how.Sifted {
		groups = s.Sifted
	}
	for group, err := range ahead(ctx, groups) {
		if err != nil {
			return nil, err
		}
		encoded, err := s.Shape.encode(ctx, group, ways)
		if err != nil {
			return nil, fmt.Errorf("encoding: %w", err)
		}
		described := twin.Group{Rows: encoded.Footer.RowGroups[0].NumRows}
		for _, chunk := range encoded.Chunks {
			size += int64(len(chunk))
			described.Chunks = append(described.Chunks, twin.ChunkOf(chunk))
		}
		if size > s.Size {
			return nil, twin.ErrNoRoom
		}
		if err := sink(len(manifest.Groups), encoded.Chunks); err != nil {
			return nil, err
		}
		manifest.Groups = append(manifest.Groups, described)
		whole.Footer.RowGroups = append(whole.Footer.RowGroups, encoded.Footer.RowGroups...)
	}
	SumUp(whole.Footer)
	if manifest.Footer, err = whole.Footer.Serialize(ctx); err != nil {
		return nil, err
	}
	if manifest.Origin, err = json.Marshal(how); err != nil {
		return nil, err
	}
	return manifest, s.Accept(ctx, manifest)
}

// ahead reads the next row group while its caller encodes the last.
func ahead(ctx context.Context, source func(context.Context) RowGroups) RowGroups {
	return func(yield func(RowGroup, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		groups := make(chan RowGroup)
		var failure error
		go func() {
			defer close(groups)
			failure = flight.Recovering(func() error {
				for group, err := range source(ctx) {
					if err = cmp.Or(err, ctx.Err()); err != nil {
						return err
					}
					groups <- group
				}
				return nil
			})
		}()
		wanted := true
		for group := range groups {
			if wanted = wanted && yield(group, nil); !wanted {
				cancel()
			}
		}
		if wanted && failure != nil {
			yield(RowGroup{}, failure)
		}
	}
}

// grouped gathers batches into row groups, none of them empty.
func grouped(batches datafile.Batches) RowGroups {
	return func(yield func(RowGroup, error) bool) {
		var held RowGroup
		var size int64
		for batch, err := range batches {
			if err != nil {
				yield(RowGroup{}, err)
				return
			}
			if batch.NumRows() == 0 {
				continue
			}
			if batch.Retain(); held.Columns == nil {
				held.Columns = make([]Column, batch.NumCols())
			}
			for i, values := range batch.Columns() {
				held.Columns[i].Values, size = append(held.Columns[i].Values, values), size+arrayBytes(values)
			}
			if held.Rows += batch.NumRows(); held.Rows >= GroupRows || size >= GroupBytes {
				if !yield(held, nil) {
					return
				}
				held, size = RowGroup{}, 0
			}
		}
		if held.Rows > 0 {
			yield(held, nil)
		}
	}
}

// ValueBytes measures a column by its values. The sizes of its buffers depend on
// what a pool happened to hold, and row groups must end at the same rows every time.
func (c Column) ValueBytes() (size int64) {
	for _, part := range c.Values {
		size += arrayBytes(part)
	}
	return size
}

func arrayBytes(values arrow.Array) int64 {
	const perValue = 8
	size := perValue * int64(values.Len())
	if size == 0 {
		return 0
	}
	switch values := values.(type) {
	case array.BinaryLike:
		size += int64(len(values.ValueBytes()))
	case *array.FixedSizeBinary:
		size += int64(values.Len() * values.DataType().(*arrow.FixedSizeBinaryType).ByteWidth)
	case *array.Struct:
		for i := range values.NumField() {
			size += arrayBytes(values.Field(i))
		}
	case array.ListLike:
		start, _ := values.ValueOffsets(0)
		_, end := values.ValueOffsets(values.Len() - 1)
		size += arrayBytes(array.NewSlice(values.ListValues(), start, end))
	}
	return size
}
