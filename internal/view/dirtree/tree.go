// Package dirtree is @tables/DIR/current for a directory that is no lake table: all the
// sources below DIR as parts of a good size, with one schema, in partitions that engines can prune.
package dirtree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/lake/acid"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/view"
)

const (
	root    = "@tables"
	current = "current"
	// listedSources bounds the sources of the parts that are remembered from listings.
	listedSources = 100_000
)

// Lakes is the rest of @tables.
type Lakes interface {
	view.Tree
	// MayBeTable is false only of a directory that is known to be no lake table.
	MayBeTable(ctx context.Context, dir string) bool
}

// Tree is safe for concurrent use.
type Tree struct {
	*view.Backing
	lakes    Lakes
	families []Family
	ttl      time.Duration
	// listed spares a query's opens the search for their sources.
	listed  *weighted.Cache[string, *file]
	walks   *walks
	singles *Singles // nil without a catalog
}

// New asks the families in turn for each table. It sends no request.
func New(backing *view.Backing, lakes Lakes, ttl time.Duration, families ...Family) *Tree {
	return &Tree{backing, lakes, families, ttl, weighted.New[string](listedSources, func(f *file) int64 { return int64(len(f.Sources)) + 2 }), newWalks(), nil}
}

// address is a directory's path, taken apart.
type address struct {
	dir    string       // the table's, in SOURCE
	levels []string     // the k=v names below current
	pin    *catalog.Pin // in place of current
}

// parseDir goes by the end of the path, since a table's own directory may hold any names.
func parseDir(name string) (address, bool) {
	names := strings.Split(name, "/")[1:]
	if last := len(names) - 1; last >= 0 && strings.HasPrefix(names[last], current+"@") {
		pin, ok := catalog.ParsePin(names[last])
		return address{dir: path.Join(names[:last]...), pin: &pin}, ok
	}
	for i, level := range slices.Backward(names) {
		if level == current {
			return address{dir: path.Join(names[:i]...), levels: names[i+1:]}, true
		}
		if !strings.Contains(level, "=") {
			break
		}
	}
	return address{}, false
}

// own is parseDir for the paths that are not the lake tree's.
func (t *Tree) own(ctx context.Context, name string) (address, bool) {
	a, ok := parseDir(name)
	if !ok || t.Source.HoldsBuckets(a.dir) {
		return a, false
	}
	if a.pin != nil {
		return a, true
	}
	real := make(chan bool, 1)
	go func() {
		found, err := t.Source.DirsAmong(ctx, a.dir, []string{current})
		real <- len(found) > 0 || err != nil
	}()
	return a, !t.lakes.MayBeTable(ctx, a.dir) && !<-real
}

// SourceDir implements view.Sourced.
func (t *Tree) SourceDir(name string) (string, bool) {
	a, ok := parseDir(name)
	return a.dir, ok
}

