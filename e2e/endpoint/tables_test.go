package endpoint

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/testkit/icewriter"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

// configFile can be read by a server that runs as another user.
func configFile(t *testing.T, text string) string {
	t.Helper()
	name := testenv.PublicDir(t) + "/config.toml"
	rig.Check(t, os.WriteFile(name, []byte(text), 0o644))
	return name
}

// noise has about 80 KB of columns.
func noise() []byte {
	text := []byte("id,amount\n")
	for range 5000 {
		text = fmt.Appendf(text, "%d,%d\n", rand.Int64(), rand.Int64())
	}
	return text
}

func readAll(t *testing.T, server *rig.Server, dir string) {
	t.Helper()
	for _, twin := range keysBelow(t, server, dir+"/") {
		wantAnswer(t, twin, server.Ask(http.MethodGet, twin), 200, "PAR1")
	}
}

func TestOneNodeConvertsEachArrival(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("t/hour=0/a.csv", numbers(10))
	store.Put("t/_temporary/a.csv", numbers(10))
	store.Put("other/a.csv", numbers(10))
	store.Put("old/a.csv", numbers(10))
	options := store.Options("--s3-cache", rig.S3Cache, "--min-file-size", "0", "--metadata-ttl", "50ms", "--config", configFile(t, `
[[table]]
path = "t"
keep_warm = true
warm_within = "1h"
poll_interval = "100ms"
[[table]]
path = "old/**"
keep_warm = true
warm_within = "1ns"
poll_interval = "100ms"`))
	servers := []*rig.Server{suite.Serve(t, options), suite.Serve(t, options)}
	const files = 6
	for hour := 1; hour < files; hour++ {
		store.Put(fmt.Sprintf("t/hour=%d/a.csv", hour), numbers(10))
		rig.Eventually(t, "the arrival's columns", func() bool { return len(store.CacheFiles().Manifests()) > hour })
	}
	conversions := func() int64 { return servers[0].Status().Conversions.Done + servers[1].Status().Conversions.Done }
	rig.Eventually(t, "every file's conversion", func() bool { return conversions() >= files })
	for _, server := range servers {
		for hour := range files {
			wantRows(t, server.Ask(http.MethodGet, fmt.Sprintf("@parquet/t/hour=%d/a.csv.parquet", hour)).Body, 10)
		}
	}
	if got := conversions(); got != files {
		t.Errorf("%d conversions, want %d", got, files)
	}
}

func TestANodeKeepsATableWarmWithoutItsSources(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	for hour := range 40 {
		store.Put(fmt.Sprintf("t/hour=%d/a.csv", hour), numbers(10))
	}
	options := store.Options("--s3-cache", rig.S3Cache, "--min-file-size", "0")
	first := suite.Serve(t, options)
	first.Run("warm", first.Path("t"))
	manifests := store.CacheFiles().Manifests().Bytes()
	store.Reset()
	options.Flags = append(options.Flags, "--config", configFile(t, "[[table]]\npath = 't'\nkeep_warm = true"))
	server := suite.Serve(t, options)
	rig.Eventually(t, "the manifests", func() bool { return server.Status().Tiers[0].Bytes >= manifests })
	store.WantNoSourceReads()
}

func TestALakeTableIsKeptWarm(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writer, err := icewriter.Create(t.Context(), dir, 2, iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64}))
	rig.Check(t, err)
	rig.Check(t, writer.Append(t.Context(), `[{"id": 1}, {"id": 2}]`))
	rig.Check(t, writer.Delete(t.Context(), iceberg.EqualTo(iceberg.Reference("id"), int64(1))))
	server := suite.Serve(t, mountproc.Options{Source: dir, Flags: []string{"--config", configFile(t, "[[table]]\npath = '"+icewriter.Dir+"'\nkeep_warm = true")}})
	rig.Eventually(t, "the merge", func() bool { return server.Status().Conversions.Done == 1 })
	readAll(t, server, "@tables/"+icewriter.Dir+"/current")
	if status := server.Status(); status.Conversions.Done != 1 || len(status.Errors) > 0 {
		t.Errorf("%+v", status)
	}
	if tables := top(t, server, ""); len(tables) != 1 || tables[0].Table != icewriter.Dir || tables[0].SourceBytes == 0 {
		t.Errorf("top: %+v", tables)
	}
}

