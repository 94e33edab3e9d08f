package pages

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
)

// Chunk is a column chunk, and what the footer says of it.
type Chunk struct {
	Bytes []byte

	size, uncompressed int64
	dictionarySize     int64
	levels, present    int64
	plainPages         int32
	deltaPages         int32
	indexPages         int32
	min, max           []byte
	compressed         bool // with Snappy
}

// writeValues writes the open page's values after their levels.
func (c *Column) writeValues(body []byte, levelCount int) {
	// Text nearly always shrinks by half, and may be too long to hold twice.
	c.chunk.compressed = c.chunk.compressed || c.parse == nil
	spread := c.bounds.addNumbers(c.numbers, c.physical)
	// Readers differ on deltas that wrap, so those are never written.
	narrow := spread < 1<<30 || spread < 1<<54 && c.physical == parquet.Types.Int64
	if c.isInteger() && len(c.numbers) > 1 && narrow {
		c.writeData(appendDeltas(body, c.numbers), nil, levelCount, parquet.Encodings.DeltaBinaryPacked)
		c.chunk.deltaPages++
	} else {
		body, rest := c.appendNumbers(body, c.numbers), c.plain
		if len(rest) <= pieceBytes {
			body, rest = append(body, rest...), nil
		}
		c.writeData(body, rest, levelCount, parquet.Encodings.Plain)
		c.chunk.plainPages++
	}
	c.numbers, c.plain = c.numbers[:0], c.plain[:0]
	if len(c.chunk.Bytes) >= pageBytes && c.shrinksMuch() {
		c.compressBare() // or a column of zeros would take several times the memory of its text
	}
}

func (c *Column) appendNumbers(dst []byte, numbers []uint64) []byte {
	switch c.physical {
	case parquet.Types.Boolean:
		return appendPacked(dst, numbers, 1)
	case parquet.Types.Int32, parquet.Types.Float:
		for _, v := range numbers {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(v))
		}
	case parquet.Types.Int96:
		const day, julianEpoch = 86400_000_000, 2440588
		for _, v := range numbers {
			clock := (int64(v)%day + day) % day
			dst = binary.LittleEndian.AppendUint64(dst, uint64(clock*1000))
			dst = binary.LittleEndian.AppendUint32(dst, uint32((int64(v)-clock)/day+julianEpoch))
		}
	default:
		dst = slices.Grow(dst, 8*len(numbers))
		for _, v := range numbers {
			dst = binary.LittleEndian.AppendUint64(dst, v)
		}
	}
	return dst
}

func (c *Column) writeDictionary(buf []byte) {
	d := &c.dictionary
	c.bounds.addNumbers(d.numbers, c.physical)
	body := c.appendNumbers(c.scratch.body[:0], d.numbers)
	if c.parse == nil {
		for _, e := range d.entries {
			c.bounds.addText(e.span.In(buf))
			body = appendText(body, e.span.In(buf))
		}
	}
	c.writePage(pageHeader{dictionaryPage, len(d.entries), parquet.Encodings.Plain}, body, nil)
	if c.MaxRep == 0 && len(c.waiting) > 1 && c.waitingCount() == len(d.indexes) {
		c.evenOutPages()
	}
	width := max(1, bits.Len(uint(len(d.entries)-1)))
	var last page
	for _, p := range c.waiting {
		body = append(body[:0], c.waitingLevels[last.levelsEnd:p.levelsEnd]...)
		body = appendIndexes(body, d.indexes[last.indexesEnd:p.indexesEnd], width)
		c.writeData(body, nil, p.levels, parquet.Encodings.RLEDict)
		c.chunk.indexPages++
		last = p
	}
}

func (c *Column) waitingCount() (levels int) {
	for _, p := range c.waiting {
		levels += p.levels
	}
	return levels
}

// evenOutPages cuts indexes without nulls into pages of whole vectors. A reader
// unpacks several times slower where one of its vectors starts within a byte.
func (c *Column) evenOutPages() {
	c.waiting, c.waitingLevels = c.waiting[:0], c.waitingLevels[:0]
	for from, all := 0, len(c.dictionary.indexes); from < all; from += pageLevels {
		count := min(pageLevels, all-from)
		c.def.add(c.MaxDef, count)
		c.waitingLevels = c.def.appendTo(c.waitingLevels)
		c.waiting = append(c.waiting, page{len(c.waitingLevels), count, from + count})
	}
}

func (c *Column) writeData(body, rest []byte, levelCount int, encoding parquet.Encoding) {
	c.writePage(pageHeader{dataPage, levelCount, encoding}, body, rest)
	c.chunk.levels += int64(levelCount)
}

// pageKind is a page type, and the PageHeader field that holds its details.
type pageKind struct{ number, field int }

var dataPage, dictionaryPage = pageKind{0, 5}, pageKind{2, 7}

// pageHeader is all that a page says of itself but its sizes.
type pageHeader struct {
	kind     pageKind
	count    int
	encoding parquet.Encoding
}

const longestHeader = 48

// appendTo uses Thrift's compact protocol.
func (h pageHeader) appendTo(out []byte, size, stored int) []byte {
	const nextInt32, structType, stop = 0x15, 0x0c, 0
	rle := int(parquet.Encodings.RLE)
	for _, v := range [...]int{h.kind.number, size, stored} {
		out = binary.AppendVarint(append(out, nextInt32), int64(v))
	}
	out = append(out, byte(h.kind.field-3)<<4|structType)
	details := []int{h.count, int(h.encoding), rle, rle}
	if h.kind == dictionaryPage {
		details = details[:2]
	}
	for _, v := range details {
		out = binary.AppendVarint(append(out, nextInt32), int64(v))
	}
	return append(out, stop, stop)
}

// writePage appends body and rest as one page.
func (c *Column) writePage(header pageHeader, body, rest []byte) {
	c.scratch.body = body
	if c.chunk.compressed {
		c.writeCompressed(header, body, rest)
	} else {
		c.writeBare(header, body, rest)
	}
}

// appendPage takes a page of some size, which is stored as these two pieces.
func (c *Column) appendPage(header pageHeader, size int, stored, more []byte) {
	out := header.appendTo(reserve(c.chunk.Bytes, longestHeader+len(stored)+len(more), c.progress), size, len(stored)+len(more))
	c.chunk.uncompressed += int64(len(out) - len(c.chunk.Bytes) + size)
	c.chunk.Bytes = append(append(out, stored...), more...)
	if header.kind == dictionaryPage {
		c.chunk.dictionarySize = int64(len(c.chunk.Bytes))
	}
}
