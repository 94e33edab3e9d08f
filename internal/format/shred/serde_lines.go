package shred

import (
	"bytes"
	"unicode/utf8"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin/pages"
)

// defined is a format that a catalog's SerDe describes. Every line is a row, and a value that its type does not take is null.
type defined func(*serdeLines) Encoder

func (defined) Framing(schema.Dialect) csvscan.Framing { return csvscan.Lines{} }

func (defined) Merge(columns, _ []schema.Evidence) ([]schema.Evidence, error) { return columns, nil }

// surveyor is nil: nothing about such text is inferred.
func (defined) surveyor(schema.Profile) Surveyor { return nil }

func (d defined) encoder(plan schema.Plan, t *tree) Encoder {
	return d(&serdeLines{SerDe: plan.Dialect.SerDe, tree: t, scanner: csvscan.NewScanner(csvscan.Dialect{}, 1)})
}

// serdeLines is what the SerDes' encoders share.
type serdeLines struct {
	progress
	*schema.SerDe
	tree    *tree
	scanner *csvscan.Scanner
	keys    []byte // scratch for a map's key
}

func (s *serdeLines) Start(text []byte, offset int64) {
	s.start(text, offset)
	s.tree.reset()
}

func (s *serdeLines) Finish() []pages.Chunk { return s.tree.finish(s.text) }

// scanWindow leaves the next lines in the scanner.
func (s *serdeLines) scanWindow() error {
	s.from, s.linesBefore = s.at, s.counts.Lines
	s.at = s.scanner.Scan(s.text, s.from, windowSize(s.tree.leafCount), true)
	for i := 0; s.at-s.from > schema.MaxRecordBytes && i < len(s.scanner.Records); i++ {
		if s.line(s.scanner.Records[i]).Len > schema.MaxRecordBytes {
			return TooLong(s.linesBefore + int64(i) + 1)
		}
	}
	s.counts.Lines += int64(len(s.scanner.Records))
	s.counts.Rows = s.counts.Lines
	return nil
}

func (s *serdeLines) line(r csvscan.Record) values.Span { return span(s.scanner.Bounds(r)) }

// eachLine is a Step that adds a row at a time.
func (s *serdeLines) eachLine(add func(csvscan.Record) *Error) (bool, error) {
	if err := s.scanWindow(); err != nil {
		return false, err
	}
	for i, record := range s.scanner.Records {
		if err := add(record); err != nil {
			err.Line = s.linesBefore + int64(i) + 1
			return false, err
		}
	}
	s.tree.root.flush(s.text) // put has checked every value
	return s.at == len(s.text), nil
}

// put adds a value to a leaf, or a null if its type does not take it. It may overwrite place, which the value came from.
func (s *serdeLines) put(n *node, rep uint8, place values.Span, value []byte) {
	switch {
	case !n.column.Accepts(value):
		s.counts.NulledValues++
		n.null(rep, n.def-1, 1)
	case len(value) <= int(place.Len):
		place.Len = int32(copy(place.In(s.text), value))
		n.add(rep, place)
	default:
		n.column.Values(s.text, n.cells)
		n.cells = n.cells[:0]
		n.levels(rep, n.def, 1)
		n.column.Outside(s.text, value)
	}
}

// fit cuts text to the length of a varchar or char. Parquet holds a char without its padding.
func fit(t values.Type, text []byte) []byte {
	if t.Length > 0 && len(text) > t.Length {
		end := 0
		for n := 0; n < t.Length && end < len(text); n++ {
			_, size := utf8.DecodeRune(text[end:])
			end += size
		}
		text = text[:end]
	}
	for t.Padded && len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	return text
}

// javaString is text as Java decodes it, with a replacement character for each broken sequence. Sound text is not copied.
func javaString(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	var mended []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			size = brokenLength(text)
		}
		mended, text = utf8.AppendRune(mended, r), text[size:]
	}
	return mended
}

// brokenLength counts the bytes that could have begun a character. To Java, a surrogate could.
func brokenLength(text []byte) int {
	begun := bytes.Clone(text[:min(len(text), 3)])
	if begun[0] == 0xed {
		begun[0]--
	}
	for n := len(begun); n > 1; n-- {
		if !utf8.FullRune(begun[:n]) || n == 3 && text[0] == 0xed && utf8.Valid(begun) {
			return n
		}
	}
	return 1
}

// keySet holds the keys of one map by their values, so that 1 and 01 are the same number.
type keySet map[string]int

// identity is false for a key that its type does not take.
func (s *serdeLines) identity(n *node, key []byte) (string, bool) {
	var ok bool
	s.keys, ok = n.column.AppendValue(s.keys[:0], key)
	return string(s.keys), ok
}
