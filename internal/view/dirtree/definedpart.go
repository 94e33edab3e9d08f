package dirtree

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/serde"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/format/textio"
	"github.com/colcache/colcache/internal/twin"
)

// definedPart makes a part of a catalog's table. It has the table's columns, and reads its sources as their partition says.
type definedPart struct {
	*definedShape
	Part
	constants Constants
	own       *catalog.Definition
}

func (p definedPart) packer() packer {
	return packer{p.Backing, p.Part, p.constants, withConstants(serde.TablePlan(p.Rule), p.constants)}
}

func (p definedPart) Leaves() []string { return p.packer().plan.Leaves() }

// Accept has nothing to check: a part's version holds its definition.
func (definedPart) Accept(context.Context, *twin.Manifest) error { return nil }

func (definedPart) Seekable(*twin.Manifest) bool { return false }

func (definedPart) Refuses(err error) bool { return errors.As(err, new(*columnizer.InputError)) }

func (p definedPart) Outgrow(ctx context.Context, needs int64) error {
	return p.Catalog.Notes.Enlarge(ctx, p.Definition.Table, p.room.Grow(p.Text(), false, needs))
}

// Convert leaves a table to the engines if it has a source that they may read, and colcache cannot.
func (p definedPart) Convert(ctx context.Context, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	manifest, err := p.convert(ctx, origin{}, sink, idle)
	if p.Refuses(err) || errors.Is(err, columnizer.ErrNoCut) {
		p.Catalog.Notes.Trouble(ctx, p.Definition.Table, err)
	}
	return manifest, err
}

func (p definedPart) Rebuild(ctx context.Context, manifest *twin.Manifest, _ int, sink twin.Sink, idle func() bool) error {
	var how origin
	err := json.Unmarshal(manifest.Origin, &how)
	if err == nil {
		_, err = p.convert(ctx, how, sink, idle)
	}
	return err
}

func (p definedPart) convert(ctx context.Context, how origin, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	return p.packer().convert(ctx, how, make([][]byte, len(p.Sources)), p.planOf, sink, idle)
}

func (p definedPart) Probe(ctx context.Context) error {
	for _, source := range table.Spread(p.Sources, probedSources) {
		if _, err := p.planOf(ctx, source, nil, nil, origin{}); err != nil {
			return &SourceError{source.Key, err}
		}
	}
	return nil
}

func (p definedPart) planOf(ctx context.Context, source objstore.Object, held []byte, _ func(int64) io.ReadCloser, _ origin) (schema.Plan, error) {
	var head io.Reader = bytes.NewReader(held)
	if held == nil {
		head = io.NewSectionReader(p.Source.ReaderAt(ctx, source), 0, source.Size)
	}
	plan, err := serde.Plan(p.own.Rule, source.Key, head)
	if errors.As(err, new(*textio.Error)) {
		return plan, &columnizer.InputError{Message: err.Error()}
	}
	if err == nil && p.Split > 0 && !plan.Seekable() {
		err = fmt.Errorf("it cannot be read from the middle: %w", columnizer.ErrNoCut)
	}
	return plan, err
}
