package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// results is a whole run.
type results struct {
	conditions conditions
	sections   []*section
}

// conditions is what the figures depend on.
type conditions struct {
	Command  string  `json:"command"`
	Hardware string  `json:"hardware"`
	Software string  `json:"software"`
	Peers    string  `json:"peers"`
	S3       string  `json:"s3"`
	Scale    float64 `json:"scale"`
	Runs     int     `json:"runs"`
}

func (h *harness) conditions(ctx context.Context) conditions {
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
	return conditions{
		Command:  commandLine(os.Args[1:]),
		Hardware: fmt.Sprintf("%d cores of %s, %s of memory", runtime.GOMAXPROCS(0), processor, humanize.IBytes(system.Totalram*uint64(system.Unit))),
		Software: fmt.Sprintf("Linux %s, %s, DuckDB %s", unix.ByteSliceToString(kernel.Release[:]), runtime.Version(), duckDB),
		Peers:    h.peerVersions, S3: h.store.description, Scale: h.Scale, Runs: h.Runs,
	}
}

var plainWord = regexp.MustCompile(`^[\w./:=-]+$`)

func commandLine(args []string) string {
	line := "go run ./bench"
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		line += " " + arg
	}
	return line
}

// code is a Markdown span that shows any text as it is.
func code(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + strings.ReplaceAll(text, "\n", " ") + fence
}

func (c conditions) markdown() string {
	return fmt.Sprintf(`# Benchmarks

All figures are from one run of %s, which checks every answer.

- Hardware: %s
- Software: %s
- Peers: %s
- S3: %s
- Scale %g. Times are medians of at least %d runs, taken in turn, unless a row says otherwise.

A peer is another S3 mount with its disk cache on, as `+"`bench/peers.go`"+` sets it up. The best peer is the fastest at that piece of work.
`, code(c.Command), c.Hardware, c.Software, c.Peers, c.S3, c.Scale, c.Runs)
}

// write makes name.md, name.json, and name.svg if any suite has something to draw.
func (r results) write(name string) error {
	data, err := json.MarshalIndent(r.document(), "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o750)); err != nil {
		return err
	}
	var panels []panel
	var tables string
	for _, s := range r.sections {
		panels, tables = append(panels, s.panels...), tables+s.markdown()
	}
	text := r.conditions.markdown()
	if len(panels) > 0 {
		text += "\n![The main times of the tables below, as bars](" + url.PathEscape(filepath.Base(name)) + ".svg)\n"
		err = os.WriteFile(name+".svg", []byte(drawChart(panels, r.conditions)), 0o600)
	}
	return errors.Join(err, os.WriteFile(name+".md", []byte(text+tables), 0o600), os.WriteFile(name+".json", append(data, '\n'), 0o600))
}

type (
	document struct {
		conditions
		Suites []suiteDocument `json:"suites"`
	}
	suiteDocument struct {
		Name    string           `json:"name"`
		Title   string           `json:"title"`
		Figures []figureDocument `json:"figures,omitempty"`
		Work    []workDocument   `json:"work,omitempty"`
		Notes   []string         `json:"notes,omitempty"`
	}
	figureDocument struct {
		Name     string `json:"name"`
		Measured string `json:"measured"`
		Target   string `json:"target,omitempty"`
		Met      *bool  `json:"met,omitempty"`
	}
	workDocument struct {
		Name        string           `json:"name"`
		Median      float64          `json:"median_seconds"`
		Min         float64          `json:"min_seconds"`
		Max         float64          `json:"max_seconds"`
		Runs        []float64        `json:"seconds"`
		SourceBytes []int64          `json:"source_bytes,omitempty"`
		CacheBytes  []int64          `json:"s3_cache_bytes,omitempty"`
		Requests    map[string]int64 `json:"median_requests,omitempty"`
	}
)

func (r results) document() document {
	whole := document{conditions: r.conditions}
	for _, s := range r.sections {
		suite := suiteDocument{Name: s.suite, Title: s.title, Notes: s.notes}
		for _, f := range s.figures {
			entry := figureDocument{Name: f.name, Measured: f.measured, Target: f.target}
			if f.target != "" {
				entry.Met = &f.met
			}
			suite.Figures = append(suite.Figures, entry)
		}
		for _, one := range s.series {
			work := workDocument{
				Name: one.name, Median: median(one.times).Seconds(), Min: slices.Min(one.times).Seconds(), Max: slices.Max(one.times).Seconds(),
				SourceBytes: one.counts(fromSources), CacheBytes: one.counts(fromCache), Requests: one.medianRequests(),
			}
			for _, took := range one.times {
				work.Runs = append(work.Runs, took.Seconds())
			}
			suite.Work = append(suite.Work, work)
		}
		whole.Suites = append(whole.Suites, suite)
	}
	return whole
}
