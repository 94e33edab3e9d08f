package policy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/evictor"
	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view"
	"github.com/colcache/colcache/internal/view/laketree"
)

const (
	parallelFiles = 16
	// A poll rests this many times as long as its listing took, so that a large table is not listed without pause.
	restPerListing = 4
	// retryAfter is how long a file that failed is left alone.
	retryAfter = time.Minute
)

// Keeper watches the tables that have a policy. Its zero value has none, and is safe for concurrent use.
type Keeper struct {
	watches atomic.Pointer[[]*watch]

	mu   sync.Mutex // guards stop
	stop context.CancelFunc
}

// watch is one policy at work.
type watch struct {
	Policy
	view   *view.View
	owners atomic.Pointer[map[string]bool] // of the cached files of its last listing
	listed chan struct{}                   // closed after its first
	// due says when each file, by version, is tried again. That of a converted one is the zero time.
	due map[string]time.Time
}

// Apply replaces the policies, until the view's life ends.
func (k *Keeper) Apply(v *view.View, policies []Policy) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stop != nil {
		k.stop()
	}
	var ctx context.Context
	ctx, k.stop = context.WithCancel(v.Life)
	var watches []*watch
	for _, p := range policies {
		if p.rank() == evictor.Ordinary && !on(p.KeepWarm) {
			continue
		}
		w := &watch{Policy: p, view: v, listed: make(chan struct{})}
		// What was pinned stays so until the new listing is in.
		for _, old := range k.current() {
			if old.Path == p.Path {
				w.owners.Store(old.owners.Load())
			}
		}
		watches = append(watches, w)
		flight.Go(v.Life, func() { w.run(ctx) })
	}
	k.watches.Store(&watches)
}

func (k *Keeper) current() []*watch {
	if watches := k.watches.Load(); watches != nil {
		return *watches
	}
	return nil
}

// Rank is an evictor.Ranks. The first policy that ranks a file decides.
func (k *Keeper) Rank(owner string) evictor.Rank {
	for _, w := range k.current() {
		if owners := w.owners.Load(); owners != nil && (*owners)[owner] && w.rank() != evictor.Ordinary {
			return w.rank()
		}
	}
	return evictor.Ordinary
}

// AwaitRanks returns once each table has been listed, or has failed to be.
func (k *Keeper) AwaitRanks(ctx context.Context) {
	for _, w := range k.current() {
		select {
		case <-w.listed:
		case <-ctx.Done():
		}
	}
}

func (w *watch) run(ctx context.Context) {
	listed := sync.OnceFunc(func() { close(w.listed) })
	defer listed()
	for ctx.Err() == nil {
		began := time.Now()
		files := w.list(ctx)
		next := time.After(max(w.interval()-time.Since(began), restPerListing*time.Since(began)))
		if listed(); on(w.KeepWarm) {
			w.warm(ctx, files)
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

func (w *watch) list(ctx context.Context) []view.Node {
	p := w.Policy
	if w.isLakeTable(ctx, p.dir()) {
		p.Path = path.Join(laketree.Root, p.dir())
	}
	files, err := w.view.FilesAt(ctx, p.dir())
	// What a writer has not committed is about to be renamed.
	files = slices.DeleteFunc(files, func(file view.Node) bool {
		return file.Content == nil || !p.covers(file) || table.Hidden(file.Path[len(p.dir()):])
	})
	owners := map[string]bool{}
	if err != nil {
		w.view.NoteFailure(w.Path, fmt.Errorf("its rule cannot be applied: %w", err))
		if known := w.owners.Load(); known != nil {
			maps.Copy(owners, *known)
		}
	}
	if w.rank() != evictor.Ordinary {
		for _, file := range files {
			for _, owner := range w.view.Owners(file) {
				owners[owner] = true
			}
		}
		w.owners.Store(&owners)
	}
	return files
}

// isLakeTable goes by the view that only a lake table lists.
func (w *watch) isLakeTable(ctx context.Context, dir string) bool {
	if strings.HasPrefix(dir, "@") {
		return false
	}
	page, err := w.view.List(ctx, path.Join(laketree.Root, dir), "")
	if err != nil || page.Len != 1 || path.Base(page.At(0).Path) != laketree.Current {
		return false
	}
	_, err = w.view.Lookup(ctx, path.Join(dir, laketree.Current))
	return errors.Is(err, fs.ErrNotExist)
}

// warm converts the files that it has not seen to yet, newest first.
func (w *watch) warm(ctx context.Context, files []view.Node) {
	slices.SortStableFunc(files, func(a, b view.Node) int { return b.Modified.Compare(a.Modified) })
	var mu sync.Mutex // guards due
	due := map[string]time.Time{}
	var work errgroup.Group
	work.SetLimit(parallelFiles)
	for _, file := range files {
		work.Go(func() error {
			version, next := w.warmFile(ctx, file)
			mu.Lock()
			defer mu.Unlock()
			due[version] = next
			return nil
		})
	}
	_ = work.Wait()
	w.due = due
}

func (w *watch) warmFile(ctx context.Context, file view.Node) (version string, next time.Time) {
	rows, err := file.Content.Rows(ctx)
	if rows == nil || err != nil {
		return "", next
	}
	// A lake table's files have no time of their own.
	if _, isText := rows.Scope(); isText && w.WarmWithin.Duration > 0 && time.Since(file.Modified) > w.WarmWithin.Duration {
		return "", next
	}
	if version, err = rows.Version(ctx); err == nil {
		if next, seen := w.due[version]; seen && (next.IsZero() || time.Now().Before(next)) {
			return version, next
		}
		// Convert waits for whichever node has the lease, but leaves a lake table's merges and a Parquet
		// file's bytes to Prefetch. For any other source, that would download its own bytes to every node.
		if err = rows.Convert(ctx); err == nil && table.IsParquet(file.Path) {
			err = file.Content.Prefetch(ctx, "")
		}
	}
	if err == nil {
		return version, time.Time{}
	}
	if !errors.Is(err, colstore.ErrElsewhere) {
		w.view.NoteFailure(file.Source, err)
	}
	return version, time.Now().Add(retryAfter)
}
