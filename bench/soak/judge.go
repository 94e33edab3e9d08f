package soak

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// staleness is how old an answer may be: the TTL, and time for the mount to be scheduled.
const staleness = metadataTTL + time.Second

// span is when something ran.
type span struct{ from, to time.Time }

// query totals one measure for each version of each part that it meets.
func query(relation string, measure int) string {
	return fmt.Sprintf("select part, version, count(*), %s from %s group by all order by all", measures[measure], relation)
}

// judge accepts an answer that has each part once, whole, at a version that it had while the query ran.
func (t *table) judge(answer [][]string, measure int, ran span) error {
	if len(answer) != t.parts {
		return fmt.Errorf("%d versions of %d parts: %v", len(answer), t.parts, answer)
	}
	for part, row := range answer {
		history := t.history(part)
		number, err := strconv.Atoi(row[1])
		if err != nil || number < 0 || number >= len(history) || history[number].begun.After(ran.to) {
			return fmt.Errorf("part %d had no version %s", part, row[1])
		}
		want := []string{strconv.Itoa(part), row[1], fmt.Sprint(history[number].rows), fmt.Sprint(history[number].sums[measure])}
		if !slices.Equal(row, want) {
			return fmt.Errorf("got %v, want %v", row, want)
		}
		if number+1 < len(history) {
			if age := ran.from.Sub(history[number+1].done); age > staleness {
				return fmt.Errorf("version %d of part %d was replaced %v before the query began", number, part, age)
			}
		}
	}
	return nil
}

// overwritten reports whether a query could have met two versions of some part.
func (t *table) overwritten(ran span) bool {
	for part := range t.parts {
		for _, v := range t.history(part)[1:] {
			if v.begun.Before(ran.to) && ran.from.Sub(v.done) <= staleness {
				return true
			}
		}
	}
	return false
}
