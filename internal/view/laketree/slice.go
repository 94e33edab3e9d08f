package laketree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/bucket/source"
	records "github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/lake/laketwin"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view"
)

// twinTime is every lake twin's mtime. A stat has only the name to go by, and no time that
// Iceberg records of a file outlasts the expiry of its snapshot, as the name must.
var twinTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// sliceTwin is the twin of a slice, at a path below Root that any node has listed.
type sliceTwin struct {
	*Tree
	name string
	// inView says that it comes from a listing, which explains the view's columns.
	inView bool
	// file is nil in a node, which would keep its snapshot in memory for as long as the kernel likes.
	file *File
}

func (c sliceTwin) node(tag twin.Tag) view.Node {
	name := path.Join(Root, c.name)
	return view.Node{Path: name, Size: tag.Size(), Modified: twinTime, Version: tag.String(), Source: name, Content: c, Tagged: true}
}

// known is the twin if this node has listed it.
func (c sliceTwin) known() *File {
	if c.file == nil {
		c.file, _ = c.listed.Get(c.name)
	}
	return c.file
}

// slice is a listed twin, with its data file as this node's credentials saw it.
type slice struct {
	*File
	data objstore.Object // zero for a slice of logs only
	spec colstore.Spec
	lending
}

// lending is a twin made of its data file's chunks, or why it cannot be.
type lending struct {
	twin       *laketwin.Lent
	mustEncode error
}

func (l lending) weight() int64 {
	const perTwin = 1024
	if l.twin == nil {
		return perTwin
	}
	return perTwin + l.twin.Weight()
}

// failure hides the errors that would make a table's missing file pass for a twin to skip.
func failure(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, objstore.ErrChanged) {
		return errors.New(err.Error())
	}
	return err
}

// entries is the same for all versions of the slice, in any view.
func (c sliceTwin) entries() string {
	if file := c.known(); file != nil {
		return file.entries
	}
	shown, _, _ := parseFile(c.name)
	stem, _, _ := twin.ParseName(path.Base(c.name))
	return c.entriesOf(shown, stem)
}

func (t *Tree) entriesOf(shown View, stem string) string {
	return digest.Of(t.Source.ID(), Root, shown.Table, stem)
}

// resolve reads no more than the data file's footer.
func (c sliceTwin) resolve(ctx context.Context) (s slice, err error) {
	if s.File = c.known(); s.File == nil {
		if s.File, err = c.find(ctx, c.name); err != nil {
			return s, err
		}
	}
	if s.Slice.DataKey != "" {
		if s.data, err = c.dataOf(ctx, s.File); err != nil {
			return s, err
		}
	}
	version, small := digest.Of(s.entries, s.Version, s.data.Version()), s.Slice.Bytes < c.MinFileSize || s.Slice.Name == ""
	maker := c.Workshop.Maker(s.Stream(), s.Slice.Bytes, small)
	s.spec = colstore.Spec{
		Name: cachepath.EntryName{Source: s.entries, Version: version}, Maker: maker, SourceBytes: s.Slice.Bytes, Small: small, Sequential: true,
	}
	var known bool
	if s.lending, known = c.lent.Get(version); known {
		return s, nil
	}
	file, data := s.File, s.data
	s.lending, err = c.lending.Do(ctx, version, func(context.Context) (made lending, err error) {
		if made.twin, err = file.Lend(c.Life, data); errors.Is(err, laketwin.ErrMustEncode) {
			made, err = lending{mustEncode: err}, nil
		}
		if err == nil {
			c.lent.Add(version, made)
		}
		return made, err
	})
	return s, err
}

func (c sliceTwin) Open(ctx context.Context, reader view.Reader) (view.File, error) {
	file, err := c.open(ctx)
	if err != nil && c.dataChanged(ctx, c.known()) {
		file, err = c.open(ctx)
	}
	if err != nil {
		return nil, failure(err)
	}
	chunks := file.Chunks
	file.Chunks = func(ctx context.Context) twin.RangeReader {
		read := chunks(ctx)
		return func(group, column int, p []byte, offset int64) error {
			err := read(group, column, p, offset)
			if err != nil {
				c.dataChanged(ctx, c.known()) // for the next handle
			}
			return failure(err)
		}
	}
	return reader.Watch(file), nil
}

func (c sliceTwin) open(ctx context.Context) (*twin.File, error) {
	s, err := c.resolve(ctx)
	if err != nil {
		return nil, err
	}
	defer s.opened.Store(true)
	if s.twin == nil {
		e, err := c.Store.Load(ctx, s.spec)
		if err != nil {
			return nil, err
		}
		return c.Store.Open(e, s.Tag.Size())
	}
	data, err := c.Source.Open(ctx, s.data, nil)
	if err != nil {
		return nil, err
	}
	return c.Store.Filtered(s.spec, &twin.File{Layout: s.twin.Layout, Manifest: s.twin.Manifest, Chunks: func(ctx context.Context) twin.RangeReader {
		return s.twin.Ranges(readerAt{ctx, s.data.Key, func() (*source.File, error) { return data, nil }})
	}}), nil
}

func (c sliceTwin) Needs() view.Needs {
	needs := view.Needs{Entries: c.entries()}
	if file := c.known(); file != nil {
		needs.Bytes.Key, needs.SourceBytes = file.Slice.DataKey, file.Slice.Bytes
	}
	return needs
}

func (c sliceTwin) Ahead(view.Content) view.Cost {
	switch file := c.known(); {
	case file != nil && file.opened.Load():
		return view.Opened
	case file != nil && file.Slice.Bytes >= c.MinFileSize:
		return view.Conversion
	}
	return view.Small
}

func (c sliceTwin) Prefetch(ctx context.Context, column string) error {
	s, err := c.resolve(ctx)
	if err != nil || s.twin != nil {
		return err
	}
	e, err := c.Store.AheadOf(column)(ctx, s.spec)
	if err != nil {
		return err
	}
	return c.Store.Prefetch(ctx, e, column)
}

func (c sliceTwin) Rows(ctx context.Context) (_ view.Rows, err error) {
	if c.file == nil {
		c.file, err = c.find(ctx, c.name)
	}
	return c, err
}

func (c sliceTwin) Version(context.Context) (string, error) { return c.name, nil }

// Convert has nothing to do, since no slice changes another's types.
func (sliceTwin) Convert(context.Context) error { return nil }

func (c sliceTwin) Warm(ctx context.Context) error {
	s, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	if s.twin != nil {
		return c.Source.Warm(ctx, s.data)
	}
	e, err := c.Store.Load(ctx, s.spec)
	if err != nil {
		return err
	}
	return c.Store.Warm(ctx, e)
}

func (c sliceTwin) Export(ctx context.Context, w io.Writer) error {
	file, err := c.open(ctx)
	if err != nil {
		return err
	}
	return file.Export(ctx, w)
}

func (sliceTwin) Scope() (records.Scope, bool) { return records.Scope{}, false }
