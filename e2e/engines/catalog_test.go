//go:build engines

package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/spark"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

const newYork = "America/New_York"

var warehouseFiles = map[string]string{
	"dirty/000000_0":      "1,\"Big,50,1.005,2024-02-29\n3\n 4 ,\\N,7.9,x,never\n5,e,6,7.10,2024-01-01,more\n",
	"dirty/old.csv.bak":   "6,kept,1,1,2020-01-01\n",
	"dirty/_SUCCESS":      "hidden\n",
	"headed/a.csv":        "id,s\n1,a\n2,b\n",
	"nested/a.txt":        "1\ta|b\tk:1|l:2\t3|x\n2\t\\N\t\\N\t4\n",
	"quoted/a.csv":        "1,\"a,b\"\n2,\"say \"\"hi\"\"\"\n",
	"matched/a.log":       "1 GET\nno match\n2 PUT\n",
	"events/a.json":       `{"ID": 1, "tags": ["a", "b"], "extra": {}}` + "\n" + `{"tags": null}` + "\n",
	"timed/a.csv":         "1,2024-01-15 10:00:00\n2,2024-07-15 23:30:00\n",
	"buckets/000000_0":    "2,b\n",
	"buckets/000001_0":    "1,a\n3,c\n",
	"sales/day=1/a.csv":   "1,10.50\n2,20.25\n",
	"sales/day=1/b.csv":   "3,1\n",
	"sales/day=9/a.csv":   "9,999\n",
	"else where/x/a.csv":  "4,4.40\n",
	"sales/day=3/new.csv": "5,5.50,note\n",
}

const warehouseTables = `create external table dirty (id int, s string, v int, price decimal(10,2), d date) row format delimited fields terminated by ',' location 'ROOT/dirty';
create external table again (line string) stored as textfile location 'ROOT/dirty';
create external table headed (id int, s string) row format delimited fields terminated by ',' location 'ROOT/headed' tblproperties ('skip.header.line.count'='1');
create external table nested (id int, a array<string>, m map<string,int>, r struct<n:int,s:string>) row format delimited fields terminated by '\t' collection items terminated by '|' map keys terminated by ':' location 'ROOT/nested';
create external table quoted (id string, s string) row format serde 'org.apache.hadoop.hive.serde2.OpenCSVSerde' stored as textfile location 'ROOT/quoted';
create external table matched (id int, s string) row format serde 'org.apache.hadoop.hive.serde2.RegexSerDe' with serdeproperties ('input.regex'='(\\d+) (\\w+)') stored as textfile location 'ROOT/matched';
create external table timed (id int, t timestamp) row format delimited fields terminated by ',' location 'ROOT/timed';
create external table buckets (id int, s string) clustered by (id) into 2 buckets row format delimited fields terminated by ',' location 'ROOT/buckets';
create external table sales (id int, price decimal(10,2)) partitioned by (day int) row format delimited fields terminated by ',' location 'ROOT/sales';
alter table sales add partition (day=1) partition (day=2) location 'ROOT/else where/x';
create table records stored as avro location 'ROOT/records' as select 1 as id, array('a', 'b') as tags union all select null, null;
create view dear as select id from sales where price > 5;
create table columnar stored as parquet location 'ROOT/columnar' as select 1 as id;
`

const salesByDay = "select day, count(*), sum(price) from sales group by day order by day"

// bothEngines have one spelling, and one way to print their answers, in Spark and Trino.
var bothEngines = []string{
	"select id, s, v, price, d from dirty order by id nulls last", "select count(*), max(line) from again",
	"select id, element_at(a, 2), element_at(m, 'l'), r.n, r.s from nested order by id",
	"select id, s from quoted order by id", "select count(*), sum(id), max(s) from matched",
	"select id, hour(t), day(t) from timed order by id", "select s from buckets where id = 3",
	salesByDay, "select id from sales where day = 2", "select id from columnar",
	"select id, element_at(tags, 2) from records order by id nulls last",
}

// judgedByTrino read what Spark alone cannot, or a header that it would take for a row.
var judgedByTrino = []string{
	"select id, s from headed order by id",
	"select id, element_at(tags, 2) from events order by id nulls last", "select id, element_at(tags, 2) from loose order by id nulls last",
}

// warehouse is a real metastore with its tables' files, and a Spark session on either side of a listener.
type warehouse struct {
	dir, uri, port  string
	direct, through *spark.Session
	answers         map[string][][]string
}

