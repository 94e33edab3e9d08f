package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/base/fresh"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/tiers"
)

const (
	// maxHeld bounds the records in memory.
	maxHeld = 4096
	// maxRaces bounds how often one change is tried against other nodes' changes.
	maxRaces = 100
)

// Registry holds the newest known record of each scope. Revisions are separate
// files in the home tier, and the first writer of each number wins.
type Registry struct {
	life   context.Context
	home   shelf
	mirror *shelf // the local tier, when home is a shared one
	first  func(context.Context, Scope) (*Record, error)
	ttl    time.Duration
	log    *slog.Logger
	// Unstored, if it is set before the first call, hears once of each revision that the home tier did not take.
	Unstored func(dir string, err error)

	mu     sync.Mutex // makes finding or adding a scope's state one step
	states *weighted.Cache[string, *state]
	latest *fresh.Cache[string, *Record]
}

type state struct {
	mu       sync.Mutex // held through each exchange with the home tier; guards seen and unstored
	seen     tiers.Info // the home tier's newest file when it was last read
	unstored *int       // the revision that was last reported

	expected atomic.Pointer[chan struct{}] // closed once Expect has its answer
}

// NewRegistry keeps records in home, with a copy in local for when home is down. They may be the same tier.
func NewRegistry(life context.Context, home, local tiers.Tier, first func(context.Context, Scope) (*Record, error), ttl time.Duration, log *slog.Logger) *Registry {
	r := &Registry{life: life, home: shelf{home}, first: first, ttl: ttl, log: log}
	r.latest = fresh.New[string](life, ttl, maxHeld, func(*Record) int64 { return 1 })
	r.states = weighted.New[string](maxHeld, func(*state) int64 { return 1 })
	if home != local {
		r.mirror = &shelf{local}
	}
	return r
}

func (r *Registry) state(scope Scope) *state {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, ok := r.states.Get(scope.ID)
	if !ok {
		s = &state{}
		r.states.Add(scope.ID, s)
	}
	return s
}