func TestAScanLeavesATableInTheTiers(t *testing.T) {
	t.Parallel()
	for rule, stays := range map[string]bool{"path = 'hot'\npin = true": true, "path = 'scan'\ncache = false": true, "path = 'hot'\npin = false": false} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			store := rig.Mock(t)
			store.Put("hot/a.csv", noise())
			for i := range 24 {
				store.Put(fmt.Sprintf("scan/p=%d/a.csv", i), noise())
			}
			options := store.Options("--min-file-size", "0", "--config", configFile(t, "[[table]]\n"+rule), "--cache-size", "1MB", "--s3-cache", rig.S3Cache, "--no-fill")
			server := suite.Serve(t, options)
			// First, since a first listing reads all these files at once, and so takes the whole of this tier.
			scan := keysBelow(t, server, "@parquet/scan/")
			server.Run("warm", server.Path("hot"))
			readAll(t, server, "@parquet/hot")
			hot := store.CacheFiles().Columns()
			for i, twin := range scan {
				wantAnswer(t, twin, server.Ask(http.MethodGet, twin), 200)
				rig.Eventually(t, "its upload", func() bool { return len(store.CacheFiles().Manifests()) == i+2 })
			}
			if explained := server.Run("explain", server.Path("hot")); strings.Count(explained, "local, s3") == 2 != stays {
				t.Errorf("after the scan:\n%s", explained)
			}
			if !stays {
				return // uses in a shared tier are a second apart at best
			}
			options.Flags = append(options.Flags, "--s3-cache-size", "300KB")
			suite.Serve(t, options)
			rig.Eventually(t, "a sweep", func() bool { return store.CacheFiles().Columns().Bytes() < 300_000 })
			for name := range hot {
				if store.CacheFiles()[name] == 0 {
					t.Errorf("%s has left the S3 cache", name)
				}
			}
		})
	}
}

func top(t *testing.T, server *rig.Server, dir string) (tables []report.TableUse) {
	t.Helper()
	for line := range strings.Lines(server.Run("top", server.Path(dir), "--json")) {
		tables = append(tables, report.TableUse{})
		rig.Check(t, json.Unmarshal([]byte(line), &tables[len(tables)-1]))
	}
	return tables
}

func TestTopStatusAndMetrics(t *testing.T) {
	t.Parallel()
	store, size := rig.Mock(t), int64(0)
	for day := range 3 {
		text := noise()
		store.Put(fmt.Sprintf("sales/day=%d/a.csv", day), text)
		size += int64(len(text))
	}
	store.Put("broken/a.csv", []byte("a,b\n1,\"2\n"))
	options := store.Options("--s3-cache", rig.S3Cache, "--min-file-size", "0", mountproc.MetricsFlag)
	first := suite.Serve(t, options)
	rig.Eventually(t, "the first sweep", func() bool { return store.CacheFiles()[cachepath.LastSweep] > 0 })
	first.Run("warm", first.Path("sales"))
	columns := store.CacheFiles().Columns().Bytes()
	if got := top(t, first, "")[0]; got.Reads != 0 || got.SourceBytes != store.SourceBytesRead() || got.BytesSaved != -got.SourceBytes {
		t.Errorf("after warm, which read %d bytes: %+v", store.SourceBytesRead(), got)
	}
	sharedSize := func(server *rig.Server) bool {
		got := server.Status().Tiers[1].Bytes
		return got >= columns && got < columns*5/4
	}
	if !sharedSize(first) {
		t.Errorf("the S3 cache has %d bytes of columns: %+v", columns, first.Status().Tiers[1])
	}
	rig.Check(t, first.Stop())

	server := suite.Serve(t, options)
	rig.Eventually(t, "the size that the first node left", func() bool { return sharedSize(server) })
	readAll(t, server, "@parquet/sales")
	wantAnswer(t, "a broken twin", server.Ask(http.MethodGet, "@parquet/broken/a.csv.parquet"), 422)
	rig.Eventually(t, "the columns to reach the local tier", func() bool { return top(t, server, "@parquet/sales/day=1")[0].CachedBytes >= columns })
	tables := top(t, server, "")
	if got := tables[0]; len(tables) != 2 || got.Table != "sales" || got.Reads != 3 || got.HitRate != 1 || got.BytesSaved != size || got.RequestsSaved != 3 ||
		got.WaitSeconds <= 0 || got.Failures != 0 || tables[1].Failures != 1 {
		t.Errorf("top, of %d bytes: %+v", size, tables)
	}
	rig.WantMatch(t, "top", server.Run("top", server.URL), `sales +3 +100.0%`, `broken +0 .* 1\n`)
	if status := server.Run("status", server.Path("sales")); !strings.Contains(status, "100.0%") || strings.Contains(status, "broken") {
		t.Errorf("the status of one table:\n%s", status)
	}
	rig.WantMatch(t, "status", server.Run("status", server.Path("broken/a.csv")), "never closed", "FAILURES")

	response, err := http.Get(regexp.MustCompile(`url=(\S+/metrics)`).FindStringSubmatch(server.Log())[1]) //nolint:bodyclose // AnswerOf closes it
	wantAnswer(t, "the metrics", rig.AnswerOf(t, response, err), 200, `colcache_call_seconds_count{call="open"} 4`)
}

