package twintree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/colstore"
)

// errWidened means that the table got new tags, under which the source fits.
var errWidened = errors.New("the table was widened and its twins have new names; run the query again")

// maxWidenings bounds how often one source is tried while its siblings widen the table.
const maxWidenings = 32

// wideColumns is where conversions start to need much more memory than their text.
const wideColumns = 500

// textSource is a source that has a twin, under one revision of its table record.
type textSource struct {
	*Tree
	object objstore.Object
	scope  table.Scope
	record *table.Record
}

// origin is how a manifest was made.
type origin struct {
	Profile schema.Profile `json:"profile"`
	Plan    schema.Plan    `json:"plan"`
}

// resolve finds key's current version and record, each at most the TTL out of date.
func (t *Tree) resolve(ctx context.Context, key string) (textSource, error) {
	object, scope, err := t.stat(ctx, key)
	if err != nil {
		return textSource{}, err
	}
	return t.textSource(ctx, object, scope)
}

// stat fails with fs.ErrNotExist for a key that has no twin.
func (t *Tree) stat(ctx context.Context, key string) (objstore.Object, table.Scope, error) {
	scope, ok := t.Types.Scopes().Of(key)
	if !ok {
		return objstore.Object{}, scope, fs.ErrNotExist
	}
	t.Types.RenewEarly(scope)
	entry, err := t.Source.Stat(ctx, key)
	if err == nil && entry.Dir {
		err = fs.ErrNotExist
	}
	return entry.Object, scope, err
}

func (t *Tree) textSource(ctx context.Context, object objstore.Object, scope table.Scope) (textSource, error) {
	record, err := t.Types.Current(ctx, scope, slices.Values([]objstore.Object{object}))
	return textSource{t, object, scope, record}, err
}

func (s textSource) tag() twin.Tag { return s.record.Tag(s.scope, s.object) }

// table is the one that a source is in. Without its entry that is not always known.
func (s textSource) table(e *colstore.Entry) (table.Recorded, bool) {
	index, ok := s.record.Member(s.object)
	if !ok && len(s.record.Tables) == 1 {
		index, ok = 0, true
	} else if !ok && e != nil {
		if made, err := originOf(e.Manifest); err == nil {
			index, ok = s.record.TableOf(s.object, made.Profile, s.scope.Rule)
		}
	}
	if !ok {
		return table.Recorded{}, false
	}
	return s.record.Tables[index], true
}

func (s textSource) small() bool { return s.object.Size < s.MinFileSize }

func (t *Tree) entriesOf(key string) string { return digest.Of(t.Source.ID(), key) }

func (s textSource) name() cachepath.EntryName {
	return cachepath.EntryName{Source: s.entriesOf(s.object.Key), Version: s.record.Version(s.scope, s.object)}
}

func (s textSource) spec() colstore.Spec {
	return colstore.Spec{
		Name: s.name(), Maker: s, SourceBytes: s.object.Size, Small: s.small(), Sequential: schema.Compressed(s.object.Key),
		Wide: slices.ContainsFunc(s.record.Tables, func(t table.Recorded) bool { return len(t.Schema.Columns) > wideColumns }),
	}
}

// load gives the entry of exactly this tag.
func (s textSource) load(ctx context.Context, load colstore.Loader) (*colstore.Entry, error) {
	e, err := load(ctx, s.spec())
	if err != nil || e == nil {
		return nil, err
	}
	if needs := e.Manifest.Needs(); needs > s.tag().Size() {
		if _, err := s.Types.Update(ctx, s.scope, func(r *table.Record) *table.Record { return r.Fit(s.object, needs) }); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %w", twin.ErrNoRoom, errWidened)
	}
	return e, nil
}

// Refuses implements colstore.Maker.
func (textSource) Refuses(err error) bool {
	return errors.As(err, new(*table.MisfitError)) || errors.As(err, new(*columnizer.InputError))
}

// loadCurrent gives the entry under whatever tag the source ends up with, widening as it goes.
func (s textSource) loadCurrent(ctx context.Context, load colstore.Loader) (*colstore.Entry, error) {
	for range maxWidenings {
		e, err := s.load(ctx, load)
		if !errors.Is(err, errWidened) {
			return e, err
		}
		s.Log.Info(err.Error(), "path", s.object.Key)
		if s, err = s.textSource(ctx, s.object, s.scope); err != nil {
			return nil, err
		}
	}
	return nil, errWidened
}

// plan fits profile into the table record, and gives the plan if that left this source's version alone.
func (s textSource) plan(ctx context.Context, profile schema.Profile) (schema.Plan, error) {
	rule := s.scope.Rule
	record, err := s.Types.Admit(ctx, s.scope, s.object, profile)
	if errors.As(err, new(*table.MisfitError)) {
		// The refusal is remembered under this source's version, which must be the one that was judged.
		if record = s.Types.Held(s.scope); record != nil && record.Version(s.scope, s.object) != s.record.Version(s.scope, s.object) {
			return schema.Plan{}, errWidened
		}
	}
	if err != nil {
		return schema.Plan{}, err
	}
	if record.Version(s.scope, s.object) != s.record.Version(s.scope, s.object) {
		return schema.Plan{}, errWidened
	}
	plan, err := record.SchemaOf(s.object, profile, rule).Plan(profile, rule)
	if err != nil {
		return plan, &columnizer.InputError{Message: err.Error()}
	}
	return plan, nil
}

