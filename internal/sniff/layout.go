package sniff

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/csvscan"
	"github.com/colcache/colcache/internal/schema"
	"github.com/colcache/colcache/internal/values"
)

const (
	hiveNull = `\N`
	// Delimiters and headers show in the first rows. A telling quote may come much later.
	layoutRows  = 100
	quotingRows = 10000
)

// layout is the head as one dialect reads it.
type layout struct {
	dialect schema.Dialect
	// rows start at the table's first, whose width they should all have. gap is the
	// index of the first that follows an empty line, or 0.
	rows   []row
	gap    int
	width  int
	faults int
}

func (l layout) faultRate() float64 { return float64(l.faults) / float64(max(len(l.rows), 1)) }

// allEndEmpty reports whether there are rows from the given one on, and each ends with a delimiter.
func (l layout) allEndEmpty(from int) bool {
	return len(l.rows) > from && !slices.ContainsFunc(l.rows[from:], func(r row) bool {
		return len(r.cells) < 2 || r.cells[len(r.cells)-1] != ""
	})
}

func (s *sniffer) chooseLayout() layout {
	format, delimiter := schema.Format(s.rule.Format), firstByte(s.rule.Delimiter)
	line, next := s.line(s.start)
	if hint, found := bytes.CutPrefix(bytes.Trim(line, `"`), []byte("sep=")); found && len(hint) > 0 && hint[0] < 0x80 &&
		len(bytes.Trim(hint[1:], ",;")) == 0 && hint[0] != '"' {
		s.start, delimiter = next, cmp.Or(delimiter, hint[0]) // Excel's own convention
	}
	hiveLike := delimiter == 1 || delimiter == 0 && bytes.IndexByte(line, 1) >= 0
	switch {
	case format == schema.Lines:
		return s.read(s.dialect(format, 0), layoutRows)
	case format == schema.Hive || format == "" && hiveLike:
		return s.read(s.dialect(schema.Hive, cmp.Or(delimiter, 1)), layoutRows)
	case delimiter != 0 || hiveLike:
		return s.refine(cmp.Or(delimiter, 1))
	}
	best, found := s.bestDelimiter()
	if s.namedDelimiter() != 0 || format == schema.CSV || found && best.faultRate() <= 0.1 {
		return best
	}
	if s.extension == "" {
		return s.read(s.dialect(schema.Hive, 1), layoutRows)
	}
	return s.read(s.dialect(schema.Lines, 0), layoutRows)
}

func firstByte(text string) byte {
	if text == "" {
		return 0
	}
	return text[0]
}

// dialect returns a format's defaults, with what the rule sets.
func (s *sniffer) dialect(format schema.Format, delimiter byte) schema.Dialect {
	d := schema.Dialect{Format: format, Dialect: csvscan.Dialect{Delimiter: delimiter}}
	if format == schema.Hive {
		d.Null = hiveNull
	} else if format == schema.CSV && s.extension != ".tbl" {
		d.Quote = '"'
	}
	if s.rule.Quote != nil {
		d.Quote = firstByte(*s.rule.Quote)
	}
	if s.rule.Escape != nil {
		d.Escape = firstByte(*s.rule.Escape)
	}
	if d.Quote == delimiter {
		d.Quote = 0
	}
	if d.Escape == d.Quote || d.Escape == delimiter {
		d.Escape = 0
	}
	if s.rule.Null != nil {
		d.Null = *s.rule.Null
	}
	return d
}

// bestDelimiter reports whether any delimiter splits the first row.
func (s *sniffer) bestDelimiter() (layout, bool) {
	named := cmp.Or(s.namedDelimiter(), ',')
	fallback := s.refine(named)
	best, found := fallback, fallback.width > 1
	for _, delimiter := range []byte(",\t;|") {
		if delimiter == named || bytes.IndexByte(s.Text[s.start:], delimiter) < 0 {
			continue
		}
		l := s.refine(delimiter)
		rare := delimiter == '\t' || delimiter == ';' // in values
		switch {
		case l.width <= 1:
			// Titles hide a table. Reading it as one column would hide that too.
			if !found && rare && l.faultRate() > 0.7 && len(l.rows) > 3 && commonWidthShare(l.rows) > 0.7 {
				best = l
			}
		case !found && (l.faultRate() <= 0.5 || fallback.faults > 0),
			found && l.faultRate() < best.faultRate() && (best.faultRate() > 0.1 || l.width > best.width),
			found && l.faultRate() == best.faultRate() && (rare || best.dialect.Delimiter != named) && s.splitsBetter(l, best):
			best, found = l, true
		}
	}
	return best, found
}

func (s *sniffer) splitsBetter(a, b layout) bool {
	x, y := s.typedShare(a), s.typedShare(b)
	cutsNumbers := slices.ContainsFunc(a.rows[len(a.rows)-1].cells, func(cell string) bool {
		return strings.IndexByte(cell, b.dialect.Delimiter) >= 0 && s.readings(cell)&values.Numbers != 0
	})
	return cutsNumbers && a.dialect.Delimiter != '|' || x > y && a.width >= b.width || x == 1 && y < 1 || x == y && a.width > b.width && b.dialect.Delimiter != s.namedDelimiter()
}

