package dirtree

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/view"
)

const twinsRoot = "@parquet"

// Twins is the tree that has a twin for each source.
type Twins interface {
	view.Tree
	view.Remembering
	// Of gives a source's twin.
	Of(objstore.Object) view.Content
}

// Singles is Twins in which each source of a catalog's table is a part by itself.
type Singles struct {
	Twins
	tree    *Tree
	defined *Defined
}

// Singles puts a catalog's definitions before the inferred types of twins.
func (t *Tree) Singles(twins Twins, defined *Defined) Twins {
	if t.Catalog == nil {
		return twins
	}
	t.singles = &Singles{twins, t, defined}
	return t.singles
}

// layoutIn gives the layout of the sources in a directory, or fails with ErrOtherFamily.
func (s *Singles) layoutIn(ctx context.Context, dir string) (*layout, error) {
	owner, definition, err := s.defined.owner(ctx, dir)
	if err == nil && table.Hidden(strings.TrimPrefix(dir, owner.Dir)) {
		err = ErrOtherFamily
	}
	if err != nil {
		return nil, err
	}
	scope := table.WholeScope(s.tree.Source.ID(), owner.Dir, twinsRoot)
	shape, err := s.defined.shapeOf(ctx, definition, scope, false)
	if err != nil {
		return nil, err
	}
	return &layout{Tree: s.tree, Shape: shape, mapped: shape, dir: owner.Dir, scope: scope, id: scope.ID + shape.ID()}, nil
}

// takes is false of a source that Hive passes over, or that a [[table]] rule covers.
func (s *Singles) takes(source objstore.Object) bool {
	return !hiveHides(path.Base(source.Key)) && !s.isRuled(source)
}

func (s *Singles) isRuled(source objstore.Object) bool {
	scope, _ := s.tree.Types.Scopes().Of(source.Key)
	return scope.Rule.Path != ""
}

func (s *Singles) contentOf(l *layout, source objstore.Object) content {
	f := l.fileOf(Part{Sources: []objstore.Object{source}}, twinsRoot, time.Now())
	c := content{Tree: s.tree, key: source.Key, name: partName{newest: source.Modified.Unix()}, tag: f.tag()}
	c.path = path.Join(twinsRoot, c.tag.Name(source.Key))
	s.tree.listed.Add(c.path, f)
	return c
}

// find gives a source's file as it is now.
func (s *Singles) find(ctx context.Context, key string) (*layout, objstore.Object, error) {
	if !s.takes(objstore.Object{Key: key}) {
		return nil, objstore.Object{}, ErrOtherFamily
	}
	l, err := s.layoutIn(ctx, table.Dir(key))
	if err != nil {
		return nil, objstore.Object{}, err
	}
	entry, err := s.tree.Source.Stat(ctx, key)
	if entry.Dir {
		err = fs.ErrNotExist
	}
	return l, entry.Object, err
}

// search is that of a content with a key.
func (s *Singles) search(ctx context.Context, c content, anyShape bool, look Look) (*file, error) {
	if look.Again {
		s.tree.Source.Forget(c.key)
	}
	l, source, err := s.find(ctx, c.key)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrOtherFamily) {
		return nil, errOutdated
	} else if err != nil {
		return nil, err
	}
	f := l.fileOf(Part{Sources: []objstore.Object{source}}, twinsRoot, time.Now())
	if !anyShape && twin.NewTag(f.version, c.tag.Size()) != c.tag {
		return nil, errOutdated
	}
	return f, nil
}

// Lookup implements view.Tree. A tagged name never fails here.
func (s *Singles) Lookup(ctx context.Context, name string) (view.Node, error) {
	key := strings.TrimPrefix(name[len(twinsRoot):], "/")
	sourceKey, tag, tagged := twin.ParseName(key)
	if !tagged {
		var untagged bool
		if sourceKey, untagged = strings.CutSuffix(key, twin.Suffix); !untagged {
			return s.Twins.Lookup(ctx, name)
		}
	}
	l, source, err := s.find(ctx, sourceKey)
	switch {
	case errors.Is(err, ErrOtherFamily) || errors.Is(err, fs.ErrNotExist):
		return s.Twins.Lookup(ctx, name)
	case tagged:
		return content{Tree: s.tree, path: name, key: sourceKey, name: partName{newest: max(0, source.Modified.Unix())}, tag: tag}.node(), nil
	case err != nil:
		return view.Node{}, err
	}
	c := s.contentOf(l, source)
	c.untagged = true
	node := c.node()
	node.Path, node.Tagged = name, false
	return node, nil
}

// List implements view.Tree.
func (s *Singles) List(ctx context.Context, dir, after string) (view.Page, error) {
	key := strings.TrimPrefix(dir[len(twinsRoot):], "/")
	l, err := s.layoutIn(ctx, key)
	if errors.Is(err, ErrOtherFamily) {
		return s.Twins.List(ctx, dir, after)
	} else if err != nil {
		return view.Page{}, err
	}
	keys, err := s.tree.Source.List(ctx, key)
	if err != nil {
		return view.Page{}, err
	}
	dirNode := func(name string) view.Node { return s.tree.Dir(path.Join(dir, name), true) }
	shown := func(source objstore.Object) bool { return hiveReads(source) && s.takes(source) }
	page := view.PageOfKeys(keys, dirNode, shown, func(source objstore.Object) view.Node { return s.contentOf(l, source).node() })
	if slices.ContainsFunc(keys.Files, s.isRuled) {
		page, err = s.withRuled(ctx, dir, page)
	}
	return page.After(after), err
}

// withRuled adds the twins of the sources that a [[table]] rule covers.
func (s *Singles) withRuled(ctx context.Context, dir string, own view.Page) (view.Page, error) {
	others, err := s.Twins.List(ctx, dir, "")
	var nodes []view.Node
	for i := range own.Len {
		nodes = append(nodes, own.At(i))
	}
	for i := 0; i < others.Len && err == nil; i++ {
		if node := others.At(i); !node.Dir && s.isRuled(objstore.Object{Key: node.Source}) {
			nodes = append(nodes, node)
		}
	}
	return view.PageOf(nodes), err
}

// Of implements Twins.
func (s *Singles) Of(source objstore.Object) view.Content {
	return either{s.Twins.Of(source), s, source}
}

// either is a source's inferred twin, unless the catalog turns out to define it.
type either struct {
	view.Content
	singles *Singles
	source  objstore.Object
}

func (e either) choose(ctx context.Context) (view.Content, error) {
	l, _, err := e.singles.find(ctx, e.source.Key)
	if errors.Is(err, ErrOtherFamily) {
		return e.Content, nil
	} else if err != nil {
		return nil, err
	}
	return e.singles.contentOf(l, e.source), nil
}

func (e either) Explain(ctx context.Context, out *report.Explanation) error {
	c, err := e.choose(ctx)
	if err != nil {
		return err
	}
	return c.Explain(ctx, out)
}

func (e either) Rows(ctx context.Context) (view.Rows, error) {
	c, err := e.choose(ctx)
	if err != nil {
		return nil, err
	}
	return c.Rows(ctx)
}

// Prefetch makes no twin of a catalog's source, whose readers use the table's parts.
func (e either) Prefetch(ctx context.Context, column string) error {
	if _, _, err := e.singles.find(ctx, e.source.Key); errors.Is(err, ErrOtherFamily) {
		return e.Content.Prefetch(ctx, column)
	}
	return nil
}
