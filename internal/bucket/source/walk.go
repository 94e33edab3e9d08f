package source

import (
	"strings"
	"time"
)

const (
	// walkPause is the longest time between two listings of one walk.
	walkPause = time.Second
	// walkMemory is how long a walk that has paused can take up again.
	walkMemory = time.Minute
	// A walk goes flat at this many steps. Listing a directory counts for all but two,
	// and each move to another of its subdirectories for one.
	flatSteps = 4
)

// walk is how the directories below a listed one are being listed.
type walk struct {
	child  string    // the subdirectory that was entered last
	steps  int       // since the last pause
	active time.Time // of the last step
	alive  time.Time // when it was last listed or flat
	walked bool      // since it was last listed
	deep   bool      // its subdirectories have many pages below them, so that each is better listed alone
}

// step notes that dir is being listed. If that is part of a walk, it gives the directory that the walk began in.
func (t *tree) step(dir string) (top string, walking bool) {
	now := t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if w, ok := t.walks.Get(dir); ok {
		if walking = w.walked; walking {
			top, w.steps = dir, flatSteps
		} else {
			w.steps = flatSteps - 2
		}
		w.child, w.active, w.alive, w.walked = "", now, now, false
	}
	moved, deep := false, false
	for above := range upward(dir) {
		w, ok := t.walks.Get(above)
		if above == dir || !ok || now.Sub(w.alive) > walkMemory {
			continue
		}
		if deep = deep || w.deep && above == parentOf(dir); now.Sub(w.active) > walkPause {
			w.steps = 0
		}
		if child := childOf(above, dir+"/"); child != w.child {
			moved = moved || w.child != "" && w.steps+1 >= flatSteps
			w.child, w.steps, w.active = child, w.steps+1, now
		}
		if w.steps >= flatSteps || walking && w.steps >= flatSteps-1 {
			top, walking = above, true
			w.steps, w.active, w.alive, w.walked = flatSteps, now, now, w.walked || moved
		}
	}
	return top, walking && !deep && t.ttl > 0 && !t.local
}

// mayWalk notes that a directory which has others in it was listed.
func (t *tree) mayWalk(dir string) {
	now := t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.walks.Contains(dir) && (dir != "" || t.buckets == nil) {
		t.walks.Add(dir, &walk{steps: flatSteps - 2, active: now, alive: now})
	}
}

// Approach says that dir is about to be listed by one who knows of it from elsewhere, and may go on
// to other directories below top. That is a walk too, though nothing above dir is listed.
func (b *Bucket) Approach(top, dir string) {
	t := b.tree
	now := t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for above := parentOf(dir); above != "" && strings.HasPrefix(above+"/", prefixOf(top)); above = parentOf(above) {
		if w, ok := t.walks.Get(above); !ok || now.Sub(w.alive) > walkMemory {
			t.walks.Add(above, &walk{active: now, alive: now})
		}
	}
}

// noteDepth says whether dir has too many pages below its entries to be listed flat, as its siblings then may.
func (t *tree) noteDepth(dir string, deep bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w, ok := t.walks.Peek(parentOf(dir)); ok && dir != "" {
		w.deep = deep
	}
}

// endWalk is for a directory that the credentials may not list flat.
func (t *tree) endWalk(top string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.walks.Remove(top)
}
