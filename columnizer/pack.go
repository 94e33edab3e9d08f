package columnizer

import (
	"context"
	"errors"
	"io"

	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/shred"
	"github.com/colcache/colcache/internal/twin"
)

// Pack is the rows of several sources under one list of columns. A source lacks some, and has nulls there.
type Pack struct {
	// Plan has the columns and the syntax of values. The last Constants columns are in no source.
	Plan      schema.Plan
	Constants int
	Members   []Member
	// Alike fails a member whose text before its rows is not that of the others.
	Alike bool
}

// Member is one source of a pack.
type Member struct {
	// Plan is best shared with the member before, where they are equal.
	Plan *schema.Plan
	// Open gives the source's own bytes from an offset on.
	Open func(offset int64) io.ReadCloser
	// Constants has the text of each such column, or nil for null.
	Constants []*string

	// The rest is for a split: it takes the records that begin in [from, to), reading from the record at resume.
	resume, from, to int64
}

// MemberError is a failure that one member caused.
type MemberError struct {
	Member int
	Err    error
}

func (e *MemberError) Error() string { return e.Err.Error() }
func (e *MemberError) Unwrap() error { return e.Err }

// ConvertPack is Convert for a pack.
func (c *Columnizer) ConvertPack(ctx context.Context, pack Pack, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	manifest, _, err := c.convertPack(ctx, pack, sink, idle)
	return manifest, err
}

// packing is one conversion of a pack.
type packing struct {
	*Columnizer
	pack    Pack
	account *account
	out     *output
	// member is the one whose text was last delivered, and seen counts that so far.
	member int
	seen   shred.Counts
}

// packer is a group's encoder, and what each of the group's pieces held.
type packer struct {
	*shred.Packer
	encoded
	counts []shred.Counts
}

func (p *packing) newPacker() *packer {
	return &packer{Packer: shred.NewPacker(p.pack.Plan, p.pack.Constants)}
}

// convertPack also gives the offset at which the first member's rows began.
func (c *Columnizer) convertPack(ctx context.Context, pack Pack, sink twin.Sink, idle func() bool) (*twin.Manifest, int64, error) {
	out, err := newOutput(pack.Plan.Columns, sink)
	if err != nil {
		return nil, 0, err
	}
	size := c.groupSize(len(pack.Plan.Leaves()))
	p := &packing{Columnizer: c, pack: pack, account: c.buffers.open(ctx, idle), out: out, member: -1}
	defer p.account.close()
	groups := packReader{members: pack.Members, alike: pack.Alike, size: size, account: p.account}
	defer groups.close()
	failed := false
	err = inOrder(ctx, c.groupsInFlight(size), func(ctx context.Context) job[packer] {
		if failed || groups.done() {
			return nil
		}
		b, pieces := groups.next(ctx)
		failed = len(pieces) > 0 && pieces[len(pieces)-1].err != nil
		return func(kept *packer, turn <-chan error) (*packer, error) { return p.process(ctx, kept, b, pieces, turn) }
	})
	if err != nil {
		return nil, groups.began, err
	}
	out.addRestarts(groups.index)
	manifest, err := out.finish()
	return manifest, groups.began, err
}

// process encodes one group and delivers it in its turn. It returns the encoder if that is worth keeping.
func (p *packing) process(ctx context.Context, e *packer, b *buffer, pieces []piece, turn <-chan error) (*packer, error) {
	defer b.release()
	if e == nil {
		e = p.newPacker()
	}
	err := p.encode(ctx, e, b.text, pieces)
	grown := b.oversize
	b.dropText()
	if earlier := <-turn; earlier != nil {
		return nil, earlier
	}
	var total shred.Counts
	for i, piece := range pieces {
		if piece.member != p.member {
			p.member, p.seen = piece.member, shred.Counts{Lines: piece.linesBefore}
		}
		if i == len(e.counts) {
			return nil, p.blame(err)
		}
		p.seen, total = p.seen.Plus(e.counts[i]), total.Plus(e.counts[i])
		if piece.last && p.seen.OpenArrays != 0 {
			return nil, p.blame(unpaired(p.seen.Lines))
		}
		if piece.totals != nil {
			return nil, p.blame(&InputError{Message: piece.totals.Error()})
		}
	}
	var start, end int64
	if len(p.pack.Members) == 1 && len(pieces) == 1 {
		start, end = pieces[0].offset, pieces[0].offset+int64(pieces[0].end-pieces[0].start)
	}
	if err == nil {
		err = p.out.add(total, e.encoded, start, end)
	}
	if grown {
		e = nil
	}
	return e, err
}

func (p *packing) encode(ctx context.Context, e *packer, text []byte, pieces []piece) error {
	e.Reset()
	e.counts = e.counts[:0]
	if len(pieces) == 0 {
		return nil
	}
	begun := false
	background := func() bool { return p.account.isIdle() && !p.buffers.starved() }
	return p.workers.run(ctx, background, func() (bool, error) {
		piece := pieces[len(e.counts)]
		if piece.err != nil {
			return false, piece.err
		}
		if !begun {
			if err := e.Begin(p.pack.Members[piece.member].Plan, text[:piece.end], piece.start, piece.offset, piece.constants); err != nil {
				return false, err
			}
		}
		done, err := e.Step()
		if begun = !done; err != nil || !done {
			return false, err
		}
		if e.counts = append(e.counts, e.Counts()); len(e.counts) < len(pieces) {
			return false, nil
		}
		e.encoded = encodedOf(e.Finish())
		return true, nil
	})
}

// blame names the member whose turn it is.
func (p *packing) blame(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return &MemberError{p.member, markCurable(blame(err, p.seen.Lines), *p.pack.Members[p.member].Plan)}
}
