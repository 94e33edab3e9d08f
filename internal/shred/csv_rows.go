package shred

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/colcache/colcache/internal/csvscan"
	"github.com/colcache/colcache/internal/schema"
	"github.com/colcache/colcache/internal/values"
)

var null = values.Span{Len: -1}

// csvRows reads delimited text as windows of rows that all have the table's width.
type csvRows struct {
	progress
	dialect  schema.Dialect
	width    int
	names    []string // for messages; may be nil
	onBadRow string
	scanner  *csvscan.Scanner

	// The window is text[from:at], and comes after linesBefore lines.
	from        int
	linesBefore int64
	rows        []csvscan.Record
	// special says that the window has fields whose value is not simply their text.
	special bool
	// bare marks the columns that have no such field, where that is known.
	bare   []bool
	cells  []values.Span
	broken []int // the rows whose quoting the last gather found malformed
}

func newCSVRows(dialect schema.Dialect, width int, onBadRow string) csvRows {
	return csvRows{dialect: dialect, width: width, onBadRow: onBadRow, scanner: csvscan.NewScanner(dialect.Dialect, width+1)}
}

func (r *csvRows) nextWindow() error {
	r.from, r.linesBefore = r.at, r.counts.Lines
	r.at = r.scanner.Scan(r.text, r.from, windowSize(r.width), true)
	if r.at == r.from && r.at < len(r.text) {
		if len(r.text)-r.from > schema.MaxRecordBytes {
			return TooLong(r.linesBefore + 1)
		}
		return &Error{Line: r.linesBefore + 1, Column: r.columnAt(len(r.text)),
			Message: "a quote in this record is never closed; see `quote` and `escape`"}
	}
	window, d := r.text[r.from:r.at], r.dialect
	if at := firstInvalid(window); at >= 0 {
		err := notUTF8(window, at, r.linesBefore)
		err.Column = r.columnAt(r.from + at)
		return err
	}
	r.counts.Lines += csvscan.CountLines(window)
	r.special = d.Null != "" || d.SkipSpace || d.Escape != 0 || d.Quote != 0 && bytes.IndexByte(window, d.Quote) >= 0
	if d.QuoteInDoubt && r.special {
		if err := r.refuseJoinedRows(); err != nil {
			return err
		}
	}
	r.rows = r.scanner.Records[:0]
	for _, record := range r.scanner.Records {
		if int(record.Fields) == r.width && len(window) <= schema.MaxRecordBytes {
			r.rows = append(r.rows, record)
		} else if err := r.admit(record); err != nil {
			return err
		}
	}
	r.bare = append(r.bare[:0], make([]bool, r.width)...)
	if r.special && d.Null == "" && !d.SkipSpace && d.Escape == 0 {
		r.findBareColumns()
	}
	return nil
}

// refuseJoinedRows looks for a record whose lines are each a whole row, which two stray quotes would make.
func (r *csvRows) refuseJoinedRows() error {
	delimiter := []byte{r.dialect.Delimiter}
	isLineEnd := func(c rune) bool { return c == '\n' || c == '\r' }
	isPartial := func(line []byte) bool {
		if r.dialect.Trailing && bytes.Count(line, delimiter) == r.width {
			line = bytes.TrimSuffix(line, delimiter)
		}
		return bytes.Count(line, delimiter) != r.width-1 && len(bytes.Trim(line, " ")) > 0
	}
	for _, record := range r.scanner.Records {
		start, end := r.scanner.Bounds(record)
		text := r.text[start:end]
		if csvscan.CountLines(text) > 0 && !slices.ContainsFunc(bytes.FieldsFunc(text, isLineEnd), isPartial) {
			return &Error{Line: r.lineAt(start), Message: "quotes join this line to the next, yet each is a whole row; " +
				"set `quote` to \"\" if quotes are ordinary characters, or to the quote if they enclose fields"}
		}
	}
	return nil
}

// findBareColumns goes from quote to quote, which beats a look at every field while quotes are few.
func (r *csvRows) findBareColumns() {
	const fieldsPerQuote = 8
	for i := range r.bare {
		r.bare[i] = true
	}
	rows, at := r.rows, r.from
	for range len(rows)*r.width/fieldsPerQuote + 1 {
		next := bytes.IndexByte(r.text[min(at, r.at):r.at], r.dialect.Quote)
		quote := int32(at + next)
		for next >= 0 && len(rows) > 0 && r.scanner.Separators[int(rows[0].First)+r.width] < quote {
			rows = rows[1:]
		}
		if next < 0 || len(rows) == 0 {
			return
		}
		// The quote is before the separator found. It may be before the row too, in one that was dropped.
		separators := r.scanner.Separators[rows[0].First:][:r.width+1]
		end, _ := slices.BinarySearch(separators, quote)
		r.bare[max(end-1, 0)], at = false, int(separators[end])+1
	}
	clear(r.bare)
}

