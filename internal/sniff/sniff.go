// Package sniff finds a source's dialect, and where its table starts, from the head of its text.
package sniff

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/colcache/colcache/internal/csvscan"
	"github.com/colcache/colcache/internal/schema"
	"github.com/colcache/colcache/internal/textio"
	"github.com/colcache/colcache/internal/values"
)

// MagicLen is the number of bytes that Compression and Encoding need.
const MagicLen = 4

// ErrShort asks for a longer head.
var ErrShort = errors.New("the head holds too few records")

// Compression names a source's compression, from its name or else its first bytes.
func Compression(key string, magic []byte) string {
	_, codec := schema.SplitName(key)
	switch {
	case codec != "":
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		codec = "gzip"
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		codec = "zstd"
	}
	return codec
}

const utf8Mark = "\xef\xbb\xbf"

// Encoding names the encoding of decompressed bytes: that of a byte-order mark, or else the rule's.
func Encoding(magic []byte, rule schema.Rule) (string, error) {
	switch {
	case bytes.HasPrefix(magic, []byte("\xff\xfe")):
		return "utf-16le", nil
	case bytes.HasPrefix(magic, []byte("\xfe\xff")):
		return "utf-16be", nil
	case bytes.HasPrefix(magic, []byte(utf8Mark)):
		return "", nil
	}
	return textio.Encoding(cmp.Or(rule.Encoding, "utf-8"))
}

// Head is the start of a source's text.
type Head struct {
	// Text has csvscan.Padding to spare.
	Text []byte
	// Complete says that there is no more text, and Longest that no more will be offered.
	Complete, Longest bool
}

type sniffer struct {
	Head
	extension string
	rule      schema.Rule
	syntax    *values.Syntax
	start     int // past the byte-order mark and skip_lines
}

// Sniff returns a profile with no evidence, compression or encoding. Its errors blame the text.
func Sniff(key string, head Head, rule schema.Rule) (schema.Profile, error) {
	rule.Path = ""
	s := sniffer{Head: head, rule: rule, syntax: rule.Syntax(schema.CSV)}
	s.extension, _ = schema.SplitName(key)
	if err := refuseBinary(head.Text); err != nil {
		return schema.Profile{}, err
	}
	s.skipLines()
	rest := bytes.TrimLeft(s.Text[s.start:], " \t\r\n")
	switch {
	case len(rest) == 0 && head.Complete:
		return schema.Profile{Rule: rule}, nil
	case !head.Complete && !bytes.ContainsAny(rest, "\r\n"):
		return schema.Profile{}, ErrShort
	case !s.isJSON(rest):
		return s.delimited()
	case rest[0] == '[' && rule.OnBadRow == "":
		return schema.Profile{}, errors.New("this is a JSON array; only JSON Lines, with one object on each line, has a twin " +
			"(`jq -c '.[]'` converts it)")
	}
	start := s.position(s.start)
	return schema.Profile{Rule: rule, Dialect: schema.Dialect{Format: schema.JSONL}, FirstRow: start, Body: start}, nil
}

func refuseBinary(text []byte) error {
	for _, format := range [...]struct{ magic, name string }{
		{"PAR1\x15", "Parquet"}, {"ORC", "ORC"}, {"Obj\x01", "Avro"}, {"SEQ\x06", "SequenceFile"}, {"PK\x03\x04", "zip or Excel"},
	} {
		if bytes.HasPrefix(text, []byte(format.magic)) && bytes.IndexByte(text, 0) >= 0 {
			return fmt.Errorf("this is a file in %s format, not text", format.name)
		}
	}
	if first := text[:min(len(text), 1024)]; bytes.Count(first, []byte{0})*4 > len(first)+8 {
		return errors.New("this is binary data, or UTF-16 with no byte-order mark, for which set `encoding` in a [[table]] rule")
	}
	return nil
}

func (s *sniffer) skipLines() {
	if bytes.HasPrefix(s.Text, []byte(utf8Mark)) {
		s.start = len(utf8Mark)
	}
	for n := 0; s.rule.SkipLines != nil && n < *s.rule.SkipLines && s.start < len(s.Text); n++ {
		_, s.start = s.line(s.start)
	}
}

// line returns the line at an offset, and where the next starts.
func (s *sniffer) line(at int) ([]byte, int) {
	rest := s.Text[at:]
	end := bytes.IndexAny(rest, "\r\n")
	switch {
	case end < 0:
		return rest, len(s.Text)
	case bytes.HasPrefix(rest[end:], []byte("\r\n")):
		return rest[:end], at + end + 2
	}
	return rest[:end], at + end + 1
}

func (s *sniffer) position(offset int) schema.Position {
	return schema.Position{Offset: int64(offset), Lines: csvscan.CountLines(s.Text[:offset])}
}

func (s *sniffer) isJSON(rest []byte) bool {
	switch {
	case s.rule.Format != "" || s.rule.Delimiter != "":
		return schema.Format(s.rule.Format) == schema.JSONL
	case s.extension == ".json" || s.extension == ".jsonl" || s.extension == ".ndjson":
		return true
	}
	line, _ := s.line(len(s.Text) - len(rest))
	return s.namedDelimiter() == 0 && rest[0] == '{' && json.Valid(line)
}

// namedDelimiter is the one that the extension promises.
func (s *sniffer) namedDelimiter() byte {
	return map[string]byte{".csv": ',', ".tsv": '\t', ".psv": '|', ".tbl": '|'}[s.extension]
}

func (s *sniffer) delimited() (schema.Profile, error) {
	l := s.chooseLayout()
	switch {
	case len(l.rows) < 2 && !s.Complete && (!s.Longest || len(l.rows) == 0):
		return schema.Profile{}, ErrShort
	case len(l.rows) == 0:
		return schema.Profile{}, errors.New("a quote in the first record is never closed; see `quote` and `escape`")
	}
	first := l.rows[0]
	p := schema.Profile{Rule: s.rule, Dialect: l.dialect, FirstRow: s.position(first.start), Body: s.position(first.next)}
	p.Dialect.QuoteInDoubt = s.quoteInDoubt(l)
	declared := len(s.rule.Columns)
	if p.Header, p.HeaderWhy = s.headerVerdict(l); declared > 0 && p.Header == schema.HeaderNo {
		p.Dialect.Pad = l.dialect.Format == schema.Hive
		if p.Dialect.Pad && declared > l.width {
			l.width = declared
		} else if declared == l.width-1 && l.allEndEmpty(0) {
			l.width, p.Dialect.Trailing = declared, true
		}
	}
	if p.Header == schema.HeaderYes && s.rule.Null == nil && l.dialect.Format == schema.CSV && !bytes.Contains(s.Text, []byte(hiveNull)) {
		p.Dialect.Null = "" // Hive writes no header
	}
	p.First = make([]string, l.width)
	copy(p.First, first.cells)
	switch {
	case l.width > schema.MaxLeaves:
		return p, fmt.Errorf("line %d has more than the limit of %d columns", p.FirstRow.Lines+1, schema.MaxLeaves)
	case first.broken:
		return p, fmt.Errorf("on line %d, text follows a field's closing quote; see `quote` and `escape`", p.FirstRow.Lines+1)
	}
	return p, s.refuseHeadings(l, p.Header)
}
