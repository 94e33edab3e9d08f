package columnizer

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/schema"
)

const (
	readBytes = 256 << 10 // read at a time, so that text is still in the cache when it is cut
	// Text starts in a small buffer, which grows up to freeBytes without asking the budget.
	firstBytes = 16 << 10
	freeBytes  = 4 << 20
	// slackBytes lets a group's last record end in the group's buffer.
	slackBytes = 1 << 20
	keepFor    = 10 * time.Second
)

// buffers lends memory for text, and for the decoders and long heads of sources.
type buffers struct {
	budget, unpacking   *semaphore.Weighted
	size, unpackingSize int64
	// overdraft is held by the one reading that a long record or a large window has taken past those.
	overdraft  *semaphore.Weighted
	mostWindow int64
	// textsEach bounds one reading's pooled buffers. Filling one takes a CPU as parsing
	// one does, so more than there are workers would only be fresh memory to pay for.
	textsEach int64
	waiting   sync.Map // each *account that waits for memory

	mu     sync.Mutex // guards free and expiry
	free   [][]byte
	expiry *time.Timer
}

func newBuffers(workers int, text, unpacking, mostWindow int64, overdraft *semaphore.Weighted) *buffers {
	return &buffers{
		budget: semaphore.NewWeighted(text), size: text, unpacking: semaphore.NewWeighted(unpacking), unpackingSize: unpacking,
		overdraft: cmp.Or(overdraft, semaphore.NewWeighted(1)), mostWindow: mostWindow, textsEach: int64(max(2, workers)),
	}
}

// starved reports whether a call that somebody awaits is waiting for memory.
func (p *buffers) starved() bool {
	for key := range p.waiting.Range {
		if a, ok := key.(*account); ok && !a.isIdle() {
			return true
		}
	}
	return false
}

// buffer is text with csvscan.Padding to spare.
type buffer struct {
	text    []byte
	account *account
	// share is the group size, weight what it holds of the budget.
	share  int
	weight int64
	// overdrawn says that it holds its account's turn and the overdraft.
	pooled, overdrawn, oversize bool
}

func (b *buffer) room() int { return cap(b.text) - csvscan.Padding - len(b.text) }

func (b *buffer) moveTo(larger []byte) { b.text = append(larger[:0], b.text...) }

// grow makes more room, up to a group's. A large source skips the small sizes.
func (b *buffer) grow(ctx context.Context, large bool) error {
	a, pool, full, free := b.account, b.account.pool, b.share+slackBytes, freeBytes
	if a.window > 0 {
		free = freeBytes / 4 // the size of the source does not bound this text
	}
	if size := max(4*len(b.text), firstBytes); size <= min(free, full) && !large {
		b.moveTo(make([]byte, size+csvscan.Padding))
		return nil
	}
	if err := a.texts.Acquire(ctx, 1); err != nil {
		return err
	}
	if err := b.takeShare(ctx); err != nil {
		a.texts.Release(1)
		return err
	}
	b.pooled = true
	b.moveTo(pool.take(full + csvscan.Padding))
	return nil
}

func (b *buffer) takeShare(ctx context.Context) error {
	a := b.account
	if a.overdrawn {
		return b.overdraw(ctx)
	}
	weight := min(int64(b.share), a.pool.size)
	err := a.wait(ctx, a.pool.budget, weight)
	if err == nil {
		b.weight = weight
	}
	return err
}

// stretch makes room for a long record to end.
func (b *buffer) stretch(ctx context.Context, size int) error {
	if err := b.overdraw(ctx); err != nil {
		return err
	}
	pool, pooled := b.account.pool, b.text
	b.oversize = true
	pool.makeWay(schema.MaxRecordBytes)
	b.moveTo(make([]byte, size+csvscan.Padding))
	if b.weight > 0 {
		pool.give(pooled)
	} else {
		pool.makeWay(schema.MaxRecordBytes)
	}
	return nil
}

func (b *buffer) overdraw(ctx context.Context) error {
	a := b.account
	if b.overdrawn {
		return nil
	}
	if err := a.wait(ctx, a.turn, 1); err != nil {
		return err
	}
	err := a.holdOverdraft(ctx)
	if b.overdrawn = err == nil; !b.overdrawn {
		a.turn.Release(1)
	}
	return err
}

// dropText gives up the text, and keeps the budget for what was made of it.
func (b *buffer) dropText() {
	if b.pooled && !b.oversize {
		b.account.pool.give(b.text)
	}
	if b.pooled {
		b.account.texts.Release(1)
	}
	if b.overdrawn {
		b.account.releaseOverdraft()
		b.account.turn.Release(1)
	}
	b.text, b.pooled, b.overdrawn, b.oversize = nil, false, false, false
}

func (b *buffer) release() {
	b.dropText()
	b.account.pool.budget.Release(b.weight)
	b.weight = 0
}

func (p *buffers) take(size int) []byte {
	p.mu.Lock()
	var text []byte
	if i := slices.IndexFunc(p.free, func(b []byte) bool { return cap(b) == size }); i >= 0 {
		text = p.free[i]
		p.free = slices.Delete(p.free, i, i+1)
	} else {
		p.free = nil // they are of another size, and must not add to this one
	}
	p.mu.Unlock()
	if text == nil {
		text = make([]byte, size)
		adviseHugePages(text)
	}
	return text
}

// give keeps a buffer until the pool has been quiet for a while.
func (p *buffers) give(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, text)
	if p.expiry != nil {
		p.expiry.Reset(keepFor)
		return
	}
	p.expiry = time.AfterFunc(keepFor, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.free = nil
	})
}
