package laketwin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/sift"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
	"github.com/colcache/colcache/internal/twin/pages"
)

// sifter makes a slice's row groups from its Parquet file, each column in the quickest way that it allows.
type sifter struct {
	*Twin
	file   *sift.File
	leaves []siftedLeaf
	// decoded and constant are the other fields, by their places in the shape. wanted is how to ask for the former.
	decoded, constant []int
	wanted            []lake.Field
	read              []int // all the file's leaves that are used
}

type siftedLeaf struct {
	*sift.Column
	field int
	bytes int64
}

func (t *Twin) sifted(ctx context.Context) arrowtwin.RowGroups {
	return func(yield func(arrowtwin.RowGroup, error) bool) {
		s, err := t.newSifter(ctx)
		if err == nil {
			err = s.run(ctx, func(group arrowtwin.RowGroup) bool { return yield(group, nil) })
		}
		if err != nil {
			yield(arrowtwin.RowGroup{}, err)
		}
	}
}

func (t *Twin) newSifter(ctx context.Context) (*sifter, error) {
	if t.Slice.Merged != nil {
		return nil, arrowtwin.ErrDeclined
	}
	data, err := t.files.Stat(ctx, t.Slice.DataKey)
	if err != nil {
		return nil, err
	}
	content := t.files.Open(ctx, data)
	format, err := datafile.FormatOf(data.Key, content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", data.Key, err)
	} else if format != datafile.Parquet {
		return nil, arrowtwin.ErrDeclined
	}
	reader, err := file.NewParquetReader(io.NewSectionReader(content, 0, data.Size))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", data.Key, err)
	}
	s := &sifter{Twin: t, file: &sift.File{Content: content, Footer: reader.MetaData()}}
	stored, err := pqarrow.NewSchemaManifest(s.file.Footer.Schema, nil, nil)
	if err != nil || !isWhole(s.file.Footer, data.Size) {
		return nil, arrowtwin.ErrDeclined
	}
	if s.plan(stored); len(s.leaves) == 0 {
		return nil, arrowtwin.ErrDeclined
	}
	return s, nil
}

func isWhole(footer *metadata.FileMetaData, size int64) bool {
	left := footer.NumRows
	for index, group := range footer.RowGroups {
		if left -= group.NumRows; left < 0 || group.NumRows != 0 && checkGroup(footer, index, size) != nil {
			return false
		}
	}
	return left == 0
}

func (s *sifter) plan(stored *pqarrow.SchemaManifest) {
	for i, position := range datafile.Locate(s.Shape.Fields, datafile.StoredFields(stored.Fields)) {
		field := s.Shape.Fields[i]
		if _, constant := s.Slice.Constants[field.Name]; constant || position < 0 {
			s.constant = append(s.constant, i)
			continue
		}
		column := stored.Fields[position]
		s.read = appendLeaves(s.read, column)
		if leaves := s.siftable(i, column, stored); leaves != nil {
			s.leaves = append(s.leaves, leaves...)
			continue
		}
		field.Stored = []string{column.Field.Name} // among fewer fields, another name might match
		s.decoded, s.wanted = append(s.decoded, i), append(s.wanted, field)
	}
}

