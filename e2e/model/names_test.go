package model

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/colcache/colcache/internal/twin"
)

// tagHolder is one version of a source, for the nodes that agree on its types.
type tagHolder struct {
	node    int
	key     string
	content *content
}

type tableOn struct {
	node  int
	table string
}

func (r *replay) list(s step) {
	if s.View != ownBytes {
		r.twins(s.Node, s.table())
		return
	}
	var found []string
	for _, entry := range r.readDir(s.Node, s.table()) {
		key := path.Join(s.table(), entry.Name())
		found = append(found, key)
		info, err := entry.Info()
		r.checkStat(s.Node, key, ownBytes, info, err)
	}
	r.checkListing(s.Node, s.table(), found)
}

func (r *replay) readDir(node int, dir string) []fs.DirEntry {
	entries, err := os.ReadDir(r.mounts[node].Path(dir))
	r.must(err)
	return entries
}

// twins lists a table, and gives each key's tagged name.
func (r *replay) twins(node int, table string) map[string]string {
	names := map[string]string{}
	var found []string
	for _, entry := range r.readDir(node, path.Join("@parquet", table)) {
		key, _, ok := twin.ParseName(path.Join(table, entry.Name()))
		if !ok {
			r.failf("%s lists %s", table, entry.Name())
		}
		name := path.Join("@parquet", table, entry.Name())
		found, names[key], r.listed[key] = append(found, key), name, name
		r.statTagged(node, name)
		r.checkTag(node, key, name)
	}
	r.checkListing(node, table, found)
	return names
}

func (r *replay) checkListing(node int, table string, found []string) {
	rest := slices.Clone(found)
	for _, key := range keysOf(table) {
		at := slices.Index(rest, key)
		if at >= 0 {
			rest = slices.Delete(rest, at, at+1)
		}
		if !slices.ContainsFunc(r.model.visible(node, key), func(c *content) bool { return (c != nil) == (at >= 0) }) {
			r.failf("node %d lists %v, and %s holds %v", node, found, key, r.model.visible(node, key))
		}
	}
	if len(rest) > 0 {
		r.failf("node %d lists %v, in which %v is too much", node, found, rest)
	}
}

// checkTag expects a version's tag to change only when its table widens.
func (r *replay) checkTag(node int, key, name string) {
	if !r.model.settled(node, key) {
		return
	}
	holder := tagHolder{node, key, r.model.now[key]}
	if r.setup.sharesTypes() {
		holder.node = 0
	}
	if r.tags[holder] == nil {
		r.tags[holder] = map[string]bool{}
	}
	r.tags[holder][name] = true
	if widenings := r.model.widenings(path.Dir(key)); len(r.tags[holder]) > 1+widenings {
		r.failf("%v has had the names %v, in a table that can have widened %d times", holder.content, r.tags[holder], widenings)
	}
}

// nameOf gives false when there is no listed name to use.
func (r *replay) nameOf(s step) (name string, ok bool) {
	switch s.View {
	case ownBytes:
		return s.Key, true
	case untagged:
		return "@parquet/" + s.Key + twin.Suffix, true
	case listedHere:
		name, ok = r.twins(s.Node, s.table())[s.Key]
	case listedThere:
		name, ok = r.twins(1-s.Node, s.table())[s.Key]
	default:
		name, ok = r.listed[s.Key]
	}
	return name, ok
}

func (v view) tagged() bool { return v != ownBytes && v != untagged }

func (r *replay) stat(s step) {
	name, ok := r.nameOf(s)
	switch {
	case !ok:
	case s.View.tagged():
		r.statTagged(s.Node, name)
	default:
		info, err := os.Stat(r.mounts[s.Node].Path(name))
		r.checkStat(s.Node, s.Key, s.View, info, err)
	}
}

func (r *replay) checkStat(node int, key string, v view, info fs.FileInfo, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		r.allow(err, r.model.mayLack(node, key), "absent")
		return
	}
	r.must(err)
	visible := r.model.visible(node, key)
	if !slices.ContainsFunc(visible, func(c *content) bool { return c != nil && (v != ownBytes || int64(len(c.data)) == info.Size()) }) {
		r.failf("%s has %d bytes on node %d, and %s holds %v", info.Name(), info.Size(), node, key, visible)
	}
}

// statTagged expects one size for ever, on every node and under every setup.
func (r *replay) statTagged(node int, name string) {
	info, err := os.Stat(r.mounts[node].Path(name))
	r.must(err)
	if size, ok := r.sizes[name]; ok && size != info.Size() {
		r.failf("%s had %d bytes, and has %d on node %d", name, size, info.Size(), node)
	}
	r.sizes[name] = info.Size()
}
