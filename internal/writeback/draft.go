package writeback

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colcache/colcache/internal/objstore"
)

// Draft is a file that is open for writing.
type Draft struct {
	ID       uint64
	writer   *Writer
	size     atomic.Int64
	modified atomic.Int64 // Unix nanoseconds

	mu   sync.Mutex // guards all below, and is held through an upload
	key  string     // "" once unlinked or finished
	file *os.File
	// base is the object whose bytes the draft has, until they are needed and downloaded.
	base             *objstore.Object
	writers, readers int
	reservedUntil    time.Time
	dirty            bool
	// claimed means that an empty object holds the name for an exclusive create.
	claimed bool
	// refused means that the writer was told of a failed upload, so none may follow unasked.
	refused bool
	// broken is a failed local write. The draft has a hole, and is never published.
	broken    error
	published *objstore.Object
}

// Create starts an empty file, opened once for writing. An exclusive create
// claims the name at once with a conditional write, since programs that rely on
// one do not all check what close returns.
func (w *Writer) Create(ctx context.Context, key string, exclusive bool) (*Draft, error) {
	if err := w.permit(key); err != nil {
		return nil, err
	}
	d, err := w.newDraft(key)
	if err != nil {
		return nil, err
	}
	d.writers, d.dirty, d.claimed = 1, !exclusive, exclusive
	if exclusive {
		_, err = w.put(ctx, key, strings.NewReader(""), 0, true)
	}
	if err == nil && w.register(d) != d {
		err = fs.ErrExist
	}
	if err != nil {
		return nil, errors.Join(err, d.file.Close())
	}
	return d, nil
}

// Edit sees to it that a draft stands at key for the writer that is about to
// open it. One that nobody opens is dropped again.
func (w *Writer) Edit(ctx context.Context, key string) error {
	if err := w.permit(key); err != nil {
		return err
	}
	for {
		if d := w.Draft(key); d != nil && d.reserve() {
			return nil
		}
		object, err := w.Store.Head(ctx, key)
		if err != nil {
			w.observer.Changed(key)
			return err
		}
		d, err := w.newDraft(key)
		if err != nil {
			return err
		}
		d.base = &object
		d.size.Store(object.Size)
		d.modified.Store(object.Modified.UnixNano())
		if w.register(d) != d {
			_ = d.file.Close()
		}
	}
}

// reserve keeps the draft until its next open, and reports false if it is finished already.
func (d *Draft) reserve() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.key == "" {
		return false
	}
	d.reservedUntil = time.Now().Add(unopenedFor)
	time.AfterFunc(unopenedFor, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.retireIfIdle()
	})
	return true
}

func (w *Writer) newDraft(key string) (*Draft, error) {
	file, err := w.stage()
	if err != nil {
		return nil, err
	}
	d := &Draft{ID: w.lastID.Add(1), writer: w, key: key, file: file}
	d.modified.Store(time.Now().UnixNano())
	return d, nil
}

// register gives the draft that has d's key afterwards.
func (w *Writer) register(d *Draft) *Draft {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.drafts[d.key] == nil {
		w.drafts[d.key] = d
	}
	return w.drafts[d.key]
}

// moveTo gives the draft another key, or with "" none. d.mu is held.
func (d *Draft) moveTo(key string) {
	w := d.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.drafts[d.key] == d {
		delete(w.drafts, d.key)
	}
	if d.key = key; key != "" {
		w.drafts[key] = d
	}
}

// Size is the file's length now.
func (d *Draft) Size() int64 { return d.size.Load() }

// Modified is the time of the last write.
func (d *Draft) Modified() time.Time { return time.Unix(0, d.modified.Load()) }

// Open adds a handle, which Close ends.
func (d *Draft) Open(write bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.key == "":
		return ErrGone
	case write:
		d.writers++
		d.reservedUntil = time.Time{}
	default:
		d.readers++
	}
	return nil
}

// Close ends a handle. The last writer's Close publishes what no Publish has,
// such as pages written through a mapping.
func (d *Draft) Close(ctx context.Context, write bool) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !write {
		d.readers--
	} else if d.writers--; d.writers == 0 && d.key != "" {
		if !d.refused && d.broken == nil {
			err = d.publish(ctx)
		}
		if d.dirty && d.claimed {
			err = errors.Join(err, d.writer.delete(ctx, d.key))
		}
		if d.dirty {
			// What failed must not come back with the next writer's bytes.
			d.moveTo("")
		}
	}
	d.retireIfIdle()
	return err
}

func (d *Draft) retireIfIdle() {
	if d.writers > 0 || time.Now().Before(d.reservedUntil) {
		return
	}
	if d.key != "" && d.published != nil {
		d.writer.observer.Published(*d.published)
	}
	d.moveTo("")
	if d.readers == 0 {
		// It is unlinked and fully read, so closing it can lose nothing.
		_ = d.file.Close()
	}
}

func (d *Draft) load(ctx context.Context) error {
	if d.base == nil {
		return nil
	}
	if err := d.writer.download(ctx, *d.base, d.file); err != nil {
		return err
	}
	d.base = nil
	return nil
}

// ReadAt is short only at the end of the file.
func (d *Draft) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.load(ctx); err != nil {
		return 0, err
	}
	n, err := d.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

// WriteAt changes the draft, not the store.
func (d *Draft) WriteAt(ctx context.Context, p []byte, offset int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.change(ctx, max(d.Size(), offset+int64(len(p))), func() error {
		_, err := d.file.WriteAt(p, offset)
		return err
	})
}

// Truncate sets the length. With no writer to close the file, it also publishes.
func (d *Draft) Truncate(ctx context.Context, size int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.key == "" && d.writers == 0 {
		return ErrGone
	}
	if size == 0 {
		d.base = nil
	}
	err := d.change(ctx, size, func() error { return d.file.Truncate(size) })
	if err == nil && d.writers == 0 {
		err = d.publish(ctx)
	}
	d.reservedUntil = time.Time{}
	d.retireIfIdle()
	return err
}

func (d *Draft) change(ctx context.Context, size int64, apply func() error) error {
	d.dirty = true
	if d.broken == nil {
		d.broken = d.load(ctx)
	}
	if d.broken == nil {
		d.broken = apply()
	}
	if d.broken == nil {
		d.size.Store(size)
		d.modified.Store(time.Now().UnixNano())
	}
	return d.broken
}

// Publish returns when the store has the draft as it is now. On failure the store keeps what it had.
func (d *Draft) Publish(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.publish(ctx)
}

func (d *Draft) publish(ctx context.Context) error {
	if !d.dirty || d.key == "" {
		return nil
	}
	object, err := d.upload(ctx, d.key, false)
	if d.refused = err != nil; err == nil {
		d.dirty, d.claimed, d.published = false, false, &object
	}
	return err
}

func (d *Draft) upload(ctx context.Context, key string, ifAbsent bool) (objstore.Object, error) {
	if d.broken != nil {
		return objstore.Object{}, d.broken
	}
	if err := d.load(ctx); err != nil {
		return objstore.Object{}, err
	}
	return d.writer.put(ctx, key, d.file, d.Size(), ifAbsent)
}

// detach takes the draft's name away, as unlink does. Its handles work on, and publish nothing.
func (w *Writer) detach(key string) {
	if d := w.Draft(key); d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.key == key {
			d.moveTo("")
		}
	}
}
