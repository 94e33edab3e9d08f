// Package writeback turns file writes into whole-object uploads. A file that is
// open for writing is a draft on local disk, seen by this mount alone until it is published.
package writeback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/colcache/colcache/internal/objstore"
)

var (
	// ErrNotEmpty means that a directory still has entries.
	ErrNotEmpty = errors.New("the directory is not empty")
	// ErrGone means that a draft was finished; looking its name up again finds the object.
	ErrGone = errors.New("the file is no longer being written")
)

const (
	// A directory without a marker would vanish with its last file, in the middle of an rm -r.
	emptiedFor  = 10 * time.Minute
	maxEmptied  = 10_000
	unopenedFor = 2 * time.Second
)

// Store is a store that can copy an object without downloading it.
type Store interface {
	objstore.Store
	Copy(ctx context.Context, from objstore.Object, to string, options objstore.PutOptions) (objstore.Object, error)
}

// Options configures a Writer.
type Options struct {
	Store      Store
	StagingDir string
	// Protected are key prefixes that no write may touch.
	Protected []string
}

// Observer hears of every change to the store.
type Observer interface {
	// Changed is called after key was, or may have been, written or deleted.
	Changed(key string)
	// Published is called when a file is complete under its name.
	Published(object objstore.Object)
}

// Writer is safe for concurrent use. Lock order: a draft's mu, then the writer's.
type Writer struct {
	Options
	observer Observer
	emptied  *expirable.LRU[string, struct{}]
	lastID   atomic.Uint64
	// conditions is what the store did with a conditional write that had to fail.
	conditions atomic.Int32

	mu     sync.Mutex // guards drafts
	drafts map[string]*Draft
}

const (
	conditionsUnknown = iota
	conditionsHonoured
	conditionsIgnored
)

// New makes a writer.
func New(options Options, observer Observer) *Writer {
	return &Writer{
		Options: options, observer: observer, drafts: map[string]*Draft{},
		emptied: expirable.NewLRU[string, struct{}](maxEmptied, nil, emptiedFor),
	}
}

// Draft gives the draft at key, or nil.
func (w *Writer) Draft(key string) *Draft {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drafts[key]
}

// DraftsBelow gives the drafts at any depth below dir, by key.
func (w *Writer) DraftsBelow(dir string) map[string]*Draft {
	w.mu.Lock()
	defer w.mu.Unlock()
	below := map[string]*Draft{}
	for key, draft := range w.drafts {
		if strings.HasPrefix(key, prefixOf(dir)) {
			below[key] = draft
		}
	}
	return below
}

// Emptied reports whether dir exists only because this mount took its last file away.
func (w *Writer) Emptied(dir string) bool {
	_, ok := w.emptied.Peek(dir)
	return ok
}

// EmptiedIn gives such directories directly in dir.
func (w *Writer) EmptiedIn(dir string) (dirs []string) {
	for _, key := range w.emptied.Keys() {
		if path.Join(dir, path.Base(key)) == key {
			dirs = append(dirs, key)
		}
	}
	return dirs
}

func (w *Writer) keepParents(key string) {
	for dir := path.Dir(key); dir != "."; dir = path.Dir(dir) {
		w.emptied.Add(dir, struct{}{})
	}
}

func prefixOf(dir string) string {
	if dir == "" {
		return ""
	}
	return dir + "/"
}

// permit refuses keys inside, or directories around, a protected prefix.
func (w *Writer) permit(keys ...string) error {
	for _, key := range keys {
		for _, protected := range w.Protected {
			protected = prefixOf(strings.TrimSuffix(protected, "/"))
			if strings.HasPrefix(key+"/", protected) || strings.HasPrefix(protected, key+"/") {
				return fmt.Errorf("%s holds a cache: %w", protected, fs.ErrPermission)
			}
		}
	}
	return nil
}

// stage makes a file that no crash can leave behind.
func (w *Writer) stage() (*os.File, error) {
	file, err := os.CreateTemp(w.StagingDir, ".draft-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (w *Writer) download(ctx context.Context, object objstore.Object, to *os.File) error {
	if object.Size == 0 {
		return nil
	}
	body, err := w.Store.Get(ctx, object.Key, objstore.Range{Length: object.Size, ETag: object.ETag})
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(to, 0), body)
	return errors.Join(err, body.Close())
}

func (w *Writer) put(ctx context.Context, key string, body io.ReaderAt, size int64, ifAbsent bool) (objstore.Object, error) {
	defer w.observer.Changed(key)
	if ifAbsent {
		if err := w.checkConditions(ctx, key); err != nil {
			return objstore.Object{}, err
		}
	}
	return w.Store.Put(ctx, key, body, size, objstore.PutOptions{IfAbsent: ifAbsent})
}

// checkConditions finds out, once, whether the store honours If-None-Match.
// One that ignores it would let two writers both win a commit.
func (w *Writer) checkConditions(ctx context.Context, beside string) error {
	if w.conditions.Load() == conditionsUnknown {
		probe := path.Join(path.Dir(beside), fmt.Sprintf(".colcache-probe-%d-%d", time.Now().UnixNano(), w.lastID.Add(1)))
		put := func() error {
			_, err := w.Store.Put(ctx, probe, strings.NewReader(""), 0, objstore.PutOptions{IfAbsent: true})
			return err
		}
		if err := put(); err != nil {
			return err
		}
		second := put()
		if err := w.Store.Delete(ctx, []string{probe}); err != nil {
			return err
		}
		switch {
		case second == nil:
			w.conditions.Store(conditionsIgnored)
		case errors.Is(second, fs.ErrExist):
			w.conditions.Store(conditionsHonoured)
		default:
			return second
		}
	}
	if w.conditions.Load() == conditionsIgnored {
		return objstore.ErrConditionsUnsupported
	}
	return nil
}

func (w *Writer) delete(ctx context.Context, keys ...string) error {
	err := w.Store.Delete(ctx, keys)
	for _, key := range keys {
		w.observer.Changed(key)
	}
	return err
}
