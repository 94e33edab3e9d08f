package catalog

import (
	"fmt"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/standin"
)

func TestAReaderOfHive3NeedsNoLeaveToWrite(t *testing.T) {
	t.Parallel()
	real := standin.NewMetastore(t)
	real.Define(&catalog.Table{Name: named("t")})
	others := wire.I64(real.Begin("default.t", standin.Open))
	url := suite.Serve(t, mountproc.Options{Source: t.TempDir(), Flags: []string{"--catalog", real.URI, "--metastore-listen", "0"}}).Status().Catalog.Metastore.URL
	// Trino makes each call on a new connection.
	call := func(method string, request ...wire.Value) (wire.Struct, error) {
		reply, err := client(t, url).Ask(t.Context(), method, wire.Fields(request...))
		return reply.Struct(0), err
	}
	lock := func(kind, operation wire.I32) wire.List {
		return wire.ListOf([]wire.Struct{wire.Fields(kind, wire.I32(2), wire.String("default"), wire.String("t"), nil, operation)})
	}
	const sharedRead, exclusive, selects, inserts = 1, 3, 1, 2
	opened, err := call("open_txns", wire.I32(1), wire.String("user"), wire.String("host"))
	rig.Check(t, err)
	own := wire.Items[wire.I64](opened, 1)[0]
	_, err = call("lock", lock(sharedRead, selects), own)
	rig.Check(t, err)
	for _, refused := range []struct {
		method  string
		request []wire.Value
	}{
		{"lock", []wire.Value{lock(exclusive, selects), own}}, {"lock", []wire.Value{lock(sharedRead, inserts), own}},
		{"commit_txn", []wire.Value{others}}, {"abort_txn", []wire.Value{others}}, {"unlock", []wire.Value{own}},
		{"commit_txn", []wire.Value{own, nil, nil, wire.Fields(wire.I64(1), wire.String("key"), wire.String("value"))}},
		{"allocate_table_write_ids", []wire.Value{wire.String("default"), wire.String("t")}},
	} {
		_, err := call(refused.method, refused.request...)
		rig.WantMatch(t, fmt.Sprint(refused), fmt.Sprint(err), "--allow-write")
	}
	_, err = call("commit_txn", own)
	rig.Check(t, err)

	// Its client puts the catalog's name before the database's.
	_, err = client(t, url).Ask(t.Context(), "get_partition_names", wire.String("@hive#default"), wire.String("t"), wire.I16(-1))
	rig.Check(t, err)
}
