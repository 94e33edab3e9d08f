package catalog

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/bucket/fakes3"
	"github.com/colcache/colcache/internal/testkit/fakeglue"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

// Spark takes a partition whose location is missing for an empty one.
func TestALocationMayBeOneFile(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("drops/a.csv", []byte("1\n"))
	store.Put("drops/b.csv", []byte("20\n"))
	for _, options := range []mountproc.Options{store.Options(), {Source: rig.Dir(t, map[string]string{"drops/a.csv": "1\n", "drops/b.csv": "20\n"})}} {
		root := options.Source
		if strings.HasPrefix(root, "/") {
			root = "file:" + root
		}
		glue := fakeglue.Start(t, fakeglue.Table{Name: "one", StorageDescriptor: fakeglue.Text(root+"/drops/a.csv", "n int")}, fakeglue.Table{
			Name: "t", StorageDescriptor: fakeglue.Text(root+"/drops", "n int"), PartitionKeys: []fakeglue.Column{{Name: "p", Type: "int"}},
			Partitions: []fakeglue.Partition{{Values: []string{"1"}, StorageDescriptor: fakeglue.Text(root+"/drops/b.csv", "n int")}},
		})
		node := suite.MountWith(t, withGlue(options, glue, "--metastore-listen", "0"))
		url := node.Status().Catalog.Metastore.URL
		wantSoon(t, node, node.Path(below(storageOf(askOnce(t, url, "get_table", "one")).Location)), "n", "[[1]]")
		wantSoon(t, node, node.Path(below(partitionsOf(askOnce(t, url, "get_partitions", "t"))[0].Storage.Location)), "n", "[[20]]")
		wantSoon(t, node, node.Path("@tables/drops/current"), "p, n", "[[1 20]]")
	}
}

func TestOneEndpointServesATableInSeveralBuckets(t *testing.T) {
	t.Parallel()
	store, err := fakes3.Start(fakes3.Options{})
	rig.Check(t, err)
	t.Cleanup(store.Close)
	store.Put("east", "t/p=1/000000_0", []byte("1\n"))
	store.Put("west", "moved/000000_0", []byte("2\n"))
	glue := fakeglue.Start(t, fakeglue.Table{
		Name: "t", StorageDescriptor: fakeglue.Text("s3://east/t", "n int"), PartitionKeys: []fakeglue.Column{{Name: "p", Type: "int"}},
		Partitions: []fakeglue.Partition{
			{Values: []string{"1"}, StorageDescriptor: fakeglue.Text("s3a://east/t/p=1", "n int")}, {Values: []string{"2"}, StorageDescriptor: fakeglue.Text("s3n://west/moved/", "n int")},
		},
	})
	server := suite.Serve(t, withGlue(mountproc.Options{Source: "s3://", Env: store.Env()}, glue, "--endpoint-url", store.URL(), "--metastore-listen", "0"))
	if got := server.Ask(http.MethodGet, "west/moved/000000_0"); got.Body != "2\n" {
		t.Errorf("a source is %+v", got)
	}
	found := partitionsOf(askOnce(t, server.Status().Catalog.Metastore.URL, "get_partitions", "t"))
	for i, dir := range []string{"east/t/p=1", "west/moved"} {
		location, err := url.Parse(found[i].Storage.Location)
		rig.Check(t, err)
		rig.WantMatch(t, "the location", location.Host+location.Path, "^s3-data/@tables/"+dir+"/current@")
		listed, err := server.Client().ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &location.Host, Prefix: new(location.Path[1:] + "/")})
		if rig.Check(t, err); len(listed.Contents) != 1 {
			t.Fatalf("%s has %d parts", location, len(listed.Contents))
		}
		if got := server.Ask(http.MethodGet, *listed.Contents[0].Key); !strings.HasSuffix(got.Body, "PAR1") {
			t.Errorf("the part of %s has the status %d", dir, got.Status)
		}
	}
}
