package dirtree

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
	"strings"
	"time"

	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view"
)

const (
	// wideColumns is where conversions start to need much more memory than their text.
	wideColumns = 500
	// Parts with less text are prepared many at a time.
	smallText = 16 << 20
	// maxRenamings bounds how often a command follows a part to a new shape.
	maxRenamings = 32
)

// errOutdated is not fs.ErrNotExist, which an engine may take for a file to skip.
var errOutdated = errors.New("this part is outdated: one of its sources, or its table's types, changed after it was listed; run the query again")

// file is a part under one shape of its table.
type file struct {
	*layout
	Part
	version string
	// partition is its directory, and seen when its sources were last listed.
	partition string
	seen      time.Time
}

func (l *layout) fileOf(part Part, partition string, seen time.Time) *file {
	words := []string{l.id, strconv.Itoa(part.Split)}
	if l.mapped != nil {
		words = append(words, l.mapped.Own(part).ID)
		if pin, ok := catalog.ParsePin(partition); ok {
			partition = pin.ID // without the word after it
		}
	}
	for _, source := range part.Sources {
		words = append(words, source.Version())
	}
	return &file{l, part, digest.Of(words...), partition, seen}
}

// text has room for the source column too.
func (f *file) text() int64 {
	text := f.Text()
	for _, source := range f.Sources {
		text += int64(len(source.Key))
	}
	return text
}

func (f *file) tag() twin.Tag { return twin.NewTag(f.version, f.Declare(f.text())) }

// entries is the same for the versions of a part that replace each other.
func (f *file) entries() string {
	return digest.Of(f.Source.ID(), f.partition, f.Sources[0].Key, f.Sources[len(f.Sources)-1].Key, strconv.Itoa(f.Split))
}

func (f *file) entry() cachepath.EntryName {
	return cachepath.EntryName{Source: f.entries(), Version: f.version}
}

func (f *file) maker() Maker { return f.Maker(f.Part, f.constants()) }

func (f *file) spec() colstore.Spec {
	return colstore.Spec{
		Name: f.entry(), Maker: f.maker(), SourceBytes: f.Text(), Wide: len(f.Columns()) > wideColumns,
		Small:      len(f.Sources) == 1 && f.Sources[0].Size < f.MinFileSize,
		Sequential: f.Text() > max(f.Bytes(), aloneText),
	}
}

// load gives the entry, unless it needs more than size.
func (f *file) load(ctx context.Context, load colstore.Loader, size int64) (*colstore.Entry, error) {
	e, err := load(ctx, f.spec())
	if errors.Is(err, objstore.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		for _, source := range f.Sources {
			f.Source.Forget(source.Key)
		}
		return nil, errOutdated
	}
	if err != nil || e == nil || e.Manifest.Needs() <= size {
		return e, err
	}
	return nil, cmp.Or(f.maker().Outgrow(ctx, e.Manifest.Needs()), fmt.Errorf("%w: %w", twin.ErrNoRoom, ErrRenamed))
}

// content is a part's name, which any node may have listed. It holds no sources, since the kernel keeps it for as long as it likes.
type content struct {
	*Tree
	path string
	name partName
	tag  twin.Tag
	// listing is nil unless it comes from one, which then explains the table's columns.
	listing *listing
	// key is the one source of a twin under @parquet, and untagged says that its name has no tag.
	key      string
	untagged bool
}

// listing is what commands need of a part, however large its table.
type listing struct {
	*layout
	needs view.Needs
}

func (c content) known() *listing {
	if c.listing != nil {
		return c.listing
	}
	if f, ok := c.listed.Get(c.path); ok {
		return &listing{f.layout, view.Needs{Entries: f.entries(), SourceBytes: f.Bytes(), Packed: len(f.Sources)}}
	}
	return nil
}

func (c content) node() view.Node {
	return view.Node{
		Path: c.path, Size: c.tag.Size(), Modified: time.Unix(c.name.newest, 0), Version: c.tag.String(),
		Source: cmp.Or(c.key, c.path), Content: c, Tagged: true, Inferred: true,
	}
}

// resolve finds the sources and the shape that the name stands for. With anyShape, the current one may stand in.
func (c content) resolve(ctx context.Context, anyShape bool) (*file, error) {
	known, _ := c.listed.Get(c.path)
	f, err := c.search(ctx, known, anyShape, Look{})
	if errors.Is(err, errOutdated) {
		// Another node may have listed it from newer metadata.
		f, err = c.search(ctx, known, anyShape, Look{Again: true})
	}
	if err == nil && f != known && !anyShape {
		c.listed.Add(c.path, f)
	}
	return f, err
}

