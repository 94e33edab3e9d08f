package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/evictor"
	"github.com/colcache/colcache/internal/admin/config"
	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/bucket/source"
	"github.com/colcache/colcache/internal/bucket/writeback"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/described"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view"
	"github.com/colcache/colcache/internal/view/bytetree"
	"github.com/colcache/colcache/internal/view/dirtree"
	"github.com/colcache/colcache/internal/view/laketree"
	"github.com/colcache/colcache/internal/view/policy"
	"github.com/colcache/colcache/internal/view/twintree"
	"github.com/colcache/colcache/internal/view/usage"
	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

// Shares of --memory-limit, which add up: the lake has the rest. One reading at a time, of a
// source or of a lake table, may hold the overdraft and pass its share.
const (
	sourcePercent = 15
	chunkPercent  = 10
	lentPercent   = 2
	namePercent   = 8
	inodePercent  = 4
	lakeShare     = 100 - columnizer.TextPercent - columnizer.UnpackPercent - sourcePercent - chunkPercent - lentPercent - namePercent - inodePercent
	// lakePercent is what one reading of a lake table may take. Without the overdraft, readings
	// take 3/8 of that together, and what is kept of them 4/8.
	lakePercent = (lakeShare*8 + 6) / 7
	// runtimePercent is where the collector starts to work hard.
	runtimePercent = 85
)

func share(limit config.Size, percent int64) int64 { return int64(limit) / 100 * percent }

// runtimeLimit leaves room for the program's own pages, which do not shrink with the limit.
func runtimeLimit(limit config.Size) int64 {
	const programPages = 64 << 20
	return min(share(limit, runtimePercent), max(int64(limit)-programPages, int64(limit)/4*3))
}

// The kernel may cache an answer that the view had already cached, so they share --metadata-ttl.
// The view gets most: its miss is a request to the store, and the kernel's only a call to the view.
func kernelTTL(s *config.Settings) time.Duration { return s.MetadataTTL / 5 }
func viewTTL(s *config.Settings) time.Duration   { return s.MetadataTTL - kernelTTL(s) }

// parts are the stores that a view stands on, opened and checked.
type parts struct {
	store  objstore.Store
	name   string
	local  bool     // the store is a directory
	hidden []string // key prefixes
	disks  *tiers.Disks
	shared []colstore.SharedTier // nearest first
	// catalog is nil without --catalog.
	catalog catalog.Catalog
	// These are for tests, which want many row groups of few bytes, and to see them leave memory.
	groupBytes, chunkMemory int64
}

// cache is a view with all that runs behind it.
type cache struct {
	*view.View
	rules *rules
	// close returns when no work is running. Conversions under way publish nothing.
	close func()
}

func assemble(p parts, s *config.Settings, log *slog.Logger) *cache {
	rules := &rules{started: s}
	rules.set(p.store.ID(), s)
	startSweeps, stopTiers := runTiers(p, s, &rules.keeper, log)
	life, end := flight.NewLife()
	backing := newBacking(life, p, s, rules, log)
	backing.Store.WatchTiers(backing.Problems.Note)
	shown := view.New(backing, newTrees(backing, p, s, rules))
	rules.watch(shown, s)
	startSweeps()
	return &cache{shown, rules, sync.OnceFunc(func() {
		end()
		backing.Source.Close()
		stopTiers()
	})}
}

// runTiers starts the uploaders and the local evictor, and sweep the shared ones. stop ends them all, and closes the tiers.
func runTiers(p parts, s *config.Settings, keeper *policy.Keeper, log *slog.Logger) (sweep, stop func()) {
	running, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	evictor.HoldLocal(running, p.disks, keeper.Rank)
	for i := range p.shared {
		tier := &p.shared[i]
		tier.Evictor = evictor.NewShared(tier.Tier, evictor.Options{Limit: tier.Limit, Interval: s.EvictInterval, Ranks: keeper.Rank, Log: log})
		tier.Uploader = uploader.New(p.disks, tier.Tier, uploader.Options{Name: tier.Name, Sent: tier.Evictor.Added, Log: log})
		background.Go(func() { tier.Uploader.Run(running) })
	}
	sweep = func() {
		for _, tier := range p.shared {
			background.Go(func() {
				keeper.AwaitRanks(running)
				tier.Evictor.Run(running)
			})
		}
	}
	return sweep, func() {
		cancel()
		background.Wait()
		for _, shared := range p.shared {
			if tier, ok := shared.Tier.(io.Closer); ok {
				_ = tier.Close()
			}
		}
		_ = p.disks.Close()
	}
}

