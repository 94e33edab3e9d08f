package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/spark"
	"github.com/colcache/colcache/internal/testkit/tpch"
	"github.com/colcache/colcache/internal/testkit/trino"
)

var (
	// catalogQueries are an aggregate of most rows, a narrow filter and a join.
	catalogQueries = []int{1, 6, 14}
	catalogTables  = []string{"lineitem", "part"}
)

// asker runs a query in one engine, through one metastore.
type asker func(query string) ([][]string, error)

func benchCatalog(ctx context.Context, h *harness, out *section) error {
	if !h.hasPython(ctx, out, "pyspark") {
		return nil
	}
	data, err := h.tpch(ctx, h.Scale)
	if err != nil {
		return err
	}
	out.note("The queries are TPC-H's %v, on local files. A real Hive Metastore 2.3 holds the tables, in Derby.", catalogQueries)
	source := filepath.Join(h.WorkDir, dataVersion)
	// The metastore takes minutes to add the partitions, so its database is kept.
	filled, err := h.dataset("metastore", float64(h.Partitions), func(dir string) error {
		return h.onMetastore(dir, func(uri string) error {
			return h.addPartitions(ctx, metastoreAt(uri), filepath.Join(source, "hive-partitions"))
		})
	})
	if err != nil {
		return err
	}
	through := func(uri string, use func(uris []string) error) error {
		return h.onNode(ctx, source, []string{"--catalog", uri, "--metastore-listen", "0"}, func(node *mountproc.Mount) error {
			status, err := node.Status(ctx)
			if err != nil {
				return err
			}
			return use([]string{status.Catalog.Metastore.URL, uri})
		})
	}
	return h.inScratch(func(dir string) error {
		if err := os.CopyFS(dir, os.DirFS(filled)); err != nil {
			return err
		}
		return h.onMetastore(dir, func(uri string) error {
			if err := h.defineText(ctx, metastoreAt(uri), data); err != nil {
				return err
			}
			return through(uri, func(uris []string) error {
				return errors.Join(h.planning(ctx, out, uris), h.sparkOnCatalog(ctx, out, data, uris), h.trinoOnCatalog(ctx, out, data, uris))
			})
		})
	})
}

func (h *harness) onMetastore(dir string, use func(uri string) error) error {
	cmd, uri, err := spark.Metastore(h.Python, dir)
	if err != nil {
		return err
	}
	return whileRunning(cmd, func() error { return errors.Join(cmd.ExtraFiles[0].Close(), use(uri)) })
}

// whileRunning ends a program, and all that it started, once use returns.
func whileRunning(cmd *exec.Cmd, use func() error) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if all have ended
		_ = cmd.Wait()
	}()
	return use()
}

func metastoreAt(uri string) catalog.Metastore {
	hive, _ := catalog.NewHive(uri) // both addresses are this program's own
	return catalog.Metastore{Caller: hive}
}

func textStorage(dir string, columns []wire.Struct) wire.Struct {
	serde := wire.Fields(nil, wire.String("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"), wire.TextMap(map[string]string{"field.delim": "|"}))
	return wire.Fields(wire.ListOf(columns), wire.String("file:"+dir), wire.String("org.apache.hadoop.mapred.TextInputFormat"),
		wire.String("org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"), nil, wire.I32(-1), serde)
}

func hiveColumn(name, kind string) wire.Struct {
	return wire.Fields(wire.String(name), wire.String(kind))
}

func change(ctx context.Context, metastore catalog.Metastore, method string, arg wire.Value) error {
	reply, err := metastore.Call(ctx, method, wire.Fields(arg))
	if len(reply) > 0 && reply[0].ID != 0 {
		err = fmt.Errorf("%s: %v", method, reply)
	}
	return err
}

func createTable(ctx context.Context, metastore catalog.Metastore, name string, storage wire.Struct, keys ...wire.Struct) error {
	return change(ctx, metastore, "create_table", wire.Fields(wire.String(name), wire.String("default"), wire.String("bench"), nil, nil, nil,
		storage, wire.ListOf(keys), wire.TextMap(map[string]string{"EXTERNAL": "TRUE"}), nil, nil, wire.String("EXTERNAL_TABLE")))
}

// defineText defines TPC-H's tables as Hive text.
func (h *harness) defineText(ctx context.Context, metastore catalog.Metastore, data tpchData) error {
	for _, table := range catalogTables {
		from := "from " + duck.Quote(data.csv(table))
		dir, err := h.dataset("hive-"+table, h.Scale, func(dir string) error {
			return h.db.Exec(ctx, "copy ("+from+") to "+duck.Quote(filepath.Join(dir, "000000_0"))+" (format csv, header false, delimiter '|')")
		})
		if err != nil {
			return err
		}
		described, err := h.db.Rows(ctx, "describe "+from)
		var columns []wire.Struct
		for _, row := range described {
			columns = append(columns, hiveColumn(row[0], strings.Replace(strings.ToLower(row[1]), "varchar", "string", 1)))
		}
		if err = errors.Join(err, createTable(ctx, metastore, table, textStorage(dir, columns))); err != nil {
			return err
		}
	}
	return nil
}

