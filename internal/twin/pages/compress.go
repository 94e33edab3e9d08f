package pages

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
)

// Undoing Snappy takes an engine longer than all else that it does to a column of numbers. So their
// pages, and those of dictionaries, are first written bare, and compressed only where that saves much.
const (
	// mostGrowthPercent is how much larger a row group may be, by estimate, than with every chunk compressed.
	mostGrowthPercent = 20
	// The saving is estimated from the ends of some pages, each as long as Snappy looks back.
	sampleBytes, pagesPerSample = 64 << 10, 4
)

// barePage is where an uncompressed page's body lies in the chunk.
type barePage struct {
	pageHeader
	start, end    int
	savingPercent int
}

func (c *Column) writeBare(header pageHeader, body, rest []byte) {
	size := len(body) + len(rest)
	c.appendPage(header, size, body, rest)
	end, n := len(c.chunk.Bytes), len(c.bare)
	p := barePage{pageHeader: header, start: end - size, end: end}
	if n%pagesPerSample == 0 || c.bare[n-1].encoding != header.encoding || c.bare[n-1].kind != header.kind {
		s, sample := c.scratch, c.chunk.Bytes[end-min(size, sampleBytes):]
		s.compressed = s2.EncodeSnappy(slices.Grow(s.compressed[:0], s2.MaxEncodedLen(len(sample))), sample)
		p.savingPercent = max(0, len(sample)-len(s.compressed)) * 100 / max(1, len(sample))
	} else {
		p.savingPercent = c.bare[n-1].savingPercent
	}
	c.bare, c.saving = append(c.bare, p), c.saving+int64(size)*int64(p.savingPercent)/100
}

func (c *Column) shrinksMuch() bool { return 2*c.saving > int64(len(c.chunk.Bytes)) }

// compressBare writes the chunk so far again, and all that follows, with Snappy.
func (c *Column) compressBare() {
	s := c.scratch
	s.bare = append(s.bare[:0], c.chunk.Bytes...)
	c.chunk.Bytes, c.chunk.uncompressed, c.chunk.compressed = c.chunk.Bytes[:0], 0, true
	for _, p := range c.bare {
		c.writeCompressed(p.pageHeader, s.bare[p.start:p.end], nil)
	}
	c.bare, c.saving = c.bare[:0], 0
}

// compressWorthwhile leaves bare those of a row group's chunks that would shrink least, as far as the group may grow.
func compressWorthwhile(columns []*Column) {
	var smallest int64
	for _, c := range columns {
		smallest += int64(len(c.chunk.Bytes)) - c.saving
	}
	spare := smallest * mostGrowthPercent / 100
	for _, c := range slices.SortedStableFunc(slices.Values(columns), func(a, b *Column) int {
		return cmp.Compare(a.saving*int64(len(b.chunk.Bytes)), b.saving*int64(len(a.chunk.Bytes)))
	}) {
		if c.saving > spare || c.shrinksMuch() {
			c.compressBare()
		}
		spare -= c.saving
	}
}

func (c *Column) writeCompressed(header pageHeader, body, rest []byte) {
	var verbatim []byte
	if rest == nil {
		verbatim = c.compress(body, header.kind)
	} else {
		c.scratch.compressPieces(body, rest)
	}
	c.appendPage(header, len(body)+len(rest), c.scratch.compressed, verbatim)
}

// compress puts the start of body's Snappy form in the scratch space, and returns the rest.
// Hashes and other random text cost more to compress and to decode than they save.
func (c *Column) compress(body []byte, kind pageKind) []byte {
	const leastSaving, untriedPages, shortestTrial = 8, 7, 1 << 10
	s := c.scratch
	if c.verbatim > 0 && len(body) >= shortestTrial {
		c.verbatim--
		last := uint32(len(body) - 1)
		width := (bits.Len32(last) + 7) / 8
		literal := append(binary.AppendUvarint(s.compressed[:0], uint64(len(body))), byte(59+width)<<2)
		s.compressed = binary.LittleEndian.AppendUint32(literal, last)[:len(literal)+width]
		return body
	}
	s.compressed = s2.EncodeSnappy(slices.Grow(s.compressed[:0], s2.MaxEncodedLen(len(body))), body)
	if kind == dataPage && len(body) >= shortestTrial && len(s.compressed) > len(body)-len(body)/leastSaving {
		c.verbatim = untriedPages
	}
	return nil
}

// pieceBytes is the most text that is copied in order to be compressed.
const pieceBytes = 2 << 20

// compressPieces needs no room for a copy of a huge value. Snappy blocks can be joined
// once their lengths are taken off, since a match never reaches back past its own block's start.
func (s *Scratch) compressPieces(body, rest []byte) {
	s.compressed = binary.AppendUvarint(s.compressed[:0], uint64(len(body)+len(rest)))
	var block []byte
	for _, piece := range slices.AppendSeq([][]byte{body}, slices.Chunk(rest, pieceBytes)) {
		block = s2.EncodeSnappy(block[:cap(block)], piece)
		_, lengthBytes := binary.Uvarint(block)
		s.compressed = append(s.compressed, block[lengthBytes:]...)
	}
}
