package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// section is one suite's results.
type section struct {
	title   string
	series  []*series
	figures []figure
	notes   []string
}

// series is the runs of one piece of work.
type series struct {
	name    string
	overS3  bool
	times   []time.Duration
	traffic []traffic
}

// figure is a result that is held against a target, if it has one.
type figure struct {
	name, measured, target string
	met                    bool
}

func (s *section) local(name string) *series {
	s.series = append(s.series, &series{name: name})
	return s.series[len(s.series)-1]
}

func (s *section) overS3(name string) *series {
	added := s.local(name)
	added.overS3 = true
	return added
}

func (s *section) add(f figure) { s.figures = append(s.figures, f) }

func (s *section) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// speedup adds how many times as fast ours is; a target of 0 is none.
func (s *section) speedup(name string, ours, theirs *series, target float64) {
	ratio := float64(median(theirs.times)) / float64(median(ours.times))
	f := figure{name: name, measured: fmt.Sprintf("%.2fx as fast", ratio), met: ratio >= target}
	if target > 0 {
		f.target = fmt.Sprintf("at least %gx", target)
	}
	s.add(f)
}

// noSourceBytes adds the most that any run of a series read from the sources.
func (s *section) noSourceBytes(name string, of *series) {
	if len(of.traffic) > 0 {
		most := slices.Max(of.counts(func(t traffic) int64 { return t.sourceBytes }))
		s.add(figure{name, size(most), "none", most == 0})
	}
}

// overfetch adds the most that any run of a series read, against what it needed.
func (s *section) overfetch(name string, of *series, read func(traffic) int64, needed int64) {
	if len(of.traffic) > 0 {
		ratio := float64(slices.Max(of.counts(read))) / float64(needed)
		s.add(figure{name, fmt.Sprintf("%.3fx", ratio), "at most 1.25x", ratio <= 1.25})
	}
}

func (s *series) counts(pick func(traffic) int64) []int64 {
	counts := make([]int64, len(s.traffic))
	for i, t := range s.traffic {
		counts[i] = pick(t)
	}
	return counts
}

func median[T ~int64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return humanize.IBytes(uint64(bytes))
	}
	return humanize.FormatFloat("#,###.#", float64(bytes)/(1<<20)) + " MiB"
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }

func (s *section) markdown() string {
	header := []string{"Work", "Median s", "Range s"}
	if slices.ContainsFunc(s.series, func(one *series) bool { return len(one.traffic) > 0 }) {
		header = append(header, "From sources", "From the S3 cache", "Requests")
	}
	var runs, figures [][]string
	for _, one := range s.series {
		runs = append(runs, one.row()[:len(header)])
	}
	for _, f := range s.figures {
		figures = append(figures, f.row())
	}
	text := "\n## " + s.title + "\n" + table(header, runs) + table([]string{"Figure", "Measured", "Target", "Met"}, figures)
	for _, note := range s.notes {
		text += "\n" + note + "\n"
	}
	return text
}

func (s *series) row() []string {
	row := []string{s.name, seconds(median(s.times)), seconds(slices.Min(s.times)) + "–" + seconds(slices.Max(s.times))}
	if len(s.traffic) == 0 {
		return append(row, "", "", "")
	}
	return append(row,
		size(median(s.counts(func(t traffic) int64 { return t.sourceBytes }))),
		size(median(s.counts(func(t traffic) int64 { return t.cacheBytes }))),
		s.requests())
}

// requests is the median count of each kind of request.
func (s *series) requests() string {
	var kinds, cells []string
	for _, t := range s.traffic {
		kinds = slices.AppendSeq(kinds, maps.Keys(t.requests))
	}
	slices.Sort(kinds)
	for _, kind := range slices.Compact(kinds) {
		if count := median(s.counts(func(t traffic) int64 { return t.requests[kind] })); count > 0 {
			cells = append(cells, humanize.Comma(count)+" "+kind)
		}
	}
	return cmp.Or(strings.Join(cells, ", "), "none")
}

func (f figure) row() []string {
	verdict := ""
	switch {
	case f.target == "":
	case f.met:
		verdict = "yes"
	default:
		verdict = "**no**"
	}
	return []string{f.name, f.measured, f.target, verdict}
}

func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	for _, row := range append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows...) {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return "\n" + text.String()
}
