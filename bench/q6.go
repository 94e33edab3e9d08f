package main

import (
	"context"
	"strings"

	"github.com/colcache/colcache/internal/duck"
	"github.com/colcache/colcache/internal/mountproc"
	"github.com/colcache/colcache/internal/tpch"
)

// warmRepeats steadies the medians of queries that take milliseconds.
const warmRepeats = 5

// query is a step that measures a query of lineitem on one relation, and checks its answer.
func (h *harness) query(ctx context.Context, s *series, q tpch.Query, lineitem string) func() error {
	q.SQL = "with lineitem as not materialized (from " + lineitem + ") " + q.SQL
	return func() error { return h.measure(s, func() error { return q.Check(ctx, h.db) }) }
}

func repeat(times int, step func() error) (err error) {
	for i := 0; i < times && err == nil; i++ {
		err = step()
	}
	return err
}

func benchQ6(ctx context.Context, h *harness, out *section) error {
	data, err := h.tpch(ctx, h.Scale)
	if err != nil {
		return err
	}
	parquet, err := h.localParquet(ctx, data)
	if err != nil {
		return err
	}
	b := &q6Bench{
		harness: h, q6: data.q6(),
		first: out.overS3("Twin, first query"), fresh: out.overS3("Twin, fresh node"), warm: out.overS3("Twin, warm"),
	}
	coldCSV, localCSV, localParquet := out.overS3("CSV through a cold mount, --no-fill"), out.local("Local CSV"), out.local("Local Parquet")
	err = h.store.withSources(ctx, data.dir, "lineitem", func(url string) error {
		return h.alternate(
			func() error { return b.onNewCluster(ctx, url) },
			func() error {
				return h.onNode(ctx, url, h.store.flags("--no-fill"), func(node *mountproc.Mount) error {
					return h.query(ctx, coldCSV, b.q6, duck.CSV(node.Path(tpch.Key("lineitem"))))()
				})
			},
			h.query(ctx, localCSV, b.q6, duck.CSV(data.csv("lineitem"))),
			func() error { return repeat(warmRepeats, h.query(ctx, localParquet, b.q6, parquet("lineitem"))) },
		)
	})
	if err != nil {
		return err
	}
	out.speedup("Warm, against the local CSV", b.warm, localCSV, 15)
	out.speedup("Warm, against local Parquet", b.warm, localParquet, 0)
	out.speedup("First query, against the CSV through a cold mount", b.first, coldCSV, 0)
	out.speedup("Fresh node, against the CSV through a cold mount", b.fresh, coldCSV, 0)
	out.noSourceBytes("Fresh node, source bytes", b.fresh)
	out.overfetch("Fresh node, bytes against the "+size(b.columnBytes)+" of Q6's columns", b.fresh, func(t traffic) int64 { return t.cacheBytes }, b.columnBytes)
	out.add(figure{name: "Peak memory of the first node", measured: size(b.peakMemory)})
	if h.store.counted() {
		out.note("The first query's requests include the uploads to the S3 cache that follow it, and the checks of the `warm` that waits for them.")
	}
	return nil
}

type q6Bench struct {
	*harness
	q6                 tpch.Query
	first, fresh, warm *series
	columnBytes        int64 // of the columns that Q6 names
	peakMemory         int64
}

// onNewCluster queries on one node with an empty S3 cache, and then on a second.
func (b *q6Bench) onNewCluster(ctx context.Context, url string) error {
	flags := b.store.flags("--s3-cache", b.store.newCache())
	if err := b.onNode(ctx, url, flags, func(node *mountproc.Mount) error { return b.onFirstNode(ctx, node) }); err != nil {
		return err
	}
	err := b.onNode(ctx, url, flags, func(node *mountproc.Mount) error {
		return b.query(ctx, b.fresh, b.q6, twins(node, "lineitem"))()
	})
	b.recount(b.fresh)
	return err
}

func (b *q6Bench) onFirstNode(ctx context.Context, node *mountproc.Mount) error {
	if err := b.query(ctx, b.first, b.q6, twins(node, "lineitem"))(); err != nil {
		return err
	}
	if err := node.Warm(ctx, "lineitem"); err != nil {
		return err
	}
	b.recount(b.first) // warm has waited for the uploads
	if err := repeat(warmRepeats, b.query(ctx, b.warm, b.q6, twins(node, "lineitem"))); err != nil {
		return err
	}
	explanation, err := node.Explain(ctx, tpch.Key("lineitem"))
	if err != nil {
		return err
	}
	b.columnBytes = 0
	for _, file := range explanation.Files {
		if strings.Contains(b.q6.SQL, file.Column) {
			b.columnBytes += file.Bytes
		}
	}
	peak, err := node.PeakRSS()
	b.peakMemory = max(b.peakMemory, peak)
	return err
}
