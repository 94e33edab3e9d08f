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
	suite   string
	title   string
	series  []*series
	figures []figure
	notes   []string
	panels  []panel
}

// series is the runs of one piece of work.
type series struct {
	name    string
	overS3  bool
	ours    bool   // drawn as colcache's
	peer    string // the other mount's name, if it is one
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

// againstPeers adds how many times as fast ours is as the fastest peer.
func (s *section) againstPeers(name string, ours *series, peers rivals, target float64) {
	if best := peers.best(); best != nil {
		s.speedup(name+", against the best peer ("+best.peer+")", ours, best, target)
	}
}

// slowdown adds how many times as long ours takes.
func (s *section) slowdown(name string, ours, theirs *series, limit float64) {
	ratio := float64(median(ours.times)) / float64(median(theirs.times))
	s.add(figure{name, fmt.Sprintf("%.2fx the time", ratio), fmt.Sprintf("at most %gx", limit), ratio <= limit})
}

// chart adds a panel of bars to the chart.
func (s *section) chart(title string, bars []*series) {
	s.panels = append(s.panels, panel{title, bars})
}

// noSourceBytes adds the most that any run of a series read from the sources.
func (s *section) noSourceBytes(name string, of *series) {
	if len(of.traffic) > 0 {
		most := slices.Max(of.counts(fromSources))
		s.add(figure{name, size(most), "none", most == 0})
	}
}

// overfetch adds the most that any run of a series read, against what it needed.
func (s *section) overfetch(name string, of *series, read func(traffic) int64, needed int64, limit float64) {
	if len(of.traffic) > 0 {
		ratio := float64(slices.Max(of.counts(read))) / float64(needed)
		s.add(figure{name, fmt.Sprintf("%.3fx", ratio), fmt.Sprintf("at most %gx", limit), ratio <= limit})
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
	text := "\n## " + s.title + "\n" + table([]string{"Figure", "Measured", "Target", "Met"}, figures) + table(header, runs)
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
		size(median(s.counts(fromSources))),
		size(median(s.counts(fromCache))),
		s.requests())
}

// medianRequests is the median count of each kind of request.
func (s *series) medianRequests() map[string]int64 {
	medians := map[string]int64{}
	for _, t := range s.traffic {
		for kind := range t.requests {
			if count := median(s.counts(func(t traffic) int64 { return t.requests[kind] })); count > 0 {
				medians[kind] = count
			}
		}
	}
	return medians
}

func (s *series) requests() string {
	var cells []string
	medians := s.medianRequests()
	for _, kind := range slices.Sorted(maps.Keys(medians)) {
		cells = append(cells, humanize.Comma(medians[kind])+" "+kind)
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
