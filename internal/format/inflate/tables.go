package inflate

import (
	"math/bits"
	"sync"
)

const (
	longestCode = 15
	// A table is indexed by this many bits. Longer codes go on in a second table, behind the first.
	symbolBits   = 11
	distanceBits = 8

	endSymbol                = 256
	symbols, usedSymbols     = 288, 286
	distances, usedDistances = 32, 30
)

// An entry of the symbol table has the number of bits that it stands for in its lowest six. Its other bytes are:
//
//	flags         byte 1       byte 2       byte 3
//	none          a literal    a literal    how many of those count
//	match         a literal    length - 3   how many of those count
//	rare          extra bits   length - 3   0
//	rare          -            -            endOfBlock or noSymbol
//	rare, link    index bits   the second table's place, in two bytes
const (
	match = 1 << 6
	link  = 1 << 6
	rare  = 1 << 7

	oneLiteral = 1 << 24
	endOfBlock = 1 << 24
	noSymbol   = 2 << 24
)

// An entry of the distance table has its bits, extra ones included, in byte 0, those of the code
// alone in byte 1, and the least distance above. A link has index bits in byte 0, and a place above.
const (
	noDistance   = 1 << 14
	distanceLink = 1 << 15
)

// tables decode one block. Each second table holds at least two codes, which bounds their number.
type tables struct {
	symbol   [1<<symbolBits + symbols/2<<(longestCode-symbolBits)]uint32
	distance [1<<distanceBits + distances/2<<(longestCode-distanceBits)]uint32
}

// codeLengths define a block's two codes.
type codeLengths struct {
	Symbol   [symbols]uint8
	Distance [distances]uint8
}

var fixedLengths = func() (l codeLengths) {
	for symbol := range l.Symbol {
		switch {
		case symbol < 144 || symbol >= 280:
			l.Symbol[symbol] = 8
		case symbol < endSymbol:
			l.Symbol[symbol] = 9
		default:
			l.Symbol[symbol] = 7
		}
	}
	for symbol := range l.Distance {
		l.Distance[symbol] = 5
	}
	return l
}()

var fixedTables = sync.OnceValue(func() *tables {
	t := new(tables)
	t.build(&fixedLengths)
	return t
})

// read takes the lengths from a dynamic block's header, where they have a code of their own.
func (l *codeLengths) read(s *input) bool {
	const ownBits, repeat, fewZeros = 7, 16, 17
	symbolCount, distanceCount := int(s.take(5))+257, int(s.take(5))+1
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var own [len(order)]uint8
	for _, symbol := range order[:s.take(4)+4] {
		own[symbol] = uint8(s.take(3))
	}
	c, ok := newCode(own[:])
	if !ok || symbolCount > usedSymbols || distanceCount > usedDistances {
		return false
	}
	var table [1 << ownBits]uint32
	for symbol, length := range own {
		if length > 0 {
			spread(table[:], c.assign(length), length, uint32(symbol)<<8|uint32(length))
		}
	}
	var all [symbols + distances]uint8
	for i, count := 0, symbolCount+distanceCount; i < count; {
		entry := table[bitsAt(s.in, s.bit)%(1<<ownBits)]
		s.bit += int(entry & 0xff)
		length, times := uint8(entry>>8), 1
		switch {
		case entry == 0 || length == repeat && i == 0:
			return false
		case length == repeat:
			length, times = all[i-1], 3+int(s.take(2))
		case length == fewZeros:
			length, times = 0, 3+int(s.take(3))
		case length > fewZeros:
			length, times = 0, 11+int(s.take(7))
		}
		if i+times > count {
			return false
		}
		for ; times > 0; times, i = times-1, i+1 {
			all[i] = length
		}
	}
	*l = codeLengths{}
	copy(l.Symbol[:], all[:symbolCount])
	copy(l.Distance[:], all[symbolCount:symbolCount+distanceCount])
	return true
}

// code hands out the words of a canonical Huffman code, to symbols in their order.
type code struct {
	next    [longestCode + 1]uint16
	longest uint8
	whole   bool // all bits mean something
}

// newCode accepts a whole code, an empty one, and one of a single bit.
func newCode(lengths []uint8) (c code, ok bool) {
	var counts [256]uint16
	for _, length := range lengths {
		counts[length]++
	}
	used, words := 0, int(counts[0])
	for length := 1; length <= longestCode; length++ {
		c.next[length] = uint16(2 * used)
		if used, words = 2*used+int(counts[length]), words+int(counts[length]); counts[length] > 0 {
			c.longest = uint8(length)
		}
	}
	c.whole = used == 1<<longestCode
	return c, words == len(lengths) && (c.whole || c.longest <= 1 && counts[1] <= 1)
}

