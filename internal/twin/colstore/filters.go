package colstore

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/bloom"
	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

const (
	filterFilesAhead = 2
	// leastFilterRoom holds the largest filter file.
	leastFilterRoom = 10 << 20
)

// filterWork is what the filters of all twins share.
type filterWork struct {
	loads flight.Group[string, [][]byte]
	// These bound the bytes of the files being fetched, of those being made, and of the chunks being hashed.
	fetching, making, hashing *semaphore.Weighted
	mostHashed                int64
}

func newFilterWork(ctx context.Context, memory int64) *filterWork {
	files, chunks := max(memory/8, leastFilterRoom), max(memory/2, leastFilterRoom)
	w := &filterWork{
		fetching: semaphore.NewWeighted(files), making: semaphore.NewWeighted(files), hashing: semaphore.NewWeighted(chunks), mostHashed: chunks,
	}
	w.loads.Owner = ctx
	return w
}

// filters finds one twin's bloom filters in the nearest tier that has them whole, or makes them from its chunks.
type filters struct {
	*Store
	entry *Entry
	chunk func(ctx context.Context, group, leaf int) ([]byte, error)
}

// filterFile is a bloom.File of one entry.
type filterFile struct {
	bloom.File
	name string
	leaf int
}

// Filtered gives a twin whose chunks are kept elsewhere the filters that its layout declares.
func (s *Store) Filtered(spec Spec, file *twin.File) *twin.File {
	chunks := file.Chunks
	return filters{s, newEntry(spec, file.Manifest), func(ctx context.Context, group, leaf int) ([]byte, error) {
		data := make([]byte, file.Manifest.Groups[group].Chunks[leaf].Size)
		return data, chunks(ctx)(group, leaf, data, 0)
	}}.addTo(file)
}

func (s *Store) withFilters(e *Entry, file *twin.File) *twin.File {
	return filters{s, e, func(ctx context.Context, group, leaf int) ([]byte, error) { return s.Chunk(ctx, e, group, leaf) }}.addTo(file)
}

func (f filters) addTo(file *twin.File) *twin.File {
	e, chunks := f.entry, file.Chunks
	file.Chunks = func(ctx context.Context) twin.RangeReader {
		read := chunks(ctx)
		return func(group, column int, p []byte, offset int64) error {
			leaf, ok := e.Manifest.Filtered(column)
			if !ok {
				return read(group, column, p, offset)
			}
			filter, err := f.get(ctx, file.Filters(leaf), group)
			if err != nil {
				return fmt.Errorf("the bloom filter of row group %d: %w", group, err)
			}
			e.lookUps.note()
			copy(p, filter[offset:])
			return nil
		}
	}
	return file
}

func (f filters) filesOf(column bloom.Column) (files []filterFile) {
	for _, file := range column.Files() {
		files = append(files, filterFile{file, f.entry.Name.Filters(column.Leaf, file[0].Group, file[len(file)-1].Group), column.Leaf})
	}
	return files
}

func (f filters) key(leaf, group int) chunkKey {
	return chunkKey{f.entry.Name, group, f.entry.Manifest.FilterOf(leaf)}
}

func (f filters) get(ctx context.Context, column bloom.Column, group int) ([]byte, error) {
	if filter, ok := f.chunks.Get(f.key(column.Leaf, group)); ok {
		return filter, nil
	}
	files := f.filesOf(column)
	files = files[slices.IndexFunc(files, func(file filterFile) bool { return file.File[len(file.File)-1].Group >= group }):]
	file := files[0]
	index := slices.IndexFunc(file.File, func(filter bloom.Filter) bool { return filter.Group == group })
	filter := f.readLocalFilter(ctx, file, index)
	if filter == nil {
		for _, next := range files[1:min(len(files), 1+filterFilesAhead)] {
			flight.Go(f.ctx, func() { f.prefetch(f.ctx, next) })
		}
		all, err := f.load(ctx, file)
		if err != nil {
			return nil, err
		}
		filter = bytes.Clone(all[index]) // so that the cache does not hold on to the rest
	}
	if !f.entry.Small {
		f.markRead(f.entry, file.name)
	}
	f.chunks.Add(f.key(column.Leaf, group), filter)
	return filter, nil
}

// readLocalFilter gives nil on a miss. A damaged file goes, since all its filters are made together.
func (f filters) readLocalFilter(ctx context.Context, file filterFile, index int) []byte {
	offset, length := file.Span(index)
	stored, ok := f.readRange(ctx, f.local.Disks, file.name, offset, length)
	if !ok {
		return nil
	}
	filter := file.Filter(file.name, index, stored)
	if filter == nil {
		f.noteCorrupt(file.name, &f.local.tierCounts)
		f.discard(ctx, f.local.Disks, file.name)
		return nil
	}
	f.local.hit(filter)
	return filter
}

