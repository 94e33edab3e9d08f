package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

func benchQ6(ctx context.Context, h *harness, out *section) error {
	data, err := h.tpch(ctx, h.Scale)
	if err != nil {
		return err
	}
	parquetDir, err := h.localParquetDir(ctx, data)
	if err != nil {
		return err
	}
	info, err := os.Stat(data.csv("lineitem"))
	if err != nil {
		return err
	}
	dir, err := h.inFiles(data.csv("lineitem"), "lineitem")
	if err != nil {
		return err
	}
	q6 := data.q6()
	var needed, peakMemory int64
	w := workload{
		dir: dir, tables: []string{"lineitem"}, parquetDir: parquetDir,
		onText:    func(at place) error { return at.ask(ctx, q6, duck.CSV(at.path("lineitem/*.csv"))) },
		onTwins:   func(node *mountproc.Mount) error { return h.ask(ctx, q6, twins(node, "lineitem")) },
		onParquet: func() error { return h.ask(ctx, q6, duck.Parquet(filepath.Join(parquetDir, "lineitem.parquet"))) },
		inspect: func(node *mountproc.Mount) (err error) {
			peak, peakErr := node.PeakRSS()
			peakMemory = max(peakMemory, peak)
			needed = 0
			for i := range tableFiles {
				bytes, failure := columnBytes(ctx, node, fmt.Sprintf("lineitem/part-%d.csv", i), q6.SQL)
				needed, err = needed+bytes, errors.Join(err, failure)
			}
			return errors.Join(err, peakErr)
		},
	}
	return h.store.withSources(ctx, w.dir, w.tables, func(url string) error {
		w.url = url
		r, err := h.compareRoutes(ctx, out, w)
		if err != nil {
			return err
		}
		r.addFigures(out, "TPC-H Q6 in DuckDB on "+size(info.Size())+" of CSV in S3")
		out.note("The table is %d CSV files.", tableFiles)
		out.sourceBytes("Fresh node, source bytes", r.fresh)
		out.overfetch("Fresh node, bytes against the "+size(needed)+" of Q6's columns", r.fresh, fromCache, needed)
		out.speedup("Warm, against the local CSV", r.warm, r.localText)
		out.add("Peak memory of the first node", "%s", size(peakMemory))
		return nil
	})
}
