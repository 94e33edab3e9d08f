package twintree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/colstore"
	"github.com/colcache/colcache/internal/view"
)

// errOutdated is not fs.ErrNotExist, which an engine may take for a file to skip.
var errOutdated = errors.New("this twin is outdated: its source or its table's types changed after it was listed; run the query again")

// text is the twin of a text source. Only opening it goes by the tag; commands mean the current twin.
type text struct {
	*Tree
	object   objstore.Object
	scope    table.Scope
	tag      twin.Tag
	untagged bool
}

func (t text) node() view.Node {
	return view.Node{
		Path: path.Join(Root, t.tag.Name(t.object.Key)), Size: t.tag.Size(), Modified: t.object.Modified, Version: t.tag.String(),
		Source: t.object.Key, Content: t.content(), Tagged: true, Inferred: true,
	}
}

// current is the source under its table's types as they are now.
func (t text) current(ctx context.Context) (textSource, error) {
	if t.object.ETag == "" {
		return t.resolve(ctx, t.object.Key)
	}
	return t.textSource(ctx, t.object, t.scope)
}

func (t text) Open(ctx context.Context, reader view.Reader) (view.File, error) {
	file, err := t.open(ctx, reader.Visit)
	if t.untagged && t.mayLookAgain(ctx, err) {
		return nil, view.ErrStale
	}
	return reader.Watch(file), err
}

// mayLookAgain reports whether an untagged name may move on to its new twin.
// After a widening it may not if the table has other files, since the query may
// have opened those under the old types.
func (t text) mayLookAgain(ctx context.Context, err error) bool {
	if !errors.Is(err, errWidened) {
		return errors.Is(err, errOutdated)
	}
	s, err := t.resolve(ctx, t.object.Key)
	if err != nil {
		return false
	}
	// A reader looks again only once, so any further widening has to happen now.
	if _, err = s.loadCurrent(ctx, t.Store.Load); err != nil {
		return false
	}
	alone, err := t.Types.Alone(ctx, s.scope, s.record, s.object)
	return alone && err == nil
}

func (t text) open(ctx context.Context, visit *view.Visit) (*twin.File, error) {
	s, err := t.resolveTag(ctx)
	if err != nil {
		return nil, err
	}
	e, err := s.load(ctx, t.Store.Load)
	if errors.Is(err, objstore.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		t.Source.Forget(s.object.Key)
		return nil, errOutdated
	}
	if err != nil {
		return nil, err
	}
	// A sibling may have widened the table during the wait.
	if s.record = cmp.Or(t.Types.Held(s.scope), s.record); s.tag() != t.tag {
		return nil, errWidened
	}
	if own, ok := s.table(e); ok {
		if err := s.holdToOneType(ctx, visit, own); err != nil {
			return nil, err
		}
	}
	return t.Store.Open(e, t.tag.Size())
}

