package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/tpch"
)

// dataVersion changes with any generator, so that data from before is not used.
const dataVersion = "data-v1"

// dataset is a directory that generate fills once for all runs at this scale.
func (h *harness) dataset(name string, scale float64, generate func(dir string) error) (string, error) {
	dir := filepath.Join(h.WorkDir, dataVersion, fmt.Sprintf("%s-%g", name, scale))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	slog.Info("generating", "dir", dir)
	return dir, h.inScratch(func(partial string) error {
		if err := errors.Join(generate(partial), os.MkdirAll(filepath.Dir(dir), 0o750)); err != nil {
			return err
		}
		return os.Rename(partial, dir)
	})
}

// tpchData is the TPC-H tables as CSV, with the queries and their answers.
type tpchData struct {
	dir     string
	queries []tpch.Query
}

func (d tpchData) csv(table string) string { return filepath.Join(d.dir, tpch.Key(table)) }

func (d tpchData) q6() tpch.Query { return d.queries[5] }

func (h *harness) tpch(ctx context.Context, scale float64) (data tpchData, err error) {
	if data.dir, err = h.dataset("tpch", scale, func(dir string) error { return tpch.Generate(ctx, dir, scale) }); err == nil {
		data.queries, err = tpch.Load(data.dir)
	}
	return data, err
}

// localParquet gives each table's relation as DuckDB itself converts it.
func (h *harness) localParquet(ctx context.Context, data tpchData) (func(table string) string, error) {
	dir, err := h.localParquetDir(ctx, data)
	return func(table string) string { return duck.Parquet(filepath.Join(dir, table+".parquet")) }, err
}

func (h *harness) localParquetDir(ctx context.Context, data tpchData) (string, error) {
	return h.dataset("tpch-parquet", h.Scale, func(dir string) (err error) {
		for _, table := range tpch.Tables() {
			err = errors.Join(err, h.copyToParquet(ctx, data.csv(table), filepath.Join(dir, table+".parquet")))
		}
		return err
	})
}

func (h *harness) copyToParquet(ctx context.Context, from, to string) error {
	return h.db.Exec(ctx, "copy (from "+duck.Quote(from)+") to "+duck.Quote(to)+" (format parquet)")
}

// Rows are made from hashes of their numbers, so every machine gets the same ones.
const (
	eventsAtScale1 = 2_000_000
	eventsSQL      = `select i as id, timestamp '2024-01-01' + to_seconds(i) as at,
		['view', 'click', 'add_to_cart', 'purchase'][(hash(i, 1) % 4)::int + 1] as kind,
		{'id': (hash(i, 2) % 1000000)::bigint, 'name': 'user_' || hash(i, 2) % 1000000, 'premium': hash(i, 3) % 5 = 0} as account,
		case when hash(i, 4) % 10 > 0 then (hash(i, 5) % 100000)::double / 100 end as amount,
		['tag' || hash(i, 6) % 50, 'tag' || hash(i, 7) % 50, 'tag' || hash(i, 8) % 50][:(hash(i, 9) % 4)::int] as tags,
		'/shop/' || hash(i, 10) % 300 || '/item?id=' || hash(i, 11) % 100000 as url
		from range($rows) t(i)`

	hardRowsAtScale1 = 3_000_000
	hardSQL          = `select (hash(i, 1) >> 1)::bigint as a, -(hash(i, 2) >> 8)::bigint as b,
		hash(i, 3) / 1.8446744073709552e19 as x, hash(i, 4) / 1.8446744073709552e13 as y, ln(hash(i, 5) / 1.8446744073709552e19) as z,
		md5(i::varchar) as token
		from range($rows) t(i)`
)

// generated is a file, alone in a table's directory, of a query's rows in the format that its name says.
func (h *harness) generated(ctx context.Context, name, query string, rowsAtScale1 int) (string, error) {
	dir, err := h.dataset(name, h.Scale, func(dir string) error {
		rows := strings.Replace(query, "$rows", fmt.Sprint(int(float64(rowsAtScale1)*h.Scale)), 1)
		return h.db.Exec(ctx, "copy ("+rows+") to "+duck.Quote(filepath.Join(dir, name)))
	})
	return filepath.Join(dir, name), err
}

func (h *harness) gzipped(source string) (string, error) {
	name := filepath.Base(source) + ".gz"
	dir, err := h.dataset(name, h.Scale, func(dir string) error {
		return transform(source, filepath.Join(dir, name), func(to io.Writer, from *os.File) error {
			compressor := gzip.NewWriter(to)
			_, err := io.Copy(compressor, from)
			return errors.Join(err, compressor.Close())
		})
	})
	return filepath.Join(dir, name), err
}

// repeatRows writes a CSV file with its header once and its rows many times.
func repeatRows(source, dest string, times int) error {
	return transform(source, dest, func(to io.Writer, from *os.File) error {
		header, err := bufio.NewReader(from).ReadString('\n')
		for i := 0; i < times && err == nil; i++ {
			if _, err = from.Seek(int64(len(header)*min(i, 1)), io.SeekStart); err == nil {
				_, err = io.Copy(to, from)
			}
		}
		return err
	})
}

func transform(source, dest string, write func(to io.Writer, from *os.File) error) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(dest)
	if err != nil {
		return err
	}
	return errors.Join(write(to, from), to.Sync(), to.Close()) // synced, or the disk would be busy during a timing
}

// tableFiles is how many files a table of large ones has.
const tableFiles = 4

// inFiles deals a CSV file's rows out to a table of several, each with the header, and gives the directory that the table is in.
func (h *harness) inFiles(source, table string) (string, error) {
	return h.dataset(table+"-in-files", h.Scale, func(dir string) error {
		text, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		header := text[:bytes.IndexByte(text, '\n')+1]
		rows := text[len(header):]
		err = os.Mkdir(filepath.Join(dir, table), 0o750)
		for left := tableFiles; left > 0 && err == nil; left-- {
			end := bytes.LastIndexByte(rows[:len(rows)/left], '\n') + 1
			err = transform(source, filepath.Join(dir, table, fmt.Sprintf("part-%d.csv", tableFiles-left)), func(to io.Writer, _ *os.File) error {
				_, err := io.Copy(to, io.MultiReader(bytes.NewReader(header), bytes.NewReader(rows[:end])))
				return err
			})
			rows = rows[end:]
		}
		return err
	})
}
