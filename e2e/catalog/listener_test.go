package catalog

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
	"github.com/colcache/colcache/internal/testkit/fakeglue"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

func TestListenerPlansWithoutTheStore(t *testing.T) {
	const partitions, files = 10_000, 150
	store := rig.Mock(t)
	text := func(dir string) fakeglue.Storage {
		return fakeglue.Text(strings.Replace(store.Options().Source, "s3:", "s3a:", 1)+"/"+dir, "n int")
	}
	big := fakeglue.Table{Name: "big; <table>", StorageDescriptor: text("big"), PartitionKeys: []fakeglue.Column{{Name: "p", Type: "int"}},
		Parameters: map[string]string{"totalSize": "5", "bucketing_version": "2", "comment": "kept"}}
	for i := range partitions {
		big.Partitions = append(big.Partitions, fakeglue.Partition{Values: []string{fmt.Sprint(i)}, StorageDescriptor: text(fmt.Sprint("big/p=", i))})
	}
	for i := range files {
		store.Put(fmt.Sprintf("big/p=0/%06d_0", i), []byte("2\n"))
	}
	glue := fakeglue.Start(t, big)
	node := suite.MountWith(t, withGlue(store.Options(), glue, "--metastore-listen", "0", "--metadata-ttl", "1m"))
	url := node.Status().Catalog.Metastore.URL
	rig.WantMatch(t, "the address", url, `^thrift://127\.0\.0\.1:`)
	var requests atomic.Int64
	store.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })

	table, err := client(t, url).Table(t.Context(), named(big.Name))
	rig.Check(t, err)
	found, err := client(t, url).Partitions(t.Context(), table.Name)
	rig.Check(t, err)
	if len(found) != partitions || requests.Load() > 0 || !maps.Equal(table.Properties, map[string]string{"comment": "kept"}) {
		t.Fatalf("%d partitions after %d requests, with the properties %v", len(found), requests.Load(), table.Properties)
	}
	// Another node has only the path to go by.
	worker := suite.MountWith(t, withGlue(store.Options(), glue))
	location := worker.Path(strings.TrimPrefix(found[0].Storage.Location, "file:"+node.Dir))
	wantSoon(t, worker, location, "sum(n)", fmt.Sprintf("[[%d]]", 2*files))
	if parts, err := os.ReadDir(location); err != nil || len(parts) != 1 {
		t.Errorf("%d files became %d parts: %v", files, len(parts), err)
	}
}

func TestListenerPassesOnWhatItCannotReproduce(t *testing.T) {
	dir := rig.Dir(t, map[string]string{"t/a": "1\n", "deep/sub/a": "1\n", "ruled/a.csv": "1\n"})
	text := func(below string) fakeglue.Storage { return fakeglue.Text("file:"+dir+"/"+below, "n int") }
	keys, odd := []fakeglue.Column{{Name: "p", Type: "int"}}, text("t")
	odd.SerdeInfo.SerializationLibrary = "com.example.Odd"
	passed := map[string]fakeglue.Table{
		"outside SOURCE":       {Name: "away", StorageDescriptor: fakeglue.Text("file:"+dir+"-not/t", "n int")},
		"partition projection": {Name: "projected", StorageDescriptor: text("t"), PartitionKeys: keys, Parameters: map[string]string{"projection.enabled": "true", "projection.p.range": "1,9"}},
		"com.example.Odd":      {Name: "mixed", StorageDescriptor: text("t"), PartitionKeys: keys, Partitions: []fakeglue.Partition{{Values: []string{"1"}, StorageDescriptor: odd}}},
		"subdirectory":         {Name: "deep", StorageDescriptor: text("deep")},
		"for a pattern":        {Name: "starred", StorageDescriptor: text("t/a*")},
		"its location":         {Name: "braced", StorageDescriptor: text("t"), PartitionKeys: keys, Partitions: []fakeglue.Partition{{Values: []string{"1"}, StorageDescriptor: text("t/{a,b}")}}},
		"outranks":             {Name: "ruled", StorageDescriptor: text("ruled")},
	}
	glue := fakeglue.Start(t, fakeglue.Table{Name: "t", StorageDescriptor: text("t")})
	for _, table := range passed {
		glue.Put(table)
	}
	rules := rig.Config(t, "[[table]]\npath = 'ruled/**'\nheader = false\n")
	server := suite.Serve(t, withGlue(mountproc.Options{Source: dir}, glue, "--metastore-listen", "0", "--config", rules))
	url := server.Status().Catalog.Metastore.URL
	metastore := client(t, url)
	for why, want := range passed {
		got, err := metastore.Table(t.Context(), named(want.Name))
		rig.Check(t, err)
		if got.Storage.Location != want.StorageDescriptor.Location || !maps.Equal(got.Properties, want.Parameters) {
			t.Errorf("%s is shown as %+v", want.Name, got)
		}
		rig.WantMatch(t, "status", server.Run("status", server.Path("")), "default."+want.Name+" .*"+why)
	}

	address := strings.TrimPrefix(url, "thrift://")
	const call = "\x80\x01\x00\x01\x00\x00\x00\x01x\x00\x00\x00\x00"
	for bad, want := range map[string]string{
		"\x01\x00\x00\x00\x06GSSAPI": "Kerberos", "GET / HTTP/1.1\r\n\r\n": "refused", "\x7f\xff\xff\xff": "refused", "\x80\x01\x00\x01\x7f\xff\xff\xff": "refused",
		call + "\x0f\x00\x01\x0b\x7f\xff\xff\xff": "refused", call + "\x63\x00\x01": "refused", call + strings.Repeat("\x0c\x00\x01", 100): "refused",
	} {
		conn, err := net.Dial("tcp", address)
		rig.Check(t, err)
		_, err = io.WriteString(conn, bad)
		rig.Check(t, errors.Join(err, conn.SetDeadline(time.Now().Add(rig.Patience))))
		reply, err := io.ReadAll(conn)
		rig.Check(t, errors.Join(err, conn.Close()))
		rig.WantMatch(t, fmt.Sprintf("the answer to %q", bad), string(reply), want)
	}

	table, err := metastore.Table(t.Context(), named("t"))
	rig.Check(t, err)
	rig.WantMatch(t, "the location", table.Storage.Location, "^s3a://"+server.Status().Endpoint.Bucket+"/@tables/t/current@")
	_, err = metastore.Ask(t.Context(), "drop_table", wire.String(fakeglue.Database), wire.String("away"))
	rig.WantMatch(t, "a change", fmt.Sprint(err), "--allow-write")
	glue.Drop("t")
	if _, err := metastore.Table(t.Context(), named("t")); !errors.Is(err, catalog.ErrNoTable) {
		t.Errorf("a dropped table: %v", err)
	}
	glue.SetDown(true)
	_, err = metastore.Table(t.Context(), named("away"))
	rig.WantMatch(t, "an outage", fmt.Sprint(err), "AccessDenied")
}

func TestCatalogFaultsStopTheStart(t *testing.T) {
	kerberized, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer kerberized.Close()
	go func() {
		if conn, err := kerberized.Accept(); err == nil {
			_, _ = io.WriteString(conn, "\x04\x00\x00\x00\x13Invalid status -128")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	for flags, want := range map[string]string{
		"--catalog thrift://127.0.0.1:" + testenv.ReservePort(t): "cannot be reached",
		"--catalog thrift://" + kerberized.Addr().String():       "Kerberos",
		"--metastore-listen 0":                                   "needs --catalog",
	} {
		suite.WantRefusal(t, mountproc.Options{Source: t.TempDir(), Flags: strings.Fields(flags)}, want)
	}
}
