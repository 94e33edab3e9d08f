package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Infer groups sources into tables and types their columns. tableOf[i] is the table of profiles[i].
func Infer(profiles []Profile, rule Rule) (tables []Table, tableOf []int) {
	verdicts := vote(profiles)
	tableOf = make([]int, len(profiles))
	// Sources that are sure of their header go first, so that they give a rule's table its form.
	for _, sure := range []bool{true, false} {
		for i, p := range profiles {
			if p.empty() || (verdicts[i] == HeaderYes || verdicts[i] == HeaderNo) != sure {
				continue
			}
			p.Header = verdicts[i]
			if tableOf[i] = Match(tables, p, rule); tableOf[i] < 0 {
				tableOf[i] = len(tables)
				tables = append(tables, newTable(p))
			}
			tables[tableOf[i]].gather(p)
		}
	}
	if len(tables) == 0 && len(profiles) > 0 {
		tables = []Table{{}}
	}
	for i, p := range profiles {
		if p.empty() {
			tableOf[i] = Match(tables, p, rule)
		}
	}
	for i := range tables {
		if tables[i].Format == "" || tables[i].Format == JSONL {
			tables[i].addDeclared(rule)
		}
		tables[i].decide(rule)
	}
	return tables, tableOf
}

func newTable(p Profile) Table {
	t := Table{Format: p.Dialect.Format, Delimiter: p.Dialect.Delimiter, Series: p.Series, Header: p.Header}
	switch p.Header {
	case HeaderLikely:
		t.Header = HeaderYes
	case HeaderUnlikely:
		t.Header = HeaderNo
	}
	return t
}

func (t *Table) gather(p Profile) {
	header, err := t.hasHeader(p)
	if len(t.Columns) == 0 {
		header, err = t.Header != HeaderNo, nil
	}
	if err == nil {
		t.Columns = newMerger(p).merge(t.Columns, t.evidenceOf(p, header), false)
	}
}

// addDeclared adds the declared columns that no source has shown.
func (t *Table) addDeclared(rule Rule) {
	names := t.names(true)
	for _, field := range rule.Declared() {
		if !names[Fold(field.Name)] {
			t.Columns = append(t.Columns, declaredColumn(field))
		}
	}
}

// vote returns each source's verdict on its header, in the light of the other sources.
func vote(profiles []Profile) []Verdict {
	verdicts, names := make([]Verdict, len(profiles)), make([]nameSet, len(profiles))
	for i, p := range profiles {
		verdicts[i], names[i] = p.Header, p.names()
		if p.Dialect.Format == JSONL {
			verdicts[i] = HeaderYes
		}
	}
	unsure := func(v Verdict) bool { return v != "" && v != HeaderYes && v != HeaderNo }
	for i, p := range profiles {
		for j := 0; j < len(profiles) && unsure(verdicts[i]); j++ {
			other := profiles[j].Header
			related := other == HeaderYes || other == HeaderLikely && p.Header == HeaderLikely
			if i != j && (related && names[i].sharesMost(names[j]) || unsure(other) && maps.Equal(names[i], names[j])) {
				verdicts[i] = HeaderYes
			}
		}
	}
	final := slices.Clone(verdicts)
	for i, p := range profiles {
		if !unsure(verdicts[i]) || p.Header == HeaderUnlikely {
			continue
		}
		peers := map[Verdict]int{}
		for j, other := range profiles {
			if p.typedLike(other) {
				peers[verdicts[j]]++
			}
		}
		switch startDifferently := peers[HeaderLikely] + peers[HeaderConflict]; {
		case peers[HeaderYes] > 0:
		case peers[HeaderNo] > 0 || startDifferently > 2:
			final[i] = HeaderNo
		case startDifferently == 2:
			final[i] = HeaderConflict
		}
	}
	return final
}

// typedLike reports whether both sources have rows, with text in the same places.
func (p Profile) typedLike(other Profile) bool {
	hasValues := func(e Evidence) bool { return e.Shapes != 0 }
	return p.Dialect.Format == other.Dialect.Format && p.Dialect.Delimiter == other.Dialect.Delimiter &&
		slices.ContainsFunc(p.Columns, hasValues) && slices.ContainsFunc(other.Columns, hasValues) &&
		slices.EqualFunc(p.Columns, other.Columns, func(a, b Evidence) bool { return alike(a.Facts, b.Facts) })
}

