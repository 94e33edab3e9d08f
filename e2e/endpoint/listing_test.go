package endpoint

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/icewriter"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

// listAll asks a random server for each page, and gives the files and common prefixes in one order.
func listAll(t *testing.T, random *rand.Rand, servers []*rig.Server, query s3.ListObjectsV2Input) (keys []string) {
	t.Helper()
	for query.Bucket = &servers[0].Bucket; ; {
		page, err := servers[random.IntN(len(servers))].Client().ListObjectsV2(t.Context(), &query)
		rig.Check(t, err)
		var these []string
		for _, object := range page.Contents {
			these = append(these, *object.Key)
		}
		for _, dir := range page.CommonPrefixes {
			these = append(these, *dir.Prefix)
		}
		for i := 0; i < len(these) && query.EncodingType != ""; i++ {
			these[i], err = url.QueryUnescape(these[i])
			rig.Check(t, err)
		}
		if len(page.CommonPrefixes) > 0 {
			slices.Sort(these)
		}
		if keys = append(keys, these...); len(these) > int(*query.MaxKeys) || int(*page.KeyCount) != len(these) {
			t.Fatalf("a page of %d keys has %q", *page.KeyCount, these)
		}
		if query.ContinuationToken = page.NextContinuationToken; !*page.IsTruncated {
			return keys
		}
	}
}

func s3Listing(sorted []string, prefix, delimiter, after string) (keys []string) {
	for _, key := range sorted {
		rest, within := strings.CutPrefix(key, prefix)
		if name, _, deeper := strings.Cut(rest, "/"); deeper && delimiter != "" {
			key = prefix + name + "/"
		}
		if within && key > after {
			keys = append(keys, key)
		}
	}
	return slices.Compact(keys)
}

func TestListingsAreS3sOnAnyServer(t *testing.T) {
	t.Parallel()
	random, store := rand.New(rand.NewPCG(1, 7)), rig.Mock(t)
	dirs, files := []string{"a", "a-1", "a.b", "k=a:b", "x +%41@", "é"}, []string{"a.csv", "a.csv-1.csv", "a0.csv", "a b+%2B&<.csv", "a!.csv"}
	var sources []string
	for range 60 {
		key := files[random.IntN(len(files))]
		for range random.IntN(4) {
			key = dirs[random.IntN(len(dirs))] + "/" + key
		}
		store.Put(key, numbers(2))
		sources = append(sources, key)
	}
	sources = slices.Compact(slices.Sorted(slices.Values(sources)))
	options := store.Options("--s3-cache", "s3://lake/a/cache", "--metadata-ttl", "1h")
	servers := []*rig.Server{suite.Serve(t, options), suite.Serve(t, options)}
	twins := keysBelow(t, servers[0], "@parquet/")
	if len(twins) != len(sources) || !slices.IsSorted(twins) {
		t.Fatalf("twins of %d sources: %q", len(sources), twins)
	}
	for i := range 150 {
		all, top := sources, ""
		if i%2 == 1 {
			all, top = twins, "@parquet/"
		}
		part := func(longest int) string {
			key := []rune(all[random.IntN(len(all))][len(top):])
			return top + string(key[:random.IntN(min(len(key), longest)+1)])
		}
		prefix, delimiter, after := part(i%12), []string{"", "/"}[random.IntN(2)], []string{"", part(99)}[random.IntN(2)]
		got := listAll(t, random, servers, s3.ListObjectsV2Input{
			Prefix: &prefix, Delimiter: &delimiter, StartAfter: &after, MaxKeys: new(1 + random.Int32N(9)),
			EncodingType: []types.EncodingType{"", "url"}[random.IntN(2)],
		})
		if want := s3Listing(all, prefix, delimiter, after); !slices.Equal(got, want) {
			t.Fatalf("prefix %q, delimiter %q, after %q:\n got %q\nwant %q", prefix, delimiter, after, got, want)
		}
	}
	var old []string
	for query, more := (s3.ListObjectsInput{Bucket: &servers[0].Bucket, MaxKeys: new(int32(7))}), true; more; {
		page, err := servers[0].Client().ListObjects(t.Context(), &query)
		rig.Check(t, err)
		for _, object := range page.Contents {
			old = append(old, *object.Key)
		}
		query.Marker, more = page.NextMarker, *page.IsTruncated
	}
	if !slices.Equal(old, sources) {
		t.Errorf("the first version of the call gives %q", old)
	}
	if got := servers[0].Status().Conversions.Done; got != 0 {
		t.Errorf("listing made %d conversions", got)
	}
	for _, name := range twins[:10] {
		here, there := servers[0].Ask(http.MethodGet, name), servers[1].Ask(http.MethodGet, name)
		if wantRows(t, here.Body, 2); here.Body != there.Body || here.Header.Get("ETag") != there.Header.Get("ETag") {
			t.Errorf("%s differs between servers", name)
		}
	}
}

