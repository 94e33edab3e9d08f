package soak

import (
	"strings"
	"testing"
	"time"
)

func at(second int64) time.Time { return time.Unix(second, 0) }

// twoParts has its first part overwritten at second 100.
func twoParts() *table {
	written := func(second, rows, sum int64) version {
		return version{totals{rows, [len(measures)]int64{sum}}, at(second), at(second)}
	}
	return &table{parts: 2, versions: map[int][]version{0: {written(0, 3, 30), written(100, 4, 40)}, 1: {written(0, 5, 50)}}}
}

func TestJudgeAcceptsOnlyVersionsThatWerePossible(t *testing.T) {
	for name, c := range map[string]struct {
		answer string
		second int64
		right  bool
	}{
		"the only version":       {"0 0 3 30, 1 0 5 50", 50, true},
		"the old one in the TTL": {"0 0 3 30, 1 0 5 50", 101, true},
		"the new one":            {"0 1 4 40, 1 0 5 50", 101, true},
		"stale":                  {"0 0 3 30, 1 0 5 50", 110, false},
		"not yet written":        {"0 1 4 40, 1 0 5 50", 50, false},
		"never written":          {"0 7 4 40, 1 0 5 50", 101, false},
		"a lost row":             {"0 0 2 30, 1 0 5 50", 50, false},
		"a changed value":        {"0 0 3 31, 1 0 5 50", 50, false},
		"a lost file":            {"0 0 3 30", 50, false},
		"two versions of a file": {"0 0 3 30, 0 1 4 40", 101, false},
	} {
		var answer [][]string
		for row := range strings.SplitSeq(c.answer, ",") {
			answer = append(answer, strings.Fields(row))
		}
		if err := twoParts().judge(answer, 0, span{at(c.second), at(c.second + 1)}); (err == nil) != c.right {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnOverwriteExcusesOnlyQueriesNearIt(t *testing.T) {
	for second, want := range map[int64]bool{0: false, 90: false, 99: true, 101: true, 110: false} {
		if got := twoParts().overwritten(span{at(second), at(second + 2)}); got != want {
			t.Errorf("a query at second %d: excused is %v", second, got)
		}
	}
}
