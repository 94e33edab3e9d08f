// Package twintree is @parquet: each text, ORC or Avro source as a twin of its own, and Parquet sources as they are.
package twintree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/view"
	"github.com/colcache/colcache/internal/view/bytetree"
)

// Root is the tree's name.
const Root = "@parquet"

// Tree is safe for concurrent use.
type Tree struct {
	*view.Backing
	lakes view.Lakes
	// written says that this mount changes sources, under names that the kernel does not connect with ours.
	written bool
	jobLogs *weighted.Cache[string, jobLogs]
}

// New sends no request.
func New(backing *view.Backing, lakes view.Lakes, written bool) *Tree {
	return &Tree{backing, lakes, written, weighted.New[string](1, func(jobLogs) int64 { return 1 })}
}

func keyOf(name string) string { return strings.TrimPrefix(name[len(Root):], "/") }

// LastSeen implements view.Remembering.
func (t *Tree) LastSeen(name string) (dir, seen bool) {
	entry, seen := t.Source.LastSeen(keyOf(name))
	return entry.Dir, seen
}

// Of implements bytetree.Twins.
func (t *Tree) Of(object objstore.Object) view.Content {
	if scope, ok := t.Types.Scopes().Of(object.Key); ok {
		return text{Tree: t, object: object, scope: scope}.content()
	}
	return asItIs{bytetree.Bytes{Backing: t.Backing, Object: object}, t}
}

// Lookup implements view.Tree.
func (t *Tree) Lookup(ctx context.Context, name string) (view.Node, error) {
	key := keyOf(name)
	if sourceKey, tag, ok := twin.ParseName(key); ok {
		return t.lookupTagged(ctx, key, sourceKey, tag), nil
	}
	if _, seen := t.Source.LastSeen(key); !seen && path.Ext(key) == "" && !strings.HasPrefix(path.Base(key), "_") {
		t.Types.Expect(t.Types.Scopes().In(key)[0]) // it may be a table's directory
	}
	entry, err := t.Source.Stat(ctx, key)
	sourceKey, untagged := strings.CutSuffix(key, twin.Suffix)
	switch {
	case entry.Dir:
		return t.Dir(name, true), nil
	case err == nil && table.IsParquet(key):
		return t.parquetNode(entry.Object), nil
	case err == nil:
		return view.Node{}, fs.ErrNotExist
	case !untagged || !errors.Is(err, fs.ErrNotExist):
		return view.Node{}, err
	}
	node, err := t.lookupUntagged(ctx, sourceKey)
	node.Path, node.Tagged = name, false
	return node, err
}

func (t *Tree) lookupUntagged(ctx context.Context, key string) (view.Node, error) {
	object, scope, err := t.stat(ctx, key)
	if err != nil {
		return view.Node{}, err
	}
	tags := t.newTagger([]objstore.Object{object})
	if err := tags.prepare(ctx, scope, object); err != nil {
		return view.Node{}, err
	}
	return text{Tree: t, object: object, scope: scope, tag: tags.tag(scope, object), untagged: true}.node(), nil
}

// lookupTagged cannot fail, because engines silently skip a file whose stat
// does. The tag has the size; an outdated one fails when it is read instead.
func (t *Tree) lookupTagged(ctx context.Context, key, sourceKey string, tag twin.Tag) view.Node {
	entry, err := t.Source.Stat(ctx, sourceKey)
	if err != nil || entry.Dir {
		// A twin that was copied into the bucket is a Parquet source like any other.
		if copied, err := t.Source.Stat(ctx, key); err == nil && !copied.Dir {
			return t.parquetNode(copied.Object)
		}
		entry.Object = objstore.Object{Key: sourceKey, Modified: t.Started}
	}
	scope, _ := t.Types.Scopes().Of(sourceKey)
	return text{Tree: t, object: entry.Object, scope: scope, tag: tag}.node()
}

func (t *Tree) parquetNode(object objstore.Object) view.Node {
	return bytetree.Node(path.Join(Root, object.Key), object, t.Of(object))
}

// List implements view.Tree.
func (t *Tree) List(ctx context.Context, dir, after string) (view.Page, error) {
	key, scopes := keyOf(dir), t.Types.Scopes()
	for _, scope := range scopes.In(key) {
		// Their round trips overlap the listing's.
		t.Types.Expect(scope)
		t.Types.RenewEarly(scope)
	}
	keys, err := t.Source.List(ctx, key)
	if err == nil {
		keys.Files, err = t.Types.WithoutJobLogs(ctx, keys)
	}
	tags := t.newTagger(keys.Files)
	shown := func(object objstore.Object) bool {
		if table.IsParquet(object.Key) {
			return t.parquetKeepsName(object.Key, keys.Files)
		}
		scope, ok := scopes.Of(object.Key)
		if ok && err == nil {
			err = tags.prepare(ctx, scope, object)
		}
		return ok && err == nil
	}
	page := view.PageOfKeys(keys, func(name string) view.Node { return t.Dir(path.Join(dir, name), true) }, shown, func(object objstore.Object) view.Node {
		scope, ok := scopes.Of(object.Key)
		if !ok {
			return t.parquetNode(object)
		}
		return text{Tree: t, object: object, scope: scope, tag: tags.tag(scope, object)}.node()
	})
	return page.After(after), err
}

func (t *Tree) inScope(scope table.Scope, files []objstore.Object) iter.Seq[objstore.Object] {
	return func(yield func(objstore.Object) bool) {
		for _, object := range files {
			if of, ok := t.Types.Scopes().Of(object.Key); ok && of.ID == scope.ID && !yield(object) {
				return
			}
		}
	}
}

// parquetKeepsName reports a Parquet source that is named like a sibling's twin.
// A tagged name always means the twin; an untagged one yields to the real key.
func (t *Tree) parquetKeepsName(key string, files []objstore.Object) bool {
	sibling, _, tagged := twin.ParseName(key)
	if !tagged {
		sibling = strings.TrimSuffix(key, twin.Suffix)
	}
	if _, hasTwin := t.Types.Scopes().Of(sibling); !hasKey(files, sibling) || !hasTwin {
		return true
	}
	outcome := "hides the untagged name of the twin of " + sibling
	if tagged {
		outcome = "is hidden by the twin of " + sibling
	}
	_ = t.Problems.Note(path.Join(Root, key), fmt.Errorf("%w, and %s", bytetree.ErrCollision, outcome))
	return !tagged
}

func hasKey(files []objstore.Object, key string) bool {
	_, found := slices.BinarySearchFunc(files, key, func(object objstore.Object, key string) int { return strings.Compare(object.Key, key) })
	return found
}
