package columnizer

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/internal/format/textio"
)

// besideWindow covers the buffers of a decoder, and the head and the text that are free.
const besideWindow = 2 << 20

// account is the memory of one reading of a source. It is taken in this order, so that no two
// readings wait for each other: room to unpack, text buffers, the overdraft. Whoever needs more of
// the first and finds none takes the overdraft, whose holder waits for nobody else.
type account struct {
	pool *buffers
	ctx  context.Context
	idle func() bool // may be nil

	// These belong to the goroutine that reads.
	window    int64
	unpacking int64 // what it holds of pool.unpacking
	started   bool  // it holds memory, and may no longer wait for room to unpack
	overdrawn bool  // until it is closed

	// holds counts the uses of the overdraft: overdrawn, and the one buffer that has turn.
	holds atomic.Int32
	turn  *semaphore.Weighted
	texts *semaphore.Weighted // its pooled buffers
}

func (p *buffers) open(ctx context.Context, idle func() bool) *account {
	return &account{pool: p, ctx: ctx, idle: idle, turn: semaphore.NewWeighted(1), texts: semaphore.NewWeighted(p.textsEach)}
}

func (a *account) close() {
	if a.pool.unpacking.Release(a.unpacking); a.overdrawn {
		a.releaseOverdraft()
	}
}

func (a *account) isIdle() bool { return a.idle != nil && a.idle() }

// wait makes background work hurry for as long as somebody awaits this reading.
func (a *account) wait(ctx context.Context, memory *semaphore.Weighted, weight int64) error {
	if a.started = true; memory.TryAcquire(weight) {
		return nil
	}
	a.pool.waiting.Store(a, nil)
	defer a.pool.waiting.Delete(a)
	return memory.Acquire(ctx, weight)
}

// unpack is a textio.Reserve.
func (a *account) unpack(window int64) error {
	if most := a.pool.mostWindow; window > most {
		return &textio.Error{Message: fmt.Sprintf("its compression needs a window of %s, and --memory-limit leaves %s for one",
			humanize.IBytes(uint64(window)), humanize.IBytes(uint64(most)))}
	}
	more := window - a.window
	if a.window == 0 {
		more += besideWindow
	}
	a.window = window
	return a.reserve(more)
}

// unpackInTurn is unpack for sources that are read one after another.
func (a *account) unpackInTurn(window int64) error {
	if window <= a.window {
		return nil
	}
	return a.unpack(window)
}

// reserve counts bytes until the account is closed.
func (a *account) reserve(bytes int64) (err error) {
	p := a.pool
	fits := a.unpacking+bytes <= p.unpackingSize*2/3
	switch {
	case a.overdrawn:
	case fits && !a.started:
		if err = a.wait(a.ctx, p.unpacking, bytes); err == nil {
			a.unpacking += bytes
		}
	case fits && p.unpacking.TryAcquire(bytes):
		a.unpacking += bytes
	default:
		err = a.holdOverdraft(a.ctx)
		a.overdrawn = err == nil
	}
	if err == nil {
		p.makeWay(bytes)
	}
	return err
}

func (a *account) holdOverdraft(ctx context.Context) error {
	if a.holds.Add(1) > 1 {
		return nil
	}
	err := a.wait(ctx, a.pool.overdraft, 1)
	if err != nil {
		a.holds.Add(-1)
	}
	return err
}

func (a *account) releaseOverdraft() {
	if a.holds.Add(-1) == 0 {
		a.pool.overdraft.Release(1)
	}
}

// makeWay comes before an allocation so large that the last one like it must be gone first.
func (p *buffers) makeWay(bytes int64) {
	if bytes > p.mostWindow/4 {
		debug.FreeOSMemory()
	}
}
