package dirtree

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
)

var errKeptWhole = fmt.Errorf("it is read as one part from now on: %w", ErrRenamed)

// textPart makes a part from text.
type textPart struct {
	*textShape
	Part
	constants Constants
}

func (p textPart) packer() packer {
	plan := schema.Plan{Syntax: *p.scope.Rule.Syntax(p.shape.Schema.Format), Columns: p.shape.Schema.AllFields()}
	return packer{p.Backing, p.Part, p.constants, withConstants(plan, p.constants)}
}

func (p textPart) convert(ctx context.Context, how origin, held [][]byte, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	if how.Alike {
		return p.convertAlike(ctx, held, sink, idle)
	}
	return p.packer().convert(ctx, how, held, p.planOf, sink, idle)
}

func (p textPart) Leaves() []string { return p.packer().plan.Leaves() }

// Accept has nothing to check: a part's version holds all its columns.
func (textPart) Accept(context.Context, *twin.Manifest) error { return nil }

func (textPart) Seekable(manifest *twin.Manifest) bool {
	var how origin
	return json.Unmarshal(manifest.Origin, &how) == nil && how.Lone != nil
}

func (textPart) Refuses(err error) bool {
	return errors.As(err, new(*table.MisfitError)) || errors.As(err, new(*columnizer.InputError)) || errors.Is(err, table.ErrUnrelated)
}

func (p textPart) Outgrow(ctx context.Context, needs int64) error {
	_, err := p.Types.Update(ctx, p.scope, func(r *table.Record) *table.Record { return r.Holding(p.Text(), needs) })
	return err
}

// Convert plans from samples, and from every byte when a source does not fit its own.
func (p textPart) Convert(ctx context.Context, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	held := make([][]byte, len(p.Sources))
	if len(p.Sources) > 1 && p.shape.Schema.Dialect.Divided() {
		return p.convert(ctx, origin{Surveyed: true}, held, sink, idle)
	}
	manifest, err := p.convert(ctx, origin{Alike: len(p.Sources) > 1}, held, sink, idle)
	if len(p.Sources) > 1 && (errors.Is(err, errUnlike) || p.Refuses(err)) {
		manifest, err = p.convert(ctx, origin{}, held, sink, idle)
	}
	// A pack's samples are too short to refuse a source by.
	if fault, ok := errors.AsType[*columnizer.InputError](err); ok && fault.Misfit || len(p.Sources) > 1 && p.Refuses(err) {
		cause, _ := errors.AsType[*SourceError](err)
		manifest, err = p.convert(ctx, origin{Surveyed: true}, held, sink, idle)
		bad, _ := errors.AsType[*SourceError](err)
		if late, ok := errors.AsType[*table.MisfitError](err); ok && fault != nil && cause != nil && bad.Key == cause.Key {
			late.Cause = cause.Err
		}
	}
	if errors.Is(err, columnizer.ErrNoCut) {
		return nil, p.keepWhole(ctx, err)
	}
	return manifest, err
}

func (p textPart) keepWhole(ctx context.Context, cause error) error {
	_, err := p.Types.Update(ctx, p.scope, func(r *table.Record) *table.Record { return r.KeptWhole(p.Sources[0]) })
	return cmp.Or(err, error(&SourceError{p.Sources[0].Key, fmt.Errorf("%s, so %w", cause.Error(), errKeptWhole)}))
}

func (p textPart) Rebuild(ctx context.Context, manifest *twin.Manifest, group int, sink twin.Sink, idle func() bool) error {
	var how origin
	if err := json.Unmarshal(manifest.Origin, &how); err != nil {
		return err
	}
	if how.Lone == nil {
		_, err := p.convert(ctx, how, make([][]byte, len(p.Sources)), sink, idle)
		return err
	}
	chunks, err := p.packer().rebuild(ctx, how.Lone, manifest.Groups[group])
	if err != nil {
		return err
	}
	return sink(group, chunks)
}

func (p textPart) Probe(ctx context.Context) error {
	p.Sources = table.Spread(p.Sources, probedSources)
	record, err := p.Types.Record(ctx, p.scope)
	for i := 0; i < len(p.Sources) && err == nil; i++ {
		var profile schema.Profile
		if profile, err = p.Types.Sample(ctx, p.Sources[i], p.scope.Rule, record); err == nil {
			err = p.Types.Belongs(record, p.scope, p.Sources[i], profile)
		}
		if err == nil {
			_, err = p.Types.Foresee(record, p.scope, p.Sources[i], profile)
		}
		if err != nil {
			return &SourceError{p.Sources[i].Key, err}
		}
	}
	return err
}

// planOf admits a source to its table, and says how it is read under the part's shape.
func (p textPart) planOf(ctx context.Context, source objstore.Object, held []byte, open func(int64) io.ReadCloser, how origin) (schema.Plan, error) {
	record, err := p.Types.Record(ctx, p.scope)
	if err != nil {
		return schema.Plan{}, err
	}
	text := columnizer.Source{Key: source.Key, Size: source.Size, At: bytes.NewReader(held), Brief: len(p.Sources) > 1 && !how.Surveyed}
	if how.Surveyed && p.Split == 0 {
		text.Open = func() io.ReadCloser { return open(0) }
	} else if held == nil {
		text.At = p.Source.ReaderAt(ctx, source)
	}
	profile, err := p.Types.ProfileOf(ctx, source, text, p.scope.Rule, record)
	sampled := profile.Dialect
	if err == nil && how.Surveyed && p.Split > 0 {
		profile, err = p.survey(ctx, source, record)
	}
	if err == nil {
		err = p.join(ctx, source, profile)
	}
	if err != nil {
		return schema.Plan{}, err
	}
	if p.Split > 0 && (!reflect.DeepEqual(profile.Dialect, sampled) || !profile.Splittable()) {
		// The other splits would not know what this one has found.
		return schema.Plan{}, fmt.Errorf("it cannot be read from the middle: %w", columnizer.ErrNoCut)
	}
	plan, err := p.shape.Schema.WholePlan(profile, p.scope.Rule)
	if err != nil {
		return plan, &columnizer.InputError{Message: err.Error()}
	}
	return plan, nil
}

// survey reads a large source once for all its splits.
func (p textPart) survey(ctx context.Context, source objstore.Object, record *table.Record) (schema.Profile, error) {
	return p.surveys.Get(ctx, p.id+source.Version(), func(ctx context.Context) (schema.Profile, error) {
		return p.Types.Survey(ctx, source, p.scope.Rule, record)
	})
}

// join admits a source to its table, and fails unless the part's shape has all that it shows.
func (p textPart) join(ctx context.Context, source objstore.Object, profile schema.Profile) error {
	now, err := p.Types.Join(ctx, p.scope, source, profile)
	if err != nil {
		return err
	}
	shapes := now.Shapes()
	if shapes[0].Epoch == p.shape.Epoch && shapes[0].Schema.Leaves() == p.shape.Schema.Leaves() {
		return nil
	}
	wider, _ := p.shape.Schema.Absorb(profile)
	if changes := p.shape.Schema.Changes(wider); len(changes) > 0 {
		return fmt.Errorf("it changes column %q: %w", changes[0].Name, ErrRenamed)
	}
	if !slices.ContainsFunc(shapes, func(s table.Shape) bool { return s.ID() == p.id }) {
		return ErrRenamed
	}
	return nil
}
