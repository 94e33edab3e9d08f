package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

const (
	visitsAtScale1 = 12_000_000
	visitFiles     = 4
	lookUpsARun    = 5
	// visitsSQL has a random id of each kind, and the row's number as n.
	visitsSQL = `select md5(i::varchar)::uuid::varchar as token, (hash(i, 1) >> 1)::bigint as serial, i as n,
		['view', 'click', 'add_to_cart', 'purchase'][(hash(i, 2) %% 4)::int + 1] as kind, date '2024-01-01' + (hash(i, 3) %% 365)::int as day from %s t(i)`
)

// lookUps finds rows by one column, another row each time.
type lookUps struct {
	*harness
	column string
	ids    [][]string // some rows' id and n
	asked  map[*series]int
}

func (h *harness) visits(ctx context.Context, rows int) (string, error) {
	return h.dataset("visits", h.Scale, func(dir string) error {
		err := errors.Join(os.Mkdir(filepath.Join(dir, "visits"), 0o750), os.Mkdir(filepath.Join(dir, "parquet"), 0o750))
		for i := range visitFiles {
			query := fmt.Sprintf(visitsSQL, fmt.Sprintf("range(%d, %d)", i*rows/visitFiles, (i+1)*rows/visitFiles))
			for _, name := range []string{"visits/%d.csv", "parquet/%d.parquet"} {
				err = errors.Join(err, h.db.Exec(ctx, "copy ("+query+") to "+duck.Quote(filepath.Join(dir, fmt.Sprintf(name, i)))))
			}
		}
		return err
	})
}

// step measures count look-ups. Every series asks for the same ids in the same order.
func (l *lookUps) step(ctx context.Context, s *series, relation string, count int) func() error {
	return func() error {
		return l.measure(s, func() (err error) {
			for range count {
				id := l.ids[l.asked[s]%len(l.ids)]
				l.asked[s]++
				err = errors.Join(err, l.at("").want(ctx, "select n from "+relation+" where "+l.column+" = "+duck.Quote(id[0]), [][]string{id[1:]}))
			}
			return err
		})
	}
}

func benchLookUp(ctx context.Context, h *harness, out *section) error {
	rows := int(visitsAtScale1 * h.Scale)
	dir, err := h.visits(ctx, rows)
	if err != nil {
		return err
	}
	out.note("%d rows in %d CSV files. `token` is a UUID as text and `serial` a random 63-bit integer. Local Parquet is the same files as DuckDB writes them by default. "+
		"A repeated run is %d look-ups of different ids. The first look-up, which makes the filters, is measured once.", rows, visitFiles, lookUpsARun)
	var columns []*lookUps
	for _, column := range []string{"token", "serial"} {
		some := fmt.Sprintf(visitsSQL, fmt.Sprintf("(select (hash(j) %% %d)::bigint from range(100) r(j))", rows))
		ids, err := h.db.Rows(ctx, "select "+column+", n from ("+some+")")
		if err != nil {
			return err
		}
		columns = append(columns, &lookUps{h, column, ids, map[*series]int{}})
	}
	return h.store.withSources(ctx, dir, []string{"visits"}, func(url string) error {
		// A small scale takes the same path as a large one.
		flags := h.store.flags("--s3-cache", h.store.newCache(), "--min-file-size", "1")
		return h.onNode(ctx, url, flags, func(node *mountproc.Mount) error {
			if err := node.Warm(ctx, "visits"); err != nil {
				return err
			}
			for _, l := range columns {
				if err := l.onWarmNode(ctx, out, node, duck.Parquet(filepath.Join(dir, "parquet/*.parquet"))); err != nil {
					return err
				}
				if err := l.onFreshNodes(ctx, out, node, url, flags); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (l *lookUps) onWarmNode(ctx context.Context, out *section, node *mountproc.Mount, parquet string) error {
	first, ours, theirs := out.local(l.column+", the first look-up"), out.local(l.column+", repeated"), out.local(l.column+", repeated on local Parquet")
	ours.ours = true
	err := l.step(ctx, first, twins(node, "visits"), 1)()
	if err == nil {
		err = l.alternate(l.step(ctx, ours, twins(node, "visits"), lookUpsARun), l.step(ctx, theirs, parquet, lookUpsARun))
	}
	if err == nil {
		out.slowdown(l.column+", repeated, against local Parquet", ours, theirs)
		out.add(l.column+", the first look-up, against one on local Parquet", "%.2fx the time", float64(lookUpsARun*first.times[0])/float64(median(theirs.times)))
	}
	return err
}

func (l *lookUps) onFreshNodes(ctx context.Context, out *section, warm *mountproc.Mount, url string, flags []string) error {
	if err := awaitUploads(ctx, warm); err != nil {
		return err
	}
	var column int64
	for i := range visitFiles {
		explanation, err := warm.Explain(ctx, fmt.Sprintf("visits/%d.csv", i))
		if err != nil {
			return err
		}
		for _, file := range explanation.Files {
			if file.Column == l.column {
				column += file.Bytes
			}
		}
	}
	fresh := out.overS3(l.column + ", on a fresh node")
	err := l.alternate(func() error {
		defer l.recount(fresh)
		return l.onNode(ctx, url, flags, func(node *mountproc.Mount) error { return l.step(ctx, fresh, twins(node, "visits"), 1)() })
	})
	if read := fresh.counts(func(t traffic) int64 { return t.cacheBytes + t.sourceBytes }); len(read) > 0 {
		out.add(l.column+", a fresh node's bytes against the "+size(column)+" of the column", "%.1fx fewer (%.1fx at worst)",
			float64(column)/float64(median(read)), float64(column)/float64(slices.Max(read)))
	}
	out.requests(l.column+", on a fresh node", fresh)
	return err
}

func awaitUploads(ctx context.Context, node *mountproc.Mount) error {
	for {
		status, err := node.Status(ctx)
		if err != nil || status.Tiers[len(status.Tiers)-1].UploadsQueued == 0 {
			return err
		}
		time.Sleep(usualLatency)
	}
}
