package inflate

import (
	"encoding/binary"
	"io"
)

const leastMatch = 3

// decodeCoded goes on to the end of the block, to limit, or nearly to the end of the buffered input.
func (r *Reader) decodeCoded(limit int) error {
	if !r.decodeMost(limit) {
		return ErrCorrupt
	}
	t, in, text, bit, end := r.codes, r.in, r.text[:], r.bit, r.end
	lastBit := 8 * len(in)
	if !r.ended {
		lastBit -= 64
	}
	var err error
	for end < limit && bit <= lastBit {
		ahead := bitsAt(in, bit)
		entry := t.symbol[ahead%(1<<symbolBits)]
		if entry&rare != 0 {
			if entry = t.resolve(entry, ahead); entry&rare != 0 {
				bit += int(entry & 63)
				if r.endBlock(); entry&noSymbol != 0 {
					err = ErrCorrupt
				}
				break
			}
		}
		binary.LittleEndian.PutUint16(text[end:], uint16(entry>>8))
		bit += int(entry & 63)
		at, length, distance := end+int(entry>>24), 0, 0
		if entry&match != 0 {
			ahead >>= entry & 63
			far := t.distance[ahead%(1<<distanceBits)]
			if far&distanceLink != 0 {
				far = t.distance[uint64(far>>16)+lowBits(ahead>>distanceBits, far)]
			}
			bit += int(far & 63)
			length, distance = int(entry>>16&0xff)+leastMatch, int(far>>16)+int(lowBits(ahead, far)>>(far>>8&63))
			if far&noDistance != 0 || distance > at-r.floor {
				err = ErrCorrupt
				break
			}
			if distance >= 16 && length <= 16 {
				*(*[16]byte)(text[at:]) = [16]byte(text[at-distance:])
			} else {
				for done := 0; done < length; {
					done += copy(text[at+done:at+length], text[at-distance:at+done])
				}
			}
		}
		if bit > 8*len(in) {
			err = io.ErrUnexpectedEOF
			break
		}
		end = at + length
	}
	r.bit, r.end = bit, end
	return r.unlessCut(err)
}

// lowBits keeps as many bits as the lowest six of count say.
func lowBits(value uint64, count uint32) uint64 { return value & (1<<(count&63) - 1) }

// resolve turns a rare entry into a usual one, unless it is endOfBlock or noSymbol.
func (t *tables) resolve(entry uint32, ahead uint64) uint32 {
	if entry&link != 0 {
		entry = t.symbol[uint64(entry>>16)+lowBits(ahead>>symbolBits, entry>>8)]
	}
	if entry >= endOfBlock {
		return entry
	}
	more := uint32(lowBits(ahead>>(entry&63), entry>>8))
	return match | (entry&63 + entry>>8&63) | (entry>>16+more)<<16
}
