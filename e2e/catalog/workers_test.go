package catalog

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/fakeglue"
)

// below is a location as a path below any node's mount.
func below(location string) string {
	_, inside, _ := strings.Cut(location, "@tables")
	return "@tables" + inside
}

func TestWhatAWorkerFindsReachesThePlanner(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	source := store.Options().Source
	// Every column repeats one key, so that the twin is many times its text.
	echo := fakeglue.Text(source + "/echo")
	echo.SerdeInfo = fakeglue.SerDe{SerializationLibrary: "org.openx.data.jsonserde.JsonSerDe", Parameters: map[string]string{}}
	for i := range 40 {
		name := fmt.Sprint("c", i)
		echo.Columns, echo.SerdeInfo.Parameters["mapping."+name] = append(echo.Columns, fakeglue.Column{Name: name, Type: "string"}), "a"
	}
	noise := make([]byte, 150_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	store.Put("echo/a", fmt.Appendf(nil, `{"a":"%x"}`, noise))
	store.Put("headed/p=1/a.gz", []byte("no gzip\n"))
	headed := fakeglue.Table{
		Name: "headed", StorageDescriptor: fakeglue.Text(source+"/headed", "s string"), Parameters: map[string]string{"skip.header.line.count": "1"},
		PartitionKeys: []fakeglue.Column{{Name: "p", Type: "int"}},
		Partitions:    []fakeglue.Partition{{Values: []string{"1"}, StorageDescriptor: fakeglue.Text(source+"/headed/p=1", "s string")}},
	}
	glue := fakeglue.Start(t, fakeglue.Table{Name: "echo", StorageDescriptor: echo}, headed)
	planner := suite.MountWith(t, withGlue(store.Options("--s3-cache", rig.S3Cache), glue, "--metastore-listen", "0"))
	worker := suite.MountWith(t, withGlue(store.Options("--s3-cache", rig.S3Cache), glue))
	url := planner.Status().Catalog.Metastore.URL
	read := func(location string) error {
		parts, err := os.ReadDir(planner.Path(below(location)))
		rig.Check(t, err)
		_, err = os.ReadFile(worker.Path(below(location) + "/" + parts[0].Name()))
		return err
	}

	location := storageOf(askOnce(t, url, "get_table", "echo")).Location
	if read(location) == nil {
		t.Fatal("the part has outgrown nothing")
	}
	// Spark lists again only at another location.
	rig.Eventually(t, "the planner lists a part that fits", func() bool {
		moved := storageOf(askOnce(t, url, "get_table", "echo")).Location
		return moved != location && read(moved) == nil
	})

	askOnce(t, url, "get_table", "headed")
	if read(partitionsOf(askOnce(t, url, "get_partitions", "headed"))[0].Storage.Location) == nil {
		t.Fatal("a file that is no gzip was read")
	}
	rig.Eventually(t, "the table is passed on", func() bool {
		return storageOf(askOnce(t, url, "get_table", "headed")).Location == headed.StorageDescriptor.Location
	})
	// A query that began before has the table without its header count.
	if got := partitionsOf(askOnce(t, url, "get_partitions", "headed"))[0].Storage; got.SerDeProperties["skip.header.line.count"] != "1" {
		t.Errorf("the partition is %+v", got)
	}
}

func TestPartitionsThatAnEngineNamesAreListedFlat(t *testing.T) {
	t.Parallel()
	const partitions = 300
	store := rig.Mock(t)
	text := func(dir string) fakeglue.Storage { return fakeglue.Text(store.Options().Source+"/"+dir, "n int") }
	table := fakeglue.Table{Name: "t", StorageDescriptor: text("t"), PartitionKeys: []fakeglue.Column{{Name: "month", Type: "int"}, {Name: "day", Type: "int"}}}
	for i := range partitions {
		dir := fmt.Sprintf("t/month=%d/day=%d", i/30, i%30)
		table.Partitions = append(table.Partitions, fakeglue.Partition{Values: []string{fmt.Sprint(i / 30), fmt.Sprint(i % 30)}, StorageDescriptor: text(dir)})
		store.Put(dir+"/000000_0", []byte("1\n"))
	}
	node := suite.MountWith(t, withGlue(store.Options(), fakeglue.Start(t, table), "--metastore-listen", "0", "--metadata-ttl", "1m"))
	found := partitionsOf(askOnce(t, node.Status().Catalog.Metastore.URL, "get_partitions", "t"))
	var requests atomic.Int64
	store.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	for _, partition := range found {
		if parts, err := os.ReadDir(node.Path(below(partition.Storage.Location))); err != nil || len(parts) != 1 {
			t.Fatalf("%s has %d parts: %v", partition.Storage.Location, len(parts), err)
		}
	}
	if t.Logf("%d requests", requests.Load()); len(found) != partitions || requests.Load() > partitions/4 {
		t.Errorf("%d partitions took %d requests", len(found), requests.Load())
	}
}
