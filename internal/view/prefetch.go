package view

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin/colstore"
)

const (
	// A fill waits for a pause in source reads, so that it converts from blocks
	// that the query fetched and does not compete with it.
	fillPause   = time.Second
	fillMaxWait = 30 * time.Second

	smallWorkers = 48
	filesAhead   = 128
	smallBytes   = 64 << 20
	largeAhead   = 2
	// Twins that a shared tier has cost no conversion, and a column is a small part of their text.
	cachedText = 768 << 20
	// A reader that has gone through this many chunks of a column is not just peeking at a file.
	chunksOfAScan = 3

	globLife    = time.Second
	scanLife    = 10 * time.Second
	scanEntries = 100_000
)

// Prefetcher prepares the files that a scan opens next, and converts sources whose own bytes are read.
// Engines prune directories by their names, so it enters others only once a scan has taken several in a row.
type Prefetcher struct {
	converts bool
	problems *Problems

	fills, conversions, fetches *queue
	scans                       *weighted.Cache[string, *scan] // by directory
	lastSourceRead              atomic.Int64                   // Unix nanoseconds
	lastOpen                    atomic.Pointer[string]
}

// scan is one listing of a directory, and which of its files have been seen to.
type scan struct {
	page   Page
	listed time.Time
	byUser bool
	opened atomic.Bool

	mu   sync.Mutex // guards seen
	seen map[step]prepared
}

type prepared struct {
	cost  Cost
	bytes int64 // of its sources
}

type step struct {
	remaining int // the file's place, from the page's end
	column    string
}

// NewPrefetcher works until life ends. Without converts it only fetches sources' bytes.
func NewPrefetcher(life context.Context, converts bool, problems *Problems) *Prefetcher {
	const perScan = 20
	return &Prefetcher{
		converts: converts, problems: problems,
		fills: newQueue(life, 1), conversions: newQueue(life, 1), fetches: newQueue(life, smallWorkers),
		scans: weighted.New[string](scanEntries, func(s *scan) int64 { return perScan + int64(s.page.Len) }),
	}
}

func (p *Prefetcher) report(conversions *report.Conversions) {
	for _, q := range []*queue{p.fills, p.conversions, p.fetches} {
		conversions.Queued += q.length()
		conversions.Dropped += q.dropped.Load()
	}
}

func (p *Prefetcher) listed(dir string, page Page) {
	p.scans.Add(dir, &scan{page: page, listed: time.Now(), byUser: true})
}

// opening prepares the files after node if it is part of a scan, and gives what does so for the columns that are read.
func (p *Prefetcher) opening(node Node, tree Tree) func(column string, reads int) {
	dir, previous := table.Dir(node.Path), p.lastOpen.Swap(&node.Path)
	current, known := p.scans.Get(dir)
	if known {
		current.opened.Store(true)
	}
	columnsAt, cost := 1, node.Content.Ahead(node.Content)
	switch {
	case cost == Nothing, node.Tagged && !p.converts:
		return nil
	case node.Tagged, previous != nil && *previous != node.Path && table.Dir(*previous) == dir:
	case cost == Large && known && current.byUser && time.Since(current.listed) < globLife:
		columnsAt = chunksOfAScan // it may be a glob's first file
	default:
		return nil
	}
	after := func(column string) {
		p.fetches.add("after "+node.Path+"\x00"+column, func(ctx context.Context) { p.prepareAfter(ctx, node, tree, column) })
	}
	if cost != Opened {
		after("")
	}
	return func(column string, reads int) {
		if reads == columnsAt {
			after(column)
		}
	}
}

func (p *Prefetcher) prepareAfter(ctx context.Context, opened Node, tree Tree, column string) {
	dir := table.Dir(opened.Path)
	current, ok := p.scans.Get(dir)
	if !ok || time.Since(current.listed) > scanLife {
		page, err := tree.List(ctx, dir, "")
		if err != nil {
			return
		}
		current = &scan{page: page, listed: time.Now()}
		current.opened.Store(true)
		p.scans.Add(dir, current)
	}
	ahead := lookahead{Prefetcher: p, opened: opened, column: column, files: filesAhead, bytes: smallBytes, large: largeAhead}
	if ahead.cached = column != "" && opened.Tagged; ahead.cached {
		ahead.bytes = cachedText
	}
	if !ahead.prepareIn(current, current.page.After(opened.Key())) {
		return
	}
	dirs := p.dirsAhead(dir)
	for next := range p.neighbours(dir, 1) {
		if dirs--; dirs < 0 || !ahead.prepareIn(next, next.page) {
			return
		}
	}
}

// lookahead is what may still be prepared after one file.
type lookahead struct {
	*Prefetcher
	opened       Node
	column       string
	files, large int
	bytes        int64
	cached       bool // only what the tiers have is fetched
}

// take counts a file against what is left, and reports whether it fits.
func (l *lookahead) take(file prepared, again bool) bool {
	switch {
	case file.cost == Nothing, file.cost == Opened && !l.cached:
		return true
	case l.cached:
		l.bytes, l.large = l.bytes-file.bytes, l.large-1
		return l.bytes >= 0 || l.large >= 0
	case file.cost > Small:
		l.large--
		return again || l.large >= 0
	case !again:
		l.bytes -= file.bytes
	}
	return l.bytes >= 0
}

// prepareIn takes the end of a scan's page, and reports whether there is room for more.
func (l *lookahead) prepareIn(current *scan, rest Page) bool {
	current.mu.Lock()
	defer current.mu.Unlock()
	if current.seen == nil {
		current.seen = map[step]prepared{}
	}
	for i := range rest.Len {
		if l.files--; l.files < 0 {
			return false
		}
		at := step{rest.Len - i, l.column}
		file, seen := current.seen[at]
		var next Node
		if !seen {
			if next = rest.At(i); next.Content != nil {
				file = prepared{next.Content.Ahead(l.opened.Content), next.Content.Needs().SourceBytes}
			}
		}
		if !l.take(file, seen) {
			return false
		}
		if !seen {
			l.prepare(next, file.cost, l.column)
			current.seen[at] = file
		}
	}
	return true
}

func (p *Prefetcher) prepare(node Node, cost Cost, column string) {
	queue := p.fetches
	if cost == Conversion && column == "" {
		queue = p.conversions
	}
	if cost > Opened || cost == Opened && column != "" {
		queue.add(node.Path+"\x00"+column, func(ctx context.Context) { p.note(node.Source, node.Content.Prefetch(ctx, column)) })
	}
}

// note leaves out what is no fault of the file.
func (p *Prefetcher) note(source string, err error) {
	if !errors.Is(err, colstore.ErrElsewhere) && !errors.Is(err, objstore.ErrChanged) && !errors.Is(err, fs.ErrNotExist) {
		_ = p.problems.Note(source, err)
	}
}

// SourceRead notes that a reader is busy with some source's own bytes.
func (p *Prefetcher) SourceRead() { p.lastSourceRead.Store(time.Now().UnixNano()) }

// Fill converts a source, given as its twin, once such readers pause.
func (p *Prefetcher) Fill(object objstore.Object, twin Content) {
	if !p.converts {
		return
	}
	p.fills.add(object.Version(), func(ctx context.Context) {
		for giveUp := time.Now().Add(fillMaxWait); time.Now().Before(giveUp) && ctx.Err() == nil; {
			wait := fillPause - time.Since(time.Unix(0, p.lastSourceRead.Load()))
			if wait <= 0 {
				break
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		p.note(object.Key, twin.Prefetch(ctx, ""))
	})
}