// assign gives the next word of a length, with its first bit lowest.
func (c *code) assign(length uint8) int {
	c.next[length]++
	return int(bits.Reverse16(c.next[length]-1) >> (16 - length))
}

// second gives the place and the index bits of the table in which a long word ends. Long words start with the highest bits.
func (c *code) second(word int, first uint8) (place int, indexBits uint8) {
	indexBits = c.longest - first
	return 1<<first + int(bits.Reverse16(^uint16(word))>>(16-first))<<indexBits, indexBits
}

// spread puts an entry at every index that starts with a word.
func spread(table []uint32, word int, length uint8, entry uint32) {
	for i, step := uint(word), uint(1)<<(length&63); i < uint(len(table)); i += step {
		table[i] = entry
	}
}

func (t *tables) build(l *codeLengths) bool {
	return t.buildSymbols(l.Symbol[:]) && t.buildDistances(l.Distance[:])
}

func (t *tables) buildSymbols(lengths []uint8) bool {
	c, ok := newCode(lengths)
	if !ok {
		return false
	}
	first := (*[1 << symbolBits]uint32)(t.symbol[:])
	if !c.whole {
		spread(first[:], 0, 0, rare|noSymbol)
	}
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		word, entry := c.assign(length), symbolEntries[symbol]|uint32(length)
		switch extra := uint8(entry >> 8); {
		case length > symbolBits:
			place, indexBits := c.second(word, symbolBits)
			first[word%len(first)] = rare | link | uint32(indexBits)<<8 | uint32(place)<<16
			spread(t.symbol[place:place+1<<indexBits], word>>symbolBits, length-symbolBits, entry)
		case entry < endOfBlock && length+extra <= symbolBits:
			for more := range 1 << extra {
				spread(first[:], word|more<<length, length+extra, match|uint32(length+extra)|(entry>>16+uint32(more))<<16)
			}
		default:
			spread(first[:], word, length, entry)
		}
	}
	pairUp(first)
	return true
}

// pairUp joins each literal with the literal or the length after it, where the index holds both.
// That saves a lookup, and often a branch that cannot be foreseen.
func pairUp(table *[1 << symbolBits]uint32) {
	for i := len(table) - 1; i >= 0; i-- {
		entry := table[i]
		after := table[i>>(entry&31)%len(table)] // it is not yet paired
		// Only a literal has byte 1, and only a length has byte 2.
		both := entry + after&0xffff00ff + after&0xff00<<8
		if entry&(rare|match)|after&rare|(both&63+63-symbolBits)&64 != 0 {
			both = entry
		}
		table[i] = both
	}
}

// symbolEntries lack only the bits of their code words.
var symbolEntries = func() (entries [symbols]uint32) {
	for literal := range uint32(endSymbol) {
		entries[literal] = oneLiteral | literal<<8
	}
	for i, least := 0, uint32(0); i < 28; i++ {
		extra := uint32(max(0, i/4-1))
		entries[endSymbol+1+i] = rare | extra<<8 | least<<16
		least += 1 << extra
	}
	entries[endSymbol], entries[285], entries[286], entries[287] = rare|endOfBlock, rare|255<<16, rare|noSymbol, rare|noSymbol
	return entries
}()

func (t *tables) buildDistances(lengths []uint8) bool {
	c, ok := newCode(lengths)
	if !ok {
		return false
	}
	first := t.distance[:1<<distanceBits]
	if !c.whole {
		spread(first, 0, 0, noDistance)
	}
	next := uint32(1)
	for symbol, length := range lengths {
		extra := uint32(max(0, symbol/2-1))
		entry := next<<16 | uint32(length)<<8 | (uint32(length) + extra)
		if next += 1 << extra; symbol >= usedDistances {
			entry = noDistance
		}
		if length > distanceBits {
			word := c.assign(length)
			place, indexBits := c.second(word, distanceBits)
			first[word%len(first)] = distanceLink | uint32(indexBits) | uint32(place)<<16
			spread(t.distance[place:place+1<<indexBits], word>>distanceBits, length-distanceBits, entry)
		} else if length > 0 {
			spread(first, c.assign(length), length, entry)
		}
	}
	return true
}
