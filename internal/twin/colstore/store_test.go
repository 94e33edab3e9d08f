package colstore_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/colcache/colcache/evictor"
	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/testkit/memtier"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

const groups, columns = 3, 2

var errBadSource = errors.New("bad source")

// maker makes chunks that differ by group and column, and counts its work.
type maker struct {
	chunkBytes     int
	seekable       bool
	failure        error
	drift          byte // changes the chunks
	passes, groups atomic.Int32
}

func (m *maker) chunk(group, column int) []byte {
	return bytes.Repeat([]byte{byte(group*columns+column) + m.drift}, max(m.chunkBytes, 100))
}

func (m *maker) send(first, end int, sink twin.Sink) error {
	m.passes.Add(1)
	for group := first; group < end; group++ {
		m.groups.Add(1)
		if err := sink(group, [][]byte{m.chunk(group, 0), m.chunk(group, 1)}); err != nil {
			return err
		}
	}
	return m.failure
}

func (m *maker) Convert(_ context.Context, sink twin.Sink, _ func() bool) (*twin.Manifest, error) {
	manifest := &twin.Manifest{}
	for group := range groups {
		manifest.Groups = append(manifest.Groups, twin.Group{Rows: 1, Chunks: []twin.Chunk{twin.ChunkOf(m.chunk(group, 0)), twin.ChunkOf(m.chunk(group, 1))}})
	}
	return manifest, m.send(0, groups, sink)
}

func (m *maker) Rebuild(_ context.Context, _ *twin.Manifest, group int, sink twin.Sink, _ func() bool) error {
	if m.seekable {
		return m.send(group, group+1, sink)
	}
	return m.send(0, groups, sink)
}

func (*maker) Accept(context.Context, *twin.Manifest) error { return nil }
func (*maker) Refuses(err error) bool                       { return errors.Is(err, errBadSource) }
func (m *maker) Seekable(*twin.Manifest) bool               { return m.seekable }

func (m *maker) spec() colstore.Spec {
	return colstore.Spec{Name: cachepath.EntryName{Source: digest.Of("source"), Version: digest.Of("version")}, Maker: m}
}

