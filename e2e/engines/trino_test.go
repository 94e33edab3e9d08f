//go:build engines

package engines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/testenv"
	launch "github.com/colcache/colcache/internal/testkit/trino"
)

// trino is the address of a server with the catalogs hive and iceberg.
type trino string

func startTrino(t *testing.T) trino {
	cmd, address, err := launch.Prepare(testenv.Program(t, "COLCACHE_PYTHON"), testenv.Program(t, "COLCACHE_TRINO"), t.TempDir(), testenv.ReservePort(t))
	rig.Check(t, err)
	testenv.StartServer(t, cmd).AwaitLog(t, "SERVER STARTED")
	server := trino(address)
	server.query(t, `create schema if not exists "default"`)
	return server
}

// query runs statements as ddl prints them, and gives their rows.
func (s trino) query(t *testing.T, statements string) (rows [][]string) {
	t.Helper()
	for statement := range strings.SplitSeq(strings.TrimSuffix(statements, ";\n"), ";\n") {
		more, err := launch.Server(s).Rows(t.Context(), "hive", statement)
		rig.Check(t, err)
		rows = append(rows, more...)
	}
	return rows
}

func TestTrino(t *testing.T) {
	server := startTrino(t)

	t.Run("writes Iceberg", func(t *testing.T) { testTrinoIceberg(t, server) })
	t.Run("writes Iceberg as ORC and Avro", func(t *testing.T) { testTrinoIcebergFormats(t, server) })
	t.Run("writes Hive's files", func(t *testing.T) { testTrinoHiveFiles(t, server) })
	t.Run("old dates and required columns", func(t *testing.T) { testTrinoOldDates(t, server) })

	t.Run("endpoint", func(t *testing.T) { testTrinoEndpoint(t, server) })
	t.Run("catalog", func(t *testing.T) { testCatalog(t, server) })

	t.Run("text table", func(t *testing.T) { trinoReadsATextTable(t, server) })
	t.Run("bloom filters", func(t *testing.T) { trinoUsesFilters(t, server) })
	t.Run("SerDes", func(t *testing.T) { testTrinoSerDes(t, server) })

	t.Run("lineitem", func(t *testing.T) {
		store, lineitem := cachedLineitem(t), suite.Lineitem(t)
		node := freshNode(t, store)
		server.query(t, node.Run("ddl", node.Path("lineitem"), "--engine", "trino"))
		store.Reset() // ddl samples the source
		wantRows(t, "Q6", server.query(t, lineitem.Q6.SQL), lineitem.Q6.Answer)
		store.WantColumnsFetched(rig.Q6Columns()...)

		const everyColumn = `select l_returnflag, l_linestatus, l_shipmode, l_shipinstruct, count(*),
			sum(l_orderkey), sum(l_partkey), sum(l_suppkey), sum(l_linenumber), sum(l_quantity), sum(l_extendedprice),
			sum(l_discount), sum(l_tax), sum(day(l_shipdate)), min(l_commitdate), max(l_receiptdate), sum(length(l_comment)), max(l_comment)
			from %s group by 1, 2, 3, 4 order by 1, 2, 3, 4`
		wantRows(t, "every column", server.query(t, fmt.Sprintf(everyColumn, "lineitem")), node.Rows(fmt.Sprintf(everyColumn, duck.CSV(lineitem.Path))))
		store.WantNoSourceReads()
	})

	t.Run("partitions, nesting and odd names", func(t *testing.T) {
		node := suite.MountDir(t, rig.Dir(t, map[string]string{
			"bob's events/shop=007/a.jsonl": `{"order": 1, "seen at": "2024-03-01 10:00:00.123456", "box": {"kg": 1.5}, "tags": ["a", "b"], "paid": true}` + "\n",
			"bob's events/shop=012/a.jsonl": `{"order": 2, "seen at": "2024-03-02 11:00:00", "box": {"kg": null}, "tags": [], "paid": false}` + "\n",
		}))
		server.query(t, node.Run("ddl", node.Path("bob's events"), "--engine", "trino", "--table", "events"))
		got := server.query(t, `select "order", cast("seen at" as varchar), box.kg, array_join(tags, '+'), paid, 'shop ' || shop from events order by 1`)
		wantRows(t, "events", got, [][]string{
			{"1", "2024-03-01 10:00:00.123456", "1.5", "a+b", "true", "shop 007"},
			{"2", "2024-03-02 11:00:00.000000", duck.Null, "", "false", "shop 012"},
		})
	})
}
