// Package usage counts, table by table, what is read and what that costs.
package usage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/table"
)

const (
	keptTables = 1000
	keptFiles  = 50_000
	// Engines open a file several times for one query, and over HTTP once for each range.
	readPause = time.Second
	// requestBytes is what other S3 clients commonly fetch with one GET.
	requestBytes = 8 << 20
)

// tablePath finds the table's directory in a path under @tables.
var tablePath = regexp.MustCompile(`^@tables/(?:(.*)/)?(?:current|read-optimized|(?:at|changes)/[^/]+)(?:/[^/]*=[^/]*)*$`)

// TableOf names the table that a directory is part of, in any tree: its directory in SOURCE, above any partitions.
func TableOf(dir string) string {
	if match := tablePath.FindStringSubmatch(dir); match != nil {
		return match[1]
	}
	levels := strings.Split(dir, "/")
	if levels[0] == "@parquet" || levels[0] == "@tables" {
		levels = levels[1:]
	}
	if i := slices.IndexFunc(levels, table.IsPartition); i >= 0 {
		levels = levels[:i]
	}
	return strings.Join(levels, "/")
}

// Within reports whether a path is dir, or lies below it.
func Within(path, dir string) bool { return dir == "" || strings.HasPrefix(path+"/", dir+"/") }

type counts struct {
	reads, served, covered, coveredRequests, fetched, requests, waited, failures atomic.Int64
}

// File is one version of a file that has been opened.
type File struct {
	*counts
	table  string
	active atomic.Int64 // Unix nanoseconds
}

// Meter is safe for concurrent use.
type Meter struct {
	owners *weighted.Cache[string, string] // each cachepath.Owner's table

	mu     sync.Mutex // guards tables, and makes finding or adding a file one step
	tables map[string]*counts
	files  *weighted.Cache[string, *File] // by version
}

// New has counted nothing.
func New() *Meter {
	return &Meter{
		tables: map[string]*counts{},
		owners: weighted.New[string](3*keptFiles, func(string) int64 { return 1 }),
		files:  weighted.New[string](keptFiles, func(*File) int64 { return 1 }),
	}
}

// countsOf needs m.mu. Once there are too many tables, it gives counts that nobody sees.
func (m *Meter) countsOf(name string) *counts {
	c := cmp.Or(m.tables[name], &counts{})
	if len(m.tables) < keptTables {
		m.tables[name] = c
	}
	return c
}

// File finds a file's counts.
func (m *Meter) File(path, version string) *File {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, known := m.files.Get(version)
	if !known {
		f = &File{table: TableOf(table.Dir(path))}
		f.counts = m.countsOf(f.table)
		m.files.Add(version, f)
	}
	return f
}

// Cover is how much of the source a file stands for, and who owns its cached files.
type Cover struct {
	SourceBytes int64
	Sources     int
	Owners      []string
}

// Opened counts an open that began at a time. describe is not asked if it belongs to a read that is still going on.
func (m *Meter) Opened(f *File, began time.Time, err error, describe func() Cover) {
	f.waited.Add(int64(time.Since(began)))
	if err != nil {
		f.Read(0, err)
		return
	}
	if began.UnixNano()-f.active.Swap(time.Now().UnixNano()) < int64(readPause) {
		return
	}
	cover := describe()
	f.reads.Add(1)
	f.covered.Add(cover.SourceBytes)
	f.coveredRequests.Add(max(int64(cover.Sources), (cover.SourceBytes+requestBytes-1)/requestBytes))
	for _, owner := range cover.Owners {
		m.owners.Add(owner, f.table)
	}
}

// Read counts the outcome of one call.
func (f *File) Read(bytes int, err error) {
	if f.served.Add(int64(bytes)); err == nil {
		f.active.Store(time.Now().UnixNano())
	} else if !errors.Is(err, context.Canceled) {
		f.failures.Add(1)
	}
}

// Metered is store, with its GETs counted.
func (m *Meter) Metered(store objstore.Store) objstore.Store { return meteredStore{store, m} }

type meteredStore struct {
	objstore.Store
	meter *Meter
}

func (s meteredStore) Get(ctx context.Context, key string, span objstore.Range) (io.ReadCloser, error) {
	name := TableOf(table.Dir(key))
	s.meter.mu.Lock()
	c := s.meter.countsOf(name)
	s.meter.mu.Unlock()
	c.requests.Add(1)
	body, err := s.Store.Get(ctx, key, span)
	if err != nil {
		return nil, err
	}
	return meteredBody{body, c}, nil
}

type meteredBody struct {
	io.ReadCloser
	counts *counts
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.counts.fetched.Add(int64(n))
	return n, err
}

// Tables gives those at or below a directory of any tree, the most read first. cached yields the owner and size of each local file.
func (m *Meter) Tables(dir string, cached iter.Seq2[string, int64]) []report.TableUse {
	m.mu.Lock()
	tables := maps.Clone(m.tables)
	m.mu.Unlock()
	uses := map[string]*report.TableUse{}
	for name, c := range tables {
		// A lake table's data and metadata lie in directories below the one that is read.
		holder := name
		for holder != "" && !tables[holder].wasOpened() {
			holder = table.Dir(holder)
		}
		if !tables[holder].wasOpened() {
			holder = name
		}
		if uses[holder] == nil {
			uses[holder] = &report.TableUse{Table: cmp.Or(holder, ".")}
		}
		c.addTo(uses[holder])
	}
	for owner, size := range cached {
		if name, ok := m.owners.Get(owner); ok && uses[name] != nil {
			uses[name].CachedBytes += size
		}
	}
	found, wanted := []report.TableUse{}, TableOf(dir)
	for name, use := range uses {
		if covered := use.BytesSaved + use.SourceBytes; covered > 0 {
			use.HitRate = float64(max(use.BytesSaved, 0)) / float64(covered)
		}
		if Within(name, wanted) {
			found = append(found, *use)
		}
	}
	slices.SortFunc(found, func(a, b report.TableUse) int {
		return cmp.Or(cmp.Compare(b.Reads, a.Reads), cmp.Compare(a.Table, b.Table))
	})
	return found
}

func (c *counts) wasOpened() bool { return c != nil && c.reads.Load()+c.failures.Load() > 0 }

func (c *counts) addTo(use *report.TableUse) {
	fetched, requests := c.fetched.Load(), c.requests.Load()
	use.Reads += c.reads.Load()
	use.BytesRead += c.served.Load()
	use.SourceBytes += fetched
	use.SourceRequests += requests
	use.BytesSaved += c.covered.Load() - fetched
	use.RequestsSaved += c.coveredRequests.Load() - requests
	use.WaitSeconds += time.Duration(c.waited.Load()).Seconds()
	use.Failures += c.failures.Load()
}