func newBacking(life context.Context, p parts, s *config.Settings, rules *rules, log *slog.Logger) *view.Backing {
	b := &view.Backing{Life: life, Started: time.Now(), SourceName: p.name, Problems: view.NewProblems(log), Log: log, MinFileSize: int64(s.MinFileSize)}
	b.Overdraft = semaphore.NewWeighted(1)
	b.Usage = usage.New()
	buckets, _ := p.store.(*objstore.Buckets)
	b.Source = source.New(b.Usage.Metered(p.store), source.Options{
		Buckets: buckets, TTL: viewTTL(s), Hidden: p.hidden, Blocks: p.disks, Local: p.local, Log: log,
		Memory: share(s.MemoryLimit, sourcePercent), NameMemory: share(s.MemoryLimit, namePercent),
		// A small file costs less as one request.
		ByChunk: func(object objstore.Object) bool {
			return object.Size >= b.MinFileSize && table.IsParquet(object.Key)
		},
	})
	b.Store = colstore.New(life, colstore.Options{
		Local: p.disks, LocalName: strings.Join(s.CacheDir, ":"), Shared: p.shared, Memory: cmp.Or(p.chunkMemory, share(s.MemoryLimit, chunkPercent)), Workers: s.Workers, Log: log,
	})
	b.Columnizer = columnizer.New(columnizer.Options{Workers: s.Workers, MemoryLimit: int64(s.MemoryLimit), Overdraft: b.Overdraft, GroupBytes: p.groupBytes})
	b.Workshop = arrowtwin.NewWorkshop(b.Columnizer, share(s.MemoryLimit, lakePercent))
	b.Prefetcher = view.NewPrefetcher(life, !s.NoFill, b.Problems)

	var home tiers.Tier = p.disks
	if n := len(p.shared); n > 0 {
		home = p.shared[n-1].Tier
	}
	b.Types = table.NewKeeper(life, &table.Sampler{Source: b.Source, Columnizer: b.Columnizer, Scopes: rules.scopes.Load}, home, p.disks, viewTTL(s), log)
	b.Types.Unstored = func(dir string, err error) { _ = b.Problems.Note(dir, err) }
	b.Described = described.NewKeeper(life, b.Types, share(s.MemoryLimit, lakePercent))
	b.Catalog = catalogIndex(b, p, s)
	return b
}

func newTrees(b *view.Backing, p parts, s *config.Settings, rules *rules) map[string]view.Tree {
	var writes *writeback.Options
	if copier, ok := p.store.(writeback.Store); ok && s.AllowWrite {
		writes = &writeback.Options{Store: copier, Stage: p.disks.NewUnnamed, Protected: p.hidden}
	}
	location := b.Source.ID()
	if objstore.IsBucket(p.name) {
		location = p.name
	}
	lakes := laketree.New(b, laketree.Options{
		Location: location, TTL: viewTTL(s), Formats: laketree.Formats(), Ruled: rules.lakeFormat, Newest: rules.takesNewest,
		Memory: share(s.MemoryLimit, lakePercent), LentMemory: share(s.MemoryLimit, lentPercent), Overdraft: b.Overdraft,
	})
	defined := dirtree.NewDefined(b)
	tables := dirtree.New(b, lakes, viewTTL(s), defined, dirtree.NewDescribed(b, lakes), dirtree.NewText(b))
	twins := tables.Singles(twintree.New(b, lakes, writes != nil), defined)
	return map[string]view.Tree{
		"":            bytetree.New(b, twins, []string{twintree.Root, laketree.Root}, writes),
		twintree.Root: twins,
		laketree.Root: tables,
	}
}
