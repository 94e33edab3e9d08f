// Package pages encodes Parquet column chunks, and the footer that describes them.
//
// Every choice depends only on the values and on how they are batched.
package pages

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/colcache/colcache/internal/format/values"
)

const (
	pageLevels = 32 << 10
	pageBytes  = 256 << 10
	// The columns of a row group share these, so that a wide table needs little more memory.
	entryBudget = 1 << 19
	levelBudget = 2 << 20
)

// Scratch is working space for the columns of one row group, which take turns.
type Scratch struct {
	body, compressed, bare []byte
	skipped                []int32
}

// Leaf describes a leaf column.
type Leaf struct {
	Type           values.Type
	MaxRep, MaxDef uint8
}

// page is one whose levels are encoded, and whose values wait in the dictionary.
type page struct{ levelsEnd, levels, indexesEnd int }

// Column encodes one leaf, a chunk at a time.
type Column struct {
	Leaf
	physical   parquet.Type
	syntax     *values.Syntax
	parse      values.Parser
	run        values.Run // may be nil
	maxEntries int
	maxLevels  int
	scratch    *Scratch

	rep, def   levels
	levelCount int // in the open page
	// Without a dictionary, the open page's values are in numbers or plain.
	numbers []uint64
	plain   []byte

	useDictionary bool
	dictionary    dictionary
	waiting       []page
	waitingLevels []byte

	// verbatim is how many more pages go uncompressed, after one that hardly shrank.
	verbatim int
	// Until the chunk is compressed, bare has its pages, and saving is about what Snappy would take off them.
	bare   []barePage
	saving int64

	// progress is the share of the group's text that has been added.
	progress float64
	bounds   bounds
	chunk    Chunk
}

// NewColumn returns the encoder for one of a row group's leaves.
func NewColumn(leaf Leaf, syntax *values.Syntax, leaves int, scratch *Scratch) *Column {
	c := &Column{
		Leaf: leaf, physical: physicalType(leaf.Type), syntax: syntax, scratch: scratch,
		maxEntries: min(max(entryBudget/leaves, 64), 32<<10),
		maxLevels:  min(max(levelBudget/leaves, 256), pageLevels),
		rep:        levels{width: bits.Len8(leaf.MaxRep)},
		def:        levels{width: bits.Len8(leaf.MaxDef)},
		dictionary: dictionary{seed: maphash.MakeSeed()},
	}
	if !leaf.Type.IsText() {
		c.parse, c.run = syntax.Parser(leaf.Type), syntax.Run(leaf.Type)
	}
	return c
}

// Reset starts a chunk, and reuses the bytes of the last, which must have been finished.
func (c *Column) Reset() {
	c.chunk, c.bounds = Chunk{Bytes: c.chunk.Bytes[:0]}, bounds{}
	c.useDictionary = c.physical != parquet.Types.Boolean && !c.Type.IsWide()
	c.progress, c.verbatim, c.bare, c.saving = 0, 0, c.bare[:0], 0
	c.dictionary.reset()
	c.waiting, c.waitingLevels = c.waiting[:0], c.waitingLevels[:0]
}

// Accepts reports whether Values would take text.
func (c *Column) Accepts(text []byte) bool {
	if c.parse == nil {
		return true
	}
	_, ok := c.parse(text)
	return ok
}

// AppendValue appends bytes that are the same for all spellings of a value, if Values would take text.
func (c *Column) AppendValue(dst, text []byte) ([]byte, bool) {
	switch {
	case c.parse == nil:
		return append(dst, text...), true
	case c.Type.IsWide():
		return c.syntax.AppendWide(dst, text, c.Type)
	}
	number, ok := c.parse(text)
	return binary.LittleEndian.AppendUint64(dst, number), ok
}

// Outside adds a value that it Accepts, and that is not in buf. That costs the chunk its dictionary.
func (c *Column) Outside(buf, value []byte) {
	const spare = 64
	if c.useDictionary {
		c.dropDictionary(buf)
	}
	c.Values(append(make([]byte, 0, len(value)+spare), value...), []values.Span{{Len: int32(len(value))}})
}