func (c content) search(ctx context.Context, known *file, anyShape bool, look Look) (*file, error) {
	if c.key != "" {
		return c.singles.search(ctx, c, anyShape, look)
	}
	a, _ := parseDir(table.Dir(c.path))
	scope, state, err := c.table(ctx, a, look)
	if errors.Is(err, table.ErrNoSources) {
		return nil, errOutdated
	}
	for _, shape := range state.Shapes {
		l, err := c.layoutOf(a.dir, scope, shape)
		if err != nil {
			return nil, err
		}
		if known != nil && known.id == l.id && time.Since(known.seen) < c.ttl && !anyShape {
			return known, nil
		}
		p, err := l.placeOf(a.levels)
		if err != nil || !l.isPartition(p) {
			continue
		}
		if known != nil && time.Since(known.seen) < c.ttl && anyShape {
			return l.fileOf(known.Part, known.partition, known.seen), nil
		}
		if look.Again {
			l.forget(ctx, p)
		}
		seen := time.Now()
		sources, err := l.sources(ctx, p)
		if err != nil {
			return nil, err
		}
		part, found := c.name.find(sources, state.Founded)
		if !found && known != nil {
			part, found = known.Part, holdsAll(sources, known.Sources)
		}
		if !found {
			continue
		}
		if f := l.fileOf(part, table.Dir(c.path), seen); anyShape || twin.NewTag(f.version, c.tag.Size()) == c.tag {
			return f, nil
		}
	}
	return nil, cmp.Or(err, errOutdated)
}

// holdsAll takes two lists in key order.
func holdsAll(sources, wanted []objstore.Object) bool {
	return !slices.ContainsFunc(wanted, func(source objstore.Object) bool {
		i, found := slices.BinarySearchFunc(sources, source, byKey.compare)
		return !found || markOf(sources[i]) != markOf(source)
	})
}

func (c content) Open(ctx context.Context, reader view.Reader) (view.File, error) {
	opened, err := c.open(ctx, reader)
	if c.untagged && (errors.Is(err, errOutdated) || errors.Is(err, ErrRenamed)) {
		return nil, view.ErrStale
	}
	return opened, err
}

func (c content) open(ctx context.Context, reader view.Reader) (view.File, error) {
	f, err := c.resolve(ctx, false)
	if err != nil {
		return nil, err
	}
	e, err := f.load(ctx, c.Store.Load, c.tag.Size())
	if err != nil {
		return nil, err
	}
	if f.mapped == nil {
		// Another part may have widened the table during the wait.
		var state State
		_, state, err = c.table(ctx, address{dir: f.dir}, Look{})
		if err == nil && !slices.ContainsFunc(state.Shapes, func(s Shape) bool { return s.ID() == f.ID() }) {
			err = ErrRenamed
		}
	}
	if err = cmp.Or(err, f.Meet(reader.Visit)); err != nil {
		return nil, err
	}
	opened, err := c.Store.Open(e, c.tag.Size())
	return reader.Watch(opened), err
}

// Meet implements view.Typed. Whatever else is wrong with the part shows when it is read.
func (c content) Meet(ctx context.Context, visit *view.Visit) error {
	if f, err := c.resolve(ctx, false); err == nil {
		return f.Meet(visit)
	}
	return nil
}

func (c content) Needs() view.Needs {
	if known := c.known(); known != nil {
		return known.needs
	}
	return view.Needs{}
}

func (c content) Ahead(opened view.Content) view.Cost {
	if _, ok := opened.(content); !ok {
		return view.Nothing
	}
	if f, ok := c.listed.Get(c.path); ok {
		if e, held := c.Store.Held(f.entry()); held && e.WasOpened() {
			return view.Opened
		}
		if f.Text() < smallText {
			return view.Small
		}
		if len(f.Sources) > 1 {
			return view.Large // it waits for many round trips
		}
	}
	return view.Conversion
}

func (c content) Prefetch(ctx context.Context, column string) error {
	f, err := c.resolve(ctx, false)
	if err == nil {
		var e *colstore.Entry
		if e, err = f.load(ctx, c.Store.AheadOf(column), c.tag.Size()); err == nil {
			return c.Store.Prefetch(ctx, e, column)
		}
	}
	if errors.Is(err, errOutdated) {
		return nil
	}
	return err
}

