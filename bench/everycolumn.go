package main

import (
	"context"

	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

const (
	manyColumns             = 500
	manyColumnsRowsAtScale1 = 100_000
	everyColumnQuery        = "select sum(hash(columns(*)))::varchar from "
)

func benchEveryColumn(ctx context.Context, h *harness, out *section) error {
	whole, err := h.generated(ctx, "500-columns.csv", wideSQL(manyColumns), manyColumnsRowsAtScale1)
	if err != nil {
		return err
	}
	const table = "wide"
	root, err := h.inFiles(whole, table)
	if err != nil {
		return err
	}
	answer, err := h.db.Rows(ctx, everyColumnQuery+duck.CSV(whole))
	if err != nil {
		return err
	}
	ask := func(node *mountproc.Mount) error {
		return h.at("").want(ctx, everyColumnQuery+twins(node, table), answer)
	}
	converting, first := out.overS3("Converting, by warm with no shared tier"), out.overS3("First query")
	fresh, warm := out.overS3("The query on a fresh node"), out.overS3("The query, warm")
	err = h.store.withSources(ctx, root, []string{table}, func(url string) error {
		convert := h.onNewNode(ctx, url, func(node *mountproc.Mount) error { return node.Warm(ctx, table) }, converting)
		return h.alternate(convert, func() error {
			// A small scale takes the same path as a large one.
			flags := h.store.flags("--s3-cache", h.store.newCache(), "--min-file-size", "1")
			err := h.onNode(ctx, url, flags, func(node *mountproc.Mount) error {
				if err := h.measure(first, func() error { return ask(node) }); err != nil {
					return err
				}
				return node.Warm(ctx, table)
			})
			if err != nil {
				return err
			}
			return h.onNode(ctx, url, flags, func(node *mountproc.Mount) error {
				return h.measurePasses([]*series{fresh, warm}, func() error { return ask(node) })
			})
		})
	})
	out.slowdown("Fresh node, against converting", fresh, converting)
	out.slowdown("Fresh node, against the first query", fresh, first)
	out.note("DuckDB hashes every value of %d CSV files. The warm query shows its own share of the time.", tableFiles)
	return err
}
