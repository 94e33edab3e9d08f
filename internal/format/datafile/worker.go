package datafile

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/dustin/go-humanize"
)

const defaultMemory = 1 << 30

// Worker runs one short step of computation when its turn comes. A step waits for nothing.
type Worker func(step func() error) error

type (
	workerKey struct{}
	memoryKey struct{}
)

// WithWorker has the decoding, filtering and encoding that is done under the returned context run by worker.
func WithWorker(ctx context.Context, worker Worker) context.Context {
	return context.WithValue(ctx, workerKey{}, worker)
}

func workerOf(ctx context.Context) Worker {
	if worker, _ := ctx.Value(workerKey{}).(Worker); worker != nil {
		return worker
	}
	return func(step func() error) error { return step() }
}

// OnWorker runs step on ctx's worker, or at once if it has none. Steps must not nest.
func OnWorker[T any](ctx context.Context, step func() (T, error)) (result T, err error) {
	err = workerOf(ctx)(func() (err error) {
		result, err = step()
		return err
	})
	return result, err
}

// WithMemory has each read under the returned context refuse a stripe, block or column chunk that needs more than limit bytes.
func WithMemory(ctx context.Context, limit int64) context.Context {
	return context.WithValue(ctx, memoryKey{}, limit)
}

func memoryOf(ctx context.Context) int64 {
	if limit, _ := ctx.Value(memoryKey{}).(int64); limit > 0 {
		return limit
	}
	return defaultMemory
}

// limitedRoom refuses any one size that a Parquet file states, if it is beyond the limit.
type limitedRoom struct {
	memory.Allocator
	limit int64
}

func (r limitedRoom) Allocators() (pages, values memory.Allocator) { return r, r }

// groupFactor allows more than one buffer may take, since some writers make a row group of a whole large file.
const groupFactor = 3

func (r limitedRoom) StartGroup(chunkBytes int64) error {
	return within(chunkBytes, groupFactor*r.limit)
}

// Fits refuses a page, or all that is held of a row group, that is too large for ctx's memory.
func Fits(ctx context.Context, page, group int64) error {
	return cmp.Or(within(page, memoryOf(ctx)), within(group, groupFactor*memoryOf(ctx)))
}

func within(bytes, limit int64) error {
	if bytes > limit {
		return fmt.Errorf("a part of it takes %s, and --memory-limit leaves %s for it", humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(limit)))
	}
	return nil
}

func (limitedRoom) StartBatch() int64 { return batchRows }

func (r limitedRoom) Allocate(size int) []byte { return r.Reallocate(size, nil) }

func (r limitedRoom) Reallocate(size int, old []byte) []byte {
	if err := within(int64(size), r.limit); err != nil {
		panic(err)
	}
	return r.Allocator.Reallocate(size, old)
}
