package endpoint

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/colcache/colcache/e2e/internal/rig"
)

func TestRangesAndPreconditions(t *testing.T) {
	t.Parallel()
	const key = "k=a:b/x +%41@.txt"
	store, text := rig.Mock(t), string(numbers(60_000))
	store.Put(key, []byte(text))
	store.Put("empty", nil)
	server, size := suite.Serve(t, store.Options("--metadata-ttl", "0s", "--no-fill")), len(text)
	head := server.Ask(http.MethodHead, key).Header
	etag, modified := head.Get("ETag"), head.Get("Last-Modified")
	page, err := server.Client().ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &server.Bucket, Prefix: new(key)})
	rig.Check(t, err)
	if listed := page.Contents[0]; *listed.ETag != etag || listed.LastModified.Format(http.TimeFormat) != modified || fmt.Sprint(*listed.Size) != head.Get("Content-Length") {
		t.Errorf("listed as %s, %v, %d; HEAD gives %v", *listed.ETag, listed.LastModified, *listed.Size, head)
	}
	for spec, want := range map[string][2]int{
		"0-0": {0, 1}, "5-300000": {5, 300_001}, "9-": {9, size}, "-8": {size - 8, size}, "-99999999": {0, size}, "0-99999999999999999999": {0, size},
	} {
		got := server.Ask(http.MethodGet, key, "Range", "bytes="+spec, "If-Match", etag)
		if got.Status != 206 || got.Body != text[want[0]:want[1]] || got.Header.Get("Content-Range") != fmt.Sprintf("bytes %d-%d/%d", want[0], want[1]-1, size) {
			t.Errorf("%s: status %d, %d bytes, %v", spec, got.Status, len(got.Body), got.Header)
		}
	}
	const past = "Mon, 01 Jan 2001 00:00:00 GMT"
	for _, c := range []struct {
		status int
		header []string
	}{
		{200, []string{"Range", "bytes=0-1,5-6"}},
		{200, []string{"Range", "bytes=0-1", "If-Range", `"other"`}},
		{200, []string{"If-Match", strings.Trim(etag, `"`), "If-Unmodified-Since", past}},
		{200, []string{"If-Modified-Since", past}},
		{304, []string{"If-None-Match", etag}},
		{304, []string{"If-Modified-Since", modified}},
		{412, []string{"If-Match", `"other"`}},
		{412, []string{"If-Unmodified-Since", past}},
		{416, []string{"Range", fmt.Sprintf("bytes=%d-", size)}},
		{416, []string{"Range", "bytes=-0"}},
	} {
		got := server.Ask(http.MethodGet, key, c.header...)
		if wantAnswer(t, fmt.Sprint(c.header), got, c.status); c.status == 200 && got.Body != text {
			t.Errorf("%v: %d bytes", c.header, len(got.Body))
		}
	}
	wantAnswer(t, "an empty file", server.Ask(http.MethodGet, "empty"), 200)
	for _, missing := range []string{"k=a:b", "k=a:b/", "nothing", "@parquet", "@parquet/nothing.csv.parquet"} {
		wantAnswer(t, missing, server.Ask(http.MethodGet, missing), 404, "NoSuchKey")
	}
	store.Put(key, []byte("new"))
	wantAnswer(t, "a replaced file", server.Ask(http.MethodGet, key, "If-Match", etag), 412, "PreconditionFailed")
}

func TestRefusedAndOutdatedTwinsGiveTheirReason(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("t/a.csv", numbers(5))
	server := suite.Serve(t, store.Options("--metadata-ttl", "0s"))
	twin := keysBelow(t, server, "@parquet/t/")[0]
	wantRows(t, server.Ask(http.MethodGet, twin).Body, 5)
	store.Put("t/b.csv", []byte("id,amount\n1,<none>\n"))
	wantAnswer(t, "a misfit", server.Ask(http.MethodGet, "@parquet/t/b.csv.parquet"), 422, "line 2", "amount", "retype")
	store.Remove("t/a.csv")
	wantAnswer(t, "HEAD of an outdated twin", server.Ask(http.MethodHead, twin), 200)
	wantAnswer(t, "an outdated twin", server.Ask(http.MethodGet, twin), 422, "outdated")
}