// Convert plans from a sample, and from every byte when a value does not fit that.
func (s textSource) Convert(ctx context.Context, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	sampler := s.Types
	manifest, err := s.convertWith(ctx, sampler.Sample, sink, idle)
	var misfit *columnizer.InputError
	if errors.As(err, &misfit) && misfit.Misfit {
		cause := err
		if manifest, err = s.convertWith(ctx, sampler.Survey, sink, idle); errors.Is(err, errWidened) {
			// The cause is not wrapped: unlike it, this error has a cure.
			return nil, fmt.Errorf("%s: %w", cause.Error(), err)
		}
		if late, ok := errors.AsType[*table.MisfitError](err); ok {
			late.Cause = cause
		}
	}
	return manifest, err
}

type profiler func(context.Context, objstore.Object, schema.Rule, *table.Record) (schema.Profile, error)

func (s textSource) convertWith(ctx context.Context, profiler profiler, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	profile, err := profiler(ctx, s.object, s.scope.Rule, cmp.Or(s.Types.Held(s.scope), s.record))
	if err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, profile)
	if errors.Is(err, errWidened) {
		return nil, s.explainWidening(ctx, profile)
	}
	if err != nil {
		return nil, err
	}
	converted, err := s.convertWhole(ctx, plan, sink, idle)
	if err != nil {
		return nil, err
	}
	converted.Origin, err = json.Marshal(origin{profile, plan})
	return converted, err
}

// explainWidening names the columns whose types changed since this source's record.
func (s textSource) explainWidening(ctx context.Context, profile schema.Profile) error {
	now, err := s.Types.Record(ctx, s.scope)
	if err != nil {
		return errWidened
	}
	before := s.record.SchemaOf(s.object, profile, s.scope.Rule).Fields()
	changes := ""
	for _, field := range now.SchemaOf(s.object, profile, s.scope.Rule).Fields() {
		if i := slices.IndexFunc(before, func(old report.Field) bool { return old.Name == field.Name }); i >= 0 && before[i].Kind != field.Kind {
			changes += fmt.Sprintf("column %q is now %s, not %s: ", field.Name, field.Kind, before[i].Kind)
		}
	}
	return fmt.Errorf("%s%w", changes, errWidened)
}

func (s textSource) convertWhole(ctx context.Context, plan schema.Plan, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	stream := s.Source.Stream(ctx, s.object, 0, s.object.Size, s.small())
	defer func() { _ = stream.Close() }()
	return s.Columnizer.Convert(ctx, stream, plan, sink, idle)
}

func originOf(manifest *twin.Manifest) (origin, error) {
	var made origin
	if err := json.Unmarshal(manifest.Origin, &made); err != nil {
		return made, fmt.Errorf("the manifest's plan: %w", err)
	}
	return made, nil
}

// Accept holds a cached manifest to the table record. They can disagree when the
// record was lost and inferred again, and then gained the same column with another type.
func (s textSource) Accept(ctx context.Context, manifest *twin.Manifest) error {
	made, err := originOf(manifest)
	if err != nil {
		return err
	}
	plan, err := s.plan(ctx, made.Profile)
	if err != nil || digest.OfJSON(plan) == digest.OfJSON(made.Plan) {
		return err
	}
	version := s.record.Version(s.scope, s.object)
	_, err = s.Types.Update(ctx, s.scope, func(r *table.Record) *table.Record {
		if r.Version(s.scope, s.object) != version {
			return r
		}
		return r.Renew()
	})
	return errors.Join(err, errWidened)
}

// Seekable is false of a compressed source without restart points, and of one in another encoding than UTF-8.
func (textSource) Seekable(manifest *twin.Manifest) bool {
	made, err := originOf(manifest)
	return err == nil && (made.Plan.Seekable() || manifest.Restartable())
}

// Rebuild reads only the group's own range of the source, where the source allows it.
func (s textSource) Rebuild(ctx context.Context, manifest *twin.Manifest, index int, sink twin.Sink, idle func() bool) error {
	made, err := originOf(manifest)
	if err != nil {
		return err
	}
	if !made.Plan.Seekable() && !manifest.Restartable() {
		_, err := s.convertWhole(ctx, made.Plan, sink, idle)
		return err
	}
	group := manifest.Groups[index]
	offset, length := group.SourceRange()
	text := s.Source.Stream(ctx, s.object, offset, length, s.small())
	defer func() { _ = text.Close() }()
	chunks, err := s.Columnizer.Rebuild(ctx, text, made.Plan, group)
	if err != nil {
		return err
	}
	return sink(index, chunks)
}
