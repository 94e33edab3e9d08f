package writeback

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/objstore"
)

const parallelCopies = 32

// Unlink deletes a file.
func (w *Writer) Unlink(ctx context.Context, key string) error {
	if err := w.permit(key); err != nil {
		return err
	}
	w.detach(key)
	w.keepParents(key)
	return w.delete(ctx, key)
}

// Mkdir writes a directory marker, so that other mounts see the directory while it is empty.
func (w *Writer) Mkdir(ctx context.Context, dir string) error {
	if err := w.permit(dir); err != nil {
		return err
	}
	_, err := w.put(ctx, dir+"/", strings.NewReader(""), 0, false)
	return err
}

// Rmdir deletes an empty directory.
func (w *Writer) Rmdir(ctx context.Context, dir string) error {
	if err := w.permit(dir); err != nil {
		return err
	}
	if err := w.requireEmpty(ctx, dir); err != nil {
		return err
	}
	w.forgetDir(dir)
	return w.delete(ctx, dir+"/")
}

func (w *Writer) forgetDir(dir string) {
	for _, key := range w.emptied.Keys() {
		if strings.HasPrefix(key+"/", dir+"/") {
			w.emptied.Remove(key)
		}
	}
	w.keepParents(dir)
}

func (w *Writer) requireEmpty(ctx context.Context, dir string) error {
	if len(w.DraftsBelow(dir)) > 0 {
		return ErrNotEmpty
	}
	for page, err := range objstore.Walk(ctx, w.Store, objstore.ListQuery{Prefix: dir + "/", Limit: 2}) {
		if err != nil {
			return err
		}
		if len(page.Prefixes) > 0 || slices.ContainsFunc(page.Objects, func(o objstore.Object) bool { return o.Key != dir+"/" }) {
			// Another mount may have filled it, and the caller is about to look.
			w.observer.Changed(dir + "/")
			return ErrNotEmpty
		}
	}
	return nil
}

// Link copies a file to a name that must not exist, in one conditional write.
func (w *Writer) Link(ctx context.Context, from, to string) error {
	return w.transfer(ctx, from, to, true, false)
}

// Rename moves a file: the new name appears whole, and then the old one goes.
func (w *Writer) Rename(ctx context.Context, from, to string, noReplace bool) error {
	if err := w.transfer(ctx, from, to, noReplace, true); err != nil {
		return err
	}
	w.keepParents(from)
	return w.delete(ctx, from)
}

// transfer gives to the bytes of from. With move, a draft of from becomes one of to.
func (w *Writer) transfer(ctx context.Context, from, to string, ifAbsent, move bool) error {
	if err := w.permit(from, to); err != nil {
		return err
	}
	if !ifAbsent {
		w.detach(to)
	} else if w.Draft(to) != nil {
		return fs.ErrExist
	}
	if d := w.Draft(from); d != nil {
		if done, err := d.transfer(ctx, from, to, ifAbsent, move); done {
			return err
		}
	}
	object, err := w.Store.Head(ctx, from)
	if err != nil {
		w.observer.Changed(from)
		return err
	}
	return w.copy(ctx, object, to, ifAbsent)
}

// transfer reports false when the draft is no longer the file at from.
func (d *Draft) transfer(ctx context.Context, from, to string, ifAbsent, move bool) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.key != from {
		return false, nil
	}
	object, err := d.upload(ctx, to, ifAbsent)
	switch {
	case err == nil && move:
		d.moveTo(to)
		d.dirty, d.claimed, d.refused, d.published = false, false, false, &object
	case err == nil:
		d.writer.observer.Published(object)
	}
	return true, err
}

func (w *Writer) copy(ctx context.Context, object objstore.Object, to string, ifAbsent bool) error {
	copied, err := w.copyObject(ctx, object, to, ifAbsent)
	if err == nil {
		w.observer.Published(copied)
	}
	return err
}

func (w *Writer) copyObject(ctx context.Context, object objstore.Object, to string, ifAbsent bool) (objstore.Object, error) {
	if !ifAbsent {
		defer w.observer.Changed(to)
		return w.Store.Copy(ctx, objstore.Object{Key: object.Key}, to, objstore.PutOptions{})
	}
	// Stores that honour If-None-Match on a PUT may still ignore it on a copy.
	file, err := w.stage()
	if err != nil {
		return objstore.Object{}, err
	}
	defer func() { _ = file.Close() }()
	if err := w.download(ctx, object, file); err != nil {
		return objstore.Object{}, err
	}
	return w.put(ctx, to, file, object.Size, true)
}

// RenameDir copies everything below from, and deletes it only once all copies
// exist. It is not atomic, but a failure loses nothing.
func (w *Writer) RenameDir(ctx context.Context, from, to string, noReplace bool) error {
	if err := w.permit(from, to); err != nil {
		return err
	}
	if err := w.requireEmpty(ctx, to); err != nil {
		return err
	}
	files := map[string]objstore.Object{}
	dirs, err := w.collect(ctx, from, files)
	if err != nil {
		return err
	}
	drafts := w.DraftsBelow(from)
	for key := range drafts {
		files[key] = objstore.Object{Key: key}
	}
	copies, copyCtx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelCopies)
	for key, object := range files {
		target := to + strings.TrimPrefix(key, from)
		copies.Go(func() error {
			if drafts[key] != nil {
				return w.transfer(copyCtx, key, target, noReplace, true)
			}
			return w.copy(copyCtx, object, target, noReplace)
		})
	}
	for _, dir := range dirs {
		copies.Go(func() error { return w.Mkdir(copyCtx, to+strings.TrimPrefix(dir, from)) })
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	w.forgetDir(from)
	err = w.delete(ctx, slices.Collect(maps.Keys(files))...)
	for _, dir := range dirs {
		// One at a time, deepest first: some stores keep real directories.
		err = errors.Join(err, w.delete(ctx, dir+"/"))
	}
	return err
}

// collect adds the files below dir, and gives its directories, deepest first and dir last.
func (w *Writer) collect(ctx context.Context, dir string, files map[string]objstore.Object) ([]string, error) {
	var dirs []string
	for page, err := range objstore.Walk(ctx, w.Store, objstore.ListQuery{Prefix: dir + "/"}) {
		if err != nil {
			return nil, err
		}
		for _, object := range page.Objects {
			if object.Key != dir+"/" {
				files[object.Key] = object
			}
		}
		for _, prefix := range page.Prefixes {
			below, err := w.collect(ctx, strings.TrimSuffix(prefix, "/"), files)
			if err != nil {
				return nil, err
			}
			dirs = append(dirs, below...)
		}
	}
	return append(dirs, dir), nil
}
