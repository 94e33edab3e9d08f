package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/colcache/colcache/internal/duck"
	"github.com/colcache/colcache/internal/mountproc"
)

// harness is what the suites share.
type harness struct {
	options
	scratch string // removed at the end
	binary  mountproc.Binary
	db      *duck.DB
	store   *store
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
		h.store, err = openStore(ctx, o)
	}
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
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

// conditions says what the figures depend on.
func (h *harness) conditions(ctx context.Context) string {
	processor := runtime.GOARCH
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			processor = strings.TrimSpace(cpus[0].ModelName + " " + processor)
		}
	}
	var system unix.Sysinfo_t
	var kernel unix.Utsname
	_, _ = unix.Sysinfo(&system), unix.Uname(&kernel) // they fail only for a bad address
	duckDB, _ := h.db.Value(ctx, "select version()")
	return fmt.Sprintf("# colcache benchmark\n\n- Hardware: %d cores of %s, %s of memory\n- Software: Linux %s, %s, DuckDB %s\n- S3: %s\n- Scale %g, medians of %d runs\n",
		runtime.GOMAXPROCS(0), processor, humanize.IBytes(system.Totalram*uint64(system.Unit)),
		unix.ByteSliceToString(kernel.Release[:]), runtime.Version(), duckDB, h.store.description, h.Scale, h.Runs)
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

func twins(node *mountproc.Mount, dir string) string {
	return duck.Parquet(node.Path("@parquet/" + dir + "/*.parquet"))
}
