package view

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/bucket/source"
	"github.com/colcache/colcache/internal/bucket/writeback"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/described"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view/usage"
)

// Backing is what the view and its trees stand on.
type Backing struct {
	// Catalog is nil without --catalog.
	Catalog *catalog.Index

	// Life ends background work.
	Life       context.Context
	Started    time.Time
	Source     *source.Bucket
	SourceName string
	Store      *colstore.Store
	Columnizer *columnizer.Columnizer
	Workshop   *arrowtwin.Workshop
	Types      *table.Keeper
	Described  *described.Keeper
	Prefetcher *Prefetcher
	Problems   *Problems
	Usage      *usage.Meter
	Timer      Timer
	Log        *slog.Logger
	// Overdraft is held by the one reading that is past its share of memory.
	Overdraft *semaphore.Weighted
	// MinFileSize is where sources begin to get column files.
	MinFileSize int64
}

// Dir is a directory's node.
func (b *Backing) Dir(name string, parquetOnly bool) Node {
	return Node{Path: name, Dir: true, ParquetOnly: parquetOnly, Modified: b.Started}
}

// View is safe for concurrent use.
type View struct {
	*Backing
	trees  map[string]Tree
	stored *weighted.Cache[string, int64] // non-gap bytes of opened twins, by version
}

const rememberedTwins = 100_000

// New shows each tree under its name, and the one named "" at the top. The others resolve
// but are not listed, so that a recursive scan never counts a row twice.
func New(backing *Backing, trees map[string]Tree) *View {
	return &View{backing, trees, weighted.New[string](rememberedTwins, func(int64) int64 { return 1 })}
}

func (v *View) tree(name string) Tree {
	first, _, _ := strings.Cut(name, "/")
	if tree, ok := v.trees[first]; ok {
		return tree
	}
	return v.trees[""]
}

// Lookup resolves one path. It never converts.
func (v *View) Lookup(ctx context.Context, name string) (Node, error) {
	if _, top := v.trees[name]; top {
		return v.Dir(name, name != ""), nil
	}
	node, err := v.tree(name).Lookup(ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Node{}, v.Problems.Note(name, err)
	}
	return node, err
}

// List gives a directory's entries after a key, whole or not at all. It never converts.
func (v *View) List(ctx context.Context, dir, after string) (Page, error) {
	defer v.Timer.since("list", time.Now())
	page, err := v.tree(dir).List(ctx, dir, after)
	if err != nil && ctx.Err() == nil {
		return Page{}, v.Problems.Note(dir, fmt.Errorf("listing failed: %w", err))
	}
	if err == nil && after == "" {
		v.Prefetcher.listed(dir, page)
	}
	return page, err
}

// Open opens a file at the node's version.
func (v *View) Open(ctx context.Context, node Node, visit *Visit) (File, error) {
	began, counted := time.Now(), v.Usage.File(node.Path, node.Version)
	defer v.Timer.since("open", began)
	onColumn := v.Prefetcher.opening(node, v.tree(node.Path))
	file, err := node.Content.Open(ctx, Reader{visit, onColumn})
	if errors.Is(err, ErrStale) {
		return nil, err
	}
	v.Usage.Opened(counted, began, err, func() usage.Cover {
		needs := node.Content.Needs()
		return usage.Cover{SourceBytes: needs.SourceBytes, Sources: needs.Packed, Owners: v.Owners(node)}
	})
	if err != nil {
		return nil, v.readError(node.Source, err)
	}
	if file.Stored() != node.Size {
		v.stored.Add(node.Version, file.Stored())
	}
	return notedFile{file, v, node.Source, counted}, nil
}

// Stored is the number of a file's bytes that are not gaps. Until a twin has
// been opened that is not known, and its whole size stands in.
func (v *View) Stored(node Node) int64 {
	if stored, ok := v.stored.Get(node.Version); ok {
		return stored
	}
	return node.Size
}

// readError says which version was lost when a source is replaced or deleted under a handle.
func (v *View) readError(key string, err error) error {
	if errors.Is(err, objstore.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		v.Source.Forget(key)
		err = fmt.Errorf("%w while it was open", ErrStale)
	}
	return v.Problems.Note(key, err)
}

type notedFile struct {
	File
	view    *View
	source  string
	counted *usage.File
}

func (f notedFile) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	defer f.view.Timer.since("read", time.Now())
	n, err := f.File.ReadAt(ctx, p, offset)
	f.counted.Read(n, err)
	return n, f.view.readError(f.source, err)
}

// NoteFailure records a failure for the log and status.
func (v *View) NoteFailure(name string, err error) { _ = v.Problems.Note(name, err) }

// Remembering is a tree that knows what a path was when the store last spoke of it, however long ago.
type Remembering interface {
	LastSeen(path string) (dir, seen bool)
}

// LastSeen sends no request.
func (v *View) LastSeen(name string) (dir, seen bool) {
	if tree, ok := v.tree(name).(Remembering); ok {
		return tree.LastSeen(name)
	}
	return false, false
}

// ErrReadOnly means that the mount, or that part of it, takes no writes.
var ErrReadOnly = errors.New("it is read-only")

// Writable is a tree that may take changes.
type Writable interface {
	// Writer is nil if it takes none.
	Writer() *writeback.Writer
}

// Writer gives the way to change these paths, or ErrReadOnly.
func (v *View) Writer(names ...string) (writer *writeback.Writer, err error) {
	for _, name := range names {
		tree, ok := v.tree(name).(Writable)
		if !ok || tree.Writer() == nil {
			return nil, ErrReadOnly
		}
		writer = tree.Writer()
	}
	return writer, nil
}

// Status is the counters since the start.
func (v *View) Status() report.Status {
	status := report.Status{Source: v.SourceName, Started: v.Started, SourceReads: v.Source.Stats(), Errors: v.Problems.recent()}
	v.Store.Report(&status)
	v.Prefetcher.report(&status.Conversions)
	return status
}