func TestReload(t *testing.T) {
	t.Parallel()
	store, config := rig.Mock(t), configFile(t, "workers = 1")
	for i := range 3 {
		store.Put(fmt.Sprintf("t/%d.csv", i), numbers(10))
	}
	store.Put("other/a.csv", numbers(10))
	server := suite.Serve(t, store.Options("--config", config))
	twins, other := keysBelow(t, server, "@parquet/t/"), keysBelow(t, server, "@parquet/other/")
	query := s3.ListObjectsV2Input{Bucket: &server.Bucket, Prefix: new("@parquet/t/"), MaxKeys: new(int32(1))}
	begun, err := server.Client().ListObjectsV2(t.Context(), &query)
	rig.Check(t, err)

	const rule = "workers = 2\n[[table]]\npath = 't/**'\nskip_footer = 4\nkeep_warm = true\n"
	for text, want := range map[string]string{rule + "delimeter = ';'": "config.toml:6: unknown key", "cache_size = 'lots'\n" + rule: "config.toml:1: cache_size"} {
		rig.Check(t, os.WriteFile(config, []byte(text), 0o644))
		_, err = server.Server.Run(t.Context(), "reload", server.URL)
		rig.WantMatch(t, "the refusal", fmt.Sprint(err), "old rules stay", want)
	}
	wantRows(t, server.Ask(http.MethodGet, "@parquet/t/0.csv.parquet").Body, 10)

	rig.Check(t, os.WriteFile(config, []byte(rule), 0o644))
	rig.WantMatch(t, "reload", server.Run("reload", server.URL), "need a restart: workers\n")
	rig.Eventually(t, "keep_warm", func() bool { return server.Status().Conversions.Done == 1+3 })
	wantRows(t, server.Ask(http.MethodGet, keysBelow(t, server, "@parquet/t/")[0]).Body, 6)
	wantRows(t, server.Ask(http.MethodGet, keysBelow(t, server, "@tables/t/current/")[0]).Body, 18)
	wantAnswer(t, "a twin under the old rules", server.Ask(http.MethodGet, twins[0]), 422, "outdated")
	wantRows(t, server.Ask(http.MethodGet, other[0]).Body, 10)
	query.ContinuationToken = begun.NextContinuationToken
	page, err := server.Client().ListObjectsV2(t.Context(), &query)
	if rig.Check(t, err); *page.Contents[0].Key != twins[1] {
		t.Errorf("a listing that began under the old rules goes on with %s", *page.Contents[0].Key)
	}
}

func TestATextTableIsKeptWarmAndMayGainColumns(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("t/day=1/a.csv", numbers(10))
	store.Put("t/day=1/b.csv", numbers(10))
	server := suite.Serve(t, store.Options("--metadata-ttl", "0s", "--config", configFile(t, "[[table]]\npath = '@tables/t'\nkeep_warm = true\npoll_interval = '1h'")))
	rig.Eventually(t, "the pack's conversion", func() bool { return server.Status().Conversions.Done == 1 })
	// The same query, of a client that does not compare its files' columns.
	query := func() {
		for _, part := range keysBelow(t, server, "@tables/t/current/") {
			wantAnswer(t, part, server.Ask(http.MethodGet, part, "User-Agent", "aws-sdk-go-v2/"+aws.SDKVersion), 200)
		}
	}
	if query(); server.Status().Conversions.Done != 1 {
		t.Errorf("conversions: %+v", server.Status().Conversions)
	}
	if got := top(t, server, "t")[0]; got.Reads != 1 || got.RequestsSaved+got.SourceRequests != 2 {
		t.Errorf("one read of a pack should stand for a GET of each source: %+v", got)
	}
	store.Put("t/day=2/a.csv", []byte("id,amount,more\n1,2,3\n"))
	server.Run("warm", server.Path("@tables/t/current"))
	query()
}
