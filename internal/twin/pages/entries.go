package pages

import (
	"slices"

	"github.com/colcache/colcache/internal/format/values"
)

// Entries is a dictionary that one chunk's values come from. The chunk gets only those that are used.
type Entries struct {
	Cells []values.Span

	known  []uint16 // each one's index in the chunk's dictionary, plus one
	picked []values.Span
}

// Reset gives the Cells of another dictionary, or for another chunk, for the caller to fill.
func (e *Entries) Reset(count int) []values.Span {
	e.Cells, e.known = slices.Grow(e.Cells[:0], count)[:count], append(e.known[:0], make([]uint16, count)...)
	return e.Cells
}

// Indexes is Values of these entries, for a binary column. It hashes each of them only once.
func (c *Column) Indexes(buf []byte, from *Entries, indexes []uint32) {
	d := &c.dictionary
	for len(indexes) > 0 && c.useDictionary {
		d.indexes = slices.Grow(d.indexes, len(indexes))
		held := len(d.indexes)
		found := translate(d.indexes[held:held+len(indexes)], indexes, from.known)
		d.indexes, indexes = d.indexes[:held+found], indexes[found:]
		if c.chunk.present += int64(found); len(indexes) == 0 {
			return
		}
		next := indexes[0]
		if c.Values(buf, from.Cells[next:next+1]); c.useDictionary {
			from.known[next] = d.indexes[len(d.indexes)-1] + 1
		}
		indexes = indexes[1:]
	}
	from.picked = slices.Grow(from.picked[:0], len(indexes))[:len(indexes)]
	for i, index := range indexes {
		from.picked[i] = from.Cells[index]
	}
	c.Values(buf, from.picked)
}

// translate stops at the first index that is not known.
func translate(out []uint16, indexes []uint32, known []uint16) int {
	out = out[:len(indexes)]
	for i, index := range indexes {
		if known[index] == 0 {
			return i
		}
		out[i] = known[index] - 1
	}
	return len(indexes)
}
