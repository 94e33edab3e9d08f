package fusefs

import (
	"slices"
	"sync"
	"time"
)

const (
	// A quicker failure is cheap to try again.
	slowFailure = 5 * time.Second
	// echoWindow is how soon the kernel's own second try comes.
	echoWindow = 2 * time.Second
)

// failedReads has a handle's reads that have just run out of time. The kernel asks
// again for a page whose readahead failed, which would double the reader's wait.
type failedReads struct {
	mu     sync.Mutex // guards latest
	latest []failedRead
}

type failedRead struct {
	from, to int64
	at       time.Time
}

func (r failedRead) old() bool { return time.Since(r.at) > echoWindow }

func (f *failedReads) note(offset int64, length int, began time.Time) {
	if time.Since(began) < slowFailure {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = append(slices.DeleteFunc(f.latest, failedRead.old), failedRead{offset, offset + int64(length), time.Now()})
}

func (f *failedReads) cover(offset int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.latest, func(r failedRead) bool { return r.from <= offset && offset < r.to && !r.old() })
}