// resolveTag finds the source whose current tag is this one. Another node may have
// listed it from newer metadata, so a mismatch is checked against the stores.
func (t text) resolveTag(ctx context.Context) (textSource, error) {
	s, err := t.resolve(ctx, t.object.Key)
	if errors.Is(err, fs.ErrNotExist) || err == nil && s.tag() != t.tag {
		t.Source.Forget(t.object.Key)
		if s, err = t.resolve(ctx, t.object.Key); err == nil {
			s.record, err = t.Types.Refresh(ctx, s.scope)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && s.tag() != t.tag {
		return s, errOutdated
	}
	return s, err
}

func (t text) Needs() view.Needs {
	return view.Needs{Entries: t.entriesOf(t.object.Key), Bytes: t.object, SourceBytes: t.object.Size}
}

// Ahead prepares nothing behind an untagged name: a sibling that widened the table in
// the background would be opened under its new types.
func (t text) Ahead(opened view.Content) view.Cost {
	other, ok := opened.(text)
	record := t.Types.Held(t.scope)
	if !ok || other.untagged || other.scope.ID != t.scope.ID {
		return view.Nothing
	}
	if record != nil {
		if !record.Together(other.object, t.object) {
			return view.Nothing
		}
		if e, held := t.Store.Held(textSource{t.Tree, t.object, t.scope, record}.name()); held && e.WasOpened() {
			return view.Opened
		}
	}
	if t.object.Size < t.MinFileSize {
		return view.Small
	}
	return view.Conversion
}

func (t text) Prefetch(ctx context.Context, column string) error {
	e, err := t.load(ctx, t.Store.AheadOf(column))
	if err != nil {
		return err
	}
	return t.Store.Prefetch(ctx, e, column)
}

func (t text) load(ctx context.Context, load colstore.Loader) (*colstore.Entry, error) {
	s, err := t.current(ctx)
	if err != nil {
		return nil, err
	}
	return s.loadCurrent(ctx, load)
}

func (t text) Rows(ctx context.Context) (view.Rows, error) {
	if isLog, err := t.isJobLog(ctx, t.object.Key); isLog || err != nil {
		return nil, err
	}
	return t, nil
}

func (t text) Version(ctx context.Context) (string, error) {
	s, err := t.current(ctx)
	if err != nil {
		return "", err
	}
	return s.tag().String(), nil
}

func (t text) Convert(ctx context.Context) error {
	_, err := t.load(ctx, t.Store.Load)
	return err
}

func (t text) Warm(ctx context.Context) error {
	e, err := t.load(ctx, t.Store.Load)
	if err != nil {
		return err
	}
	return t.Store.Warm(ctx, e)
}

func (t text) Export(ctx context.Context, w io.Writer) error {
	s, err := t.current(ctx)
	if err != nil {
		return err
	}
	e, err := s.load(ctx, t.Store.Load)
	if err != nil {
		return err
	}
	return t.Store.Export(ctx, e, s.tag().Size(), w)
}

func (t text) Scope() (table.Scope, bool) { return t.scope, true }

func (text) Describes() bool { return true }

// Describe makes sure that the record knows what the source's head and tail show.
func (t text) Describe(ctx context.Context, whole bool) (view.Description, error) {
	s, err := t.current(ctx)
	if err != nil {
		return view.Description{}, err
	}
	e, _ := t.Store.Held(s.name())
	profile, err := s.profile(ctx, e)
	if err != nil {
		return view.Description{}, err
	}
	// A source that does not fit fails by itself, and leaves the table's types as they are.
	if record, err := t.Types.Admit(ctx, s.scope, s.object, profile); err == nil {
		s.record = record
	} else if !errors.As(err, new(*table.MisfitError)) {
		return view.Description{}, err
	}
	index, _ := s.record.TableOf(s.object, profile, s.scope.Rule)
	types := s.record.SchemaOf(s.object, profile, s.scope.Rule)
	described := view.Description{Table: s.scope.ID + strconv.Itoa(index), Path: path.Join(Root, s.object.Key+twin.Suffix), Columns: types.Fields()}
	if whole {
		return described, nil
	}
	plan, err := types.Plan(profile, s.scope.Rule)
	described.Columns = plan.Fields()
	return described, err
}

func (t text) Explain(ctx context.Context, out *report.Explanation) error {
	if isLog, err := t.isJobLog(ctx, t.object.Key); isLog || err != nil {
		out.Notes = []string{"It has no listed twin: it looks like the log of the job that wrote the files beside it."}
		return err
	}
	out.Table, out.RulePath = t.scope.Name(), path.Join(t.scope.Name(), "**")
	e, failure := t.load(ctx, t.Store.Examine)
	s, err := t.current(ctx)
	if err != nil {
		return err
	}
	rule := s.scope.Rule
	out.Twin, out.Rule = path.Join(Root, s.tag().Name(s.object.Key)), rule.Path
	profile, err := s.profile(ctx, e)
	if err != nil {
		return err
	}
	if index, ok := s.record.TableOf(s.object, profile, rule); ok && len(s.record.Tables) > 1 {
		out.Table, out.RulePath = fmt.Sprintf("%s (%d)", out.Table, index+1), s.object.Key
	}
	types, misfit := t.Types.Foresee(s.record, s.scope, s.object, profile)
	out.Dialect, out.Columns = types.Explain(profile, rule)
	plan, err := types.Plan(profile, rule)
	if err = cmp.Or(failure, misfit, err); err != nil {
		return err
	}
	if e == nil {
		out.Notes = []string{"It is not converted yet, so only a sample of it was read. `warm` checks every row."}
	} else {
		t.Store.Explain(ctx, e, plan.Leaves(), out)
	}
	return nil
}

// profile is the one that e was made from, or without an entry a sample.
func (s textSource) profile(ctx context.Context, e *colstore.Entry) (schema.Profile, error) {
	if e == nil {
		return s.Types.Sample(ctx, s.object, s.scope.Rule, s.record)
	}
	made, err := originOf(e.Manifest)
	return made.Profile, err
}