func (c content) Rows(context.Context) (view.Rows, error) { return c, nil }

// current loads the same sources under whatever shape the table ends up with.
func (c content) current(ctx context.Context, load colstore.Loader) (f *file, e *colstore.Entry, err error) {
	for range maxRenamings {
		if f, err = c.resolve(ctx, true); err != nil {
			return nil, nil, err
		}
		if e, err = f.load(ctx, load, f.tag().Size()); !errors.Is(err, ErrRenamed) || errors.Is(err, errKeptWhole) {
			break
		}
	}
	return f, e, err
}

func (c content) Version(ctx context.Context) (string, error) {
	f, err := c.resolve(ctx, true)
	if err != nil {
		return "", err
	}
	return f.version, nil
}

func (c content) Convert(ctx context.Context) error {
	_, _, err := c.current(ctx, c.Store.Load)
	return err
}

func (c content) Warm(ctx context.Context) error {
	_, e, err := c.current(ctx, c.Store.Load)
	if err != nil {
		return err
	}
	return c.Store.Warm(ctx, e)
}

func (c content) Export(ctx context.Context, w io.Writer) error {
	f, err := c.resolve(ctx, true)
	if err != nil {
		return err
	}
	e, err := f.load(ctx, c.Store.Load, f.tag().Size())
	if err != nil {
		return err
	}
	return c.Store.Export(ctx, e, f.tag().Size(), w)
}

func (content) Describes() bool { return true }

func (c content) Describe(ctx context.Context, _ bool) (view.Description, error) {
	f, err := c.resolve(ctx, true)
	if err != nil {
		return view.Description{}, err
	}
	if c.key != "" {
		return view.Description{Table: f.scope.ID, Path: path.Join(twinsRoot, c.key+twin.Suffix), Columns: f.Columns()}, nil
	}
	top := f.scope.Name()
	return view.Description{Table: top, Path: c.path, Root: top, Columns: slices.Concat(f.Columns(), f.constants().Columns)}, nil
}

func (c content) Scope() (table.Scope, bool) {
	if known := c.known(); known != nil && known.mapped == nil {
		return known.Scope(), true
	}
	return table.Scope{}, false
}

func (c content) Explain(ctx context.Context, out *report.Explanation) error {
	f, e, err := c.current(ctx, c.Store.Examine)
	if f == nil {
		return err
	}
	out.Twin, out.Table, out.Rule, out.RulePath = c.path, f.scope.Name(), f.scope.Rule.Path, path.Join(f.dir, "**")
	if out.Source = f.Sources[0].Key; c.listing == nil {
		out.Columns, out.Notes = f.explain().Columns, []string{f.holding()}
	}
	if e != nil {
		c.Store.Explain(ctx, e, f.maker().Leaves(), out)
	} else if err == nil {
		out.Notes = append(out.Notes, "It is not converted yet, so only a sample of it was read. `warm` checks every row.")
		err = f.maker().Probe(ctx)
	}
	if bad, ok := errors.AsType[*SourceError](err); ok {
		out.Source, err = bad.Key, bad.Err
	}
	return err
}

// holding says in words what a part holds.
func (f *file) holding() string {
	first, last := f.Sources[0], f.Sources[len(f.Sources)-1]
	switch from, _ := f.Range(); {
	case f.Split > 0:
		return fmt.Sprintf("Split %d of %d: the records from byte %d on.", f.Split, splitsOf(first.Size), from)
	case len(f.Sources) > 1:
		return fmt.Sprintf("A pack of %d sources, from %s to %s.", len(f.Sources), first.Key, last.Key)
	}
	return "One source."
}

// explain says what the table's parts have in common.
func (l *layout) explain() report.Explanation {
	out := report.Explanation{Source: cmp.Or(l.dir, "."), Twin: l.scope.Name(), Table: l.scope.Name(), Rule: l.scope.Rule.Path, Whole: true, Columns: l.Why()}
	for _, column := range l.constants().Columns {
		out.Columns = append(out.Columns, report.Column{Name: column.Name, Type: column.Kind, Why: "from each source's key"})
	}
	if partitions := l.names[:l.levels.Directories()]; len(partitions) > 0 {
		out.Notes = []string{"Partitioned by " + strings.Join(partitions, ", ") + "."}
	}
	return out
}

// SourceError is a fault in one of a part's sources.
type SourceError struct {
	Key string
	Err error
}

func (e *SourceError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *SourceError) Unwrap() error { return e.Err }
