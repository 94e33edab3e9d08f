//go:build engines

package engines

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/icewriter"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

const oddTable = "sales @ a+b:c"

// served is each directory of twins in endpointStore, with the count and sum of its amounts.
var served = [][2]string{
	{"@parquet/" + oddTable, "1100 1100"},
	{"@parquet/large", "500000 500000"},
	{"@tables/" + oddTable + "/current", "1100 1100"},
	{"@tables/" + icewriter.Dir + "/current", "2 40"},
}

// endpointStore has a table of more files than one page lists, one that is cached by column, and a lake table with a deleted row.
func endpointStore(t *testing.T) *rig.Store {
	store := rig.Mock(t)
	for i := range 1100 {
		store.Put(fmt.Sprintf("%s/at=12:%02d +1/%d @=+:%%41 50%%.csv", oddTable, i%20, i), numbers(i, 1))
	}
	store.Put("large/a.csv", numbers(0, 500_000))
	dir := t.TempDir()
	writer, err := icewriter.Create(t.Context(), dir, 2, iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "amount", Type: iceberg.PrimitiveTypes.Int64}))
	rig.Check(t, err)
	rig.Check(t, writer.Append(t.Context(), `[{"amount": 10}, {"amount": 20}, {"amount": 30}]`))
	rig.Check(t, writer.Delete(t.Context(), iceberg.EqualTo(iceberg.Reference("amount"), int64(20))))
	rig.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(dir + "/" + name)
		store.Put(name, data)
		return err
	}))
	return store
}

// wantInLibraries expects the outcome for each directory to match, in DuckDB, Polars and PyArrow.
func wantInLibraries(t *testing.T, server *rig.Server, cases ...[2]string) {
	t.Helper()
	testenv.Program(t, "COLCACHE_DUCKDB_EXTENSIONS")
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "COLCACHE_PYTHON"), "testdata/clients.py", server.Bucket)
	for _, c := range cases {
		cmd.Args = append(cmd.Args, c[0])
	}
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(server.Settings), t.Output(), append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	out, err := cmd.Output()
	rig.Check(t, err)
	var outcomes map[string][]string
	rig.Check(t, json.Unmarshal(out, &outcomes))
	for _, library := range []string{"duckdb", "polars", "pyarrow"} {
		for i, c := range cases {
			rig.WantMatch(t, library+" on "+c[0], outcomes[library][i], "(?s)^("+c[1]+")$")
		}
	}
}

func TestLibrariesReadTheEndpoint(t *testing.T) {
	store := endpointStore(t)
	store.Put("broken/a.csv", []byte("id,amount\n1,\"2\n"))
	store.Put("shop/north/a.csv", []byte("shop,amount\n1,2\n"))
	store.Put("shop/south/000000_0", []byte("shop,amount\n1,007\n"))
	server := suite.Serve(t, store.Options())
	wantInLibraries(t, server, append(served,
		[2]string{"@parquet/broken", "error.*line 2.*never closed.*"},
		// DuckDB has both in its own cache by the third query.
		[2]string{"@parquet/shop/north", "1 2"}, [2]string{"@parquet/shop/south", "1 7"},
		[2]string{"@parquet/shop", "error.*(as text here and as bigint|as bigint here and as text|type mismatch).*"}, [2]string{"@parquet/shop/south", "1 7"},
	)...)
	store.Reset()
	wantInLibraries(t, server, served[1:]...)
	store.WantNoSourceReads()
}

func TestLibrariesOutwaitASlowConversion(t *testing.T) {
	// PyArrow tries three times, for three seconds each.
	const delay = 12 * time.Second
	store := rig.Mock(t)
	store.Put("t/a.csv", numbers(0, 1000))
	options := store.Options("--s3-cache", rig.S3Cache)
	first := suite.Serve(t, options)
	first.Run("explain", first.Path("t")) // for the table's record, so that only the conversion reads the source
	ready := sync.OnceValue(func() time.Time { return time.Now().Add(delay) })
	store.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "a.csv") {
			time.Sleep(time.Until(ready()))
		}
		return false
	})
	wantInLibraries(t, suite.Serve(t, options), [2]string{"@parquet/t", "1000 1000"})
}

func TestRcloneCopiesFromTheEndpoint(t *testing.T) {
	rclone, server := testenv.Program(t, "COLCACHE_RCLONE"), suite.Serve(t, endpointStore(t).Options())
	db, err := duck.Open(t.Context())
	rig.Check(t, err)
	defer db.Close()
	for _, c := range served {
		dest := t.TempDir()
		cmd := exec.CommandContext(t.Context(), rclone, "copy", "--retries=1", ":s3:"+server.Bucket+"/"+c[0], dest, "--config=", "--s3-provider=Other",
			"--s3-endpoint", server.URL, "--s3-access-key-id", mountproc.AccessKey, "--s3-secret-access-key", mountproc.SecretKey)
		cmd.Stderr, cmd.Env = t.Output(), []string{"AWS_EC2_METADATA_DISABLED=true"}
		rig.Check(t, cmd.Run())
		got, err := db.Value(t.Context(), "select count(*) || ' ' || sum(amount) from "+duck.Parquet(dest+"/**/*.parquet"))
		if err != nil || got != c[1] {
			t.Errorf("%s: got %s, want %s: %v", c[0], got, c[1], err)
		}
	}
}

// useEndpoint makes a catalog with some properties, and those that the endpoint says to paste.
func (s trino) useEndpoint(t *testing.T, catalog string, server *rig.Server, properties string) {
	for _, line := range regexp.MustCompile(`(?m)^  ([\w.-]+)=(.+)$`).FindAllStringSubmatch(server.Settings, -1) {
		properties += fmt.Sprintf(", %q = %s", line[1], duck.Quote(line[2]))
	}
	s.query(t, "create catalog "+catalog+" using hive with ("+properties+")")
}

func testTrinoEndpoint(t *testing.T, engine trino) {
	server := suite.Serve(t, endpointStore(t).Options())
	engine.useEndpoint(t, "served", server, `"hive.metastore" = 'file', "hive.security" = 'allow-all', "hive.metastore.catalog.dir" = `+duck.Quote("file://"+t.TempDir()))
	engine.query(t, `create schema served."default"`)
	// The statements of ddl name no catalog.
	inCatalog := strings.NewReplacer(`TABLE "default"`, `TABLE served."default"`, "CALL system", "CALL served.system")
	for i, c := range served {
		table := fmt.Sprint("t", i)
		engine.query(t, inCatalog.Replace(server.Run("ddl", server.Path(c[0]), "--engine", "trino", "--table", table)))
		for _, state := range []string{"cold", "warm"} {
			wantRows(t, state+" "+c[0], engine.query(t, `select count(*), sum(amount) from served."default".`+table), [][]string{strings.Fields(c[1])})
		}
	}
}