// Record is at most the TTL out of date. A scope's first use infers and publishes it.
func (r *Registry) Record(ctx context.Context, scope Scope) (*Record, error) {
	if r.Held(scope) == nil {
		if expecting := r.state(scope).expected.Load(); expecting != nil {
			select {
			case <-*expecting:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	return r.latest.Get(ctx, scope.ID, r.loader(scope))
}

// Held is the newest record that this node knows, without asking any tier; nil if there is none.
func (r *Registry) Held(scope Scope) *Record {
	record, _ := r.latest.Held(scope.ID)
	return record
}

// recorded reports whether a scope has a record, without making one.
func (r *Registry) recorded(ctx context.Context, scope Scope) bool {
	revisions, _ := r.home.revisions(ctx, scope)
	return len(revisions) > 0 || r.Held(scope) != nil
}

// RenewEarly checks a held record in the background once half its TTL has passed.
func (r *Registry) RenewEarly(scope Scope) { r.latest.RenewEarly(scope.ID, r.loader(scope)) }

// Expect fetches a scope's record in the background, if this node has none and the home tier has one. It infers nothing,
// and asks only once for a directory that is no table.
func (r *Registry) Expect(scope Scope) {
	s, done := r.state(scope), make(chan struct{})
	if r.mirror == nil || r.Held(scope) != nil || !s.expected.CompareAndSwap(nil, &done) {
		return
	}
	flight.Go(r.life, func() {
		defer close(done)
		s.mu.Lock()
		defer s.mu.Unlock()
		// Without an answer, the record's first user asks again.
		_, _ = r.sync(r.life, scope, s, func(context.Context, Scope) (*Record, error) { return nil, fs.ErrNotExist })
	})
}

// Refresh has all that was published before the call.
func (r *Registry) Refresh(ctx context.Context, scope Scope) (*Record, error) {
	return r.latest.Since(ctx, scope.ID, time.Now(), r.loader(scope))
}

func (r *Registry) loader(scope Scope) fresh.Load[*Record] {
	return func(ctx context.Context) (*Record, error) {
		s := r.state(scope)
		s.mu.Lock()
		defer s.mu.Unlock()
		return r.sync(ctx, scope, s, r.first)
	}
}

// Update publishes change(record), trying again when another node was first.
// change returns its argument when there is nothing to do.
func (r *Registry) Update(ctx context.Context, scope Scope, change func(*Record) *Record) (*Record, error) {
	return r.update(ctx, scope, change, true)
}

// update drops a change that cannot be shared, unless some twin needs it.
func (r *Registry) update(ctx context.Context, scope Scope, change func(*Record) *Record, needed bool) (*Record, error) {
	s := r.state(scope)
	if record := r.Held(scope); record != nil && change(record) == record {
		return record, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for range maxRaces {
		record, err := r.sync(ctx, scope, s, r.first)
		if err != nil {
			return nil, err
		}
		next := change(record)
		if next == record {
			return record, nil
		}
		if next.Revision = record.Revision + 1; scope.whole {
			next = next.following(record)
		}
		err = r.home.create(ctx, scope, next)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil && !needed {
			return record, nil
		}
		r.noteStored(ctx, scope, s, next, err)
		if err != nil && r.mirror != nil {
			// Another node may be adding the same column with another type.
			r.log.Warn("a table record could not be shared, so its twins get new tags", "error", err)
			next = next.Renew()
		}
		return r.adopt(ctx, scope, next, time.Now()), nil
	}
	return nil, errors.New("the table record keeps changing")
}

// sync brings this node and the home tier to the newer of their records, or if neither has one to the first.
func (r *Registry) sync(ctx context.Context, scope Scope, s *state, first func(context.Context, Scope) (*Record, error)) (*Record, error) {
	started := time.Now()
	own := r.Held(scope)
	if own == nil && r.mirror != nil {
		// A mirror that cannot be read is the same as none.
		if revisions, err := r.mirror.revisions(ctx, scope); err == nil {
			own, _ = r.mirror.newest(ctx, revisions)
		}
	}
	for range maxRaces {
		theirs, next, homeErr := r.readHome(ctx, scope, s, own)
		if theirs != nil && (own == nil || theirs.Revision >= own.Revision) {
			return r.adopt(ctx, scope, theirs, started), nil
		}
		if own == nil {
			var err error
			if own, err = first(ctx, scope); err != nil {
				return nil, err
			}
			started = time.Now()
			r.noteStored(ctx, scope, s, own, homeErr)
		}
		if homeErr != nil {
			break
		}
		offer := own.clone()
		offer.Revision = max(own.Revision, next)
		if err := r.home.create(ctx, scope, offer); !errors.Is(err, fs.ErrExist) {
			r.noteStored(ctx, scope, s, offer, err)
			own = offer
			break
		}
	}
	return r.adopt(ctx, scope, own, started), nil
}

// noteStored reports a record that only this node has. Each later sync offers it again.
func (r *Registry) noteStored(ctx context.Context, scope Scope, s *state, record *Record, err error) {
	if err == nil || ctx.Err() != nil || r.Unstored == nil || s.unstored != nil && *s.unstored == record.Revision {
		return
	}
	s.unstored = new(record.Revision)
	r.Unstored(scope.base, fmt.Errorf("the table's record was not stored, so another node or a later start may give its columns other types: %w", err))
}

// readHome gives the home tier's newest whole record, if any, and the next free revision number.
func (r *Registry) readHome(ctx context.Context, scope Scope, s *state, own *Record) (*Record, int, error) {
	revisions, err := r.home.revisions(ctx, scope)
	if err != nil || len(revisions) == 0 {
		return nil, 0, err
	}
	top := revisions[0]
	if own != nil && own.Revision == top.number && top.Info == s.seen {
		return own, top.number + 1, nil
	}
	record, err := r.home.newest(ctx, revisions[:1])
	if err != nil {
		return nil, 0, err
	}
	if record != nil {
		s.seen = top.Info
		return record, top.number + 1, nil
	}
	if own != nil {
		return nil, top.number + 1, nil
	}
	// The newest revision rotted. What it added is lost, so the tags it kept must go too.
	if record, err = r.home.newest(ctx, revisions[1:]); record != nil {
		record = record.Renew()
		record.Revision = top.number + 1
		if err := r.home.create(ctx, scope, record); errors.Is(err, fs.ErrExist) {
			return nil, top.number + 1, nil
		}
	}
	return record, top.number + 1, err
}

func (r *Registry) adopt(ctx context.Context, scope Scope, record *Record, at time.Time) *Record {
	if old := r.Held(scope); r.mirror != nil && (old == nil || old.Revision != record.Revision || old.Epoch != record.Epoch) {
		if err := r.mirror.put(ctx, scope, record); err != nil {
			r.log.Debug("no local copy of a table record", "error", err)
		}
	}
	r.latest.Set(scope.ID, record, at)
	return record
}
