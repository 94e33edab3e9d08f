package colstore

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/lease"
	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

// ErrElsewhere means that another node is converting an entry that nobody here is waiting for.
var ErrElsewhere = errors.New("another node is converting it")

const (
	leaseTTL = 10 * time.Second
	// A holder that is alive but slower than this is not waited for.
	leasePatience       = 30 * time.Second
	leaseBytesPerSecond = 20 << 20
	firstPoll           = 50 * time.Millisecond
	lastPoll            = time.Second
)

// Held is the entry if it is in memory.
func (s *Store) Held(name cachepath.EntryName) (*Entry, bool) { return s.entries.Get(name) }

// Load finds or makes an entry. Concurrent callers share one conversion.
func (s *Store) Load(ctx context.Context, spec Spec) (*Entry, error) {
	if e, ok := s.entries.Get(spec.Name); ok {
		return e, nil
	}
	s.addWaiter(spec.Name, 1)
	defer s.addWaiter(spec.Name, -1)
	for {
		// A background load may have given up just before this caller joined it.
		if e, err := s.Fill(ctx, spec); !errors.Is(err, ErrElsewhere) {
			return e, err
		}
	}
}

// Fill is Load for background work: it converts at idle priority until somebody waits for it.
func (s *Store) Fill(ctx context.Context, spec Spec) (*Entry, error) {
	for {
		// It may join a search that makes nothing.
		if e, err := s.fill(ctx, spec); !errors.Is(err, errNotCached) {
			return e, err
		}
	}
}

func (s *Store) fill(ctx context.Context, spec Spec) (*Entry, error) {
	return s.loads.Do(ctx, spec.Name, func(context.Context) (*Entry, error) {
		if e, ok := s.entries.Get(spec.Name); ok {
			return e, nil
		}
		if err, failed := s.failures.Get(spec.Name); failed && spec.Maker.Refuses(err) {
			return nil, err
		}
		e, err := s.findOrMake(s.ctx, spec)
		if err == nil {
			s.entries.Add(spec.Name, e)
			s.failures.Remove(spec.Name)
		} else if !errors.Is(err, ErrElsewhere) {
			s.failures.Add(spec.Name, err)
		}
		return e, err
	})
}

func (s *Store) addWaiter(name cachepath.EntryName, delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[name] += delta; s.waiting[name] == 0 {
		delete(s.waiting, name)
	}
}

func (s *Store) awaited(name cachepath.EntryName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[name] > 0
}

// Find is the entry if memory or a tier has it, and nil otherwise. It never converts.
func (s *Store) Find(ctx context.Context, spec Spec) (*Entry, error) {
	if e, ok := s.entries.Get(spec.Name); ok || spec.Small {
		return e, nil
	}
	if manifest := s.readManifest(ctx, spec, s.local.Disks, &s.local.tierCounts); manifest != nil {
		return s.accept(ctx, spec, manifest)
	}
	e, err := s.accept(ctx, spec, s.sharedManifest(ctx, spec, s.shared))
	if e != nil {
		e.noteArrival()
	}
	return e, err
}

func (s *Store) accept(ctx context.Context, spec Spec, manifest *twin.Manifest) (*Entry, error) {
	if manifest == nil {
		return nil, nil
	}
	if err := spec.Maker.Accept(ctx, manifest); err != nil {
		return nil, err
	}
	return newEntry(spec, manifest), nil
}

