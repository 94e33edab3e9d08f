package s3front

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/colcache/colcache/internal/view"
)

var (
	errShortRead = errors.New("the file ended before its size")
	errDraft     = errors.New("the file is being written")
)

// validPath refuses what could lead out of the view, such as "..".
func validPath(path string) bool {
	return path != "." && fs.ValidPath(strings.ToValidUTF8(path, "?")) && !strings.Contains(path, "\x00")
}

// etagOf looks like that of an upload in parts, so that no client takes it for the MD5 of the bytes.
func etagOf(node view.Node) string { return `"` + node.Version + `-1"` }

// modified has no more precision than a header does.
func modified(node view.Node) time.Time { return node.Modified.UTC().Truncate(time.Second) }

func (x *exchange) object(key string) error {
	err := x.currentObject(key)
	if errors.Is(err, view.ErrStale) && x.begun == 0 {
		return x.currentObject(key)
	}
	return err
}

func (x *exchange) currentObject(key string) error {
	if !validPath(key) {
		return errNoSuchKey
	}
	node, err := x.view.Lookup(x.r.Context(), key)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && node.Dir:
		return errNoSuchKey
	case err != nil:
		return err
	case node.Content == nil:
		return errDraft
	}
	if unchanged, err := preconditions(x.r.Header, node); err != nil {
		return err
	} else if unchanged {
		x.w.Header().Set("ETag", etagOf(node))
		x.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	wanted, ok := spanOf(x.r.Header, node)
	if !ok {
		x.w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", node.Size))
		return &s3Error{http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "the range lies beyond the end of the file"}
	}
	if x.r.Method == http.MethodHead {
		return x.head(node, wanted)
	}
	return x.get(node, wanted)
}

// head never converts. For DuckDB it may be all that a query asks of a file, so it counts as opening it.
func (x *exchange) head(node view.Node, wanted span) error {
	if typed, ok := node.Content.(view.Typed); ok && x.client.duckDB {
		done, err := x.visiting(node, func(visit *view.Visit) error {
			err := typed.Meet(x.r.Context(), visit)
			x.view.NoteFailure(node.Source, err)
			return err
		})
		defer done()
		if err != nil {
			return err
		}
	}
	x.beginObject(node, wanted)
	return nil
}

// get reads the first piece before it claims success, since a later failure can only break the connection.
func (x *exchange) get(node view.Node, wanted span) error {
	ctx, release := x.r.Context(), func() {}
	defer func() { release() }()
	var file view.File
	var buffer, data []byte
	read := func(offset int64) error {
		if data = buffer[:min(int64(len(buffer)), wanted.end-offset)]; len(data) == 0 {
			return nil
		}
		n, err := file.ReadAt(ctx, data, offset)
		if err == nil && n < len(data) {
			x.view.NoteFailure(node.Source, errShortRead)
			return errShortRead
		}
		return err
	}
	var done func()
	err := x.patiently(func() (err error) {
		done, err = x.visiting(node, func(visit *view.Visit) (err error) {
			if file, err = x.view.Open(ctx, node, visit); err != nil {
				return err
			}
			// Only now, so that readers who wait for a conversion keep nobody else waiting.
			if buffer, release, err = x.buffers.take(ctx, wanted.end-wanted.start); err != nil {
				return err
			}
			return read(wanted.start)
		})
		return err
	})
	defer done()
	if file != nil {
		defer file.Close()
	}
	if err != nil {
		return err
	}
	x.beginObject(node, wanted)
	for offset := wanted.start; err == nil && len(data) > 0; {
		if err = x.write(data); err == nil {
			offset += int64(len(data))
			err = read(offset)
		}
	}
	return err
}

func (x *exchange) beginObject(node view.Node, wanted span) {
	header := x.w.Header()
	header["ETag"] = []string{etagOf(node)} // as S3 spells it
	header.Set("Last-Modified", modified(node).Format(http.TimeFormat))
	header.Set("Accept-Ranges", "bytes")
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(wanted.end-wanted.start, 10))
	if x.begun = http.StatusOK; wanted.partial {
		x.begun = http.StatusPartialContent
		header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", wanted.start, wanted.end-1, node.Size))
	}
	x.w.WriteHeader(x.begun)
}
