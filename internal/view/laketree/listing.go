package laketree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/laketwin"
)

const (
	nameDigits = 16
	// searchTime bounds the search of earlier snapshots for a name that this node never listed.
	searchTime = time.Minute
)

// ErrOutdated is not fs.ErrNotExist, which an engine may take for a file to skip.
var ErrOutdated = errors.New("no snapshot of the table has this file any more; run the query again")

// Twins are those of one snapshot. They are shared, so they must not be modified.
type Twins struct {
	Format   string
	Snapshot string // its id
	Shape    *laketwin.Shape
	// Files is never empty: a snapshot without rows has one file, for the schema.
	Files []*File
}

// File is a listed twin. Its name depends on its slice alone, so it stays, with
// all that the kernel and engines cache under it, until a commit touches that slice.
type File struct {
	*laketwin.Twin
	View View
	Name string
	// entries names the cache entries of all the slice's versions.
	entries string
	opened  atomic.Bool
	batch   *batch // that its data file is in
	// weight is its share of the memory of its listing and table, which it may keep alive.
	weight int64
}

// Path is where the file is, below @tables.
func (f *File) Path() string { return path.Join(f.View.Path(), f.Name) }

type listingKey struct {
	view  View
	state string
}

// snapshot gives a view's twins from metadata alone. A view that does not exist is fs.ErrNotExist.
func (t *Tree) snapshot(ctx context.Context, view View) (*Twins, error) {
	started := time.Now()
	listing, err := t.listSince(ctx, view, t.withinTTL())
	if view.Query.At != "" && errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrNoTable) {
		// Another node may have seen the commit first.
		return t.listSince(ctx, view, started)
	}
	return listing, err
}

func (t *Tree) listSince(ctx context.Context, view View, since time.Time) (*Twins, error) {
	table, err := t.table(ctx, view.Table, since)
	if err != nil {
		return nil, err
	}
	key := listingKey{view, table.state}
	if listing, ok := t.listings.Get(key); ok {
		return listing, nil
	}
	return t.listing.Do(ctx, key, func(context.Context) (*Twins, error) {
		listing, err := t.read(t.Life, table, view, view.Query)
		if err == nil {
			t.listings.Add(key, listing)
		}
		return listing, err
	})
}

// read names the twins of the snapshot that query picks as files of view, and remembers them.
func (t *Tree) read(ctx context.Context, table *table, view View, query lake.Query) (*Twins, error) {
	var snapshot *lake.Snapshot
	var shape *laketwin.Shape
	weight, err := t.asJob(ctx, func(ctx context.Context) (err error) {
		if snapshot, err = table.Snapshot(ctx, query); err == nil {
			err = keepColumns(ctx, snapshot.Fields)
		}
		if err == nil {
			shape, err = laketwin.NewShape(snapshot.Fields, snapshot.BloomColumn)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s table: %w", table.format, err)
	}
	listing := &Twins{Format: table.format, Snapshot: snapshot.ID, Shape: shape}
	all := snapshot.Slices
	if len(all) == 0 {
		all = []lake.Slice{{Merged: noRows}}
	}
	weight = (listingWeight + table.weight + weight) / int64(len(all))
	names := map[string]bool{}
	batchOf := batches(all)
	for _, slice := range all {
		stem := filePrefix + digest.Of(slice.Name)[:nameDigits]
		if names[stem] {
			return nil, fmt.Errorf("%s table: snapshot %s has %s twice", table.format, snapshot.ID, slice.Name)
		}
		names[stem] = true
		file := &File{View: view, entries: t.entriesOf(view, stem), batch: batchOf[slice.DataKey], weight: weight}
		file.Twin = laketwin.New(dataFiles{t.files, t, file}, shape, t.asJobs(slice))
		file.Name = file.Tag.Name(stem)
		listing.Files = append(listing.Files, file)
	}
	slices.SortFunc(listing.Files, func(a, b *File) int { return strings.Compare(a.Name, b.Name) })
	for _, file := range listing.Files {
		t.listed.Add(file.Path(), file)
	}
	return listing, nil
}

func noRows(context.Context) lake.Batches { return func(func(arrow.RecordBatch, error) bool) {} }

func (l *Twins) find(name string) *File {
	if i, found := slices.BinarySearchFunc(l.Files, name, func(file *File, name string) int { return strings.Compare(file.Name, name) }); found {
		return l.Files[i]
	}
	return nil
}

// find gives the twin that any node has listed at a path, before or after any commit.
func (t *Tree) find(ctx context.Context, name string) (*File, error) {
	if file, ok := t.listed.Get(name); ok {
		return file, nil
	}
	view, _, ok := parseFile(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	for _, since := range []time.Time{t.withinTTL(), time.Now()} {
		listing, err := t.listSince(ctx, view, since)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if file := listing.find(path.Base(name)); file != nil {
			return file, nil
		}
	}
	if view.Query.At != "" {
		return nil, ErrOutdated
	}
	return t.search(ctx, view, name)
}

// search goes back through the snapshots, newest first.
func (t *Tree) search(ctx context.Context, view View, name string) (*File, error) {
	table, err := t.table(ctx, view.Table, t.withinTTL())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrOutdated
	}
	if err != nil {
		return nil, err
	}
	ids, err := table.SnapshotIDs(ctx)
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	failure := ErrOutdated
	for _, id := range slices.Backward(ids) {
		// A search for a sibling may have come this way meanwhile.
		if file, ok := t.listed.Get(name); ok {
			return file, nil
		}
		query := lake.Query{At: id, ReadOptimized: view.Query.ReadOptimized}
		listing, err := t.listing.Do(bounded, listingKey{View{view.Path(), query}, table.state}, func(context.Context) (*Twins, error) {
			return t.read(t.Life, table, view, query)
		})
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case bounded.Err() != nil:
			return nil, fmt.Errorf("%w (the search of earlier snapshots ended after %v)", ErrOutdated, searchTime)
		case err == nil:
			if file := listing.find(path.Base(name)); file != nil {
				return file, nil
			}
		case !errors.Is(err, fs.ErrNotExist):
			failure = fmt.Errorf("%w (snapshot %s could not be read: %w)", ErrOutdated, id, err)
		}
	}
	return nil, failure
}
