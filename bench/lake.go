package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dustin/go-humanize"

	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/icewriter"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/tpch"
)

const fewSlices = lakeFiles / 3

type lakeBench struct {
	*harness
	out     *section
	table   *lakeTable
	q6      tpch.Query
	current string // the table's snapshot view, relative to a mount
}

func benchLake(ctx context.Context, h *harness, out *section) error {
	data, err := h.tpch(ctx, h.Scale)
	if err != nil {
		return err
	}
	parquet, err := h.localParquet(ctx, data)
	if err != nil {
		return err
	}
	return h.inScratch(func(dir string) (err error) {
		b := &lakeBench{harness: h, out: out, q6: data.q6(), current: path.Join("@tables", icewriter.Dir, "current")}
		if b.table, err = h.newLakeTable(ctx, dir, parquet("lineitem")); err != nil {
			return err
		}
		if b.q6.Answer, err = h.db.Rows(ctx, "with lineitem as (from "+b.table.parquet+") "+b.q6.SQL); err != nil {
			return err
		}
		out.note("iceberg-go wrote %s rows to %d local files, and position deletes for %.1f%% of them. Its scan reads Q6's four columns, and computes nothing.",
			humanize.Comma(b.table.rows), lakeFiles, 100*float64(b.table.rows-b.table.live)/float64(b.table.rows))
		if err := errors.Join(b.addMerge(ctx, filepath.Join(dir, "copy.parquet")), b.addMemory(ctx)); err != nil {
			return err
		}
		return b.onNode(ctx, func(node *mountproc.Mount) error {
			if err := b.addSpeed(ctx, node); err != nil {
				return err
			}
			return b.addRebuild(ctx, node)
		})
	})
}

// onNode keeps column files for slices of any size, so that a small scale takes the same path.
func (b *lakeBench) onNode(ctx context.Context, use func(*mountproc.Mount) error, flags ...string) error {
	return b.harness.onNode(ctx, b.table.warehouse, append(flags, "--min-file-size", "1"), use)
}

func (b *lakeBench) relation(node *mountproc.Mount) string {
	return duck.Parquet(node.Path(b.current + "/*.parquet"))
}

func (b *lakeBench) twinNames(node *mountproc.Mount) ([]string, error) {
	entries, err := os.ReadDir(node.Path(b.current))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = node.Path(path.Join(b.current, entry.Name()))
	}
	if err == nil && len(names) != lakeFiles {
		err = fmt.Errorf("%s lists %d twins, want %d", b.current, len(names), lakeFiles)
	}
	return names, err
}

// addMerge times the first query on a new node, which merges every slice, against DuckDB's rewriting of the live rows.
func (b *lakeBench) addMerge(ctx context.Context, target string) error {
	first, copied := b.out.local("Q6 on @tables, first query"), b.out.local("DuckDB's COPY of the live rows from Parquet to Parquet")
	err := b.alternate(
		func() error {
			return b.onNode(ctx, func(node *mountproc.Mount) error { return b.query(ctx, first, b.q6, b.relation(node))() })
		},
		func() error {
			err := b.measure(copied, func() error {
				return b.db.Exec(ctx, fmt.Sprintf("copy (from %s) to %s", b.table.parquet, duck.Quote(target)))
			})
			return errors.Join(err, os.Remove(target))
		},
	)
	if err == nil {
		b.out.slowdown("Merging and querying, against DuckDB's COPY", first, copied)
	}
	return err
}

func (b *lakeBench) addSpeed(ctx context.Context, node *mountproc.Mount) error {
	warm := b.out.local("Q6 on @tables, warm")
	local, scan := b.out.local("Q6 on the live rows as local Parquet"), b.out.local("iceberg-go's scan")
	if err := cmp.Or(node.Warm(ctx, b.current), b.ask(ctx, b.q6, b.relation(node))); err != nil {
		return err
	}
	err := b.alternate(
		func() error { return repeat(warmRepeats, b.query(ctx, warm, b.q6, b.relation(node))) },
		func() error { return repeat(warmRepeats, b.query(ctx, local, b.q6, b.table.parquet)) },
		func() error { return b.measure(scan, func() error { return b.table.scanQ6Columns(ctx) }) },
	)
	if err != nil {
		return err
	}
	b.out.slowdown("Warm, against local Parquet", warm, local)
	b.out.speedup("Warm, against iceberg-go's scan", warm, scan)
	return nil
}

// addRebuild deletes one order, which lies in one file, and counts the conversions that follow.
func (b *lakeBench) addRebuild(ctx context.Context, node *mountproc.Mount) error {
	before, err := node.Status(ctx)
	if err != nil {
		return err
	}
	if err := b.table.Delete(ctx, iceberg.EqualTo(iceberg.Reference("l_orderkey"), b.table.lastOrder)); err != nil {
		return err
	}
	time.Sleep(2 * metadataTTL)
	if err := b.measure(b.out.local("warm after a commit to one file (one run)"), func() error { return node.Warm(ctx, b.current) }); err != nil {
		return err
	}
	want, err := b.db.Value(ctx, duck.Digest(fmt.Sprintf("(from %s where l_orderkey <> %d)", b.table.parquet, b.table.lastOrder)))
	if err != nil {
		return err
	}
	if err := b.check(ctx, duck.Digest(b.relation(node)), want); err != nil {
		return err
	}
	after, err := node.Status(ctx)
	rebuilt := after.Conversions.Done - before.Conversions.Done
	b.out.add("Slices rebuilt after a commit to one file", "%d of %d", rebuilt, lakeFiles)
	return err
}

// addMemory compares the peaks of new nodes that merge some of the slices and all of them.
func (b *lakeBench) addMemory(ctx context.Context) error {
	var peaks []int64
	for _, count := range []int{fewSlices, lakeFiles} {
		err := b.onNode(ctx, func(node *mountproc.Mount) error {
			names, err := b.twinNames(node)
			if err != nil {
				return err
			}
			err = b.measure(b.out.local(fmt.Sprintf("warm of %d slices (one run)", count)), func() error {
				_, err := node.Binary.Run(ctx, slices.Concat([]string{"warm"}, names[:count])...)
				return err
			})
			if err != nil {
				return err
			}
			peak, err := node.PeakRSS()
			peaks = append(peaks, peak)
			b.out.add(fmt.Sprintf("Peak memory over %d slices, 2 workers", count), "%s", size(peak))
			return err
		}, "--workers", "2")
		if err != nil {
			return err
		}
	}
	ratio := float64(peaks[1]) / float64(peaks[0])
	b.out.add("Growth of memory", "%.2fx", ratio)
	return nil
}
