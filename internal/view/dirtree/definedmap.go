package dirtree

import (
	"context"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/view"
)

// partitionMap is the partitions that a directory's table shows, wherever their files lie.
type partitionMap struct {
	levels table.Levels
	// Both go by a path of escaped values.
	places map[string]catalog.Place
	below  map[string][]string
	// byDir has each location's definition, and mixed says that one which is not the table's cannot be split.
	byDir map[string]*catalog.Definition
	mixed bool
}

type mapKey struct {
	places *catalog.Places
	dir    string
}

// partitionsAt gives all a table's partitions for its own directory, and those below any other. It is nil where there are none of those.
func (d *Defined) partitionsAt(ctx context.Context, owner catalog.Owner, dir string) (*partitionMap, error) {
	places, err := d.Catalog.Places(ctx, owner.Table)
	if err != nil {
		return nil, err
	}
	if m, ok := d.maps.Get(mapKey{places, dir}); ok {
		return m, nil
	}
	chosen, skipped := places.All, 0
	if dir != owner.Dir {
		chosen = slices.DeleteFunc(slices.Clone(chosen), func(p catalog.Place) bool { return !view.Below(p.Dir, dir) })
		if len(chosen) == 0 {
			return nil, nil
		}
		// The path itself names the first keys, where the directories are Hive's own.
		for _, name := range strings.Split(strings.TrimPrefix(dir[len(owner.Dir):], "/"), "/") {
			if keys := owner.Table.PartitionKeys; skipped < len(keys)-1 && strings.HasPrefix(name, keys[skipped].Name+"=") {
				skipped++
			}
		}
	}
	m := newPartitionMap(owner.Table, chosen, skipped)
	d.maps.Add(mapKey{places, dir}, m)
	return m, nil
}

func newPartitionMap(of *catalog.Table, places []catalog.Place, skipped int) *partitionMap {
	m := &partitionMap{places: map[string]catalog.Place{}, below: map[string][]string{"": nil}, byDir: map[string]*catalog.Definition{}}
	for _, key := range of.PartitionKeys[skipped:] {
		m.levels = append(m.levels, table.Level{Key: key.Name})
	}
	own, _ := of.Definition()
	for _, place := range places {
		at := ""
		for _, value := range place.Values[min(skipped, len(place.Values)):] {
			value, _ = table.Level{}.Value(value)
			next := at + "/" + value
			if _, known := m.below[next]; !known {
				m.below[at], m.below[next] = append(m.below[at], value), nil
			}
			at = next
		}
		if m.places[at] = place; place.Definition != nil {
			m.byDir[place.Dir], m.mixed = place.Definition, m.mixed || place.Definition.ID != own.ID && !splittable(place.Definition)
		}
	}
	return m
}

// definitionOf is that of the nearest location above a source.
func (m *partitionMap) definitionOf(key string) *catalog.Definition {
	dir := key // a location may be one file
	for m.byDir[dir] == nil && dir != "" {
		dir = table.Dir(dir)
	}
	return m.byDir[dir]
}

// pathOf is the key of some values in a partitionMap.
func pathOf(values []string) string { return strings.Join(append([]string{""}, values...), "/") }
