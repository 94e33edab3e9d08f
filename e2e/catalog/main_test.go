// Package catalog tests mounts that take definitions from a catalog, and the metastore that they serve.
package catalog

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/fakeglue"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

var suite rig.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

func withGlue(options mountproc.Options, glue *fakeglue.Server, flags ...string) mountproc.Options {
	options.Env = append(glue.Env(), options.Env...)
	options.Flags = append(append(options.Flags, "--catalog", "glue://", "--metadata-ttl", "50ms"), flags...)
	return options
}

func client(t *testing.T, url string) catalog.Metastore {
	hive, err := catalog.NewHive(url)
	rig.Check(t, err)
	return catalog.Metastore{Caller: hive}
}

func named(table string) catalog.Name { return catalog.Name{Database: fakeglue.Database, Table: table} }

// rowsIn is a query's answer over all the files below a directory.
func rowsIn(node *rig.Node, dir, columns string) (string, error) {
	rows, err := node.DB.Rows(context.Background(), fmt.Sprintf("select %s from read_parquet(%s) order by all", columns, duck.Quote(dir+"/**/*.parquet")))
	return fmt.Sprint(rows), err
}

func wantSoon(t *testing.T, node *rig.Node, dir, columns, want string) {
	t.Helper()
	var got string
	var err error
	if !rig.Poll(rig.Patience/9, rig.Patience/2000, func() bool { got, err = rowsIn(node, dir, columns); return got == want }) {
		t.Errorf("%s of %s: got %s and %v, want %s", columns, dir, got, err, want)
	}
}

// askOnce makes a call about a table as Trino does, on a connection of its own.
func askOnce(t *testing.T, url, method, table string) wire.Struct {
	t.Helper()
	reply, err := client(t, url).Ask(t.Context(), method, wire.String(fakeglue.Database), wire.String(table))
	rig.Check(t, err)
	return reply
}

func storageOf(reply wire.Struct) catalog.Storage { return catalog.TableOf(reply.Struct(0)).Storage }

func partitionsOf(reply wire.Struct) (partitions []catalog.Partition) {
	for _, raw := range wire.Items[wire.Struct](reply, 0) {
		partitions = append(partitions, catalog.PartitionOf(raw))
	}
	return partitions
}
