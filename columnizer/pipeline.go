package columnizer

import (
	"cmp"
	"context"
	"io"

	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/shred"
)

// pipeline reads groups on the caller's goroutine, runs a pass over several at once, and
// delivers them in order.
type pipeline[P shred.Pass] struct {
	*Columnizer
	dialect schema.Dialect
	size    int
	account *account
	newPass func() P
	// before sees a group's text before the pass changes it, and finish runs on
	// the worker after the pass. Either may be nil.
	before func(text []byte)
	finish func(P)
	// deliver is called for each group in turn, with its place in the text.
	deliver func(pass P, start, end int64) error

	// at and openArrays belong to the group whose turn it is.
	at         schema.Position
	openArrays int64
}

func (p *pipeline[P]) background() bool {
	return p.account.isIdle() && !p.buffers.starved()
}

// run reads text, which starts at p.at, to its end. It returns the error that comes first in the text.
func (p *pipeline[P]) run(ctx context.Context, text io.Reader) error {
	groups := groupReader{src: text, dialect: p.dialect, size: p.size, account: p.account}
	offset := p.at.Offset
	var unread error
	err := inOrder(ctx, p.groupsInFlight(p.size), func(ctx context.Context) job[P] {
		if groups.done() {
			return nil
		}
		b, err := groups.next(ctx)
		if unread = err; err != nil || len(b.text) == 0 {
			b.release()
			return nil
		}
		if p.before != nil {
			p.before(b.text)
		}
		start := offset
		offset += int64(len(b.text))
		return func(kept *P, turn <-chan error) (*P, error) { return p.process(ctx, kept, b, start, turn) }
	})
	return cmp.Or(err, blame(unread, p.at.Lines))
}

// runToEnd is run for text that ends where its source does.
func (p *pipeline[P]) runToEnd(ctx context.Context, text io.Reader) error {
	err := p.run(ctx, text)
	if err == nil && p.openArrays != 0 {
		return unpaired(p.at.Lines)
	}
	return err
}

func unpaired(lines int64) error {
	return &InputError{Line: lines + 1, Message: "the brackets around the objects do not pair up, so the file may be cut short"}
}

// process takes one group through its pass, and returns the pass if it is worth keeping.
func (p *pipeline[P]) process(ctx context.Context, kept *P, b *buffer, offset int64, turn <-chan error) (*P, error) {
	defer b.release()
	pass, started, size := kept, false, int64(len(b.text))
	err := p.workers.run(ctx, p.background, func() (bool, error) {
		if pass == nil {
			pass = new(p.newPass())
		}
		if !started {
			(*pass).Start(b.text, offset)
			started = true
		}
		done, err := (*pass).Step()
		if done && err == nil && p.finish != nil {
			p.finish(*pass)
		}
		return done, err
	})
	grown := b.oversize
	b.dropText()
	if earlier := <-turn; earlier != nil {
		return nil, earlier
	}
	if err != nil {
		return nil, blame(err, p.at.Lines)
	}
	err = p.deliver(*pass, p.at.Offset, p.at.Offset+size)
	p.at = schema.Position{Offset: p.at.Offset + size, Lines: p.at.Lines + (*pass).Counts().Lines}
	p.openArrays += (*pass).Counts().OpenArrays
	if grown {
		pass = nil
	}
	return pass, err
}
