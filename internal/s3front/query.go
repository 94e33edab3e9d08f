package s3front

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/colcache/colcache/internal/view"
)

const (
	// The longest pauses within one query: between files that it names, between
	// the directories that it walks, and between a listing and the files in it.
	namedPause  = time.Second
	walkPause   = 5 * time.Second
	listedPause = 10 * time.Minute
	// retryTime is how long after an error a client may still be trying again.
	retryTime = 5 * time.Second
	// closeLag is how late a busy server may hear of a connection that its client has closed.
	closeLag = 200 * time.Millisecond

	keptListings = 16
	keptRefusals = 64
	keptQueries  = 32
)

// queries tells where one client's queries begin, so that each is held to one type for a column.
// HTTP does not say. In doubt it takes two queries for one, which can refuse a file but never casts it.
type queries struct {
	checksTypes bool

	mu      sync.Mutex // guards the fields below
	visit   *view.Visit
	active  time.Time
	open    int
	opened  bool        // this query has read a file
	failed  bool        // and one was refused
	listed  []selection // its first listings
	several bool        // it listed more than one place before it read any
	// refusals are by path. Clients ask again whatever the status, and a second try must not get past a clash.
	refusals map[string]refusal
	// earlier queries, the last used at the end, may still be running: a program can run several at once.
	earlier []earlierQuery
}

type earlierQuery struct {
	visit  *view.Visit
	listed []selection
	active time.Time
}

type refusal struct {
	err     error
	version string
	at      time.Time
}

func (q *queries) begin() {
	if len(q.listed) > 0 {
		q.earlier = append(q.earlier[max(0, len(q.earlier)+1-keptQueries):], earlierQuery{q.visit, q.listed, q.active})
	}
	q.visit = &view.Visit{ChecksTypes: func() bool { return q.checksTypes }}
	q.opened, q.failed, q.several, q.listed, q.refusals = false, false, false, nil, nil
}

// listing notes the first page of one. DuckDB lists the same keys again between planning a query and running it.
func (q *queries) listing(keys selection) {
	q.mu.Lock()
	defer q.mu.Unlock()
	pause, again := time.Since(q.active), slices.Contains(q.listed, keys)
	walks := q.walks(keys)
	switch {
	case q.failed || q.visit == nil:
		q.begin()
	case again && pause < listedPause:
		q.visit.Relisted()
	case q.open > 0, walks && pause < walkPause:
	case pause < namedPause && (!q.opened || q.several):
	default:
		q.begin()
	}
	if !slices.Contains(q.listed, keys) && len(q.listed) < keptListings {
		apart := func(other selection) bool { return !other.holds(keys.prefix) && !keys.holds(other.prefix) }
		q.several = q.several || !q.opened && slices.ContainsFunc(q.listed, apart)
		q.listed = append(q.listed, keys)
	}
	q.active = time.Now()
}

// walks needs q.mu.
func (q *queries) walks(keys selection) bool {
	return slices.ContainsFunc(q.listed, func(above selection) bool { return !above.recursive && view.Below(keys.dir(), above.dir()) })
}

// awaitCloses waits a moment if only open files would join a listing to the last query.
// DuckDB may have closed their connections just before it sent this.
func (q *queries) awaitCloses(keys selection) {
	inDoubt := func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.open > 0 && !q.failed && !q.several && len(q.listed) < keptListings && !slices.Contains(q.listed, keys) && !q.walks(keys)
	}
	for end := time.Now().Add(closeLag); inDoubt() && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

// answered notes the end of a listing's page, since the time that it took is no pause of the client's.
func (q *queries) answered() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.active = time.Now()
}

func (s selection) holds(key string) bool { return strings.HasPrefix(key, s.prefix) }

// opening gives the query that a file is read for, or why it was just refused. closed must follow.
func (q *queries) opening(node view.Node) (*view.Visit, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if last := q.refusals[node.Path]; last.version == node.Version && time.Since(last.at) < retryTime {
		q.open++
		return nil, last.err
	}
	longest := namedPause
	// After a refusal, a name that no listing gives is its reader's way to query the tables apart.
	if anyHolds(q.listed, node.Path) && (node.Tagged || !q.failed) {
		longest = listedPause
	} else if visit := q.resume(node); visit != nil {
		q.open++
		return visit, nil
	}
	if q.visit == nil || q.open == 0 && time.Since(q.active) > longest {
		q.begin()
	}
	q.open, q.opened = q.open+1, true
	return q.visit, nil
}

func anyHolds(listed []selection, key string) bool {
	return slices.ContainsFunc(listed, func(keys selection) bool { return keys.holds(key) })
}

// resume finds the earlier query whose listing gave a file's name, if there is one.
func (q *queries) resume(node view.Node) *view.Visit {
	for i, query := range slices.Backward(q.earlier) {
		if node.Tagged && time.Since(query.active) < listedPause && anyHolds(query.listed, node.Path) {
			query.active = time.Now()
			q.earlier = append(slices.Delete(q.earlier, i, i+1), query)
			return query.visit
		}
	}
	return nil
}

func (q *queries) closed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open, q.active = q.open-1, time.Now()
}

func (q *queries) refuse(node view.Node, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failed = true; q.refusals == nil || len(q.refusals) == keptRefusals {
		q.refusals = map[string]refusal{}
	}
	q.refusals[node.Path] = refusal{err, node.Version, time.Now()}
}
