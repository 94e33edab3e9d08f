package pages

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// appendPacked appends values of width bits each, lowest first, padded to a
// multiple of eight values. The width is at most 56.
func appendPacked[T uint8 | uint16 | uint64](dst []byte, values []T, width int) []byte {
	start, size := len(dst), (len(values)+7)/8*width
	dst = slices.Grow(dst, size+8)
	out := dst[start : start+size+8]
	var word uint64
	var filled uint
	at, w := 0, uint(width)
	if w <= 14 {
		for ; len(values) >= 4; values = values[4:] {
			four := uint64(values[0]) | uint64(values[1])<<(w&63) | uint64(values[2])<<(2*w&63) | uint64(values[3])<<(3*w&63)
			word |= four << (filled & 63)
			binary.LittleEndian.PutUint64(out[at:], word)
			filled += 4 * w
			at, word, filled = at+int(filled>>3), word>>(filled&56), filled&7
		}
	}
	for _, v := range values {
		word |= uint64(v) << (filled & 63)
		binary.LittleEndian.PutUint64(out[at:], word)
		filled += w
		at, word, filled = at+int(filled>>3), word>>(filled&56), filled&7
	}
	clear(out[at:])
	out[at] = byte(word)
	return dst[:start+size]
}

// appendLiterals appends one bit-packed run of the RLE hybrid encoding.
func appendLiterals[T uint8 | uint16](dst []byte, values []T, width int) []byte {
	if len(values) == 0 {
		return dst
	}
	dst = binary.AppendUvarint(dst, uint64(len(values)+7)/8<<1|1)
	return appendPacked(dst, values, width)
}

// appendRepeat appends one repeated run of the RLE hybrid encoding.
func appendRepeat(dst []byte, value uint16, count, width int) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(count)<<1), byte(value))
	if width > 8 {
		dst = append(dst, byte(value>>8))
	}
	return dst
}

// appendIndexes appends a dictionary page's body.
func appendIndexes(dst []byte, indexes []uint16, width int) []byte {
	// Literals are short for readers' buffers, and whole blocks of 32, which readers unpack fastest.
	const shortestRun, longestLiteral = 16, 512
	dst = append(dst, byte(width))
	start := 0
	for at := 0; at+shortestRun <= len(indexes); {
		end := at
		if indexes[at] == indexes[at+shortestRun-1] {
			for end < len(indexes) && indexes[end] == indexes[at] {
				end++
			}
		}
		if end-at >= shortestRun {
			dst = appendRepeat(appendLiterals(dst, indexes[start:at], width), indexes[at], end-at, width)
			start, at = end, end
		} else if at += shortestRun; at-start == longestLiteral && at <= len(indexes) {
			dst, start = appendLiterals(dst, indexes[start:at], width), at
		}
	}
	return appendLiterals(dst, indexes[start:], width)
}

// levels encodes repetition or definition levels as they come.
type levels struct {
	width    int
	value    uint8
	run      int
	literals []uint8
	encoded  []byte
}

func (l *levels) add(value uint8, count int) {
	if value != l.value {
		l.endRun()
		l.value = value
	}
	l.run += count
}

func (l *levels) endRun() {
	const shortestRun, longestLiteral = 24, 504
	for ; l.run > 0 && (l.run < shortestRun || len(l.literals)%8 != 0); l.run-- {
		if l.literals = append(l.literals, l.value); len(l.literals) == longestLiteral {
			l.endLiterals()
		}
	}
	if l.run > 0 {
		l.endLiterals()
		l.encoded, l.run = appendRepeat(l.encoded, uint16(l.value), l.run, l.width), 0
	}
}

func (l *levels) endLiterals() {
	l.encoded, l.literals = appendLiterals(l.encoded, l.literals, l.width), l.literals[:0]
}

// appendTo appends one page's levels, with their length, and starts afresh.
func (l *levels) appendTo(dst []byte) []byte {
	if l.width == 0 {
		l.run = 0
		return dst
	}
	l.endRun()
	l.endLiterals()
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(l.encoded))), l.encoded...)
	l.encoded = l.encoded[:0]
	return dst
}

// appendDeltas appends integers as DELTA_BINARY_PACKED. They span less than 2^55.
func appendDeltas(dst []byte, numbers []uint64) []byte {
	const block, miniblocks, mini = 256, 4, 64
	dst = binary.AppendUvarint(dst, block)
	dst = binary.AppendUvarint(dst, miniblocks)
	dst = binary.AppendUvarint(dst, uint64(len(numbers)))
	dst = binary.AppendVarint(dst, int64(numbers[0]))
	var deltas [block]uint64
	for previous, rest := numbers[0], numbers[1:]; len(rest) > 0; {
		n := min(block, len(rest))
		least := int64(rest[0] - previous)
		for i, v := range rest[:n] {
			deltas[i], previous = v-previous, v
			least = min(least, int64(deltas[i]))
		}
		for i := n; i < block; i++ {
			deltas[i] = uint64(least)
		}
		dst = append(binary.AppendVarint(dst, least), make([]byte, miniblocks)...)
		widths := len(dst) - miniblocks
		for m := 0; m*mini < n; m++ {
			part := deltas[m*mini : (m+1)*mini]
			var all uint64
			for i := range part {
				part[i] -= uint64(least)
				all |= part[i]
			}
			dst[widths+m] = byte(bits.Len64(all))
			dst = appendPacked(dst, part, bits.Len64(all))
		}
		rest = rest[n:]
	}
	return dst
}
