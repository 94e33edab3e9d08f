package columnizer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/shred"
	"github.com/colcache/colcache/internal/format/sniff"
	"github.com/colcache/colcache/internal/format/textio"
)

const (
	headBytes   = 256 << 10
	briefBytes  = 4 << 10
	longestHead = schema.MaxRecordBytes + slackBytes
)

// opened is a source whose head has been read and sniffed.
type opened struct {
	profile schema.Profile
	head    sniff.Head
	rest    io.Reader // the text after the head
	raw     *textio.Reader
}

// survey profiles a source from all its bytes. With an error, the profile has what the head showed.
func (c *Columnizer) survey(ctx context.Context, src *reading, all io.Reader, try attempt) (schema.Profile, error) {
	o, err := c.open(ctx, src, all, try)
	if err != nil {
		return o.profile, err
	}
	defer o.raw.Close()
	o.profile.Whole = true
	ending, err := c.surveyRecords(ctx, src.account, &o.profile, io.MultiReader(bytes.NewReader(o.body()), o.rest))
	return conclude(o.profile, ending, err)
}

func (o *opened) body() []byte {
	if o.profile.Dialect.Format == "" {
		return nil
	}
	return o.head.Text[o.profile.Body.Offset:]
}

func conclude(p schema.Profile, ending sniff.Ending, err error) (schema.Profile, error) {
	if err != nil {
		return p, err
	}
	if err := ending.Apply(&p); err != nil {
		return p, &InputError{Message: err.Error()}
	}
	return p, nil
}

// surveyRecords adds the evidence of whole records to p.
func (c *Columnizer) surveyRecords(ctx context.Context, memory *account, p *schema.Profile, records io.Reader) (ending sniff.Ending, err error) {
	sniffed := *p
	var pipe pipeline[shred.Surveyor]
	pipe = pipeline[shred.Surveyor]{
		Columnizer: c, account: memory, dialect: p.Dialect, size: c.groupSize(1), at: p.Body,
		newPass: func() shred.Surveyor { return shred.NewSurveyor(sniffed) },
		before:  func(text []byte) { ending = sniff.EndingOf(text, sniffed.Dialect) },
		deliver: func(s shred.Surveyor, _, _ int64) error {
			p.Signs |= s.Signs()
			return addEvidence(p, schema.Renumber(s.Evidence(), func(line int64) int64 { return pipe.at.Lines + line }))
		},
	}
	if p.Whole {
		err = pipe.runToEnd(ctx, records)
	} else {
		err = pipe.run(ctx, records)
	}
	return ending, err
}

func addEvidence(p *schema.Profile, evidence []schema.Evidence) (err error) {
	p.Columns, err = shred.FormatOf(p.Dialect).Merge(p.Columns, evidence)
	return blame(err, 0)
}

// peek returns a reader's first bytes, and a reader that still has them.
func peek(r io.Reader) ([]byte, io.Reader, error) {
	magic := make([]byte, sniff.MagicLen)
	n, ended, err := textio.Fill(r, magic)
	if ended {
		return magic[:n], bytes.NewReader(magic[:n]), nil
	}
	return magic[:n], io.MultiReader(bytes.NewReader(magic[:n]), r), err
}

// open decides the dialect. Samples and surveys both come here, so they agree. The caller closes raw unless it fails.
func (c *Columnizer) open(ctx context.Context, source *reading, src io.Reader, try attempt) (*opened, error) {
	o, rule := &opened{}, source.rule
	magic, src, err := peek(src)
	if err != nil {
		return o, err
	}
	var outer schema.Dialect
	if try.dialect != nil {
		outer = *try.dialect
	}
	if outer.Compression = sniff.Compression(source.Key, magic); rule.SkipFooter != nil {
		outer.SkipFooter = *rule.SkipFooter
	}
	if o.raw, err = textio.Decompress(src, outer.Compression, source.account.unpack); err != nil {
		return o, blame(err, 0)
	}
	if magic, src, err = peek(o.raw); err == nil {
		outer.Encoding, err = sniff.Encoding(magic, rule)
	}
	if err == nil {
		o.rest, err = decode(src, outer, source.account)
	}
	if err == nil {
		err = c.sniffHead(ctx, o, source, try.dialect)
	}
	p := &o.profile
	if err == nil && try.dialect == nil && p.Dialect.Rewritten() {
		o.rest, o.head = rewrite(io.MultiReader(bytes.NewReader(o.head.Text), o.rest), p.Dialect), sniff.Head{}
		err = c.sniffHead(ctx, o, source, new(p.Dialect))
	}
	if err != nil {
		o.raw.Close()
		return o, blame(err, 0)
	}
	p.Dialect.Compression, p.Dialect.Encoding, p.Dialect.SkipFooter = outer.Compression, outer.Encoding, outer.SkipFooter
	p.Dialect.Marked = p.Dialect.Marked || p.First != nil && strings.HasPrefix(outer.Encoding, "utf-16")
	for _, header := range try.headers {
		*p = p.Grown(header.Offset, header.Names)
	}
	if p.First != nil {
		p.Columns = make([]schema.Evidence, len(p.First))
	}
	return o, nil
}

// sniffHead reads a head that is long enough to show the dialect.
func (c *Columnizer) sniffHead(ctx context.Context, o *opened, src *reading, given *schema.Dialect) error {
	err := sniff.ErrShort
	for size := src.headSize(); errors.Is(err, sniff.ErrShort); size *= 4 {
		if o.head.Longest {
			return &InputError{Message: "at the start, " + shred.TooLong(0).Message}
		}
		if o.head.Longest = size >= schema.MaxRecordBytes; o.head.Longest {
			size = longestHead
		}
		if size >= freeBytes {
			if err := src.account.reserve(int64(size)); err != nil {
				return err
			}
		}
		if err := o.readHead(ctx, size); err != nil {
			return err
		}
		o.profile, err = sniff.Sniff(src.Key, o.head, src.rule, given)
	}
	p := &o.profile
	if p.Body.Offset > 0 {
		if err := shred.CheckUTF8(o.head.Text[p.FirstRow.Offset:p.Body.Offset], p.FirstRow.Lines); err != nil {
			return err
		}
	}
	if err != nil {
		return &InputError{Message: err.Error()}
	}
	return nil
}

func (o *opened) readHead(ctx context.Context, size int) error {
	for h := &o.head; len(h.Text) < size && !h.Complete; {
		if err := ctx.Err(); err != nil {
			return err
		}
		want := size
		if len(h.Text) == 0 {
			want = min(size, firstBytes)
		}
		text := append(make([]byte, 0, want+csvscan.Padding), h.Text...)
		n, _, err := textio.Fill(o.rest, text[len(text):want])
		if err != nil {
			return err
		}
		h.Text = text[:len(text)+n]
		h.Complete = len(h.Text) < want
	}
	return nil
}
