package columnizer

import (
	"context"
	"io"

	"github.com/colcache/colcache/internal/schema"
	"github.com/colcache/colcache/internal/shred"
)

// pipeline reads groups on the caller's goroutine, runs a pass over several at once, and
// delivers them in order.
type pipeline[P shred.Pass] struct {
	*Columnizer
	dialect schema.Dialect
	size    int
	idle    func() bool // may be nil
	newPass func() P
	// before sees a group's text before the pass changes it, and finish runs on
	// the worker after the pass. Either may be nil.
	before func(text []byte)
	finish func(P)
	// deliver is called for each group in turn, with its place in the text.
	deliver func(pass P, start, end int64) error

	// at belongs to the group whose turn it is.
	at schema.Position
}

func (p *pipeline[P]) background() bool {
	return p.idle != nil && p.idle() && p.buffers.starved.Load() == 0
}

// run reads text, which starts at p.at, to its end. It returns the error that comes first in the text.
func (p *pipeline[P]) run(ctx context.Context, text io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	groups := groupReader{
		src: text, dialect: p.dialect, size: p.size, pool: p.buffers, idle: func() bool { return p.idle != nil && p.idle() },
	}
	// Each place in flight keeps its pass, once it has one, for a later group.
	places := make(chan *P, p.groupsInFlight(p.size))
	for range cap(places) {
		places <- nil
	}
	previous := make(chan error, 1)
	previous <- nil
	for !groups.done() {
		pass := <-places
		b, err := groups.next(ctx)
		if err != nil || len(b.text) == 0 {
			b.release()
			if earlier := <-previous; earlier != nil {
				return earlier
			}
			return blame(err, p.at.Lines)
		}
		if p.before != nil {
			p.before(b.text)
		}
		turn, result := previous, make(chan error, 1)
		go func() {
			pass, err := p.process(ctx, pass, b, turn)
			if err != nil {
				cancel()
			}
			result <- err
			places <- pass
		}()
		previous = result
	}
	return <-previous
}

// process takes one group through its pass, and returns the pass if it is worth keeping.
func (p *pipeline[P]) process(ctx context.Context, kept *P, b *buffer, turn <-chan error) (*P, error) {
	defer b.release()
	pass, started, size := kept, false, int64(len(b.text))
	err := p.workers.run(ctx, p.background, func() (bool, error) {
		if pass == nil {
			pass = new(p.newPass())
		}
		if !started {
			(*pass).Start(b.text)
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
	if grown {
		pass = nil
	}
	return pass, err
}