func TestPagesOfALakeTableAreOfOneSnapshot(t *testing.T) {
	t.Parallel()
	dir, id := t.TempDir(), iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64}
	writer, err := icewriter.Create(t.Context(), dir, 2, iceberg.NewSchema(0, id), icewriter.Identity(id))
	rig.Check(t, err)
	rig.Check(t, writer.Append(t.Context(), `[{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}]`))
	options := mountproc.Options{Source: dir, Flags: []string{"--metadata-ttl", "0s"}}
	first, other := suite.Serve(t, options), suite.Serve(t, options)
	query := s3.ListObjectsV2Input{Bucket: &first.Bucket, Prefix: new("@tables/" + icewriter.Dir + "/current/"), MaxKeys: new(int32(3))}
	before := keysBelow(t, first, *query.Prefix)
	page, err := first.Client().ListObjectsV2(t.Context(), &query)
	rig.Check(t, err)
	query.ContinuationToken = page.NextContinuationToken
	wantLast := func(server *rig.Server) {
		t.Helper()
		page, err := server.Client().ListObjectsV2(t.Context(), &query)
		rig.Check(t, err)
		if len(page.Contents) != 1 || *page.Contents[0].Key != before[3] {
			t.Errorf("the second page has %d files, want only %s", len(page.Contents), before[3])
		}
	}
	wantLast(other)
	oldQuery := s3.ListObjectsInput{Bucket: query.Bucket, Prefix: query.Prefix, MaxKeys: query.MaxKeys}
	oldPage, err := first.Client().ListObjects(t.Context(), &oldQuery)
	rig.Check(t, err)
	oldQuery.Marker = oldPage.NextMarker
	rig.Check(t, writer.Delete(t.Context(), iceberg.LessThan(iceberg.Reference("id"), int64(4))))
	_, err = other.Client().ListObjectsV2(t.Context(), &query)
	rig.WantMatch(t, "a page of another snapshot", fmt.Sprint(err), "422", "changed between two pages")
	wantLast(first)
	_, err = other.Client().ListObjects(t.Context(), &oldQuery)
	rig.WantMatch(t, "the same in the first version of the call", fmt.Sprint(err), "422", "changed between two pages")
	oldPage, err = first.Client().ListObjects(t.Context(), &oldQuery)
	if rig.Check(t, err); len(oldPage.Contents) != 1 || *oldPage.Contents[0].Key != before[3] {
		t.Errorf("the first version's second page has %d files, want only %s", len(oldPage.Contents), before[3])
	}

	if keys := keysBelow(t, first, "@tables/"+icewriter.Dir+"/at/12345/"); len(keys) > 0 {
		t.Errorf("a snapshot that never was has %q", keys)
	}
	rig.Check(t, os.Remove(strings.TrimPrefix(writer.Table.CurrentSnapshot().ManifestList, "file://")))
	query.ContinuationToken = nil
	_, err = suite.Serve(t, options).Client().ListObjectsV2(t.Context(), &query)
	rig.WantMatch(t, "a table that lacks a file", fmt.Sprint(err), "503")
}

func TestAFailedListingIsNeverShort(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	for part := range 3 {
		store.Put(fmt.Sprintf("t/p=%d/a.csv", part), numbers(2))
	}
	server := suite.Serve(t, store.Options("--metadata-ttl", "0s"))
	keysBelow(t, server, "@parquet/t/")
	store.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		prefix := r.URL.Query().Get("prefix")
		refuse := prefix == "t/p=1/" || r.URL.Query().Has("list-type") && r.URL.Query().Get("delimiter") == ""
		if refuse {
			rig.S3Error(w, http.StatusForbidden, "AccessDenied")
		}
		return refuse
	})
	for _, prefix := range []string{"", "t/", "@parquet/t/", "t/p=1/"} {
		_, err := server.Client().ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &server.Bucket, Prefix: &prefix})
		rig.WantMatch(t, "the listing of "+prefix, fmt.Sprint(err), "503", "AccessDenied")
	}
}