func (s *Store) findOrMake(ctx context.Context, spec Spec) (*Entry, error) {
	if spec.Small {
		if e, err := s.findSmall(ctx, spec); e != nil || err != nil {
			return e, err
		}
		if e, err := s.convert(ctx, spec); !errors.Is(err, errNotSmall) {
			return e, err
		}
		spec.Small = false
	}
	if e, err := s.Find(ctx, spec); e != nil || err != nil {
		return e, err
	}
	giveUp := time.Now().Add(leasePatience + time.Duration(spec.SourceBytes/leaseBytesPerSecond)*time.Second)
	for pause := firstPoll; time.Now().Before(giveUp); pause = min(pause*3/2, lastPoll) {
		held, at, err := s.acquire(ctx, spec.Name)
		if held != nil {
			return s.makeUnder(ctx, spec, held, at)
		}
		if !errors.Is(err, lease.ErrHeld) {
			break
		}
		if !s.awaited(spec.Name) {
			return nil, ErrElsewhere
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if manifest := s.sharedManifest(ctx, spec, s.shared[at:at+1]); manifest != nil {
			return s.accept(ctx, spec, manifest)
		}
	}
	return s.convert(ctx, spec)
}

// acquire takes the entry's lease in the nearest shared tier that answers, and says which that is.
func (s *Store) acquire(ctx context.Context, name cachepath.EntryName) (*lease.Lease, int, error) {
	for at, tier := range s.shared {
		held, err := lease.TryAcquire(ctx, tier.Tier, lease.For(name), leaseTTL)
		if err == nil || errors.Is(err, lease.ErrHeld) {
			return held, at, err
		}
	}
	return nil, 0, nil
}

// makeUnder converts, and keeps the lease until the nodes that wait on it can find the result.
func (s *Store) makeUnder(ctx context.Context, spec Spec, held *lease.Lease, at int) (*Entry, error) {
	// The last holder may have finished since the tier was asked.
	if manifest := s.sharedManifest(ctx, spec, s.shared[at:at+1]); manifest != nil {
		flight.Go(ctx, held.Release)
		return s.accept(ctx, spec, manifest)
	}
	e, err := s.convert(ctx, spec)
	flight.Go(ctx, func() {
		defer held.Release()
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, leasePatience)
			defer cancel()
			// The uploader reports its own failures.
			_ = s.shared[at].Uploader.Upload(ctx, e.uploadJob())
		}
	})
	return e, err
}

// sharedManifest asks the tiers in turn, and copies what it finds to the nearer ones.
func (s *Store) sharedManifest(ctx context.Context, spec Spec, from []*sharedTier) *twin.Manifest {
	for at, tier := range from {
		manifest := s.readManifest(ctx, spec, tier.Tier, &tier.tierCounts)
		if manifest == nil {
			continue
		}
		if s.writeManifest(ctx, spec, manifest) == nil {
			for _, nearer := range from[:at] {
				nearer.Uploader.Enqueue(uploader.Job{Manifest: spec.Name.Manifest()})
			}
		}
		return manifest
	}
	return nil
}

func (s *Store) readManifest(ctx context.Context, spec Spec, tier tiers.Tier, counts *tierCounts) *twin.Manifest {
	name := spec.Name.Manifest()
	data, err := tiers.ReadFile(ctx, tier, name)
	if err != nil {
		s.noteMiss(name, err)
		return nil
	}
	manifest, err := twin.DecodeManifest(data, spec.Name.Version)
	if err != nil {
		s.noteCorrupt(name, counts)
		s.discard(ctx, tier, name)
	}
	return manifest
}

func (s *Store) writeManifest(ctx context.Context, spec Spec, manifest *twin.Manifest) error {
	data, err := manifest.Encode()
	if err != nil {
		return err
	}
	return tiers.WriteFile(ctx, s.local.Disks, spec.Name.Manifest(), data)
}

func (s *Store) noteMiss(name string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		s.log.Debug("a cache read failed and counts as a miss", "file", name, "error", err)
	}
}

func (s *Store) noteCorrupt(name string, counts *tierCounts) {
	counts.corrupt.Add(1)
	s.log.Warn("a cached file is damaged", "file", name)
}

// discard removes files that are of no use. Whatever stays is left to the evictor.
func (s *Store) discard(ctx context.Context, tier tiers.Tier, names ...string) {
	if len(names) == 0 {
		return
	}
	if err := tier.Delete(ctx, names); err != nil {
		s.log.Debug("cached files were not removed", "error", err)
	}
}
