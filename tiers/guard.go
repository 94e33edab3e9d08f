package tiers

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"slices"
	"time"
)

const (
	callDeadline = 5 * time.Second
	// Parallel uploads share a link, so each may be slow.
	slowestUpload  = 128 << 10 // bytes a second
	slowestDelete  = 30 * time.Millisecond
	readBufferSize = 128 << 10
)

var errTooSlow = errors.New("no answer in time")

func transferTime(size int64) time.Duration { return time.Duration(size/slowestUpload) * time.Second }

// guarded gives a tier deadlines and breakers. Writes and deletes have their
// own, so that a tier that is over its quota is still read, and can be trimmed.
type guarded struct {
	tier                   Tier
	deadline               time.Duration
	reads, writes, deletes breaker
}

func guard(tier Tier) *guarded { return &guarded{tier: tier, deadline: callDeadline} }

// within stops waiting for a call that cannot be interrupted, as on NFS and
// HDFS. When such a call does end, late is given its result.
func within[T any](ctx context.Context, limit time.Duration, call func() (T, error), late func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done, left := make(chan outcome), make(chan struct{})
	go func() {
		value, err := call()
		select {
		case done <- outcome{value, err}:
		case <-left:
			late(value)
		}
	}()
	defer close(left)
	timer := time.NewTimer(limit)
	defer timer.Stop()
	var none T
	select {
	case result := <-done:
		return result.value, result.err
	case <-timer.C:
		return none, errTooSlow
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func closeTier(tier Tier) {
	if closer, ok := tier.(io.Closer); ok {
		_ = closer.Close()
	}
}

func (g *guarded) Close() error {
	closeTier(g.tier)
	return nil
}

// change runs a write or a delete.
func (g *guarded) change(ctx context.Context, b *breaker, extra time.Duration, names []string, call func(context.Context) error) error {
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	if err := errors.Join(ctx.Err(), g.reads.resting()); err != nil {
		return err
	}
	if err := b.admit(); err != nil {
		return err
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	start := time.Now()
	_, err := within(ctx, g.deadline+extra, func() (struct{}, error) { return struct{}{}, call(inner) }, func(struct{}) {})
	return b.report(ctx, start, err)
}

func (g *guarded) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	return g.change(ctx, &g.writes, transferTime(size), []string{name}, func(ctx context.Context) error {
		return g.tier.Put(ctx, name, body, size)
	})
}

func (g *guarded) Create(ctx context.Context, name string, body []byte) error {
	body = bytes.Clone(body) // the call may outlast this one
	return g.change(ctx, &g.writes, transferTime(int64(len(body))), []string{name}, func(ctx context.Context) error {
		return g.tier.Create(ctx, name, body)
	})
}

func (g *guarded) Delete(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	names = slices.Clone(names) // the call may outlast this one
	return g.change(ctx, &g.deletes, time.Duration(len(names))*slowestDelete, names, func(ctx context.Context) error {
		return g.tier.Delete(ctx, names)
	})
}

// AbortStaleUploads is for the evictor. Only S3 has such uploads, and its calls heed their context.
func (g *guarded) AbortStaleUploads(ctx context.Context, olderThan time.Duration) (int, error) {
	b, ok := g.tier.(*bucket)
	if !ok {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return b.AbortStaleUploads(ctx, olderThan)
}

// List gives each file, not the whole listing, a deadline.
func (g *guarded) List(ctx context.Context, dir string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		err := errors.Join(checkName(path.Clean(dir)), ctx.Err())
		if err == nil {
			err = g.reads.admit()
		}
		if err == nil {
			err = g.list(ctx, dir, yield)
		}
		if err != nil {
			yield(Info{}, err)
		}
	}
}

func (g *guarded) list(ctx context.Context, dir string, yield func(Info, error) bool) error {
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	files := make(chan Info, 1024)
	var failure error // set before files is closed
	go func() {
		defer close(files)
		for file, err := range g.tier.List(inner, dir) {
			if failure = err; err != nil {
				return
			}
			select {
			case files <- file:
			case <-inner.Done():
				failure = inner.Err()
				return
			}
		}
	}()
	timer := time.NewTimer(g.deadline)
	defer timer.Stop()
	for first := true; ; first = false {
		start := time.Now()
		select {
		case file, more := <-files:
			if !more {
				return g.reads.report(ctx, start, failure)
			}
			if first {
				_ = g.reads.report(ctx, start, nil)
			}
			if !yield(file, nil) {
				return nil
			}
			timer.Reset(g.deadline)
		case <-timer.C:
			return g.reads.report(ctx, start, errTooSlow)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Open also reads the first bytes: HDFS opens a file without asking its DataNode.
func (g *guarded) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if err := errors.Join(checkName(name), ctx.Err()); err != nil {
		return nil, err
	}
	if err := g.reads.admit(); err != nil {
		return nil, err
	}
	size := int64(readBufferSize)
	if length >= 0 {
		size = min(size, length+1)
	}
	inner, cancel := context.WithCancel(ctx)
	r := &guardedReader{tier: g, ctx: ctx, cancel: cancel, buffer: make([]byte, size)}
	r.open = func() (io.ReadCloser, error) { return g.tier.Open(inner, name, offset, length) }
	if r.fill(); r.err != nil && r.err != io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
		err := r.err
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// guardedReader reads into a buffer of its own, since a read that it gives up on may still finish.
type guardedReader struct {
	tier   *guarded
	ctx    context.Context
	cancel context.CancelFunc
	open   func() (io.ReadCloser, error)

	body   io.ReadCloser // nil at first, and once a late read owns it
	buffer []byte
	unread []byte
	err    error
}

type readResult struct {
	body io.ReadCloser
	n    int
	end  bool
}

func (result readResult) close() {
	if result.body != nil {
		_ = result.body.Close()
	}
}

func (r *guardedReader) fill() {
	start, body := time.Now(), r.body
	result, err := within(r.ctx, r.tier.deadline, func() (_ readResult, err error) {
		if body == nil {
			if body, err = r.open(); err != nil {
				return readResult{}, err
			}
		}
		n, err := body.Read(r.buffer)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
			return readResult{body, n, true}, nil
		}
		return readResult{body, n, false}, err
	}, readResult.close)
	r.body, r.unread = result.body, r.buffer[:result.n]
	if r.err = r.tier.reads.report(r.ctx, start, err); result.end {
		r.err = io.EOF
	}
}

func (r *guardedReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.fill()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Close comes before the cancel, which would cost a finished body its connection.
func (r *guardedReader) Close() error {
	readResult{body: r.body}.close()
	r.body, r.unread, r.err = nil, nil, io.ErrClosedPipe
	r.cancel()
	return nil
}
