package colstore

import (
	"context"
	"errors"
	"time"

	"github.com/colcache/colcache/internal/base/flight"
)

const (
	// A reader that has taken leastSweep neighbouring columns is likely to take them all.
	leastSweep, longestSweep = 8, 64
	// arrivalLife is how long the query that an entry's files were fetched for may still run.
	arrivalLife = 10 * time.Second
)

var errNotCached = errors.New("no tier has it")

// Loader is a way to an entry.
type Loader func(context.Context, Spec) (*Entry, error)

// AheadOf gives the way to an entry that a scan may come to. Only its open, which is
// the column "", is worth a conversion: that leaves every column on the local disks.
func (s *Store) AheadOf(column string) Loader {
	if column == "" {
		return s.Fill
	}
	return s.fetchEntry
}

// fetchEntry is Find, but shares its requests with those who load the entry.
func (s *Store) fetchEntry(ctx context.Context, spec Spec) (*Entry, error) {
	e, err := s.loads.Do(ctx, spec.Name, func(context.Context) (*Entry, error) {
		e, err := s.Find(s.ctx, spec)
		if e != nil {
			s.entries.Add(spec.Name, e)
		} else if err == nil {
			err = errNotCached
		}
		return e, err
	})
	if errors.Is(err, errNotCached) {
		return nil, nil
	}
	return e, err
}

// distant reports whether a column has to come from a shared tier, or may just have.
func (s *Store) distant(e *Entry, column int) bool {
	if len(s.shared) == 0 || e.Small {
		return false
	}
	// That a look-up reads a chunk of one twin says nothing of the next.
	if _, filter := e.Manifest.Filtered(column); filter || e.lookUps.recent() {
		return !e.lookUps.recent()
	}
	return time.Since(time.Unix(0, e.arrived.Load())) < arrivalLife || column >= 0 && !s.local.Has(e.fileOf(0, column).name)
}

func (e *Entry) noteArrival() { e.arrived.Store(time.Now().UnixNano()) }

// sweep is how far an entry's readers have gone across its columns. Entry.mu guards it.
type sweep struct {
	read    []bool      // by column
	reached map[int]int // by segment: the first column that has not been asked for ahead
}

// advance gives the columns to fetch ahead once a file is read: twice as many as were read in a row before it.
func (w *sweep) advance(file columnFile, columns int) (from, to int) {
	if w.read == nil {
		w.read, w.reached = make([]bool, columns), map[int]int{}
	}
	w.read[file.column] = true
	run := 1
	for run < longestSweep && run <= file.column && w.read[file.column-run] {
		run++
	}
	if run < leastSweep {
		return 0, 0
	}
	from, to = max(file.column+1, w.reached[file.first]), min(file.column+1+2*run, columns)
	w.reached[file.first] = max(w.reached[file.first], to)
	return from, to
}

// fetchAcross spares a reader of every column a round trip for each.
func (s *Store) fetchAcross(e *Entry, file columnFile, group int) {
	if len(s.shared) == 0 {
		return
	}
	e.mu.Lock()
	from, to := e.sweep.advance(file, e.Manifest.Columns())
	e.mu.Unlock()
	for column := from; column < to; column++ {
		switch {
		case s.local.Has(e.fileOf(file.first, column).name):
		case e.lookUps.recent():
			flight.Go(s.ctx, func() { _, _ = s.loadChunk(s.ctx, e, group, column) }) // its reader will meet any failure
		default:
			s.download(e, file.first, column)
		}
	}
}
