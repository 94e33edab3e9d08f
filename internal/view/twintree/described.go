package twintree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/format/described"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view"
)

// selfDescribed is the twin of an ORC or Avro source, or of a Parquet source that is not named so.
// Only opening it goes by the tag; commands mean the current twin.
type selfDescribed text

// current is the source under its table's columns as they are now.
func (d selfDescribed) current(ctx context.Context) (describedSource, *described.State, error) {
	object, _, err := d.stat(ctx, d.object.Key)
	if err != nil {
		return describedSource{}, nil, err
	}
	state, err := d.Described.Current(ctx, d.scope, slices.Values([]objstore.Object{object}))
	if err != nil {
		return describedSource{}, nil, err
	}
	return d.under(object, state.Shapes(d.object.Key)[0]), state, nil
}

func (d selfDescribed) under(object objstore.Object, shape described.Shape) describedSource {
	return describedSource{d.Tree, object, d.scope, shape}
}

// tagged finds the shape that gives a source this tag.
func (d selfDescribed) tagged(object objstore.Object, state *described.State) (describedSource, bool) {
	for _, shape := range state.Shapes(object.Key) {
		if s := d.under(object, shape); s.tag() == d.tag {
			return s, true
		}
	}
	return describedSource{}, false
}

// resolveTag checks a mismatch against the stores, since another node may have listed the name from newer metadata.
func (d selfDescribed) resolveTag(ctx context.Context) (describedSource, error) {
	s, state, err := d.current(ctx)
	if err == nil {
		if found, ok := d.tagged(s.object, state); ok {
			return found, nil
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	d.Source.Forget(d.object.Key)
	if s, _, err = d.current(ctx); err == nil {
		state, err = d.Described.Refresh(ctx, d.scope)
	}
	if err == nil {
		if found, ok := d.tagged(s.object, state); ok {
			return found, nil
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	return s, errOutdated
}

// Open lets an untagged name move on to a new twin, but after a widening only if the query can have opened no other of its table.
func (d selfDescribed) Open(ctx context.Context, reader view.Reader) (view.File, error) {
	file, err := d.open(ctx, reader.Visit)
	if state := d.Described.Held(d.scope); d.untagged && (errors.Is(err, errOutdated) || errors.Is(err, described.ErrWidened) && state != nil && state.Alone) {
		return nil, view.ErrStale
	}
	return reader.Watch(file), err
}

func (d selfDescribed) open(ctx context.Context, visit *view.Visit) (*twin.File, error) {
	s, err := d.resolveTag(ctx)
	if err == nil {
		err = view.RefuseLakeFile(ctx, d.lakes, d.object.Key)
	}
	if err != nil {
		return nil, err
	}
	e, err := d.Store.Load(ctx, s.spec())
	if errors.Is(err, objstore.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		d.Source.Forget(d.object.Key)
		return nil, errOutdated
	}
	if err != nil {
		return nil, err
	}
	if err := s.holdToOneType(ctx, visit, e); err != nil {
		return nil, err
	}
	return d.Store.Open(e, d.tag.Size())
}

func (s describedSource) holdToOneType(ctx context.Context, visit *view.Visit, e *colstore.Entry) error {
	// A sibling may have changed the table during the wait, or since the twin was made.
	columns, err := s.admitted(ctx, e.Manifest)
	if err != nil {
		return err
	}
	return visit.HoldToOneType(view.Visited{Dir: table.Dir(path.Join(Root, s.object.Key)), Types: columns.AsTable(), Epoch: columns.ID()})
}

// Meet implements view.Typed, for a twin that has been converted. Any other is yet to be opened.
func (d selfDescribed) Meet(ctx context.Context, visit *view.Visit) error {
	if s, err := d.resolveTag(ctx); err == nil {
		if e, _ := d.Store.Find(ctx, s.spec()); e != nil {
			return s.holdToOneType(ctx, visit, e)
		}
	}
	return nil
}

func (d selfDescribed) Needs() view.Needs { return text(d).Needs() }

func (d selfDescribed) Ahead(opened view.Content) view.Cost {
	other, ok := opened.(selfDescribed)
	if !ok || other.untagged || other.scope.ID != d.scope.ID {
		return view.Nothing
	}
	if state := d.Described.Held(d.scope); state != nil {
		if state.TableOf(d.object.Key) != state.TableOf(other.object.Key) {
			return view.Nothing
		}
		if e, held := d.Store.Held(d.under(d.object, state.Shapes(d.object.Key)[0]).name()); held && e.WasOpened() {
			return view.Opened
		}
	}
	if d.object.Size < d.MinFileSize {
		return view.Small
	}
	return view.Conversion
}

func (d selfDescribed) Prefetch(ctx context.Context, column string) error {
	if live, err := d.lakes.Holder(ctx, d.object.Key); live != "" || err != nil {
		return err
	}
	_, e, err := d.load(ctx, d.Store.AheadOf(column))
	if err != nil {
		return err
	}
	return d.Store.Prefetch(ctx, e, column)
}

// load gives the entry under whatever tag the source ends up with.
func (d selfDescribed) load(ctx context.Context, load colstore.Loader) (s describedSource, e *colstore.Entry, err error) {
	if err := view.RefuseLakeFile(ctx, d.lakes, d.object.Key); err != nil {
		return s, nil, err
	}
	for range maxWidenings {
		if s, _, err = d.current(ctx); err == nil {
			e, err = load(ctx, s.spec())
		}
		if !errors.Is(err, described.ErrWidened) {
			break
		}
	}
	return s, e, err
}

func (d selfDescribed) Rows(context.Context) (view.Rows, error) { return d, nil }

func (d selfDescribed) Version(ctx context.Context) (string, error) {
	s, _, err := d.current(ctx)
	if err != nil {
		return "", err
	}
	return s.tag().String(), nil
}

func (d selfDescribed) Convert(ctx context.Context) error {
	_, _, err := d.load(ctx, d.Store.Load)
	return err
}

func (d selfDescribed) Warm(ctx context.Context) error {
	_, e, err := d.load(ctx, d.Store.Load)
	if err != nil {
		return err
	}
	return d.Store.Warm(ctx, e)
}

func (d selfDescribed) Export(ctx context.Context, w io.Writer) error {
	s, e, err := d.load(ctx, d.Store.Load)
	if err != nil {
		return err
	}
	return d.Store.Export(ctx, e, s.tag().Size(), w)
}

func (d selfDescribed) Scope() (table.Scope, bool) { return d.scope.OfDescribed(), true }

func (selfDescribed) Describes() bool { return true }

// columns makes sure that the table has the source's own, and gives those of its current twin.
func (d selfDescribed) columns(ctx context.Context) (s describedSource, state *described.State, columns described.Columns, err error) {
	for range maxWidenings {
		if s, state, err = d.current(ctx); err != nil {
			break
		}
		var own described.Columns
		if own, err = d.Described.ColumnsOf(ctx, s.object, datafile.NoValues); err == nil {
			columns, err = d.Described.Admit(ctx, d.scope, s.object, own, s.shape)
		}
		if !errors.Is(err, described.ErrWidened) {
			break
		}
	}
	return s, state, columns.Shown(), err
}

func (d selfDescribed) Describe(ctx context.Context, whole bool) (view.Description, error) {
	if err := view.RefuseLakeFile(ctx, d.lakes, d.object.Key); err != nil {
		return view.Description{}, err
	}
	s, state, columns, err := d.columns(ctx)
	// A source that does not fit fails by itself, and leaves the table's types as they are.
	if whole && errors.As(err, new(*table.MisfitError)) {
		columns, err = s.shape.Columns.Shown(), nil
	}
	if err != nil {
		return view.Description{}, err
	}
	id := d.scope.ID + "described " + strconv.Itoa(state.TableOf(d.object.Key))
	if !s.shape.Columns.Shown().Within(columns) {
		id = columns.ID()
	}
	return view.Description{Table: id, Path: path.Join(Root, d.object.Key+twin.Suffix), Columns: columns.Report()}, nil
}

func (d selfDescribed) Explain(ctx context.Context, out *report.Explanation) error {
	out.Table = d.scope.Name()
	_, e, failure := d.load(ctx, d.Store.Examine)
	s, state, columns, err := d.columns(ctx)
	if state == nil {
		return cmp.Or(failure, err)
	}
	if len(state.Tables) > 1 {
		out.Table = fmt.Sprintf("%s (%d)", out.Table, state.TableOf(d.object.Key)+1)
	}
	out.Twin, out.Columns = path.Join(Root, s.tag().Name(d.object.Key)), columns.Why()
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	if e == nil {
		out.Notes = []string{"It is not converted yet, so only its schema was read. `warm` checks every row."}
		return nil
	}
	stream, err := s.stream(columns, nil)
	if err == nil {
		d.Store.Explain(ctx, e, stream.Shape.ChunkNames(), out)
	}
	return err
}