// Levels adds count places with these levels. Each at MaxDef needs a value.
func (c *Column) Levels(rep, def uint8, count int) {
	c.rep.add(rep, count)
	c.def.add(def, count)
	c.levelCount += count
}

// Values adds cells, and returns the indexes of those that it left out: nulls, and
// text that is not of the column's type. The result is valid until the next call on
// any column. buf is the same throughout a chunk, and has 64 bytes of spare capacity.
func (c *Column) Values(buf []byte, cells []values.Span) []int32 {
	c.scratch.skipped = c.scratch.skipped[:0]
	if len(cells) > 0 {
		c.progress = max(c.progress, float64(cells[len(cells)-1].Start)/float64(len(buf)+1))
	}
	from := 0
	if c.useDictionary {
		from = c.addIndexes(buf, cells)
	}
	switch {
	case c.useDictionary:
	case c.parse == nil:
		c.addTexts(buf, cells, from)
	case c.Type.IsWide():
		c.addWide(buf, cells)
	default:
		c.addNumbers(buf, cells, from)
	}
	c.chunk.present += int64(len(cells) - len(c.scratch.skipped))
	return c.scratch.skipped
}

// reserve makes room for more. It grows s to about what the whole chunk will need,
// since growing by steps costs more in fresh memory than encoding does.
func reserve[T byte | uint16](s []T, more int, progress float64) []T {
	const mostAhead = 16
	need := len(s) + more
	if need <= cap(s) {
		return s
	}
	expected := int(float64(need) * 1.125 / max(progress, 1.0/mostAhead))
	return append(make([]T, 0, expected), s...)
}

func (c *Column) skip(i int) { c.scratch.skipped = append(c.scratch.skipped, int32(i)) }

// addIndexes returns how many cells it took before it gave up the dictionary.
func (c *Column) addIndexes(buf []byte, cells []values.Span) int {
	d := &c.dictionary
	d.indexes = reserve(d.indexes, len(cells), max(c.progress, 0.125)) // the dictionary may not last
	for i := 0; ; i++ {
		var e entry
		if i, e = d.lookUp(buf, cells, i, &c.scratch.skipped); i == len(cells) {
			return i
		}
		if c.outgrown(e) {
			c.dropDictionary(buf)
			return i
		}
		if c.parse != nil {
			number, ok := c.parse(e.span.In(buf))
			if !ok {
				c.skip(i)
				continue
			}
			d.numbers = append(d.numbers, number)
		}
		if d.insert(e); c.Type.Kind == values.Date {
			d.noteDay(buf)
		}
	}
}

func (c *Column) outgrown(next entry) bool {
	const trial, shortInteger = 2048, 6
	d := &c.dictionary
	n := len(d.entries)
	if n == trial {
		// Nearly every value was new, or deltas will be about as small as indexes.
		short := c.Type.Kind != values.Date && c.isInteger() && d.bytes <= n*shortInteger
		if short || len(d.indexes) < trial+trial/24 {
			return true
		}
	}
	return n == c.maxEntries || d.bytes+int(next.span.Len) > maxDictionaryBytes
}

func (c *Column) isInteger() bool {
	return c.physical == parquet.Types.Int64 || c.physical == parquet.Types.Int32
}

// dropDictionary writes what the dictionary holds as ordinary pages.
func (c *Column) dropDictionary(buf []byte) {
	d := &c.dictionary
	replay := func(indexes []uint16) {
		for _, index := range indexes {
			if c.parse == nil {
				c.plain = appendText(c.plain, d.entries[index].span.In(buf))
			} else {
				c.numbers = append(c.numbers, d.numbers[index])
			}
		}
	}
	if c.parse == nil {
		for _, e := range d.entries {
			c.bounds.addText(e.span.In(buf))
		}
	}
	var last page
	for _, p := range c.waiting {
		replay(d.indexes[last.indexesEnd:p.indexesEnd])
		c.writeValues(append(c.scratch.body[:0], c.waitingLevels[last.levelsEnd:p.levelsEnd]...), p.levels)
		last = p
	}
	replay(d.indexes[last.indexesEnd:])
	c.useDictionary = false
}

