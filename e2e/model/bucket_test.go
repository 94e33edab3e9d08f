package model

import (
	"path"
	"slices"
)

// bucket is the model: what each key holds, and what else a node may still see there.
//
// Its clock counts only the workload's waits, so a slow machine makes it more lenient and never wrong.
type bucket struct {
	now    map[string]*content
	former [nodes]map[string][]former
	// misfits has, for each table, the ways in which its sources have ever called for other types.
	misfits map[string]map[string]bool
}

// former is a version that was replaced less than the TTL ago.
type former struct {
	content   *content
	waitsLeft int
}

func newBucket() *bucket {
	b := &bucket{now: map[string]*content{}, misfits: map[string]map[string]bool{}}
	for node := range nodes {
		b.former[node] = map[string][]former{}
	}
	for _, table := range tables {
		b.misfits[table] = map[string]bool{}
	}
	return b
}

func (b *bucket) set(key string, c *content) {
	for node := range nodes {
		b.former[node][key] = append(b.former[node][key], former{b.now[key], waitsPerTTL})
	}
	b.now[key] = c
	if c == nil {
		return
	}
	for misfit, has := range map[string]bool{"fraction": c.Fraction, "word": c.Word, "no values": c.Rows == 0} {
		if has {
			b.misfits[path.Dir(key)][misfit] = true
		}
	}
}

// setThrough is a change that node made, and therefore sees at once.
func (b *bucket) setThrough(node int, key string, c *content) {
	b.set(key, c)
	delete(b.former[node], key)
}

func (b *bucket) wait() {
	for _, keys := range b.former {
		for key, versions := range keys {
			for i := range versions {
				versions[i].waitsLeft--
			}
			keys[key] = slices.DeleteFunc(versions, func(f former) bool { return f.waitsLeft == 0 })
		}
	}
}

// visible is all that node may find at key, the present version first.
func (b *bucket) visible(node int, key string) []*content {
	versions := []*content{b.now[key]}
	for _, f := range b.former[node][key] {
		if !slices.Contains(versions, f.content) {
			versions = append(versions, f.content)
		}
	}
	return versions
}

func (b *bucket) mayLack(node int, key string) bool {
	return slices.Contains(b.visible(node, key), nil)
}

// settled reports whether node must see the present version of every one of keys.
func (b *bucket) settled(node int, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return len(b.visible(node, key)) > 1 })
}

// widenings is how often a table's tags may have changed.
func (b *bucket) widenings(table string) int { return len(b.misfits[table]) }
