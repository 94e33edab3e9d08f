// Package colstore keeps converted entries in the tiers. It finds a manifest or
// a chunk in the nearest tier that has it whole, and otherwise has it made.
package colstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/evictor"
	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

// Maker is the way to an entry's columns when no tier has them.
type Maker interface {
	// Convert makes every row group. It may start again at group 0.
	Convert(ctx context.Context, sink twin.Sink, idle func() bool) (*twin.Manifest, error)
	// Accept vets a manifest before it is served.
	Accept(ctx context.Context, manifest *twin.Manifest) error
	// Refuses reports whether the source's bytes caused an error, so that trying again cannot mend it.
	Refuses(err error) bool
	// Seekable reports whether one row group can be made without those before it.
	Seekable(manifest *twin.Manifest) bool
	// Rebuild makes group again; or, if that cannot be done alone, every group in order until sink fails.
	Rebuild(ctx context.Context, manifest *twin.Manifest, group int, sink twin.Sink, idle func() bool) error
}

// Spec names an entry and says how to make it.
type Spec struct {
	Name  cachepath.EntryName
	Maker Maker
	// SourceBytes sets how long another node's conversion is waited for.
	SourceBytes int64
	// Small entries are one file on the local disks and in no other tier, unless they turn out to be large once unpacked.
	Small bool
	// Sequential entries are unpacked or merged on one core.
	Sequential bool
	// Wide entries have so many columns that their encoders outweigh their text.
	Wide bool
}

// SharedTier is a cluster cache or an S3 cache, with its uploader and evictor.
type SharedTier struct {
	Name     string
	Location string
	Limit    int64
	Tier     tiers.Tier
	Uploader *uploader.Uploader
	Evictor  *evictor.Shared
}

// Options configures a Store.
type Options struct {
	Local     *tiers.Disks
	LocalName string
	Shared    []SharedTier // nearest first
	Memory    int64
	Workers   int // the columnizer's
	Log       *slog.Logger
}

// Store is safe for concurrent use.
type Store struct {
	ctx    context.Context // ends background work
	local  localTier
	shared []*sharedTier
	log    *slog.Logger

	entries   *weighted.Cache[cachepath.EntryName, *Entry]
	chunks    *weighted.Cache[chunkKey, []byte]
	failures  *weighted.Cache[cachepath.EntryName, error] // each entry's last, until it is made
	readAhead *semaphore.Weighted                         // bytes being fetched that nobody waits for yet
	admission *admission
	rebuilds  *semaphore.Weighted
	filtering *filterWork

	loads   flight.Group[cachepath.EntryName, *Entry]
	fetches flight.Group[chunkKey, []byte]
	rebuilt flight.Group[chunkKey, [][]byte]

	mu        sync.Mutex // guards downloads and waiting
	downloads map[string]*download
	waiting   map[cachepath.EntryName]int // readers blocked on each load or pass

	counts struct{ hits, misses, running, done, failed, rebuilt, nulled, skipped atomic.Int64 }

	// sharingAlone lets one column file at a time go round the local disks.
	sharingAlone sync.Mutex
}

type tierCounts struct{ hits, bytes, corrupt atomic.Int64 }

func (c *tierCounts) hit(data []byte) {
	c.hits.Add(1)
	c.bytes.Add(int64(len(data)))
}

type localTier struct {
	*tiers.Disks
	tierCounts
	location string
}

type sharedTier struct {
	SharedTier
	tierCounts
}

type chunkKey struct {
	entry         cachepath.EntryName
	group, column int
}

const (
	parallelRebuilds = 2
	chunkOverhead    = 200
	keptFailures     = 10_000
)

