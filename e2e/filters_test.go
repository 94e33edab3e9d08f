package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
)

func wantVisitByToken(node *rig.Node, relation string, row int) {
	node.Want(fmt.Sprintf("select list(n)::varchar from %s where token = '%s'", relation, rig.VisitAt(row).Token), fmt.Sprintf("[%d]", row))
}

func awaitFilters(t *testing.T, store *rig.Store, count int) rig.Files {
	t.Helper()
	rig.Eventually(t, "the filters to be uploaded", func() bool { return len(store.CacheFiles().Filters()) >= count })
	filters := store.CacheFiles().Filters()
	if len(filters) > count {
		t.Errorf("%v were made, want %d files", filters, count)
	}
	return filters
}

func TestALookUpFetchesFiltersAndOneChunk(t *testing.T) {
	t.Parallel()
	const rows, groups = 570_000, 3
	store := rig.Mock(t)
	store.Put("visits/a.csv", rig.Visits(0, rows))
	freshNode := func() *rig.Node {
		store.Reset()
		return suite.Mount(t, store, "--s3-cache", rig.S3Cache)
	}
	disk := t.TempDir()
	first := suite.Mount(t, store, "--s3-cache", rig.S3Cache, "--cache-dir", disk)
	first.Warm("visits")
	first.Want("select count(bloom_filter_offset) from parquet_metadata("+duck.Quote(first.Path(first.Twin("visits")))+") where column_id = 0", fmt.Sprint(groups))
	scan := func(node *rig.Node) {
		node.Want("select count(*) filter (length(token) + length(agent) > 0 and coalesce(ticket, n) >= 0) from "+node.Table("visits")+" where serial > 0 and token > 't'", fmt.Sprint(rows))
	}
	scan(first)
	if made := rig.FilesIn(t, disk).Filters(); len(made) > 0 {
		t.Errorf("a conversion and a scan made %v", made)
	}
	wantVisitByToken(first, first.Table("visits"), 5)
	filters := awaitFilters(t, store, 1)

	var requests atomic.Int32
	store.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/entries/") {
			requests.Add(1)
		}
		return false
	})
	node := freshNode()
	node.Want("select count(*) from "+node.Table("visits")+" where token = '"+rig.VisitAt(-1).Token+"'", "0")
	if store.WantColumnsFetched(); !maps.Equal(store.CacheReads().Filters(), filters) || requests.Load() != 2 {
		t.Errorf("%d requests read %v, want the manifest and %v", requests.Load(), store.CacheReads(), filters)
	}
	wantVisitByToken(node, node.Table("visits"), rows/2)
	if got, column := store.CacheReads().ColumnBytes(rig.TokenColumn), store.CacheFiles().ColumnBytes(rig.TokenColumn); got > column/2 || requests.Load() > 8 {
		t.Errorf("%d requests in all read %d bytes of a column of %d", requests.Load(), got, column)
	}
	scan(node)
	store.WantNoSourceReads()

	scan(freshNode())
	if read := store.CacheReads().Filters(); len(read) > 0 {
		t.Errorf("a scan fetched %v", read)
	}
}

func TestDamagedFiltersAreMadeAgain(t *testing.T) {
	t.Parallel()
	const days, rows = 6, 25_000
	store := rig.Mock(t)
	for day := range days {
		store.Put(fmt.Sprintf("visits/day=%d/a.csv", day), rig.Visits(day*rows, rows))
	}
	disk := t.TempDir()
	lookUp := func(flags ...string) *rig.Node {
		store.Reset()
		node := suite.Mount(t, store, append(flags, "--s3-cache", rig.S3Cache)...)
		for day := range days {
			wantVisitByToken(node, duck.Parquet(node.Path("@tables/visits/current/**/*.parquet")), day*rows+day)
		}
		return node
	}
	first := lookUp("--cache-dir", disk)
	first.Warm("@tables/visits/current")
	names := slices.Sorted(maps.Keys(awaitFilters(t, store, days)))
	first.Stop()

	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(disk, name))
		rig.Check(t, err)
		return data
	}
	zeroed := read(names[0])
	clear(zeroed[32 : len(zeroed)-4])
	damaged := map[string][]byte{names[0]: zeroed, names[1]: read(names[1])[:1000], names[2]: read(names[3])}
	for name, data := range damaged {
		store.PutInCache(name, data)
		rig.Check(t, os.WriteFile(filepath.Join(disk, name), data, 0o600))
	}
	second := lookUp("--cache-dir", disk)
	if local, shared := second.Tier("local").Corrupt, second.Tier("s3").Corrupt; local < 3 || shared != 3 {
		t.Errorf("%d local and %d shared files were found damaged, want 3 of each", local, shared)
	}
	awaitFilters(t, store, days)

	if third := lookUp(); third.Tier("s3").Corrupt > 0 || len(store.CacheReads().Filters()) != days {
		t.Errorf("after mending: %+v, and %v were read", third.Tier("s3"), store.CacheReads().Filters())
	}
	store.WantNoSourceReads()
}

func TestCopiesOfATwinHaveTrueFiltersOrNone(t *testing.T) {
	t.Parallel()
	node, out := suite.MountDir(t, rig.Dir(t, map[string]string{"visits/a.csv": string(rig.Visits(0, 50_000))})), t.TempDir()
	twin, sparse, exported := node.Path(node.Twin("visits")), filepath.Join(out, "sparse.parquet"), filepath.Join(out, "exported.parquet")
	node.Run("export", node.Path("visits/a.csv"), exported)
	rig.Check(t, exec.CommandContext(t.Context(), "cp", "--sparse=always", twin, sparse).Run())
	visit := rig.VisitAt(4321)
	for file, filters := range map[string]string{twin: "3", sparse: "3", exported: "0"} {
		node.Want("select count(bloom_filter_offset) from parquet_metadata("+duck.Quote(file)+")", filters)
		for test, want := range map[string]string{
			"token = '" + visit.Token + "'":                         "1",
			"upper(token) = '" + strings.ToUpper(visit.Token) + "'": "1",
			"token in ('t5', '" + visit.Token + "')":                "1",
			fmt.Sprint("serial = ", visit.Serial):                   "1",
			fmt.Sprint("serial::varchar = '", visit.Serial, "'"):    "1",
			fmt.Sprint("ticket::integer = ", visit.Ticket):          "1",
			fmt.Sprint("ticket is null or ticket = ", visit.Ticket): "5001",
			"ticket is null or ticket = 1000000007":                 "5000",
			"ticket is distinct from 1000000007":                    "50000",
		} {
			node.Want("select count(*) from "+duck.Parquet(file)+" where "+test, want)
		}
	}
}