func hiveSpark(t *testing.T, uri string) *spark.Session {
	settings := append(spark.HiveSettings(uri), "spark.master=local[2]", "spark.sql.shuffle.partitions=2", "spark.sql.codegen.wholeStage=false")
	session, err := spark.Start(t.Context(), testenv.Program(t, "COLCACHE_PYTHON"), t.TempDir(), settings...)
	rig.Check(t, err)
	t.Cleanup(session.Close)
	return session
}

func sparkRows(t *testing.T, session *spark.Session, query string) [][]string {
	t.Helper()
	rows, err := session.SQL(query)
	rig.Check(t, err)
	return rows
}

func (w *warehouse) mount(t *testing.T, flags ...string) *rig.Node {
	return suite.MountDir(t, w.dir, append(flags, "--catalog", w.uri, "--metastore-listen", w.port, "--metadata-ttl", "100ms")...)
}

// moveTo changes the zone of both sessions, and of the programs that they run in.
func (w *warehouse) moveTo(t *testing.T, zone string) {
	for _, session := range []*spark.Session{w.direct, w.through} {
		_, err := session.Python(fmt.Sprintf("z = spark._jvm.java.util.TimeZone; z.setDefault(z.getTimeZone(%q)); spark.conf.set('spark.sql.session.timeZone', %[1]q)", zone))
		rig.Check(t, err)
	}
}

func (w *warehouse) wantSameInSpark(t *testing.T, queries ...string) {
	t.Helper()
	for _, query := range queries {
		wantRows(t, "Spark: "+query, sparkRows(t, w.through, query), sparkRows(t, w.direct, query))
	}
}

// readsColumns reports whether Spark reads a table as Parquet under @tables.
func (w *warehouse) readsColumns(t *testing.T, table string) bool {
	return strings.Contains(sparkRows(t, w.through, "select input_file_name() from "+table)[0][0], "@tables")
}

func inCatalog(catalog, query string) string {
	return strings.Replace(query, " from ", " from "+catalog+`."default".`, 1)
}

func testCatalog(t *testing.T, engine trino) {
	w := &warehouse{dir: rig.Dir(t, warehouseFiles), port: testenv.ReservePort(t)}
	w.uri, _ = testenv.Metastore(t)
	moto := testenv.Moto(t)
	listener := "thrift://127.0.0.1:" + w.port
	w.direct, w.through = hiveSpark(t, w.uri), hiveSpark(t, listener)
	rig.Check(t, w.direct.Run(strings.ReplaceAll(warehouseTables, "ROOT", "file:"+w.dir)))
	for name, uri := range map[string]string{"direct": w.uri, "through": listener} {
		engine.query(t, fmt.Sprintf(`create catalog %s using hive with ("hive.metastore.uri" = '%s', "hive.parquet.time-zone" = '%s')`, name, uri, newYork))
	}

	// Spark has neither SerDe of JSON.
	for name, format := range map[string]string{"events": "JSON", "loose": "OPENX_JSON"} {
		engine.query(t, fmt.Sprintf(`create table direct."default".%s (id int, tags array(varchar)) with (format='%s', external_location='file://%s/events')`, name, format, w.dir))
	}

	t.Run("the same rows in New York", func(t *testing.T) { testSameRows(t, w, engine) })
	t.Run("Glue", func(t *testing.T) { testGlueEngines(t, w, engine, moto()) })
	t.Run("on the endpoint", func(t *testing.T) { testCatalogOnEndpoint(t, w, engine) })
	t.Run("a named zone, and writes", func(t *testing.T) { testCatalogWrites(t, w, engine) })
	t.Run("changes under queries", func(t *testing.T) { testCatalogChanges(t, w) })
}

// wantAnswers expects from both engines, through the listener, the rows that the real metastore's tables gave at first.
func (w *warehouse) wantAnswers(t *testing.T, engine trino) {
	t.Helper()
	if w.answers == nil {
		w.answers = map[string][][]string{}
		for _, query := range bothEngines {
			w.answers[query] = sparkRows(t, w.direct, query)
		}
		for _, query := range judgedByTrino {
			w.answers[query] = engine.query(t, inCatalog("direct", query))
		}
	}
	for query, hive := range w.answers {
		wantRows(t, "Spark: "+query, sparkRows(t, w.through, query), hive)
		wantRows(t, "Trino: "+query, engine.query(t, inCatalog("through", query)), hive)
	}
}

