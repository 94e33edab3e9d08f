package colstore

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/colcache/colcache/internal/twin"
)

// Entry is one converted source.
type Entry struct {
	Spec
	Manifest *twin.Manifest

	// chunksAt is where a small entry's chunks start in its file.
	chunksAt int64

	opened   atomic.Bool
	seekable func() bool
	demand   *demand
	lookUps  lookUps
	// sharedRot means that a shared tier had one of its files damaged.
	sharedRot atomic.Bool

	// arrived is when a shared tier last sent one of its files, in Unix nanoseconds.
	arrived atomic.Int64

	mu     sync.Mutex // guards the fields below
	sweep  sweep
	layout *twin.Layout
	used   map[string]struct{} // the column files that this node's readers have read
}

func newEntry(spec Spec, manifest *twin.Manifest) *Entry {
	return &Entry{
		Spec: spec, Manifest: manifest, demand: newDemand(), used: map[string]struct{}{},
		seekable: sync.OnceValue(func() bool { return spec.Maker.Seekable(manifest) }),
	}
}

func (e *Entry) weight() int64 {
	const perEntry, perChunk = 1400, 80
	m := e.Manifest
	return int64(perEntry + 2*len(m.Footer) + len(m.Origin) + m.RestartBytes() + perChunk*len(m.Groups)*m.Columns())
}

// layoutAt is the twin at a declared size.
func (e *Entry) layoutAt(size int64) (*twin.Layout, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.layout == nil || e.layout.Size() != size {
		layout, err := twin.NewLayout(e.Manifest, size)
		if err != nil {
			return nil, err
		}
		e.layout = layout
	}
	return e.layout, nil
}

// columnFile is one column's chunks in a run of groups, back to back.
type columnFile struct {
	name                string
	column, first, last int
}

func (e *Entry) file(column, first, last int) columnFile {
	return columnFile{e.Name.Column(column, first, last), column, first, last}
}

// fileOf is the column file that a conversion puts a chunk in.
func (e *Entry) fileOf(group, column int) columnFile {
	first, last := e.Manifest.Segment(group)
	return e.file(column, first, last)
}

// pieceOf is the column file of one rebuilt chunk.
func (e *Entry) pieceOf(group, column int) columnFile { return e.file(column, group, group) }

// filesAt gives the column files of the segment that holds group.
func (e *Entry) filesAt(group int) []columnFile {
	files := make([]columnFile, e.Manifest.Columns())
	for column := range files {
		files[column] = e.fileOf(group, column)
	}
	return files
}

// offsetIn is where group's chunk starts in file; for the group after its last, the file's size.
func (e *Entry) offsetIn(file columnFile, group int) int64 {
	return e.Manifest.ColumnBytes(file.column, file.first, group)
}

// WasOpened reports whether a reader has opened the entry since it was loaded.
func (e *Entry) WasOpened() bool { return e.opened.Load() }

// opened records a reader's open. Reads that the page cache answers never reach
// the mount, so an open counts as a use of every column that has been read before.
func (s *Store) opened(e *Entry) {
	if e.Small {
		s.local.Touch(smallFile(e.Name))
	} else {
		e.mu.Lock()
		names := slices.Collect(maps.Keys(e.used))
		e.mu.Unlock()
		s.touch(append(names, e.Name.Manifest())...)
	}
	e.opened.Store(true)
}

// markRead reports whether this is the file's first read.
func (s *Store) markRead(e *Entry, name string) bool {
	e.mu.Lock()
	_, known := e.used[name]
	e.used[name] = struct{}{}
	e.mu.Unlock()
	if !known {
		s.touch(name)
	}
	return !known
}

func (s *Store) touch(names ...string) {
	s.local.Touch(names...)
	for _, tier := range s.shared {
		tier.Evictor.Used(names...)
	}
}
