package shred

import (
	"bytes"
	"slices"

	"github.com/colcache/colcache/internal/schema"
)

// jsonLines reads JSON Lines as windows of records.
type jsonLines struct {
	progress
	lexer  jsonLexer
	window int
	// lineStarts are the offsets of the window's lines, which come after linesBefore lines.
	lineStarts  []int32
	linesBefore int64
}

func (j *jsonLines) start(text []byte) {
	j.progress = progress{text: text}
	j.lexer.buf = text[:len(text)+1] // within the padding
	j.lexer.buf[len(text)] = '\n'
}

// eachRecord calls record with the offset of each record in the next window. It returns
// the offset of the line's end, or failed.
func (j *jsonLines) eachRecord(record func(i int) int) error {
	buf := j.lexer.buf
	end := min(j.at+j.window, len(j.text))
	if rest := j.text[end:]; len(rest) > 0 {
		if lf := bytes.IndexByte(rest[:min(len(rest), j.window)], '\n'); lf >= 0 {
			end += lf
		} else {
			end = lineEnd(buf, end)
		}
	}
	j.lineStarts, j.linesBefore = j.lineStarts[:0], j.counts.Lines
	if err := CheckUTF8(buf[j.at:end], j.linesBefore); err != nil {
		return err
	}
	for j.at < end || j.at == end && end < len(j.text) {
		j.lineStarts = append(j.lineStarts, int32(j.at))
		if end-j.at > schema.MaxRecordBytes && lineEnd(buf, j.at)-j.at > schema.MaxRecordBytes {
			return TooLong(j.counts.Lines + 1)
		}
		i := j.lexer.space(j.at)
		if !isLineEnd(buf[i]) {
			if i = record(i); i == failed {
				j.lexer.err.Line = j.counts.Lines + 1
				return j.lexer.err
			}
		}
		if buf[i] == '\r' && buf[i+1] == '\n' {
			i++
		}
		j.at = min(i+1, len(j.text))
		j.counts.Lines++
	}
	return nil
}

func (j *jsonLines) lineAt(offset int32) int64 {
	n, _ := slices.BinarySearch(j.lineStarts, offset+1)
	return j.linesBefore + int64(n)
}

// endOfRecord checks that nothing follows a record's object, which may have failed.
func (l *jsonLexer) endOfRecord(i int) int {
	if i == failed {
		return failed
	}
	if i = l.space(i); !isLineEnd(l.buf[i]) {
		return l.fail(i, "the end of the line")
	}
	return i
}