// New makes a store whose background work ends with ctx.
func New(ctx context.Context, options Options) *Store {
	s := &Store{
		ctx:       ctx,
		local:     localTier{Disks: options.Local, location: options.LocalName},
		log:       options.Log,
		entries:   weighted.New[cachepath.EntryName](options.Memory/4, (*Entry).weight),
		chunks:    weighted.New[chunkKey](options.Memory*3/4, func(data []byte) int64 { return int64(cap(data)) + chunkOverhead }),
		failures:  weighted.New[cachepath.EntryName](keptFailures, func(error) int64 { return 1 }),
		readAhead: semaphore.NewWeighted(readAheadBytes),
		admission: newAdmission(options.Workers),
		rebuilds:  semaphore.NewWeighted(parallelRebuilds),
		filtering: newFilterWork(ctx, options.Memory),
		downloads: map[string]*download{},
		waiting:   map[cachepath.EntryName]int{},
	}
	s.loads.Owner, s.fetches.Owner, s.rebuilt.Owner = ctx, ctx, ctx
	for _, tier := range options.Shared {
		s.shared = append(s.shared, &sharedTier{SharedTier: tier})
	}
	return s
}

// Report fills in the store's part of a status.
func (s *Store) Report(status *report.Status) {
	status.TwinReads = report.Reads{Hits: s.counts.hits.Load(), Misses: s.counts.misses.Load()}
	status.Conversions = report.Conversions{
		Running: s.counts.running.Load(), Done: s.counts.done.Load(), Failed: s.counts.failed.Load(),
		GroupsRebuilt: s.counts.rebuilt.Load(), NulledValues: s.counts.nulled.Load(), SkippedRows: s.counts.skipped.Load(),
	}
	status.Tiers = []report.Tier{s.local.report(localName, s.local.location, s.local.Size(), s.local.Limit())}
	for _, tier := range s.shared {
		row, uploads := tier.report(tier.Name, tier.Location, tier.Evictor.Size(), tier.Limit), tier.Uploader.Stats()
		row.UploadsQueued, row.UploadsFailed, row.UploadsDropped = uploads.Queued, uploads.Failed, uploads.Dropped
		row.Down = tiers.IsDown(tier.Tier)
		status.Tiers = append(status.Tiers, row)
	}
}

// LocalFiles yields the cachepath.Owner and the size of each file in the local tier.
func (s *Store) LocalFiles(yield func(owner string, size int64) bool) {
	for _, file := range s.local.Held() {
		if !yield(cachepath.Owner(file.Name), file.Size) {
			return
		}
	}
}

const localName = "local"

func (c *tierCounts) report(name, location string, size, limit int64) report.Tier {
	return report.Tier{
		Name: name, Location: location, Bytes: size, Limit: limit,
		Hits: c.hits.Load(), BytesRead: c.bytes.Load(), Corrupt: c.corrupt.Load(),
	}
}

type namedTier struct {
	tiers.Tier
	name string
}

func (s *Store) everyTier() []namedTier {
	all := []namedTier{{s.local.Disks, localName}}
	for _, tier := range s.shared {
		all = append(all, namedTier{tier.Tier, tier.Name})
	}
	return all
}

// Forget drops every version of these sources from memory.
func (s *Store) Forget(sources map[string]bool) {
	matches := func(name cachepath.EntryName) bool { return sources[name.Source] }
	s.failures.RemoveIf(matches)
	s.entries.RemoveIf(matches)
	s.chunks.RemoveIf(func(key chunkKey) bool { return matches(key.entry) })
}

// Evict removes every version of one source from every tier.
func (s *Store) Evict(ctx context.Context, source string) error {
	var failures []error
	for _, tier := range s.everyTier() {
		stored, err := listSizes(ctx, tier, cachepath.Entries+source+"/")
		if err == nil && len(stored) > 0 {
			err = tier.Delete(ctx, slices.Collect(maps.Keys(stored)))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s cache: %w", tier.name, err))
		}
	}
	return errors.Join(failures...)
}

func listSizes(ctx context.Context, tier tiers.Tier, dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for info, err := range tier.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		sizes[info.Name] = info.Size
	}
	return sizes, nil
}
