package columnizer

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/inflate"
	"github.com/colcache/colcache/internal/format/sniff"
	"github.com/colcache/colcache/internal/format/textio"
	"github.com/colcache/colcache/internal/format/values"
)

// piece is some of one member's records, in a group's buffer.
type piece struct {
	member     int
	start, end int
	constants  []values.Span
	// offset is its place in the member's text, and linesBefore that of the member's first piece.
	offset, linesBefore int64
	last                bool
	// err is why it could not be read, and totals why its last row is no row.
	err, totals error
}

// packReader cuts the texts of a pack's members into groups. The cuts depend on the content alone.
type packReader struct {
	members []Member
	alike   bool
	size    int
	account *account

	member int
	text   *groupReader // nil between members
	offset int64
	open   []func()
	groups int
	began  int64
	// heading is what stands before the rows of members that are alike.
	heading []byte
	index   *inflate.Index // of a lone member
}

func (r *packReader) done() bool { return r.member == len(r.members) }

func (r *packReader) close() {
	for i := len(r.open) - 1; i >= 0; i-- {
		r.open[i]()
	}
	r.open, r.text = nil, nil
}

// next returns the next group. Only its last piece can have an error. The caller releases the buffer.
func (r *packReader) next(ctx context.Context) (b *buffer, pieces []piece) {
	b = &buffer{account: r.account, share: r.size}
	for !r.done() && len(b.text) < r.size {
		m := r.members[r.member]
		if m.Plan.Dialect.Format == "" { // it was read to its end, and found empty
			r.member++
			continue
		}
		p := piece{member: r.member, linesBefore: m.Plan.Start.Lines}
		if m.from > 0 {
			p.linesBefore = 0
		}
		if p.err = r.read(ctx, b, m, &p); p.err != nil || p.end > p.start || p.last && p.offset > m.Plan.Start.Offset {
			pieces = append(pieces, p)
		}
		if p.err != nil {
			break
		}
		if p.last {
			r.close()
			r.member++
		}
	}
	r.groups++
	return b, pieces
}

// read appends the member's constants and its next records.
func (r *packReader) read(ctx context.Context, b *buffer, m Member, p *piece) error {
	if r.text == nil {
		if err := r.begin(ctx, b, m); err != nil {
			return err
		}
	}
	// The encoder of the piece before may write to its padding.
	if err := r.put(ctx, b, string(make([]byte, csvscan.Padding))); err != nil {
		return err
	}
	for _, constant := range m.Constants {
		span := values.Span{Start: int32(len(b.text)), Len: -1}
		if constant != nil {
			span.Len = int32(len(*constant))
			if err := r.put(ctx, b, *constant); err != nil {
				return err
			}
		}
		p.constants = append(p.constants, span)
	}
	p.start, p.end, p.offset = len(b.text), len(b.text), r.offset
	least := int64(max(r.size-len(b.text), 1))
	if m.to > 0 {
		least = min(least, m.to-r.offset)
	}
	if least > 0 {
		if err := r.text.appendRecords(ctx, b, int(least)); err != nil {
			return err
		}
	}
	p.end = len(b.text)
	r.offset += int64(p.end - p.start)
	if p.last = r.text.done() || m.to > 0 && r.offset >= m.to; r.text.done() && m.Plan.RefusesTotals {
		p.totals = sniff.RefuseSums(b.text[p.start:], *m.Plan)
	}
	return nil
}

func (r *packReader) put(ctx context.Context, b *buffer, text string) error {
	for b.room() < len(text) {
		if err := b.grow(ctx, false); err != nil {
			return err
		}
	}
	b.text = append(b.text, text...)
	return nil
}

func (r *packReader) passHeading(text io.Reader) error {
	heading := make([]byte, r.offset)
	n, _, err := textio.Fill(text, heading)
	if r.heading == nil && n == len(heading) && bytes.HasSuffix(heading, []byte("\n")) {
		r.heading = heading
	}
	if err == nil && n > 0 && !bytes.Equal(heading[:n], r.heading) {
		return &InputError{Message: "it does not begin as the pack's other sources do"}
	}
	return err
}

// begin opens a member at its first row.
func (r *packReader) begin(ctx context.Context, b *buffer, m Member) error {
	src := m.Open(m.resume)
	r.open = append(r.open, func() { _ = src.Close() })
	raw, err := textio.Decompress(src, m.Plan.Dialect.Compression, r.account.unpackInTurn)
	if err != nil {
		return err
	}
	r.open = append(r.open, raw.Close)
	if len(r.members) == 1 {
		r.index = indexOf(raw, m.Plan.Dialect, r.size)
	}
	text, err := decode(raw, m.Plan.Dialect, r.account)
	if err != nil {
		return err
	}
	r.text = &groupReader{src: text, dialect: m.Plan.Dialect, size: r.size, account: r.account, cuts: r.groups}
	if m.from == 0 {
		if r.offset = m.Plan.Start.Offset; r.alike {
			return r.passHeading(text)
		}
		if _, err := io.CopyN(io.Discard, text, r.offset); err != nil {
			return fmt.Errorf("reading the lines before the data: %w", err)
		}
		return nil
	}
	// A split is alone in its pack, so the buffer is empty.
	r.text.cuts++
	err = r.text.appendRecords(ctx, b, int(m.from-m.resume))
	r.offset, b.text = m.resume+int64(len(b.text)), b.text[:0]
	r.began = r.offset
	return err
}
