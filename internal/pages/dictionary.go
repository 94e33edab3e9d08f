package pages

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/colcache/colcache/internal/values"
)

const (
	keyBytes           = 24
	maxDictionaryBytes = 1 << 20
	firstSlots         = 64
)

// keyMasks keeps the first n bytes of three words.
var keyMasks = func() (masks [keyBytes + 1][3]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// entry is one distinct text. A short one is wholly in a, b and c; a long one has its hash in a.
type entry struct {
	a, b, c uint64
	span    values.Span
}

// dictionary numbers distinct texts in order of appearance, so a repeat is never
// parsed again. Its hashes have no effect on what is written.
type dictionary struct {
	seed    maphash.Seed
	slots   []uint16 // an entry's index plus one
	entries []entry
	numbers []uint64 // each entry's parsed value
	bytes   int
	indexes []uint16 // of every value in the chunk
}

func (d *dictionary) reset() {
	d.slots = append(d.slots[:0], make([]uint16, firstSlots)...)
	d.entries, d.numbers, d.indexes, d.bytes = d.entries[:0], d.numbers[:0], d.indexes[:0], 0
}

func slotOf(a, b, c uint64) int {
	hi, lo := bits.Mul64(a^c<<7^0x9e3779b97f4a7c15, b^c>>3^0xd1b54a32d192ed03)
	return int((hi ^ lo) * 0xff51afd7ed558ccd >> 40)
}

// lookUp records known texts and nulls, from cells[i] on. It stops at the first
// new text, and returns its index and the entry that it would have.
func (d *dictionary) lookUp(buf []byte, cells []values.Span, i int, skipped *[]int32) (int, entry) {
	slots, entries, mask := d.slots, d.entries, len(d.slots)-1
	n := len(d.indexes)
	indexes := slices.Grow(d.indexes, len(cells)-i)[:n+len(cells)-i]
	for ; i < len(cells); i++ {
		cell := cells[i]
		var a, b, c uint64
		if uint32(cell.Len) <= keyBytes {
			key, keep := (*[keyBytes]byte)(buf[cell.Start:int(cell.Start)+keyBytes]), &keyMasks[cell.Len]
			a = binary.LittleEndian.Uint64(key[0:]) & keep[0]
			b = binary.LittleEndian.Uint64(key[8:]) & keep[1]
			c = binary.LittleEndian.Uint64(key[16:]) & keep[2]
		} else if cell.Len < 0 {
			*skipped = append(*skipped, int32(i))
			continue
		} else {
			a = maphash.Bytes(d.seed, cell.In(buf))
		}
		for slot := slotOf(a, b, c); ; slot++ {
			index := slots[slot&mask]
			if index == 0 {
				d.indexes = indexes[:n]
				return i, entry{a, b, c, cell}
			}
			e := &entries[index-1]
			if (e.a^a)|(e.b^b)|(e.c^c)|uint64(e.span.Len^cell.Len) == 0 &&
				(cell.Len <= keyBytes || bytes.Equal(e.span.In(buf), cell.In(buf))) {
				indexes[n] = index - 1
				n++
				break
			}
		}
	}
	d.indexes = indexes[:n]
	return i, entry{}
}

func (d *dictionary) insert(e entry) {
	d.indexes = append(d.indexes, uint16(len(d.entries)))
	d.entries = append(d.entries, e)
	d.bytes += int(e.span.Len)
	// Collisions are mispredicted branches, so slots stay mostly empty.
	first := len(d.entries) - 1
	if len(d.entries)*8 > len(d.slots) && len(d.slots) < 1<<17 {
		d.slots, first = append(d.slots[:0], make([]uint16, 2*len(d.slots))...), 0
	}
	mask := len(d.slots) - 1
	for i := first; i < len(d.entries); i++ {
		slot := slotOf(d.entries[i].a, d.entries[i].b, d.entries[i].c)
		for d.slots[slot&mask] != 0 {
			slot++
		}
		d.slots[slot&mask] = uint16(i + 1)
	}
}
