package s3front

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// buffers bound the memory of the answers that are being sent. A few are large enough for
// a whole column chunk, which is what engines ask for, and which costs least in one read.
type buffers struct{ small, large *bufferPool }

func newBuffers() buffers {
	return buffers{small: newBufferPool(512, 128<<10), large: newBufferPool(8, 4<<20)}
}

// take never waits for a large buffer. release must follow, even after an error.
func (b buffers) take(ctx context.Context, answerBytes int64) (buffer []byte, release func(), err error) {
	pool := b.large
	if answerBytes <= b.small.size || !pool.turns.TryAcquire(1) {
		pool = b.small
		if err := pool.turns.Acquire(ctx, 1); err != nil {
			return nil, func() {}, err
		}
	}
	taken := pool.free.Get().(*[]byte)
	return *taken, func() {
		pool.free.Put(taken)
		pool.turns.Release(1)
	}, nil
}

type bufferPool struct {
	size  int64
	turns *semaphore.Weighted
	free  sync.Pool
}

func newBufferPool(count, size int64) *bufferPool {
	return &bufferPool{size, semaphore.NewWeighted(count), sync.Pool{New: func() any { return new(make([]byte, size)) }}}
}