func TestAColdTwinWaitsForItsClients(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("t/a.csv", numbers(1000))
	options := store.Options("--s3-cache", rig.S3Cache, "--min-file-size", "0")
	keysBelow(t, suite.Serve(t, options), "@parquet/t/") // for the table's record
	server, asked, release := suite.Serve(t, options), make(chan struct{}, 99), make(chan struct{})
	store.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "a.csv") {
			asked <- struct{}{}
			<-release
		}
		return false
	})
	twin := keysBelow(t, server, "@parquet/t/")[0]

	ctx, leave := context.WithCancel(t.Context())
	go func() { <-asked; leave() }()
	if response, err := server.Request(ctx, http.MethodGet, twin); err == nil {
		_ = response.Body.Close()
		t.Error("answered before the source was read")
	}
	wantAnswer(t, "HEAD during the conversion", server.Ask(http.MethodHead, twin), 200)
	keysBelow(t, server, "@parquet/t/")
	// This client hears something before the conversion ends.
	response, err := server.Request(t.Context(), http.MethodGet, twin, "User-Agent", "aws-sdk-cpp/1.11") //nolint:bodyclose // AnswerOf closes it
	close(release)
	wantAnswer(t, "an impatient client", rig.AnswerOf(t, response, err), 503, "ready now")
	wantRows(t, server.Ask(http.MethodGet, twin, "User-Agent", "aws-sdk-cpp/1.11").Body, 1000)
	if got := server.Status().Conversions; got.Done != 1 || got.Failed != 0 {
		t.Errorf("conversions: %+v, want one", got)
	}
}

func TestOneQueryHasOneTypeForAColumn(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("shop/north/a.csv", []byte("id,code\n1,7\n"))
	store.Put("shop/south/a.csv", []byte("id,code\n1,007\n"))
	server := suite.Serve(t, store.Options())
	// One client's listings and reads must have the same name in them.
	const agent = "aws-sdk-go-v2/" + aws.SDKVersion
	read := func(key string) rig.Answer { return server.Ask(http.MethodGet, key, "User-Agent", agent) }
	twins := keysBelow(t, server, "@parquet/shop/")
	wantRows(t, read(twins[0]).Body, 1)
	keysBelow(t, server, "@parquet/shop/")
	for range 2 {
		wantAnswer(t, "the second table", read(twins[1]), 422, "as text here and as bigint")
	}
	wantRows(t, server.Ask(http.MethodGet, twins[1], "User-Agent", "another").Body, 1)
	for _, shop := range []string{"north", "south", "north"} {
		wantRows(t, read(keysBelow(t, server, "@parquet/shop/"+shop+"/")[0]).Body, 1)
	}
}

func TestManyReadersOfAColdTwinKeepNobodyElseWaiting(t *testing.T) {
	t.Parallel()
	const crowd = 520 // more than there are buffers
	store := rig.Mock(t)
	store.Put("t/a.csv", numbers(1000))
	store.Put("other/b.csv", numbers(5))
	options := store.Options("--s3-cache", rig.S3Cache, "--min-file-size", "0", "--metadata-ttl", "1h")
	keysBelow(t, suite.Serve(t, options), "@parquet/t/") // for the table's record
	server, release := suite.Serve(t, options), make(chan struct{})
	wantRows(t, server.Ask(http.MethodGet, "@parquet/other/b.csv.parquet").Body, 5)
	store.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "a.csv") {
			<-release
		}
		return false
	})
	twin := keysBelow(t, server, "@parquet/t/")[0]
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(release)
	for range crowd {
		readers.Go(func() { wantAnswer(t, "a reader", server.Ask(http.MethodGet, twin, "Range", "bytes=-4"), 206, "PAR1") })
	}
	rig.Eventually(t, "the readers to arrive", func() bool { return server.Status().Endpoint.Requests >= 2+crowd })
	wantAnswer(t, "HEAD", server.Ask(http.MethodHead, twin), 200)
	wantRows(t, server.Ask(http.MethodGet, keysBelow(t, server, "@parquet/other/")[0]).Body, 5)
	if got := server.Status().Conversions.Done; got != 1 {
		t.Errorf("%d conversions had ended by then", got)
	}
}