func appendText(dst, text []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// shortText bytes are copied whatever a text's length, which saves a mispredicted branch.
const shortText = 48

func putShortText(dst *[4 + shortText]byte, text []byte) {
	src := (*[shortText]byte)(text[:shortText])
	binary.LittleEndian.PutUint32(dst[:], uint32(len(text)))
	*(*[16]byte)(dst[4:]) = [16]byte(src[:])
	*(*[16]byte)(dst[20:]) = [16]byte(src[16:])
	*(*[16]byte)(dst[36:]) = [16]byte(src[32:])
}

func (c *Column) addTexts(buf []byte, cells []values.Span, from int) {
	plain := c.plain
	for i := from; i < len(cells); i++ {
		if cells[i].Len < 0 {
			c.skip(i)
			continue
		}
		text := cells[i].In(buf)
		if end := len(plain) + 4 + shortText; len(text) <= shortText && end <= cap(plain) {
			putShortText((*[4 + shortText]byte)(plain[len(plain):end]), text)
			plain = plain[:len(plain)+4+len(text)]
		} else {
			plain = appendText(plain, text)
		}
		if !c.bounds.surelyHolds(text) {
			c.bounds.addText(text)
		}
	}
	c.plain = plain
}

func (c *Column) addNumbers(buf []byte, cells []values.Span, from int) {
	numbers, parse := slices.Grow(c.numbers, len(cells)-from), c.parse
	for i := from; i < len(cells); i++ {
		if cells[i].Len >= 0 && c.run != nil {
			taken := c.run(numbers[len(numbers):cap(numbers)], buf, cells[i:])
			if numbers, i = numbers[:len(numbers)+taken], i+taken; i == len(cells) {
				break
			}
		}
		if cells[i].Len >= 0 {
			if number, ok := parse(cells[i].In(buf)); ok {
				numbers = append(numbers, number)
				continue
			}
		}
		c.skip(i)
	}
	c.numbers = numbers
}

func (c *Column) addWide(buf []byte, cells []values.Span) {
	for i, cell := range cells {
		ok := cell.Len >= 0
		if ok {
			c.plain, ok = c.syntax.AppendWide(c.plain, cell.In(buf), c.Type)
		}
		if ok {
			c.bounds.addWide(c.plain[len(c.plain)-wideBytes:])
		} else {
			c.skip(i)
		}
	}
}

// EndRows says that the levels and values so far make whole rows, so a page may end here.
func (c *Column) EndRows() {
	if c.levelCount >= c.maxLevels || len(c.plain) >= pageBytes {
		c.endPage()
	}
}

func (c *Column) endPage() {
	if c.useDictionary {
		c.waitingLevels = c.def.appendTo(c.rep.appendTo(c.waitingLevels))
		c.waiting = append(c.waiting, page{len(c.waitingLevels), c.levelCount, len(c.dictionary.indexes)})
	} else {
		c.writeValues(c.def.appendTo(c.rep.appendTo(c.scratch.body[:0])), c.levelCount)
	}
	c.levelCount = 0
}

// FinishGroup ends the chunks of a row group, and appends them to dst. Their bytes are valid until Reset.
func FinishGroup(dst []Chunk, columns []*Column, buf []byte) []Chunk {
	for _, c := range columns {
		c.endChunk(buf)
	}
	compressWorthwhile(columns)
	for _, c := range columns {
		c.chunk.size = int64(len(c.chunk.Bytes))
		c.chunk.min, c.chunk.max = c.bounds.encode(c.physical)
		dst = append(dst, c.chunk)
	}
	return dst
}

func (c *Column) endChunk(buf []byte) {
	c.progress = 0.5 // what is left may come in several pages
	if d := &c.dictionary; c.useDictionary && len(d.entries)*4 >= len(d.indexes)*3 {
		c.dropDictionary(buf)
	}
	if c.levelCount > 0 {
		c.endPage()
	}
	if c.useDictionary {
		c.writeDictionary(buf)
	}
}
