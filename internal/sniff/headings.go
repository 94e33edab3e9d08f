package sniff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/schema"
)

const (
	mostTitles   = 40
	mostHeadings = 4 // rows of units and the like
	// glanceRows are enough to show that a row is data, which nearly every row is.
	glanceRows = 8

	orKeep = "or to 0 to keep such rows as data"
)

// titleRows returns how many rows are clearly titles above a header.
func (s *sniffer) titleRows(rows []row) int {
	width := commonWidth(rows)
	isComment := func(r row) bool { return strings.HasPrefix(r.cells[0], "#") }
	// Comments may hold delimiters, and so have the table's width by chance.
	if n := slices.IndexFunc(rows, func(r row) bool { return !r.blank && !isComment(r) }); n > 0 && width > 1 && len(rows[n].cells) == width {
		if verdict, _ := s.compare(rows[n], ofWidth(rows[n+1:], width)).byType(); verdict == schema.HeaderYes {
			return n
		}
	}
	n := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) == width && 2*r.filled() > width })
	if n <= 0 || n > mostTitles || width == 1 {
		return 0
	}
	titles, body := rows[:n], ofWidth(rows[n+1:], width)
	verdict, _ := s.compare(rows[n], body).byType()
	for _, r := range ofWidth(titles, width) {
		if s.compare(r, body).like > 0 && rows[n-1].filled() > 0 {
			return 0 // a sparse row of data
		}
	}
	setApart := rows[n-1].filled() == 0 && titles[0].filled() > 0 && len(ofWidth(titles, width)) == 0 ||
		!slices.ContainsFunc(titles, func(r row) bool { return !r.blank && (!isComment(r) || len(r.cells) == width) })
	if verdict == schema.HeaderYes || setApart && (verdict == "" || isComment(titles[0])) {
		return n
	}
	return 0
}

// refuseHeadings refuses rows around the header that are clearly not data, unless the rule has spoken.
func (s *sniffer) refuseHeadings(l layout, verdict schema.Verdict) error {
	if s.rule.SkipLines != nil || verdict == schema.HeaderNo || l.dialect.Format != schema.CSV || l.faults > 0 {
		return nil
	}
	if l.gap > 0 && l.gap <= mostTitles {
		if c := s.compare(l.rows[l.gap], l.rows[l.gap+1:]); c.unlike > 0 && c.like == 0 && c.typed == 0 &&
			l.rows[l.gap].filled() == l.width && s.compare(l.rows[0], l.rows[1:]).unlike == 0 {
			return fmt.Errorf("line %d looks like the header; set `skip_lines` to %d, %s", s.lineOf(l, l.gap), s.lineOf(l, l.gap)-1, orKeep)
		}
	}
	if second := slices.IndexFunc(l.rows[1:], func(r row) bool { return r.filled() > 0 }) + 1; second > 0 &&
		verdict != schema.HeaderYes && s.rule.Header == nil &&
		l.width > 2 && l.rows[0].filled() <= 1 && l.rows[second].filled() == l.width {
		return fmt.Errorf("line %d looks like a title; set `skip_lines` to %d, %s", s.lineOf(l, 0), s.lineOf(l, second)-1, orKeep)
	}
	return s.refuseUnits(l)
}

// refuseUnits refuses rows of words between the header and the data.
func (s *sniffer) refuseUnits(l layout) error {
	if len(s.rule.Columns) > 0 && s.rule.OnBadRow != "" {
		return nil
	}
	for i := min(mostHeadings, len(l.rows)-3); i > 0; i-- {
		if s.compare(l.rows[i], l.rows[i+1:min(len(l.rows), i+1+glanceRows)]).like > 0 {
			continue
		}
		c := s.compare(l.rows[i], l.rows[i+1:])
		loneUnit := c.unlike == 1 && l.rows[i].filled() == 1 && l.width > 2
		if (c.unlike > 1 || loneUnit) && c.like == 0 && s.allHeadings(l.rows[1:i], l.rows[i+1:]) {
			return fmt.Errorf("line %d has words over columns of numbers or dates, like units or a second header; "+
				"set `skip_lines` to %d if it is the header, to %d with `header` = false and `columns` if it is not, %s",
				s.lineOf(l, i), s.lineOf(l, i)-1, s.lineOf(l, i), orKeep)
		}
	}
	return nil
}

// lineOf is the number, from 1, of the line on which a row starts.
func (s *sniffer) lineOf(l layout, row int) int64 {
	return s.position(l.rows[row].start).Lines + 1
}

func (s *sniffer) allHeadings(rows, body []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool { return s.compare(r, body).like > 0 })
}
