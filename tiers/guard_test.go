package tiers

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"testing"
	"testing/synctest"
	"time"
)

// flaky is a directory whose calls first run a hook that heeds no context.
type flaky struct {
	Tier
	read, write func() error
	closed      chan struct{}
}

func newFlaky(t *testing.T) (*flaky, Tier) {
	dir, err := openDirectory(t.TempDir())
	must(t, err)
	must(t, WriteFile(t.Context(), dir, column(0), make([]byte, 2*readBufferSize)))
	f := &flaky{Tier: dir, read: fine, write: fine, closed: make(chan struct{}, 100)}
	return f, guard(f)
}

func fine() error { return nil }

type flakyBody struct {
	io.ReadCloser
	tier *flaky
}

func (b flakyBody) Read(p []byte) (int, error) {
	if err := b.tier.read(); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(p)
}

func (b flakyBody) Close() error {
	b.tier.closed <- struct{}{}
	return b.ReadCloser.Close()
}

func (f *flaky) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	body, err := f.Tier.Open(ctx, name, offset, length)
	return flakyBody{body, f}, err
}

func (f *flaky) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := f.write(); err != nil {
		return err
	}
	return f.Tier.Put(ctx, name, body, size)
}

func (f *flaky) List(ctx context.Context, dir string) iter.Seq2[Info, error] {
	_ = f.read()
	return f.Tier.List(ctx, dir)
}

func TestAHungTierIsLeftSkippedAndProbed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, tier := newFlaky(t)
		body, err := tier.Open(t.Context(), column(0), 0, -1)
		must(t, err)
		release := make(chan struct{})
		f.read = func() error { <-release; return nil }
		start := time.Now()
		_, err = io.ReadAll(body)
		wantError(t, err, ErrDown)
		must(t, body.Close())
		_, err = ReadFile(t.Context(), tier, column(0))
		wantError(t, err, ErrDown)
		wantError(t, WriteFile(t.Context(), tier, column(1), nil), ErrDown)
		if waited := time.Since(start); waited != callDeadline {
			t.Errorf("three calls waited %v on the fake clock", waited)
		}
		time.Sleep(firstRest)
		_, err = listed(t.Context(), tier, testEntry.Dir())
		wantError(t, err, errTooSlow)
		close(release)
		<-f.closed // the read that was left behind closes its file
		time.Sleep(longestRest)
		wantFile(t, tier, column(0), make([]byte, 2*readBufferSize))
	})
}

func TestWriteFailuresStopOnlyWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, tier := newFlaky(t)
		tries := 0
		f.write = func() error { tries++; return errors.New("over quota") }
		for range 10 {
			wantError(t, WriteFile(t.Context(), tier, column(1), nil), ErrDown)
			wantFile(t, tier, column(0), make([]byte, 2*readBufferSize))
		}
		if must(t, tier.Delete(t.Context(), []string{column(0)})); tries != quickFailures {
			t.Errorf("%d writes reached the tier", tries)
		}
		f.write = fine
		time.Sleep(firstRest)
		must(t, WriteFile(t.Context(), tier, column(1), nil))
	})
}

func TestMissesAndCancelsAreNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, tier := newFlaky(t)
		f.read = func() error { time.Sleep(2 * time.Second); return nil }
		for range 2 * quickFailures {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := ReadFile(ctx, tier, column(0))
			cancel()
			wantError(t, err, context.DeadlineExceeded)
		}
		for range 2 * quickFailures {
			_, err := ReadFile(t.Context(), tier, column(1))
			wantError(t, err, fs.ErrNotExist)
		}
		wantFile(t, tier, column(0), make([]byte, 2*readBufferSize))
	})
}