// admit deals with a record that may be blank, ragged or too long.
func (r *csvRows) admit(record csvscan.Record) error {
	start, end := r.scanner.Bounds(record)
	fields := int(record.Fields)
	switch {
	case end-start > schema.MaxRecordBytes:
		return TooLong(r.lineAt(start))
	case fields == r.width:
	case fields == 1 && csvscan.IsBlank(r.text[start:end]) && (start == end || r.dialect.Format != schema.Hive):
		return nil
	case fields == r.width+1 && r.dialect.Trailing && r.scanner.Field(record, r.width).Len == 0:
	case fields < r.width && r.dialect.Pad:
	case r.onBadRow == schema.SkipBadRows:
		r.counts.SkippedRows++
		return nil
	case r.onBadRow == schema.NullBadRows:
		r.counts.NulledValues += int64(max(r.width-fields, 1))
	default:
		return r.ragged(start, end, fields)
	}
	if fields < r.width {
		record = r.scanner.Pad(record, r.width)
	}
	r.rows = append(r.rows, record)
	return nil
}

func (r *csvRows) ragged(start, end, fields int) error {
	count, settings := fmt.Sprintf("only %d of the", fields), "`delimiter`, `quote`, `skip_lines`"
	if fields > r.width {
		count = "more than the"
	}
	if len(bytes.TrimSpace(r.text[end:])) == 0 {
		settings = "`skip_footer`"
	}
	return &Error{Line: r.lineAt(start), Column: r.columnName(min(fields, r.width)), Message: fmt.Sprintf("%s has %s %d fields of the first row; see %s and `on_bad_row`",
		excerpt(r.text[start:end]), count, r.width, settings)}
}

// columnAt names the column that holds an offset at or after the window's start.
func (r *csvRows) columnAt(offset int) string {
	d := r.dialect
	column, quoted, mayOpen := 0, false, true
	for at := r.from; at < offset; at++ {
		switch c := r.text[at]; {
		case c == d.Escape && c != 0:
			at++
		case c == d.Quote && c != 0 && (quoted || mayOpen):
			quoted, mayOpen = !quoted, true
		case quoted:
		case c == d.Delimiter:
			column, mayOpen = column+1, true
		case c == '\n' || c == '\r':
			column, mayOpen = 0, true
		default:
			mayOpen = mayOpen && d.SkipSpace && c == ' '
		}
	}
	return r.columnName(column)
}

// columnName is the column's number where its name is not known.
func (r *csvRows) columnName(column int) string {
	if column < len(r.names) {
		return r.names[column]
	}
	return "#" + strconv.Itoa(column+1)
}

func (r *csvRows) lineAt(offset int) int64 {
	return r.linesBefore + csvscan.CountLines(r.text[r.from:offset]) + 1
}

func (r *csvRows) lineOf(row int) int64 {
	start, _ := r.scanner.Bounds(r.rows[row])
	return r.lineAt(start)
}

// gather returns one column of the window's values in text, with nulls in place of malformed
// fields. text is r.text or a copy of the window, which starts at the given offset.
func (r *csvRows) gather(text []byte, offset int32, column int) []values.Span {
	r.cells, r.broken = slices.Grow(r.cells[:0], len(r.rows))[:len(r.rows)], r.broken[:0]
	if len(r.rows) == 0 {
		return nil
	}
	empty := int32(0)
	if r.dialect.Null == "" && !r.dialect.SkipSpace {
		empty = -1
	}
	csvscan.Gather(r.cells, r.scanner.Separators[column:], r.rows, offset, empty)
	if r.special && !r.bare[column] {
		r.decode(text, column)
	}
	return r.cells
}

func (r *csvRows) decode(text []byte, column int) {
	d := &r.dialect
	plain := d.Null == "" && !d.SkipSpace && d.Quote != 0
	for i, cell := range r.cells {
		if cell.Len < 0 || plain && text[cell.Start] != d.Quote {
			continue
		}
		if d.SkipSpace {
			cell = d.Unspace(text, cell, column > 0)
		}
		switch raw := cell.In(text); {
		case len(raw) > 0 && raw[0] == d.Quote && d.Quote != 0:
			var ok bool
			if cell, ok = d.Unquote(text, cell); !ok {
				cell, r.broken = null, append(r.broken, i)
			}
		case string(raw) == d.Null:
			cell = null
		case d.Escape != 0 && d.Quote == 0 && bytes.IndexByte(raw, d.Escape) >= 0:
			cell.Len = int32(len(d.Unescape(raw[:0], raw)))
		}
		r.cells[i] = cell
	}
}

// checkQuoting refuses or counts the malformed fields of the last gather.
func (r *csvRows) checkQuoting(column string) error {
	if len(r.broken) > 0 && r.onBadRow == "" {
		return &Error{Line: r.lineOf(r.broken[0]), Column: column,
			Message: "text follows a field's closing quote; see `quote`, `escape` and `on_bad_row`"}
	}
	r.counts.NulledValues += int64(len(r.broken))
	return nil
}
