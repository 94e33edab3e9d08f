package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/tpch"
)

// metadataTTL is the default --metadata-ttl.
const metadataTTL = time.Second

// engine answers queries.
type engine interface {
	Rows(ctx context.Context, query string) ([][]string, error)
}

// place is where an engine finds the sources: in a directory, or in S3.
type place struct {
	engine
	root string
}

func (h *harness) at(dir string) place { return place{h.db, dir} }

func (p place) path(name string) string { return strings.TrimSuffix(p.root, "/") + "/" + name }

// ask checks a query of lineitem on one relation.
func (p place) ask(ctx context.Context, q tpch.Query, lineitem string) error {
	return p.want(ctx, "with lineitem as not materialized (from "+lineitem+") "+q.SQL, q.Answer)
}

func (p place) want(ctx context.Context, query string, answer [][]string) error {
	rows, err := p.Rows(ctx, query)
	if err != nil {
		return err
	}
	return tpch.Compare(rows, answer)
}

// harness is what the suites share.
type harness struct {
	options
	scratch string // removed at the end
	binary  mountproc.Binary
	db      *duck.DB
	store   *store

	peers        []peer
	peerVersions string
}

func newHarness(ctx context.Context, o options) (*harness, error) {
	if err := os.MkdirAll(o.WorkDir, 0o750); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(o.WorkDir, "run-")
	if err != nil {
		return nil, err
	}
	h := &harness{options: o, scratch: scratch, binary: mountproc.Binary(o.Binary)}
	if o.Binary == "" {
		h.binary, err = mountproc.Build(ctx, scratch)
	}
	if err == nil {
		h.db, err = duck.Open(ctx)
	}
	if err == nil {
		h.store, err = openStore(ctx, o, scratch)
	}
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
	h.peers, h.peerVersions = h.findPeers(ctx)
	return h, nil
}

func (h *harness) close() (err error) {
	if h.store != nil {
		err = h.store.close()
	}
	if h.db != nil {
		err = errors.Join(err, h.db.Close())
	}
	return errors.Join(err, os.RemoveAll(h.scratch))
}

// inScratch gives use an empty directory for as long as it runs.
func (h *harness) inScratch(use func(dir string) error) error {
	dir, err := os.MkdirTemp(h.scratch, "")
	if err != nil {
		return err
	}
	return errors.Join(use(dir), os.RemoveAll(dir))
}

// onNode mounts source with an empty local cache for as long as use runs.
func (h *harness) onNode(ctx context.Context, source string, flags []string, use func(*mountproc.Mount) error) error {
	return h.inScratch(func(dir string) error {
		node, err := h.binary.Start(ctx, mountproc.Options{
			Source: source,
			Dir:    filepath.Join(dir, "mnt"),
			Flags:  append([]string{"--cache-dir", filepath.Join(dir, "cache")}, flags...),
		})
		if err != nil {
			return err
		}
		if err = use(node); err != nil {
			err = fmt.Errorf("%w\n%s", err, node.Log())
		}
		return errors.Join(err, node.Stop())
	})
}

// onNewNode is a step that mounts url, and measures work once for each of the passes.
func (h *harness) onNewNode(ctx context.Context, url string, work func(*mountproc.Mount) error, passes ...*series) func() error {
	return func() error {
		err := h.onNode(ctx, url, h.store.flags(), func(node *mountproc.Mount) error {
			return h.measurePasses(passes, func() error { return work(node) })
		})
		h.recount(passes[len(passes)-1])
		return err
	}
}

// cacheDirOf is the local cache that onNode gave a node.
func cacheDirOf(node *mountproc.Mount) string { return filepath.Join(filepath.Dir(node.Dir), "cache") }

// measure adds one run of work to a series.
func (h *harness) measure(s *series, work func() error) error {
	h.store.resetTraffic()
	start := time.Now()
	if err := work(); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.times = append(s.times, time.Since(start))
	if s.overS3 && h.store.counted() {
		s.traffic = append(s.traffic, h.store.traffic())
	}
	return nil
}

// afterPause is measure once all metadata has expired, as for a dashboard's next query.
func (h *harness) afterPause(s *series, work func() error) error {
	time.Sleep(metadataTTL * 6 / 5)
	return h.measure(s, work)
}

// measurePasses measures work at once for the first series, and after a pause for each other.
func (h *harness) measurePasses(passes []*series, work func() error) error {
	err := h.measure(passes[0], work)
	for _, pass := range passes[1:] {
		err = errors.Join(err, h.afterPause(pass, work))
	}
	return err
}

// recount brings the last run's traffic up to date, so that read-ahead which outlasted it counts too.
func (h *harness) recount(s *series) {
	if len(s.traffic) > 0 {
		s.traffic[len(s.traffic)-1] = h.store.traffic()
	}
}

// alternate takes the steps in turn, h.Runs times, so that a busy spell of the machine slows them all.
func (h *harness) alternate(steps ...func() error) error {
	for range h.Runs {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *harness) ask(ctx context.Context, q tpch.Query, lineitem string) error {
	return h.at("").ask(ctx, q, lineitem)
}

// query is a step that measures ask.
func (h *harness) query(ctx context.Context, s *series, q tpch.Query, lineitem string) func() error {
	return func() error { return h.measure(s, func() error { return h.ask(ctx, q, lineitem) }) }
}

// columnBytes is the size of a source's column files that a query names.
func columnBytes(ctx context.Context, node *mountproc.Mount, key, query string) (int64, error) {
	explanation, err := node.Explain(ctx, key)
	return namedColumnBytes(explanation, query), err
}

func namedColumnBytes(explanation report.Explanation, query string) (total int64) {
	for _, file := range explanation.Files {
		if strings.Contains(query, file.Column) {
			total += file.Bytes
		}
	}
	return total
}

func twins(node *mountproc.Mount, dir string) string {
	return duck.Parquet(node.Path("@parquet/" + dir + "/*.parquet"))
}
