package colstore

import (
	"context"
	"sync"
	"time"

	"github.com/colcache/colcache/tiers"
)

const (
	// A look-up may take this many chunks of a column file, or a quarter of them, before it counts as a scan.
	chunksOfALookUp = 2
	lookUpLife      = 5 * time.Second
)

// lookUps tells the readers that filters lead to a chunk or two from those that go on to read a whole column.
type lookUps struct {
	mu     sync.Mutex // guards the fields below
	last   time.Time  // when a filter was last read
	scans  int        // how many filter files are being made
	picked map[string]int
}

func (l *lookUps) note() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = time.Now()
}

func (l *lookUps) recent() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.last) < lookUpLife
}

// scan says that whole columns are wanted until end is called.
func (l *lookUps) scan() (end func()) {
	add := func(delta int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.scans += delta
	}
	add(1)
	return func() { add(-1) }
}

// pick reports whether one more chunk of file is better fetched alone. It does not go by
// the time, since the page cache answers a later look-up's reads of the filters.
func (l *lookUps) pick(file columnFile) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last.IsZero() || l.scans > 0 || file.first == file.last {
		return false
	}
	if l.picked == nil {
		l.picked = map[string]int{}
	}
	l.picked[file.name]++
	return l.picked[file.name] <= max(chunksOfALookUp, (file.last-file.first+1)/4)
}

// fetchAlone brings a look-up's chunk from a shared tier without the rest of its column. With nil, the column is wanted after all.
func (s *Store) fetchAlone(ctx context.Context, e *Entry, group, column int) []byte {
	file := e.fileOf(group, column)
	if len(s.shared) == 0 || e.Small || !e.lookUps.pick(file) {
		return nil
	}
	for _, tier := range s.shared {
		chunks, err := s.readShared(ctx, e, tier, file, group, group)
		if err != nil {
			continue
		}
		if chunks[0] != nil {
			if err := tiers.WriteFile(ctx, s.local.Disks, e.pieceOf(group, column).name, chunks[0]); err != nil {
				s.log.Debug("a chunk was not cached", "error", err)
			}
		}
		return chunks[0]
	}
	return nil
}
