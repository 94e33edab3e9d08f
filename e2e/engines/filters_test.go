//go:build engines

package engines

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

const (
	visitsTable               = "@tables/visits/current"
	visitDays, visitsADay     = 4, 50_000 // enough for three columns' filters to find room
	wantedVisit, wantedNumber = 54_321, "54321"
)

// cachedVisits is a store whose S3 cache holds the columns of some visits, and the filters of their tokens.
func cachedVisits(t *testing.T) *rig.Store {
	store := rig.Mock(t)
	for day := range visitDays {
		store.Put(fmt.Sprintf("visits/day=%d/a.csv", day), rig.Visits(day*visitsADay, visitsADay))
	}
	node := suite.Mount(t, store, "--s3-cache", rig.S3Cache)
	node.Warm(visitsTable)
	node.Want("select count(bloom_filter_offset) from parquet_metadata("+duck.Quote(node.Path(visitsTable+"/**/*.parquet"))+")", fmt.Sprint(3*visitDays))
	node.Want("select count(*) from "+duck.Parquet(node.Path(visitsTable+"/**/*.parquet"))+" where token = 't8'", "0")
	rig.Eventually(t, "the filters to be uploaded", func() bool { return len(store.CacheFiles().Filters()) == visitDays })
	node.Stop()
	return store
}

func wantOnePartRead(t *testing.T, store *rig.Store) {
	t.Helper()
	if read := store.CacheReads(); len(read.Filters()) != visitDays || len(read.Columns(rig.TokenColumn)) != 1 {
		t.Errorf("a look-up read %v, want every filter and the tokens of one part", read)
	}
}

// wantLookUps expects an engine on a fresh node to use the filters of the table visits, and to lose no row by them.
func wantLookUps(t *testing.T, store *rig.Store, query func(sql string) [][]string) {
	t.Helper()
	visit := rig.VisitAt(wantedVisit)
	store.Reset()
	wantRows(t, "a range", query("select count(*) from visits where serial > 0 and n >= 0"), [][]string{{fmt.Sprint(visitDays * visitsADay)}})
	if read := store.CacheReads().Filters(); len(read) > 0 || len(store.CacheFiles().Filters()) != visitDays {
		t.Errorf("a scan read %v, or made filters", read)
	}
	for i, test := range []string{
		"token = '" + visit.Token + "'", "token in ('t8', '" + visit.Token + "')", fmt.Sprint("serial = ", visit.Serial), fmt.Sprint("ticket = ", visit.Ticket),
	} {
		if wantRows(t, test, query("select n from visits where "+test), [][]string{{wantedNumber}}); i == 0 {
			wantOnePartRead(t, store)
		}
	}
	wantRows(t, "nulls", query("select count(*) from visits where ticket is null or ticket = 1000000007"), [][]string{{fmt.Sprint(visitDays * visitsADay / 10)}})
	rig.Eventually(t, "the integers' filters to be made", func() bool { return len(store.CacheFiles().Filters()) == 3*visitDays })
}

func TestSparkUsesFilters(t *testing.T) {
	session, store := localSpark(t), cachedVisits(t)
	node := freshNode(t, store)
	rig.Check(t, session.Run(node.Run("ddl", node.Path(visitsTable), "--engine", "spark", "--table", "visits")))
	wantLookUps(t, store, func(sql string) [][]string {
		rows, err := session.SQL(sql)
		rig.Check(t, err)
		return rows
	})
}

func trinoUsesFilters(t *testing.T, server trino) {
	store := cachedVisits(t)
	node := freshNode(t, store)
	// Trino hashes by the declared type, so this one differs from the twins'.
	ddl := node.Run("ddl", node.Path(visitsTable), "--engine", "trino", "--table", "visits")
	narrowed := strings.Replace(strings.ToLower(ddl), `"ticket" bigint`, `"ticket" integer`, 1)
	rig.WantMatch(t, "the table", narrowed, `"ticket" integer`)
	server.query(t, strings.ReplaceAll(narrowed, strings.ToLower(node.Dir), node.Dir))
	wantLookUps(t, store, func(sql string) [][]string { return server.query(t, sql) })
}

func TestLibrariesLookUp(t *testing.T) {
	testenv.Program(t, "COLCACHE_DUCKDB_EXTENSIONS")
	store := cachedVisits(t)
	lookUp := func(library, place, settings string) {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "COLCACHE_PYTHON"), "testdata/look_up.py", library, place, rig.VisitAt(wantedVisit).Token)
		cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(settings), t.Output(), append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
		out, err := cmd.Output()
		rig.Check(t, err)
		wantRows(t, library, [][]string{strings.Fields(string(out))}, [][]string{{wantedNumber}})
	}
	store.Reset()
	server := suite.Serve(t, store.Options("--s3-cache", rig.S3Cache))
	lookUp("duckdb", "s3://"+server.Bucket+"/"+visitsTable, server.Settings)
	wantOnePartRead(t, store)

	node := freshNode(t, store)
	for _, library := range []string{"polars", "pyarrow"} {
		lookUp(library, node.Path(visitsTable), "")
	}
	if read := store.CacheReads().Filters(); len(read) > 0 {
		t.Errorf("libraries that use no filters fetched %v", read)
	}
}