func appendLeaves(leaves []int, column pqarrow.SchemaField) []int {
	if column.IsLeaf() {
		return append(leaves, column.ColIndex)
	}
	for _, child := range column.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

// siftable gives all of a field's leaves, or none.
func (s *sifter) siftable(index int, column pqarrow.SchemaField, stored *pqarrow.SchemaManifest) (leaves []siftedLeaf) {
	shown := s.Shape.Arrow.Field(index)
	if len(column.Children) == 0 && !column.Field.Nullable {
		shown.Nullable = false
	}
	sources, ok := match(s.Shape.Fields[index], shown, column)
	if !ok {
		return nil
	}
	footer, first := s.file.Footer, s.Shape.FirstLeaf(index)
	for i, source := range sources {
		leaf := siftedLeaf{Column: s.file.Column(source, s.Shape.Parquet.Column(first+i)), field: index}
		if leaf.Column == nil || !keepsDates(footer, stored, source) {
			return nil
		}
		for _, group := range footer.RowGroups {
			if group.NumRows > 0 {
				leaf.bytes += group.Columns[source].MetaData.TotalCompressedSize
			}
		}
		leaves = append(leaves, leaf)
	}
	return leaves
}

func (s *sifter) run(ctx context.Context, yield func(arrowtwin.RowGroup) bool) (err error) {
	var deleted lake.Positions
	if s.Slice.Deleted != nil {
		if deleted, err = s.Slice.Deleted(ctx); err != nil {
			return err
		}
	}
	next, stop := iter.Pull2(lake.Without(ctx, lake.ScanKey(ctx, s.files, s.Slice.DataKey, s.wanted, nil), deleted))
	defer stop()
	rest := decodedRows{next: next}
	for group := range s.file.Groups(s.read, deleted) {
		made := arrowtwin.RowGroup{Rows: int64(len(group.Live)), Columns: make([]arrowtwin.Column, len(s.Shape.Fields))}
		if err := rest.fill(made, s.decoded); err != nil {
			return err
		}
		if err := errors.Join(s.addSifted(ctx, group, made), s.addConstants(ctx, made)); err != nil {
			return fmt.Errorf("%s: %w", s.Slice.DataKey, err)
		}
		if made.Rows > 0 && !yield(made) {
			break
		}
	}
	return nil
}

func (s *sifter) addSifted(ctx context.Context, group sift.Group, made arrowtwin.RowGroup) error {
	named := func(leaf siftedLeaf, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("column %q: %w", s.Shape.Fields[leaf.field].Name, err)
	}
	order := make([]int, len(s.leaves))
	for i, leaf := range s.leaves {
		if err := leaf.Fetch(ctx, group); err != nil {
			return named(leaf, err)
		}
		order[i] = i
	}
	// With the largest first, the cores end at about the same time.
	slices.SortFunc(order, func(a, b int) int { return int(s.leaves[b].bytes - s.leaves[a].bytes) })
	chunks := make([]pages.Bare, len(s.leaves))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for _, i := range order {
		work.Go(func() (err error) {
			chunks[i], err = datafile.OnWorker(ctx, func() (chunk pages.Bare, err error) {
				err = flight.Recovering(func() (err error) {
					chunk, err = s.leaves[i].Sift(ctx, group)
					return err
				})
				return chunk, err
			})
			return named(s.leaves[i], err)
		})
	}
	err := work.Wait()
	for i, leaf := range s.leaves {
		made.Columns[leaf.field].Chunks = append(made.Columns[leaf.field].Chunks, chunks[i])
	}
	return err
}

// addConstants repeats one short array, so that a long value takes little memory.
func (s *sifter) addConstants(ctx context.Context, made arrowtwin.RowGroup) error {
	const runRows = 2048
	for _, i := range s.constant {
		field := s.Shape.Fields[i]
		run, err := datafile.Repeat(ctx, field, field.StandIn(s.Slice.Constants), int(min(made.Rows, runRows)))
		if err != nil {
			return fmt.Errorf("column %q: %w", field.Name, err)
		}
		for left := made.Rows; left > 0; left -= runRows {
			made.Columns[i].Values = append(made.Columns[i].Values, array.NewSlice(run, 0, min(left, runRows)))
		}
		if made.Columns[i].ValueBytes() > sift.MostBytes {
			return arrowtwin.ErrDeclined
		}
	}
	return nil
}

// decodedRows cuts the live rows of the columns that are not sifted where the row groups end.
type decodedRows struct {
	next func() (arrow.RecordBatch, error, bool)
	held arrow.RecordBatch
}

func (d *decodedRows) fill(made arrowtwin.RowGroup, fields []int) error {
	var size int64
	for left := made.Rows; left > 0 && len(fields) > 0; {
		if d.held == nil || d.held.NumRows() == 0 {
			batch, err, more := d.next()
			if err != nil {
				return err
			} else if !more {
				return arrowtwin.ErrDeclined
			}
			d.held = batch
		}
		rows := min(left, d.held.NumRows())
		for i, values := range d.held.NewSlice(0, rows).Columns() {
			column := &made.Columns[fields[i]]
			column.Values = append(column.Values, values)
			size += arrowtwin.Column{Values: []arrow.Array{values}}.ValueBytes()
		}
		if d.held, left = d.held.NewSlice(rows, d.held.NumRows()), left-rows; size > sift.MostBytes {
			return arrowtwin.ErrDeclined
		}
	}
	return nil
}
