package sift

import (
	"slices"
	"sync"

	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin/pages"
)

// shortEntry is a length that a whole Group of values can have.
const shortEntry = 64

// output is one chunk in the making, and the memory that it is made in.
type output struct {
	encoder *pages.Column
	// buf has the values that the encoder has been shown.
	buf []byte
	// expanded and levels count what indexes and runs stand for, which may be any multiple of their own size.
	expanded, levels int

	dictionary int // which of its reader's the entries are
	entries    pages.Entries
	longest    int32

	numbers [windowLevels]uint32
	picks   [windowLevels]int32
	cells   [windowLevels]values.Span

	scratch  pages.Scratch
	encoders map[pages.Leaf]*pages.Column
}

var outputs = sync.Pool{New: func() any { return &output{encoders: map[pages.Leaf]*pages.Column{}} }}

func newOutput(leaf pages.Leaf) *output {
	out := outputs.Get().(*output)
	if out.encoders[leaf] == nil {
		out.encoders[leaf] = pages.NewBinaryColumn(leaf, &out.scratch)
	}
	out.encoder, out.buf, out.expanded, out.levels, out.dictionary = out.encoders[leaf], out.buf[:0], 0, 0, 0
	out.encoder.Reset()
	return out
}

func (o *output) finish() pages.Bare {
	defer outputs.Put(o)
	return o.encoder.FinishBare(o.spared())
}

// spared is buf as package pages wants it.
func (o *output) spared() []byte {
	o.buf = slices.Grow(o.buf, spareBytes)
	return o.buf
}

// check makes sure that there is room for more bytes.
func (o *output) check(more int) error {
	if len(o.buf)+o.expanded+more > MostBytes || o.levels*levelBytes > MostBytes {
		return errLong
	}
	return nil
}

func (o *output) useDictionary(form form, content []byte, entries int) (err error) {
	if err := o.check(max(len(content), entries*levelBytes)); err != nil {
		return err
	}
	cells := o.entries.Reset(entries)
	if o.buf, err = form.take(&plain{rest: content}, o.buf, cells); err != nil {
		return err
	}
	o.longest = 0
	for _, cell := range cells {
		o.longest = max(o.longest, cell.Len)
	}
	return nil
}

func (o *output) addIndexes(indexes []uint32) error {
	if o.longest > shortEntry || o.encoder.MaxRep > 0 {
		for _, index := range indexes {
			o.expanded += int(o.entries.Cells[index].Len)
		}
		if err := o.check(0); err != nil {
			return err
		}
	}
	o.encoder.Indexes(o.spared(), &o.entries, indexes)
	return nil
}