// isDir is false only where that is known. Engines skip a directory whose stat fails, so a fault is left for its listing to show.
func (t *Tree) isDir(ctx context.Context, dir string) bool {
	entry, err := t.Source.Stat(ctx, dir)
	return entry.Dir || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// isLocation is isDir for a catalog's location, which may be one file.
func (t *Tree) isLocation(ctx context.Context, dir string) bool {
	_, err := t.Source.Stat(ctx, dir)
	return !errors.Is(err, fs.ErrNotExist)
}

// Lookup never fails for a part's name: the tag has the size, and an outdated one fails when it is read.
func (t *Tree) Lookup(ctx context.Context, name string) (view.Node, error) {
	if c, ok := t.parseFile(name); ok {
		return c.node(), nil
	}
	a, ok := t.own(ctx, name)
	if !ok {
		node, err := t.lakes.Lookup(ctx, name)
		if errors.Is(err, fs.ErrNotExist) && t.Catalog != nil && t.isLocation(ctx, strings.TrimPrefix(name, root+"/")) {
			return t.Dir(name, true), ctx.Err()
		}
		return node, err
	}
	if !t.exists(ctx, a) {
		return view.Node{}, fs.ErrNotExist
	}
	return t.Dir(name, true), ctx.Err()
}

func (t *Tree) parseFile(name string) (content, bool) {
	stem, tag, tagged := twin.ParseName(path.Base(name))
	if !tagged {
		return content{}, false
	}
	part, isPart := parsePartName(stem)
	_, inTable := parseDir(table.Dir(name))
	return content{Tree: t, path: name, name: part, tag: tag}, isPart && inTable
}

func (t *Tree) exists(ctx context.Context, a address) bool {
	if a.pin != nil {
		return t.isLocation(ctx, a.dir)
	}
	if len(a.levels) == 0 {
		return t.isDir(ctx, a.dir)
	}
	scope, state, err := t.table(ctx, a, Look{})
	for _, shape := range state.Shapes {
		l, err := t.layoutOf(a.dir, scope, shape)
		if err != nil {
			return true
		}
		if p, err := l.placeOf(a.levels); err == nil && l.exists(ctx, p) {
			return true
		}
	}
	return err != nil && !errors.Is(err, table.ErrNoSources)
}

func (t *Tree) table(ctx context.Context, a address, look Look) (scope table.Scope, state State, err error) {
	if look.Pin = a.pin; a.pin != nil {
		scope = table.WholeScope(t.Source.ID(), a.dir, a.pin.ID)
	} else if scope, err = t.Types.TextScope(ctx, a.dir); err != nil {
		return scope, state, err
	}
	for _, family := range t.families {
		if state, err = family.Table(ctx, scope, look); !errors.Is(err, ErrOtherFamily) {
			break
		}
	}
	return scope, state, err
}

// locate gives a directory under its table's current shape.
func (t *Tree) locate(ctx context.Context, a address, look Look) (*layout, State, place, error) {
	scope, state, err := t.table(ctx, a, look)
	if err != nil {
		return nil, state, place{}, err
	}
	l, err := t.layoutOf(a.dir, scope, state.Shapes[0])
	if err != nil {
		return nil, state, place{}, err
	}
	p, err := l.placeOf(a.levels)
	if err != nil {
		err = ErrRenamed // not fs.ErrNotExist, since the walk that came here would skip its rows
	}
	return l, state, p, err
}

// List implements view.Tree.
func (t *Tree) List(ctx context.Context, dir, after string) (view.Page, error) {
	a, ok := t.own(ctx, dir)
	if !ok {
		page, err := t.lakes.List(ctx, dir, after)
		page.Unlisted = path.Join(dir, current)
		return page, err
	}
	l, state, p, err := t.locate(ctx, a, Look{Walk: len(a.levels) == 0})
	var nodes []view.Node
	if err == nil && l.isPartition(p) {
		l, nodes, err = t.listParts(ctx, dir, a, l, state, p)
	} else if err == nil {
		var names []string
		names, err = l.children(ctx, p)
		for _, name := range names {
			nodes = append(nodes, t.Dir(path.Join(dir, name), true))
		}
	}
	if errors.Is(err, table.ErrNoSources) {
		return view.Page{}, nil
	}
	if err != nil {
		return view.Page{}, err
	}
	t.walks.listed(l, len(a.levels) == 0)
	page := view.PageOf(nodes)
	if len(a.levels) == 0 {
		page.Explain = func([]report.Explanation) report.Explanation { return l.explain() }
	}
	return page.After(after), nil
}

func (t *Tree) listParts(ctx context.Context, dir string, a address, l *layout, state State, p place) (*layout, []view.Node, error) {
	listed := time.Now()
	sources, err := l.sources(ctx, p)
	if err != nil || len(sources) == 0 {
		return l, nil, err
	}
	if i := slices.IndexFunc(sources, func(source objstore.Object) bool { return acid.IsWritten(source.Key) }); i >= 0 {
		return nil, nil, fmt.Errorf("%s: %w", sources[i].Key, acid.ErrNoMetastore)
	}
	if len(a.levels) > 0 {
		levels := l.levels
		if l, state, p, err = t.locate(ctx, a, Look{Sources: sources}); err != nil {
			return nil, nil, err
		}
		if !slices.Equal(levels, l.levels) {
			return nil, nil, ErrRenamed
		}
	}
	if l.mapped != nil {
		state.Founded = withFirstLoad(state.Founded, sources)
	}
	var nodes []view.Node
	for _, part := range cut(sources, state) {
		f := l.fileOf(part.Part, dir, listed)
		c := content{Tree: t, name: part.name.labelled(part.Sources[0].Key, p.dirs[len(p.dirs)-1]), tag: f.tag()}
		c.listing = &listing{l, view.Needs{Entries: f.entries(), SourceBytes: f.Bytes(), Packed: len(f.Sources)}}
		c.path = path.Join(dir, c.tag.Name(c.name.String()))
		t.listed.Add(c.path, f)
		nodes = append(nodes, c.node())
	}
	return l, nodes, nil
}