// addPartitions defines the table "many".
func (h *harness) addPartitions(ctx context.Context, metastore catalog.Metastore, dir string) error {
	columns := []wire.Struct{hiveColumn("id", "bigint"), hiveColumn("name", "string")}
	partitions := make([]wire.Struct, h.Partitions)
	for i := range partitions {
		partitions[i] = wire.Fields(wire.Texts([]string{fmt.Sprint(i)}), wire.String("default"), wire.String("many"), nil, nil,
			textStorage(filepath.Join(dir, fmt.Sprint("p=", i)), columns), wire.TextMap(nil))
	}
	err := createTable(ctx, metastore, "many", textStorage(dir, columns), hiveColumn("p", "int"))
	for some := range slices.Chunk(partitions, 100) {
		err = errors.Join(err, change(ctx, metastore, "add_partitions", wire.ListOf(some)))
	}
	return err
}

// pair measures work through the listener and then through the real metastore. Before that each runs
// for as long as the real one's first pass takes, so that a JVM has the same time to compile either reader.
func (h *harness) pair(out *section, name string, work func(side int) error) (ours, theirs *series, err error) {
	first := out.local(name + ", through colcache, first pass (one run)")
	ours, theirs = out.local(name+", through colcache"), out.local(name+", through the real metastore")
	step := func(s *series, side int) func() error {
		return func() error { return h.measure(s, func() error { return work(side) }) }
	}
	began := time.Now()
	err = work(1)
	warm := time.Now().Add(time.Since(began))
	for err = errors.Join(err, step(first, 0)()); err == nil && time.Now().Before(warm); {
		err = work(0)
	}
	if err != nil {
		return nil, nil, err
	}
	return ours, theirs, h.alternate(step(ours, 0), step(theirs, 1))
}

// planning makes the calls by which Trino plans a whole table.
func (h *harness) planning(ctx context.Context, out *section, uris []string) error {
	name := fmt.Sprintf("Fetching a table and its %d partitions", h.Partitions)
	ours, theirs, err := h.pair(out, name, func(side int) error {
		metastore := metastoreAt(uris[side])
		table, err := metastore.Table(ctx, catalog.Name{Database: "default", Table: "many"})
		if err != nil {
			return err
		}
		found, err := metastore.Partitions(ctx, table.Name)
		if err == nil && (len(found) != h.Partitions || strings.Contains(found[0].Storage.SerDe, "Parquet") != (side == 0)) {
			err = fmt.Errorf("%d partitions came, or in the wrong format", len(found))
		}
		return err
	})
	if err == nil {
		out.slowdown(name, ours, theirs)
	}
	return err
}

func (h *harness) queriesOnCatalog(out *section, engine string, data tpchData, sides []asker) error {
	ours, theirs, err := h.pair(out, engine, func(side int) error {
		for _, number := range catalogQueries {
			query := data.queries[number-1]
			rows, err := sides[side](strings.TrimRight(query.SQL, "; \n"))
			if err == nil {
				err = tpch.Compare(rows, query.Answer)
			}
			if err != nil {
				return fmt.Errorf("query %d: %w", number, err)
			}
		}
		return nil
	})
	if err == nil {
		out.speedup(engine+", with only the metastore's address changed", ours, theirs)
	}
	return err
}

func (h *harness) sparkOnCatalog(ctx context.Context, out *section, data tpchData, uris []string) error {
	return h.inSpark(ctx, func(ours *spark.Session) error {
		return h.inSpark(ctx, func(theirs *spark.Session) error {
			return h.queriesOnCatalog(out, "Spark", data, []asker{ours.SQL, theirs.SQL})
		}, spark.HiveSettings(uris[1])...)
	}, spark.HiveSettings(uris[0])...)
}

func (h *harness) trinoOnCatalog(ctx context.Context, out *section, data tpchData, uris []string) error {
	if h.Trino == "" {
		out.note("Trino was not measured; see `--trino`.")
		return nil
	}
	return h.inScratch(func(dir string) error {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		cmd, server, err := trino.Prepare(h.Python, h.Trino, dir, fmt.Sprint(free.Addr().(*net.TCPAddr).Port))
		if err = errors.Join(err, free.Close()); err != nil {
			return err
		}
		return whileRunning(cmd, func() error {
			const patience, pause = 4 * time.Minute, 500 * time.Millisecond
			var sides []asker
			for i, uri := range uris {
				name := fmt.Sprint("side", i)
				create := fmt.Sprintf(`create catalog %s using hive with ("hive.metastore.uri" = '%s')`, name, uri)
				for began := time.Now(); ; time.Sleep(pause) {
					if _, err := server.Rows(ctx, "hive", create); err == nil {
						break
					} else if ctx.Err() != nil || time.Since(began) > patience {
						return err
					}
				}
				sides = append(sides, func(query string) ([][]string, error) { return server.Rows(ctx, name, query) })
			}
			return h.queriesOnCatalog(out, "Trino", data, sides)
		})
	})
}
