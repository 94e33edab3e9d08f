package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/colcache/colcache/internal/duck"
	"github.com/colcache/colcache/internal/mountproc"
)

func benchConvert(ctx context.Context, h *harness, out *section) error {
	data, err := h.tpch(ctx, h.Scale)
	if err != nil {
		return err
	}
	for _, input := range []struct {
		name   string
		target float64
		file   func() (string, error)
	}{
		{"lineitem", 3, func() (string, error) { return data.csv("lineitem"), nil }},
		{"JSON Lines", 2, func() (string, error) { return h.generated(ctx, "events.jsonl", eventsSQL, eventsAtScale1) }},
		{"Doubles, long integers and hex", 2, func() (string, error) { return h.generated(ctx, "hard.csv", hardSQL, hardRowsAtScale1) }},
		{"lineitem in gzip", 1.5, func() (string, error) { return h.gzipped(data.csv("lineitem")) }},
	} {
		file, err := input.file()
		if err != nil {
			return err
		}
		info, err := os.Stat(file)
		if err != nil {
			return err
		}
		ours, theirs := out.local(input.name+", colcache warm"), out.local(input.name+", DuckDB COPY")
		if err := h.convertBothWays(ctx, file, ours, theirs); err != nil {
			return err
		}
		out.speedup(fmt.Sprintf("%s (%s), against DuckDB", input.name, size(info.Size())), ours, theirs, input.target)
	}
	return nil
}

// convertBothWays holds every value of each twin equal to DuckDB's conversion.
func (h *harness) convertBothWays(ctx context.Context, file string, ours, theirs *series) error {
	var want string
	return h.alternate(
		func() error {
			return h.inScratch(func(dir string) error {
				dest := filepath.Join(dir, "copy.parquet")
				err := h.measure(theirs, func() error { return h.copyToParquet(ctx, file, dest) })
				if err == nil && want == "" {
					want, err = h.db.Value(ctx, duck.Digest(duck.Parquet(dest)))
				}
				return err
			})
		},
		func() error {
			return h.onNode(ctx, filepath.Dir(file), nil, func(node *mountproc.Mount) error {
				if err := h.measure(ours, func() error { return node.Warm(ctx, filepath.Base(file)) }); err != nil {
					return err
				}
				return h.check(ctx, duck.Digest(twins(node, ".")), want)
			})
		},
	)
}

func (h *harness) check(ctx context.Context, query, want string) error {
	got, err := h.db.Value(ctx, query)
	if err == nil && got != want {
		return fmt.Errorf("%s gave %s, want %s", query, got, want)
	}
	return err
}