func testSameRows(t *testing.T, w *warehouse, engine trino) {
	node := w.mount(t)
	w.moveTo(t, newYork)
	w.wantAnswers(t, engine)
	w.wantSameInSpark(t, "select * from dear order by id", "describe sales", "show tables", "show partitions sales")
	for _, table := range []string{"dirty", "again", "nested", "quoted", "matched", "timed", "buckets", "sales", "records", "events", "loose"} {
		rig.WantMatch(t, "Trino's files of "+table, engine.query(t, inCatalog("through", `select min("$path") from `+table))[0][0], "@tables")
		if w.readsColumns(t, table) != (table != "timed") {
			t.Errorf("Spark reads %s from the wrong files", table)
		}
	}
	rig.WantMatch(t, "status", node.Run("status", node.Dir), `default.dear +it is a view`, `default.columnar +its SerDe`, `default.timed .*--engine-timezone`)
	_, err := w.through.SQL("create table fresh (id int) stored as parquet")
	rig.WantMatch(t, "a write", fmt.Sprint(err), "--allow-write")
}

func testCatalogWrites(t *testing.T, w *warehouse, engine trino) {
	w.mount(t, "--engine-timezone", newYork, "--allow-write")
	if w.wantSameInSpark(t, "select id, cast(t as string) from timed order by id"); !w.readsColumns(t, "timed") {
		t.Error("timed is read as text")
	}
	wantRows(t, "Trino's hours", engine.query(t, inCatalog("through", "select hour(t) from timed order by id")), [][]string{{"10"}, {"23"}})
	const definition = "show create table sales as serde"
	before := sparkRows(t, w.direct, definition)
	for _, change := range []string{
		"alter table sales set tblproperties ('a'='b')", "alter table sales drop partition (day=1)", "drop table sales", "create table copy like sales",
	} {
		_, err := w.through.SQL(change)
		rig.WantMatch(t, change, fmt.Sprint(err), "send it to the real metastore")
	}
	wantRows(t, definition, sparkRows(t, w.direct, definition), before)
	rig.Check(t, w.through.Run("insert into columnar values (2);\nalter table columnar set tblproperties ('a'='b');\n"))
	wantRows(t, "a change that is passed on", sparkRows(t, w.direct, "show tblproperties columnar ('a')"), [][]string{{"a", "b"}})
}

func testCatalogChanges(t *testing.T, w *warehouse) {
	w.mount(t)
	const query = "select count(*), sum(price), max(size(split(to_json(struct(*)), ','))) from sales"
	answer := func(session *spark.Session) (string, error) {
		rows, err := session.SQL(query)
		return fmt.Sprint(rows), err
	}
	// The files stay as they are, so each state has one answer.
	for _, change := range []string{"alter table sales add columns (note string)", "alter table sales add partition (day=3)", "drop table sales"} {
		if change == "drop table sales" {
			rig.Check(t, os.WriteFile(filepath.Join(w.dir, "sales/day=1/late.csv"), []byte("6,6\n"), 0o600))
			rig.Check(t, os.WriteFile(filepath.Join(w.dir, "dirty/late.csv"), []byte("7\n"), 0o600))
			rig.Eventually(t, "late files are read", func() bool {
				return sparkRows(t, w.through, "select (select count(*) from sales), (select count(*) from dirty)")[0][0] == "6"
			})
			w.wantSameInSpark(t, "select * from sales order by id", "select count(*) from dirty")
		}
		before, err := answer(w.direct)
		rig.Check(t, err)
		changed := make(chan error, 1)
		go func() { changed <- w.direct.Run(change) }()
		var seen []string
		for len(changed) == 0 {
			if got, err := answer(w.through); err == nil {
				seen = append(seen, got)
			}
		}
		rig.Check(t, <-changed)
		after, gone := answer(w.direct)
		if i := slices.IndexFunc(seen, func(got string) bool { return got != before && (got != after || gone != nil) }); i >= 0 {
			t.Errorf("during %q: got %s, want %s or %s", change, seen[i], before, after)
		}
		if got, err := answer(w.through); got != after || (err == nil) != (gone == nil) {
			t.Errorf("after %q: got %s and %v, want %s and %v", change, got, err, after, gone)
		}
	}
}

// Spark's jars have no S3 client.
func testCatalogOnEndpoint(t *testing.T, w *warehouse, engine trino) {
	for _, scheme := range []string{"s3", "s3a"} {
		server := suite.Serve(t, mountproc.Options{Source: w.dir, Flags: []string{"--catalog", w.uri, "--metastore-listen", "0", "--metastore-locations", scheme}})
		engine.useEndpoint(t, scheme, server, `"hive.metastore.uri" = `+duck.Quote(server.Status().Catalog.Metastore.URL))
		for _, query := range []string{bothEngines[0], salesByDay} {
			wantRows(t, query, engine.query(t, inCatalog(scheme, query)), w.answers[query])
		}
		rig.WantMatch(t, "Trino's files", engine.query(t, inCatalog(scheme, `select min("$path") from sales`))[0][0], "^"+scheme+"://.*@tables")
	}
}