// typedShare is the share of the last row's cells that are numbers, dates or booleans.
func (s *sniffer) typedShare(l layout) float64 {
	typed := 0
	for _, cell := range l.rows[len(l.rows)-1].cells {
		if s.readings(cell) != 0 {
			typed++
		}
	}
	return float64(typed) / float64(l.width)
}

// refine finds the spacing and quoting that go with a delimiter.
func (s *sniffer) refine(delimiter byte) layout {
	best := s.read(s.dialect(schema.CSV, delimiter), layoutRows)
	if best.width > 1 && best.rows[0].spaced && best.rows[0].spaces > 0 && delimiter != '\t' && delimiter != ' ' {
		d := best.dialect
		d.SkipSpace = true
		if l := s.read(d, layoutRows); !slices.ContainsFunc(l.rows, func(r row) bool { return !r.spaced }) {
			best = l
		}
	}
	// Hive writes such names with any delimiter, and its first null may come at any row.
	if s.extension == "" && s.rule.Null == nil {
		d := best.dialect
		d.Null = hiveNull
		best = s.read(d, layoutRows)
	}
	quote := best.dialect.Quote
	if quote == 0 {
		return best
	}
	var others []schema.Dialect
	if s.rule.Escape == nil && bytes.Contains(s.Text, []byte{'\\', quote}) {
		others = append(others, best.dialect)
		others[0].Escape = '\\'
	}
	if s.mayLackQuoting(best.dialect) && bytes.IndexByte(s.Text, quote) >= 0 {
		others = append(others, best.dialect)
		others[len(others)-1].Quote = 0
	}
	if len(others) == 0 || s.read(best.dialect, quotingRows).faults == 0 {
		return best
	}
	for _, d := range others {
		if l := s.read(d, quotingRows); l.faults == 0 && len(l.rows) > 0 {
			return s.read(d, layoutRows)
		}
	}
	return best
}

// mayLackQuoting is true of the delimiters that programs also write with no quoting at all.
func (s *sniffer) mayLackQuoting(d schema.Dialect) bool {
	return s.rule.Quote == nil && d.Quote != 0 && (d.Delimiter == '\t' || d.Delimiter == '|')
}

// quoteInDoubt reports whether nothing in the head shows that its quotes enclose fields.
func (s *sniffer) quoteInDoubt(l layout) bool {
	d := l.dialect
	if !s.mayLackQuoting(d) || l.width < 2 || s.Text[l.rows[0].start] == d.Quote {
		return false
	}
	if bytes.IndexByte(s.Text, d.Quote) < 0 {
		return true
	}
	d.Quote, d.Escape = 0, 0
	return s.read(d, quotingRows).faults == 0
}

// read lays the head out under one dialect.
func (s *sniffer) read(d schema.Dialect, limit int) layout {
	rows, unclosed := s.rows(d, limit)
	l := layout{dialect: d}
	if unclosed {
		l.faults++
	}
	// In one column without a header, even a first blank line is a row.
	headerless := s.rule.Header == nil && d.Format != schema.CSV || s.rule.Header != nil && !*s.rule.Header
	first := slices.IndexFunc(rows, func(r row) bool { return !r.blank })
	if first < 0 {
		return l
	}
	if len(rows[first].cells) == 1 && headerless && len(s.rule.Columns) <= 1 {
		l.rows, l.width = rows, 1
		return l
	}
	if rows = rows[first:]; !headerless && s.rule.SkipLines == nil {
		rows = rows[s.titleRows(rows):]
	}
	for i, r := range rows {
		if l.gap == 0 && i > 0 && rows[i-1].filled() == 0 && r.filled() > 0 {
			l.gap = len(l.rows)
		}
		if !r.blank {
			l.rows = append(l.rows, r)
		}
	}
	l.width = len(l.rows[0].cells)
	s.findTrailing(&l)
	for _, r := range l.rows {
		if n := len(r.cells); r.broken || n != l.width && (!l.dialect.Trailing || n != l.width+1) {
			l.faults++
		}
	}
	return l
}

// findTrailing notices a delimiter that ends rows. With a header that has it too, it is just an empty column.
func (s *sniffer) findTrailing(l *layout) {
	switch {
	case l.dialect.Format != schema.CSV:
	case s.extension == ".tbl" && l.allEndEmpty(0):
		l.width, l.dialect.Trailing = l.width-1, true
	case l.allEndEmpty(1) && len(l.rows[1].cells) == l.width+1:
		l.dialect.Trailing = true
	}
}

// commonWidth returns the number of fields that most of the cells' rows have.
func commonWidth(rows []row) int {
	cells, best := map[int]int{}, 0
	for _, r := range rows {
		if n := len(r.cells); !r.blank {
			if cells[n] += n; cells[n] > cells[best] {
				best = n
			}
		}
	}
	return best
}

func commonWidthShare(rows []row) float64 {
	return float64(len(ofWidth(rows, commonWidth(rows)))) / float64(len(rows))
}

func ofWidth(rows []row, width int) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(r.cells) != width })
}
