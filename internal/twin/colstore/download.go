package colstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

const (
	// At 25 ms to first byte, a smaller request spends longer waiting than transferring.
	runBytes       = 2 << 20
	readAheadBytes = 48 << 20
	runsPerFile    = 16
)

var errNotShared = errors.New("no shared tier has the column")

// download brings one column file from the shared tiers to the local disks. A
// query that reads one chunk of a column is about to read the rest, so the
// whole file is fetched, in parallel runs of chunks, the wanted one first.
type download struct {
	store  *Store
	entry  *Entry
	file   columnFile
	runs   []run
	staged *tiers.Staged // nil when the local disks refuse it
	done   chan struct{}

	started sync.Once
	fetches flight.Group[int, [][]byte]
	// hopeless ends read-ahead: the file is in no tier, or cannot be kept.
	hopeless atomic.Bool

	mu      sync.Mutex           // guards the maps
	lacking map[*sharedTier]bool // tiers that missed; true when their copy is damaged
	lost    map[int]bool         // the groups whose chunks are damaged in every tier
}

type run struct {
	first, last int
	staged      atomic.Bool
}

// download joins or starts the download of the file that holds a chunk.
func (s *Store) download(e *Entry, group, column int) *download {
	file := e.fileOf(group, column)
	s.mu.Lock()
	d := s.downloads[file.name]
	if d == nil {
		d = newDownload(s, e, file)
		s.downloads[file.name] = d
	}
	s.mu.Unlock()
	d.started.Do(func() {
		e.noteArrival()
		if staged, err := s.local.Stage(file.name); err == nil {
			d.staged = staged
		}
		// Reading ahead more than the disks hold would only evict what was just fetched.
		d.hopeless.Store(d.staged == nil || e.offsetIn(file, file.last+1) > s.local.Limit()/2)
		flight.Go(s.ctx, func() { d.complete(s.ctx, d.runOf(group)) })
	})
	return d
}

func newDownload(s *Store, e *Entry, file columnFile) *download {
	d := &download{store: s, entry: e, file: file, done: make(chan struct{}), lacking: map[*sharedTier]bool{}, lost: map[int]bool{}}
	d.fetches.Owner = s.ctx
	for first, at := file.first, file.first; at <= file.last; at++ {
		if at == file.last || e.Manifest.ColumnBytes(file.column, first, at+2) > runBytes*3/2 {
			d.runs = append(d.runs, run{first: first, last: at})
			first = at + 1
		}
	}
	return d
}

func (d *download) runOf(group int) int {
	at := 0
	for d.runs[at].last < group {
		at++
	}
	return at
}

// chunk gives nil when no shared tier has the chunk whole.
func (d *download) chunk(ctx context.Context, group int) []byte {
	at, m := d.runOf(group), d.entry.Manifest
	d.mu.Lock()
	lost := d.lost[group]
	d.mu.Unlock()
	if lost {
		return nil
	}
	if d.runs[at].staged.Load() {
		data := make([]byte, m.Groups[group].Chunks[d.file.column].Size)
		if n, _ := d.staged.ReadAt(data, d.entry.offsetIn(d.file, group)); m.Holds(group, d.file.column, data[:n]) {
			return data
		}
		// The file was committed meanwhile.
		if data := d.store.readLocal(ctx, d.entry, group, d.file.column); data != nil {
			return data
		}
	}
	chunks, err := d.fetchRun(ctx, at)
	if err != nil {
		return nil
	}
	return chunks[group-d.runs[at].first]
}

func (d *download) fetchRun(ctx context.Context, at int) ([][]byte, error) {
	return d.fetches.Do(ctx, at, func(context.Context) ([][]byte, error) {
		r := &d.runs[at]
		chunks, err := d.readRun(d.store.ctx, r)
		if err != nil {
			d.hopeless.Store(true)
			return nil, err
		}
		for i, data := range chunks {
			if data == nil {
				d.mu.Lock()
				d.lost[r.first+i] = true
				d.mu.Unlock()
				continue
			}
			d.store.chunks.Add(chunkKey{d.entry.Name, r.first + i, d.file.column}, data) // it is likely wanted next
			if !d.hopeless.Load() {
				if _, err := d.staged.WriteAt(data, d.entry.offsetIn(d.file, r.first+i)); err != nil {
					d.hopeless.Store(true)
				}
			}
		}
		r.staged.Store(!d.hopeless.Load())
		return chunks, nil
	})
}

// readRun takes each chunk from the nearest tier that has it whole. One that is damaged everywhere is nil.
func (d *download) readRun(ctx context.Context, r *run) ([][]byte, error) {
	var chunks [][]byte
	for _, tier := range d.store.shared {
		got, err := d.store.readShared(ctx, d.entry, tier, d.file, r.first, r.last)
		if err != nil || slices.ContainsFunc(got, isLost) {
			d.mu.Lock()
			d.lacking[tier] = d.lacking[tier] || err == nil
			d.mu.Unlock()
			d.entry.sharedRot.CompareAndSwap(false, err == nil)
		}
		if chunks == nil {
			chunks = got
		}
		for i, data := range got {
			if data != nil {
				chunks[i] = data
			}
		}
		if chunks != nil && !slices.ContainsFunc(chunks, isLost) {
			return chunks, nil
		}
	}
	if chunks == nil {
		return nil, errNotShared
	}
	return chunks, nil
}

func isLost(chunk []byte) bool { return chunk == nil }

// complete fetches every run, from the wanted one on, and publishes the file.
func (d *download) complete(ctx context.Context, wanted int) {
	s := d.store
	var runs errgroup.Group
	runs.SetLimit(runsPerFile)
	for i := range d.runs {
		at := (wanted + i) % len(d.runs)
		weight := min(d.entry.Manifest.ColumnBytes(d.file.column, d.runs[at].first, d.runs[at].last+1), readAheadBytes)
		runs.Go(func() error {
			if err := s.readAhead.Acquire(ctx, weight); err != nil {
				return err
			}
			defer s.readAhead.Release(weight)
			if d.hopeless.Load() || d.runs[at].staged.Load() {
				return nil
			}
			_, err := d.fetchRun(ctx, at)
			return err
		})
	}
	if runs.Wait() == nil && !d.hopeless.Load() && d.rebuildLost(ctx) == nil && d.staged.Commit() == nil {
		d.mendLacking(ctx)
	} else if d.staged != nil {
		d.staged.Abort()
	}
	s.mu.Lock()
	delete(s.downloads, d.file.name)
	s.mu.Unlock()
	close(d.done)
}

// rebuildLost fills the holes in the staged file, so that the tiers can be mended.
func (d *download) rebuildLost(ctx context.Context) error {
	d.mu.Lock()
	lost := slices.Sorted(maps.Keys(d.lost))
	d.mu.Unlock()
	for _, group := range lost {
		data, err := d.store.rebuild(ctx, d.entry, group, d.file.column)
		if err == nil {
			_, err = d.staged.WriteAt(data, d.entry.offsetIn(d.file, group))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mendLacking promotes the file to the tiers that were asked for it in vain.
func (d *download) mendLacking(ctx context.Context) {
	d.mu.Lock()
	lacking := maps.Clone(d.lacking)
	d.mu.Unlock()
	for tier, damaged := range lacking {
		if damaged {
			// The uploader would take a damaged file of the right size for done.
			d.store.discard(ctx, tier.Tier, d.file.name)
		}
		tier.Uploader.Enqueue(uploader.Job{Files: []string{d.file.name}})
	}
}