func alike(a, b Facts) bool {
	return a.Shapes == 0 || b.Shapes == 0 || (a.Readings == 0) == (b.Readings == 0)
}

// Match returns the table that a source belongs to, or -1 if it needs a new one.
func Match(tables []Table, p Profile, rule Rule) int {
	if len(tables) > 0 && rule.Path != "" {
		return 0
	}
	if len(tables) > 0 && p.empty() {
		return max(0, slices.IndexFunc(tables, p.inSeriesOf))
	}
	names := p.names()
	for _, belongs := range []func(Table) bool{
		func(t Table) bool { return t.Header == HeaderYes && p.mayBeNamed() && t.names(false).sharesMost(names) },
		func(t Table) bool { return t.Header == HeaderYes && p.mayBeNamed() && t.names(true).sharesMost(names) },
		func(t Table) bool { return t.Header == HeaderYes && len(names) == 0 && t.namelessLike(p) },
		func(t Table) bool { return t.Header != HeaderYes && t.shapedLike(p) },
		func(t Table) bool { return p.inSeriesOf(t) && t.grewInto(p) },
		func(t Table) bool { return t.Format == "" },
	} {
		if i := slices.IndexFunc(tables, belongs); i >= 0 {
			return i
		}
	}
	return -1
}

func (p Profile) inSeriesOf(t Table) bool { return p.Series != "" && p.Series == t.Series }

// grewInto reports whether a source without a header can be the table with other keys or more columns.
func (t Table) grewInto(p Profile) bool {
	if t.Format != p.Dialect.Format {
		return false
	}
	if t.Format == JSONL {
		names := t.names(true)
		return slices.ContainsFunc(p.Columns, func(e Evidence) bool { return names[Fold(e.Key)] })
	}
	return t.Header == HeaderNo && (p.Header == HeaderNo || p.Header == HeaderUnlikely)
}

func (p Profile) mayBeNamed() bool {
	if p.Dialect.Format == JSONL {
		return true
	}
	if p.Rule.Header != nil {
		return *p.Rule.Header
	}
	return p.Dialect.Format == CSV || p.Header == HeaderYes
}

// namelessLike reports whether a source that shows no names can join a table of named columns.
func (t Table) namelessLike(p Profile) bool {
	if p.Dialect.Format == JSONL {
		return t.Format == JSONL
	}
	return p.Header != HeaderNo && p.Header != HeaderUnlikely && t.Format == p.Dialect.Format
}

func (t Table) shapedLike(p Profile) bool {
	if t.Format != p.Dialect.Format || len(t.Columns) != len(p.Columns) {
		return false
	}
	switch {
	case p.Header == HeaderYes, p.Header == HeaderLikely && p.Series != t.Series:
		return false
	case t.Header == HeaderConflict:
		return (p.Header == HeaderConflict || p.Header == HeaderLikely) &&
			slices.EqualFunc(t.Columns, p.Columns, func(c Column, e Evidence) bool { return alike(c.Facts, e.Facts) })
	case p.Header == HeaderLikely || p.Header == HeaderConflict:
		return slices.EqualFunc(t.Columns, p.evidence(false), func(c Column, e Evidence) bool { return alike(c.Facts, e.Facts) })
	}
	return true
}

func (t Table) names(withLate bool) nameSet {
	names := nameSet{}
	for _, c := range t.Columns {
		if withLate || !c.Late {
			names[Fold(c.Key)] = true
		}
	}
	return names
}

// hasHeader decides whether a source's first row is a header in this table.
func (t Table) hasHeader(p Profile) (bool, error) {
	why := p.HeaderWhy
	switch {
	case !p.delimited():
		return false, nil
	case p.Rule.Header != nil:
		return *p.Rule.Header, nil
	case t.Header == HeaderConflict:
		if p.Header != HeaderConflict {
			why = "it is all text, and differs from the first row of a similar file"
		}
	case t.Header == HeaderNo:
		if p.Header != HeaderYes {
			return false, nil
		}
		why += ", but the table's other files have no header"
	case p.Header == HeaderYes, p.mayBeNamed() && t.names(true).sharesMost(p.names()),
		p.Header == HeaderLikely && len(p.names()) == 0:
		return true, nil
	default:
		why = "it does not match the header of the table's other files"
	}
	return false, fmt.Errorf("cannot tell whether line %d is a header: %s; set `header` in a [[table]] rule",
		p.FirstRow.Lines+1, cmp.Or(why, "the table's files disagree"))
}