func (m *maker) wantWork(t *testing.T, passes, groups int32) {
	t.Helper()
	if gotPasses, gotGroups := m.passes.Swap(0), m.groups.Swap(0); gotPasses != passes || gotGroups != groups {
		t.Errorf("%d passes made %d groups, want %d and %d", gotPasses, gotGroups, passes, groups)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type node struct {
	*colstore.Store
	t     *testing.T
	disks *tiers.Disks
	stop  func()
}

// start makes a store that keeps only its last chunk in memory. shared may be nil.
func start(t *testing.T, dir string, shared tiers.Tier) node {
	log := slog.New(slog.DiscardHandler)
	disks, err := tiers.OpenDisks(tiers.DiskOptions{Dirs: []string{dir}, Limit: 1 << 30, Log: log})
	check(t, err)
	life, end := flight.NewLife()
	options := colstore.Options{Local: disks, Workers: 1, Log: log}
	if shared != nil {
		uploads := uploader.New(disks, shared, uploader.Options{Name: "cluster", Log: log})
		flight.Go(life, func() { uploads.Run(life) })
		options.Shared = []colstore.SharedTier{{Name: "cluster", Tier: shared, Uploader: uploads, Evictor: evictor.NewShared(shared, evictor.Options{Log: log})}}
	}
	stop := sync.OnceFunc(func() {
		end()
		check(t, disks.Close())
	})
	t.Cleanup(stop)
	return node{colstore.New(life, options), t, disks, stop}
}

func (n node) load(spec colstore.Spec) *colstore.Entry {
	n.t.Helper()
	e, err := n.Load(n.t.Context(), spec)
	check(n.t, err)
	return e
}

func (n node) wantColumn(m *maker, e *colstore.Entry, column int) {
	n.t.Helper()
	for group := range groups {
		if got, err := n.Chunk(n.t.Context(), e, group, column); err != nil || !bytes.Equal(got, m.chunk(group, column)) {
			n.t.Errorf("group %d of column %d is wrong: %v", group, column, err)
		}
	}
}

func TestOneConversionServesAllReadersAndTheNextStart(t *testing.T) {
	dir, m := t.TempDir(), &maker{}
	for range 2 {
		n := start(t, dir, nil)
		var readers sync.WaitGroup
		for i := range 8 {
			readers.Go(func() { n.wantColumn(m, n.load(m.spec()), i%columns) })
		}
		readers.Wait()
		n.stop()
	}
	m.wantWork(t, 1, groups)
}

func TestAnotherNodeFetchesOnlyTheColumnItReads(t *testing.T) {
	shared, m := &memtier.Tier{}, &maker{}
	first := start(t, t.TempDir(), shared)
	check(t, first.Warm(t.Context(), first.load(m.spec())))
	first.stop()
	otherReads := func() []string { return shared.Calls(memtier.Open, m.spec().Name.Column(0, 0, groups-1)) }
	checked := len(otherReads()) // by warm, of what the background upload had stored
	second := start(t, t.TempDir(), shared)
	second.wantColumn(m, second.load(m.spec()), 1)
	m.wantWork(t, 1, groups)
	if other := otherReads()[checked:]; len(other) > 0 {
		t.Errorf("it also read %v", other)
	}
}

func damageFirstColumn(t *testing.T, disks *tiers.Disks, e *colstore.Entry) {
	t.Helper()
	name := e.Name.Column(0, 0, groups-1)
	file, err := tiers.ReadFile(t.Context(), disks, name)
	check(t, err)
	file[len(file)/2]++
	check(t, tiers.WriteFile(t.Context(), disks, name, file))
}

func TestADamagedChunkIsMadeAgainOnce(t *testing.T) {
	for seekable, made := range map[bool]int32{true: 1, false: 2} {
		n, m := start(t, t.TempDir(), nil), &maker{seekable: seekable}
		e := n.load(m.spec())
		m.wantWork(t, 1, groups)
		damageFirstColumn(t, n.disks, e)
		n.wantColumn(m, e, 0)
		n.wantColumn(m, e, 0)
		n.stop()
		m.wantWork(t, 1, made)
	}
}

func TestALargeChunkThatIsReadWholeIsCheckedToo(t *testing.T) {
	n, m := start(t, t.TempDir(), nil), &maker{seekable: true, chunkBytes: 300 << 10}
	e := n.load(m.spec())
	m.wantWork(t, 1, groups)
	damageFirstColumn(t, n.disks, e)
	got := make([]byte, m.chunkBytes)
	for i := range 2 * groups {
		if check(t, n.ReadChunk(t.Context(), e, i%groups, 0, got, 0)); !bytes.Equal(got, m.chunk(i%groups, 0)) {
			t.Errorf("read %d is wrong", i)
		}
	}
	n.stop()
	m.wantWork(t, 1, 1)
}

func TestAChunkThatComesOutOtherwiseIsNotServed(t *testing.T) {
	n, m := start(t, t.TempDir(), nil), &maker{seekable: true}
	e := n.load(m.spec())
	check(t, n.Evict(t.Context(), e.Name.Source))
	m.drift++
	if got, err := n.Chunk(t.Context(), e, 0, 0); err == nil {
		t.Errorf("got %v", got)
	}
}

func TestAFailureLeavesNothingAndOnlyARefusalIsRemembered(t *testing.T) {
	for failure, passes := range map[error]int32{errBadSource: 1, errors.New("outage"): 2} {
		n, m := start(t, t.TempDir(), nil), &maker{failure: failure}
		for range 2 {
			if _, err := n.Load(t.Context(), m.spec()); !errors.Is(err, failure) || n.disks.Size() != 0 {
				t.Errorf("got %v with %d bytes on disk, want %v", err, n.disks.Size(), failure)
			}
		}
		m.wantWork(t, passes, passes*groups)
	}
}

func TestASmallSourceGetsFilesOnlyIfItUnpacksToMuch(t *testing.T) {
	for chunkBytes, wantFiles := range map[int]bool{100: false, 2 << 20: true} {
		n, m := start(t, t.TempDir(), nil), &maker{chunkBytes: chunkBytes, seekable: true}
		spec := m.spec()
		spec.Small, spec.SourceBytes = true, 1000
		n.wantColumn(m, n.load(spec), 1)
		var status report.Status
		if n.Report(&status); n.disks.Has(spec.Name.Manifest()) != wantFiles || status.Conversions.Done != 1 || status.Conversions.Failed != 0 {
			t.Errorf("chunks of %d bytes: %d bytes on disk after %+v", chunkBytes, n.disks.Size(), status.Conversions)
		}
	}
}
