package view

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/objstore"
	"github.com/colcache/colcache/internal/table"
	"github.com/colcache/colcache/internal/twin"
)

var errCollision = errors.New("a key in the bucket has the name of a virtual file")

// ReadDir lists a directory whole, or visibly broken. It never converts.
func (v *View) ReadDir(ctx context.Context, dir string) ([]Node, error) {
	if _, ok := v.lookupBroken(dir); ok {
		return v.brokenListing(dir), nil
	}
	nodes, err := v.list(ctx, dir)
	if err != nil && ctx.Err() == nil {
		_ = v.problems.note(dir, fmt.Errorf("listing failed: %w", err))
		return v.brokenListing(dir), nil
	}
	return nodes, err
}

func (v *View) list(ctx context.Context, dir string) ([]Node, error) {
	if inLake(dir) {
		return v.lake.list(ctx, dir)
	}
	key, twins := cutTwinRoot(dir)
	var written map[string]Node
	if twins {
		v.refreshAhead(v.scopes.In(key)...)
	} else {
		// Before the listing, so that a file finished meanwhile is in one or the other.
		written = v.written(key)
	}
	listing, err := v.source.List(ctx, key)
	if err != nil {
		return nil, err
	}
	nodes := make([]Node, 0, len(listing.Dirs)+len(listing.Files))
	for _, name := range listing.Dirs {
		nodes = append(nodes, v.dirNode(path.Join(dir, name)))
	}
	if twins {
		return v.appendTwins(ctx, nodes, listing.Files)
	}
	for _, object := range listing.Files {
		nodes = append(nodes, sourceNode(object.Key, object))
	}
	return slices.DeleteFunc(overlay(nodes, written), func(node Node) bool {
		hidden := node.Path == twinRoot || node.Path == lakeRoot
		if hidden {
			_ = v.problems.note(node.Path, fmt.Errorf("%w, and is hidden", errCollision))
		}
		return hidden
	}), nil
}

func (v *View) appendTwins(ctx context.Context, nodes []Node, files []objstore.Object) ([]Node, error) {
	// One record for the whole listing, so that it never mixes old tags with new.
	records := map[string]*table.Record{}
	for _, object := range files {
		if table.IsParquet(object.Key) {
			if v.parquetKeepsName(object.Key, files) {
				nodes = append(nodes, sourceNode(path.Join(twinRoot, object.Key), object))
			}
			continue
		}
		scope, ok := v.scopes.Of(object.Key)
		if !ok {
			continue
		}
		if records[scope.ID] == nil {
			record, err := v.records.Record(ctx, scope)
			if err != nil {
				return nil, err
			}
			records[scope.ID] = record
		}
		nodes = append(nodes, v.twinNode(object, records[scope.ID].Tag(scope, object)))
	}
	return nodes, nil
}

// parquetKeepsName reports a Parquet source that is named like a sibling's twin.
// A tagged name always means the twin; an untagged one yields to the real key.
func (v *View) parquetKeepsName(key string, files []objstore.Object) bool {
	sibling, _, tagged := twin.ParseName(key)
	if !tagged {
		sibling = strings.TrimSuffix(key, twin.Suffix)
	}
	_, found := findKey(files, sibling)
	if _, hasTwin := v.scopes.Of(sibling); !found || !hasTwin {
		return true
	}
	outcome := "hides the untagged name of the twin of " + sibling
	if tagged {
		outcome = "is hidden by the twin of " + sibling
	}
	_ = v.problems.note(path.Join(twinRoot, key), fmt.Errorf("%w, and %s", errCollision, outcome))
	return !tagged
}

func findKey(files []objstore.Object, key string) (int, bool) {
	return slices.BinarySearchFunc(files, key, func(object objstore.Object, key string) int {
		return strings.Compare(object.Key, key)
	})
}

// refreshAhead checks records that are in use while the caller asks the source,
// so that the two round trips overlap.
func (v *View) refreshAhead(scopes ...table.Scope) {
	for _, scope := range scopes {
		if v.records.Expired(scope) {
			// The caller asks again, and gets any error then.
			go func() { _, _ = v.records.Record(v.ctx, scope) }()
		}
	}
}
