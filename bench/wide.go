package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/spark"
	"github.com/colcache/colcache/internal/testkit/tpch"
)

const (
	wideColumns      = 100
	wideRowsAtScale1 = 500_000
	wideQuery        = "select sum(c03), sum(c49), sum(length(c86)) from "
)

// wideSQL has integers, doubles and words in turn.
func wideSQL(count int) string {
	kinds := []string{"(hash(i, %d) %% 10000000)::bigint", "(hash(i, %d) %% 1000000)::double / 100", "'w' || hash(i, %d) %% 5000"}
	columns := make([]string, count)
	for i := range columns {
		columns[i] = fmt.Sprintf(kinds[i%len(kinds)]+" as c%02[1]d", i)
	}
	return "select " + strings.Join(columns, ", ") + " from range($rows) t(i)"
}

func benchWide(ctx context.Context, h *harness, out *section) error {
	file, err := h.generated(ctx, "wide.csv", wideSQL(wideColumns), wideRowsAtScale1)
	if err != nil {
		return err
	}
	answer, err := h.db.Rows(ctx, wideQuery+duck.CSV(file))
	if err != nil {
		return err
	}
	root, table := filepath.Split(filepath.Dir(file))
	return h.store.withSources(ctx, root, []string{table}, func(url string) error {
		// A small scale takes the same path as a large one.
		flags := h.store.flags("--s3-cache", h.store.newCache(), "--min-file-size", "1")
		var needed int64
		err := h.onNode(ctx, url, flags, func(node *mountproc.Mount) (err error) {
			if err = node.Warm(ctx, table); err == nil {
				needed, err = columnBytes(ctx, node, table+"/"+filepath.Base(file), wideQuery)
			}
			return err
		})
		if err != nil {
			return err
		}
		inEngine := func(engine string, ask func(*mountproc.Mount) ([][]string, error)) error {
			s := out.overS3(engine)
			err := h.alternate(func() error {
				defer h.recount(s)
				return h.onNode(ctx, url, flags, func(node *mountproc.Mount) error {
					return h.measure(s, func() error {
						rows, err := ask(node)
						if err != nil {
							return err
						}
						return tpch.Compare(rows, answer)
					})
				})
			})
			all := func(t traffic) int64 { return t.cacheBytes + t.sourceBytes }
			out.overfetch(engine+", bytes against the "+size(needed)+" of the three columns", s, all, needed)
			return err
		}
		straight := h.rivalsIf(out, "The CSV %s", peer.straight)
		onCSV := func(at place) error {
			return at.want(ctx, wideQuery+duck.CSV(at.path(table+"/"+filepath.Base(file))), answer)
		}
		if err := h.alternate(h.onPeers(ctx, url, onCSV, straight)); err != nil {
			return err
		}
		err = inEngine("DuckDB", func(node *mountproc.Mount) ([][]string, error) { return h.db.Rows(ctx, wideQuery+twins(node, table)) })
		if err != nil || !h.hasPython(ctx, out, "pyspark") {
			return err
		}
		return h.inSpark(ctx, func(session *spark.Session) error {
			return inEngine("Spark", func(node *mountproc.Mount) ([][]string, error) {
				return session.SQL(wideQuery + "parquet.`" + strings.ReplaceAll(node.Path("@parquet/"+table), "`", "``") + "`")
			})
		})
	})
}
