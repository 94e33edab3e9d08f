package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/colcache/colcache/internal/duck"
	"github.com/colcache/colcache/internal/mountproc"
)

const (
	memoryTarget = 512 << 20
	growth       = 10
	// peakNoise allows for the garbage collector's timing, which moves a peak between equal runs.
	peakNoise = 1.1
)

func benchMemory(ctx context.Context, h *harness, out *section) error {
	data, err := h.tpch(ctx, h.Scale)
	if err != nil {
		return err
	}
	source := data.csv("lineitem")
	const totals = "select (count(*) * %[1]d, sum(l_orderkey) * %[1]d, sum(strlen(l_comment)) * %[1]d) from %s"
	peakOf := func(s *series, dir string, copies int) (peak int64, err error) {
		want, err := h.db.Value(ctx, fmt.Sprintf(totals, copies, duck.CSV(source)))
		if err != nil {
			return 0, err
		}
		err = h.onNode(ctx, dir, []string{"--workers", "2"}, func(node *mountproc.Mount) error {
			if err := h.measure(s, func() error { return node.Warm(ctx, ".") }); err != nil {
				return err
			}
			if err := h.check(ctx, fmt.Sprintf(totals, 1, twins(node, ".")), want); err != nil {
				return err
			}
			peak, err = node.PeakRSS()
			return err
		})
		return peak, err
	}

	small, err := peakOf(out.local("lineitem (one run)"), filepath.Dir(source), 1)
	if err != nil {
		return err
	}
	var large int64
	err = h.inScratch(func(dir string) (err error) {
		if err = repeatRows(source, filepath.Join(dir, "lineitem.csv"), growth); err == nil {
			large, err = peakOf(out.local("Ten times its rows in one file (one run)"), dir, growth)
		}
		return err
	})
	if err != nil {
		return err
	}
	ratio := float64(large) / float64(small)
	out.add(figure{"lineitem", size(small), "under 512 MiB", small < memoryTarget})
	out.add(figure{"Ten times its rows", size(large), "under 512 MiB", large < memoryTarget})
	out.add(figure{"Growth", fmt.Sprintf("%.2fx", ratio), fmt.Sprintf("none, within %gx", peakNoise), ratio <= peakNoise})
	out.note("Each peak is the mount's resident memory over the conversion of a local file and a query of its twin.")
	return nil
}
