package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/duck"
	"github.com/colcache/colcache/internal/mountproc"
	"github.com/colcache/colcache/internal/tpch"
)

// The files are the same at every scale: about 100 kB each.
const (
	smallFiles       = 400
	smallFileRows    = 800
	smallSourceScale = 0.1
)

func benchSmallFiles(ctx context.Context, h *harness, out *section) error {
	dir, q6, err := h.smallFiles(ctx)
	if err != nil {
		return err
	}
	// twice measures a cold query and the next.
	twice := func(name string) (cold, again *series, run func(relation string) error) {
		cold, again = out.overS3(name+", cold"), out.overS3(name+", again")
		return cold, again, func(relation string) error {
			if err := h.query(ctx, cold, q6, relation)(); err != nil {
				return err
			}
			return h.query(ctx, again, q6, relation)()
		}
	}
	csvIn := func(mount *mountproc.Process) string { return duck.CSV(mount.Path("lineitem/*.csv")) }
	coldTwins, twinsAgain, onTwins := twice("Twins")
	coldCSV, csvAgain, onCSV := twice("CSV through colcache")
	// No mount can beat this: it is the engine's own work on the text.
	localCSV := out.local("Local CSV")

	err = h.store.withSources(ctx, dir, "lineitem", func(url string) error {
		steps := []func() error{
			func() error {
				return h.onNode(ctx, url, h.store.flags(), func(node *mountproc.Mount) error { return onTwins(twins(node, "lineitem")) })
			},
			func() error {
				return h.onNode(ctx, url, h.store.flags(), func(node *mountproc.Mount) error { return onCSV(csvIn(node.Process)) })
			},
			h.query(ctx, localCSV, q6, duck.CSV(filepath.Join(dir, "lineitem/*.csv"))),
		}
		if !h.hasRclone(out) {
			return h.alternate(steps...)
		}
		coldRclone, _, onRclone := twice("CSV through rclone mount")
		err := h.alternate(append(steps, func() error {
			return h.onRclone(ctx, url, nil, func(mount *mountproc.Process) error { return onRclone(csvIn(mount)) })
		})...)
		if err == nil {
			out.speedup("Cold twins, against rclone mount", coldTwins, coldRclone, 2)
			out.speedup("Cold CSV, against rclone mount", coldCSV, coldRclone, 2)
			out.speedup("Local CSV, against rclone mount", localCSV, coldRclone, 0)
		}
		return err
	})
	out.noSourceBytes("Twins again, source bytes", twinsAgain)
	out.noSourceBytes("CSV again, source bytes", csvAgain)
	return err
}

// smallFiles is the start of lineitem in many files, and Q6 with its answer on them.
func (h *harness) smallFiles(ctx context.Context) (dir string, q6 tpch.Query, err error) {
	data, err := h.tpch(ctx, smallSourceScale)
	if err != nil {
		return "", q6, err
	}
	if dir, err = h.dataset("small", smallSourceScale, func(dir string) error { return split(data.csv("lineitem"), filepath.Join(dir, "lineitem")) }); err != nil {
		return "", q6, err
	}
	q6 = data.q6()
	q6.Answer, err = h.db.Rows(ctx, "with lineitem as (from "+duck.CSV(dir+"/lineitem/*.csv")+") "+q6.SQL)
	return dir, q6, err
}

func split(source, dir string) error {
	text, err := os.ReadFile(source)
	if err = errors.Join(err, os.Mkdir(dir, 0o750)); err != nil {
		return err
	}
	lines := slices.Collect(strings.Lines(string(text)))
	for i := range smallFiles {
		part := lines[0] + strings.Join(lines[1+i*smallFileRows:][:smallFileRows], "")
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("part-%03d.csv", i)), []byte(part), 0o600); err != nil {
			return err
		}
	}
	return nil
}