// readRange gives what there is of a range, and false if the tier lacks the file or failed.
func (s *Store) readRange(ctx context.Context, tier tiers.Tier, name string, offset, length int64) ([]byte, bool) {
	body, err := tier.Open(ctx, name, offset, length)
	if err != nil {
		s.noteMiss(name, err)
		return nil, false
	}
	defer func() { _ = body.Close() }()
	data, err := readUpTo(body, length)
	if err != nil {
		s.noteMiss(name, err)
	}
	return data, err == nil
}

// load gives all the filters of a file that the local disks lack.
func (f filters) load(ctx context.Context, file filterFile) ([][]byte, error) {
	all, err := f.fetchFile(ctx, file)
	if all != nil || err != nil {
		return all, err
	}
	return f.filtering.loads.Do(ctx, "make "+file.name, func(ctx context.Context) ([][]byte, error) { return f.makeFile(ctx, file) })
}

// prefetch reports whether the local disks have the file. It never makes one, since bounds may spare an engine its filters.
func (f filters) prefetch(ctx context.Context, file filterFile) bool {
	if f.local.Has(file.name) {
		return true
	}
	all, _ := f.fetchFile(ctx, file) // the only error is that ctx ended
	return all != nil
}

// fetchFile gives nil when no shared tier has the file whole.
func (f filters) fetchFile(ctx context.Context, file filterFile) ([][]byte, error) {
	if f.entry.Small || len(f.shared) == 0 {
		return nil, nil
	}
	return f.filtering.loads.Do(ctx, file.name, func(ctx context.Context) ([][]byte, error) {
		if err := f.filtering.fetching.Acquire(ctx, file.Size()); err != nil {
			return nil, err
		}
		defer f.filtering.fetching.Release(file.Size())
		if all := f.keptMeanwhile(ctx, file); all != nil {
			return all, nil
		}
		for at, tier := range f.shared {
			data, found := f.readRange(ctx, tier.Tier, file.name, 0, file.Size())
			if all := file.Decode(file.name, data); all != nil {
				tier.hit(data)
				f.keep(ctx, file, data, all, f.shared[:at])
				return all, nil
			}
			if found {
				f.noteCorrupt(file.name, &tier.tierCounts)
				// The uploader would take a damaged file of the right size for done.
				f.discard(ctx, tier.Tier, file.name)
			}
		}
		return nil, nil
	})
}

// keptMeanwhile gives the file if a load ended after this reader looked at the local disks.
func (f filters) keptMeanwhile(ctx context.Context, file filterFile) [][]byte {
	data, _ := f.readRange(ctx, f.local.Disks, file.name, 0, file.Size())
	return file.Decode(file.name, data)
}

func (f filters) makeFile(ctx context.Context, file filterFile) ([][]byte, error) {
	if err := f.filtering.making.Acquire(ctx, file.Size()); err != nil {
		return nil, err
	}
	defer f.filtering.making.Release(file.Size())
	if all := f.keptMeanwhile(ctx, file); all != nil {
		return all, nil
	}
	defer f.entry.lookUps.scan()()
	all := make([][]byte, len(file.File))
	work, workCtx := errgroup.WithContext(ctx)
	work.SetLimit(runtime.GOMAXPROCS(0))
	for index, filter := range file.File {
		work.Go(func() error {
			weight := min(filter.Memory(), f.filtering.mostHashed)
			if err := f.filtering.hashing.Acquire(workCtx, weight); err != nil {
				return err
			}
			defer f.filtering.hashing.Release(weight)
			chunk, err := f.chunk(workCtx, filter.Group, file.leaf)
			if err == nil {
				all[index], err = filter.Make(chunk)
			}
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}
	f.keep(ctx, file, file.Encode(file.name, all), all, f.shared)
	return all, nil
}

// keep writes a file to the local disks and sends it to the tiers that lack it. Failing that, its filters stay in memory.
func (f filters) keep(ctx context.Context, file filterFile, data []byte, all [][]byte, lacking []*sharedTier) {
	if !f.entry.Small && tiers.WriteFile(ctx, f.local.Disks, file.name, data) == nil {
		for _, tier := range lacking {
			tier.Uploader.Enqueue(uploader.Job{Files: []string{file.name}})
		}
		return
	}
	for index, filter := range all {
		f.chunks.Add(f.key(file.leaf, file.File[index].Group), bytes.Clone(filter))
	}
}

// prefetchFilters brings a column's first filters from a shared tier, and reports whether its chunks can then wait.
func (s *Store) prefetchFilters(ctx context.Context, e *Entry, leaf int) bool {
	column, err := e.Manifest.Filters(leaf)
	f := filters{Store: s, entry: e}
	files := f.filesOf(column)
	return err == nil && len(files) > 0 && f.prefetch(ctx, files[0])
}
