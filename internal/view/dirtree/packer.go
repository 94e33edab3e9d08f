package dirtree

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/view"
)

const (
	// pastSplit is read with a split, for the end of its last record.
	pastSplit     = 1 << 20
	probedSources = 4
)

// packer converts a part's text.
type packer struct {
	*view.Backing
	Part
	constants Constants
	plan      schema.Plan
}

// planner says how a source is read. Its bytes are held, or else can be opened.
type planner func(ctx context.Context, source objstore.Object, held []byte, open func(int64) io.ReadCloser, how origin) (schema.Plan, error)

// origin is what makes a part again, with the same bytes.
type origin struct {
	// Alike says that its sources share one plan, and Surveyed that their plans come from all their bytes.
	Alike    bool `json:"alike,omitempty"`
	Surveyed bool `json:"surveyed,omitempty"`
	// Resume is that of a split.
	Resume int64 `json:"resume,omitempty"`
	// Lone is the plan of the part's one source, if each of its row groups can be made alone.
	Lone *schema.Plan `json:"lone,omitempty"`
}

func withConstants(plan schema.Plan, constants Constants) schema.Plan {
	for _, column := range constants.Columns {
		kind := values.Type{Kind: values.Text}
		if column.Kind == string(values.BigInt) {
			kind = values.Type{Kind: values.BigInt, Reading: values.Int}
		}
		plan.Columns = append(plan.Columns, schema.Field{Name: column.Name, Type: kind, Declared: true})
	}
	return plan
}

func (p packer) convert(ctx context.Context, how origin, held [][]byte, planOf planner, sink twin.Sink, idle func() bool) (manifest *twin.Manifest, err error) {
	pack := columnizer.Pack{Plan: p.plan, Constants: len(p.constants.Columns)}
	if pack.Members, err = p.members(ctx, how, held, planOf); err != nil {
		return nil, err
	}
	if p.Split == 0 {
		manifest, err = p.Columnizer.ConvertPack(ctx, pack, sink, idle)
	} else {
		split := columnizer.Split{At: p.Source.ReaderAt(ctx, p.Sources[0]), Resume: how.Resume}
		split.From, split.To = p.Range()
		manifest, err = p.Columnizer.ConvertSplit(ctx, pack, &split, sink, idle)
		how.Resume = split.Resume
	}
	if err == nil && len(pack.Members) == 1 && len(manifest.Groups) > 1 {
		if plan := pack.Members[0].Plan; plan.Dialect.SerDe == nil && (plan.Seekable() || manifest.Restartable()) {
			how.Lone = plan
		}
	}
	return p.made(manifest, how, err)
}

// rebuild makes one row group from its own range of the part's one source.
func (p packer) rebuild(ctx context.Context, plan *schema.Plan, group twin.Group) ([][]byte, error) {
	offset, length := group.SourceRange()
	src := p.Source.Stream(ctx, p.Sources[0], offset, length, false)
	defer func() { _ = src.Close() }()
	members := []columnizer.Member{{Plan: plan, Constants: p.constants.Of(p.Sources[0])}}
	return p.Columnizer.RebuildPack(ctx, src, columnizer.Pack{Plan: p.plan, Constants: len(p.constants.Columns), Members: members}, group)
}

// made notes a conversion's origin, or names the source that failed it.
func (p packer) made(manifest *twin.Manifest, how origin, err error) (*twin.Manifest, error) {
	if bad, ok := errors.AsType[*columnizer.MemberError](err); ok {
		return nil, &SourceError{p.Sources[bad.Member].Key, bad.Err}
	}
	if err == nil {
		manifest.Origin, err = json.Marshal(how)
	}
	return manifest, err
}

// members plans every source before any is converted. Admitting one may have to read the table's
// others, which must not wait for the memory that a conversion holds. It fails for the first bad one.
func (p packer) members(ctx context.Context, how origin, held [][]byte, planOf planner) ([]columnizer.Member, error) {
	members, failures := make([]columnizer.Member, len(p.Sources)), make([]error, len(p.Sources))
	var work errgroup.Group
	work.SetLimit(parallelSources)
	var plans planSet
	room := int64(heldBytes) // the rest waits in the cache of source bytes
	for i, source := range p.Sources {
		room -= source.Size
		hold := room >= 0
		work.Go(func() error {
			var plan schema.Plan
			if hold && held[i] == nil {
				held[i], failures[i] = fetch(ctx, p.Source, source)
			}
			open := p.opener(ctx, source, held[i])
			if failures[i] == nil {
				plan, failures[i] = planOf(ctx, source, held[i], open, how)
			}
			members[i] = columnizer.Member{Plan: plans.intern(plan), Open: open, Constants: p.constants.Of(source)}
			return nil
		})
	}
	_ = work.Wait()
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return nil, &SourceError{p.Sources[i].Key, failures[i]}
	}
	return members, nil
}

// opener reads a source from an offset. It fetches no further ahead than a split is likely to go.
func (p packer) opener(ctx context.Context, source objstore.Object, held []byte) func(int64) io.ReadCloser {
	return func(offset int64) io.ReadCloser {
		if held != nil {
			return io.NopCloser(bytes.NewReader(held[offset:]))
		}
		_, to := p.Range()
		if to == 0 {
			return p.Source.Stream(ctx, source, offset, source.Size, false)
		}
		stream := p.Source.Stream(ctx, source, offset, to+pastSplit-offset, false)
		rest := io.NewSectionReader(p.Source.ReaderAt(ctx, source), to+pastSplit, source.Size)
		return struct {
			io.Reader
			io.Closer
		}{io.MultiReader(stream, rest), stream}
	}
}

// planSet holds each distinct plan once. Most packs have one, and thousands of sources.
type planSet struct {
	mu     sync.Mutex // guards recent
	recent []*schema.Plan
}

func (s *planSet) intern(plan schema.Plan) *schema.Plan {
	const compared = 8
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.recent, func(known *schema.Plan) bool { return reflect.DeepEqual(*known, plan) }); i >= 0 {
		return s.recent[i]
	}
	s.recent = append(s.recent[max(0, len(s.recent)-compared+1):], &plan)
	return &plan
}
