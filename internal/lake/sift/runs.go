package sift

import (
	"encoding/binary"
	"math"
)

// runs reads levels or dictionary indexes in Parquet's hybrid of repeated and bit-packed runs.
type runs struct {
	rest  []byte // with spareBytes of capacity after it
	width int

	left   int // in this run
	value  uint32
	packed []byte // nil in a repeated run
	bit    int
}

func (r *runs) nextRun() error {
	header, size := binary.Uvarint(r.rest)
	if size <= 0 || header > math.MaxUint32 {
		return errShort
	}
	r.rest, r.left, r.packed, r.value = r.rest[size:], int(header>>1), nil, 0
	switch packed := header&1 == 1; {
	case packed && r.width == 0:
		r.left *= 8
	case packed:
		// Some writers leave out the last run's padding.
		size = min(r.left*r.width, len(r.rest))
		r.left, r.packed, r.bit, r.rest = size*8/r.width, r.rest[:size+8], 0, r.rest[size:]
	default:
		if size = (r.width + 7) / 8; size > len(r.rest) {
			r.rest, r.left = nil, 0
			return errShort
		}
		r.value, r.rest = uint32(binary.LittleEndian.Uint64(r.rest[:8])&(1<<(8*size)-1)), r.rest[size:]
	}
	return nil
}

// skip passes over count values if one run shows that they are all this one.
func (r *runs) skip(value uint32, count int) bool {
	if r.width == 0 {
		return true
	}
	if r.left == 0 && r.nextRun() != nil || r.packed != nil || r.value != value || r.left < count {
		return false
	}
	r.left -= count
	return true
}

// read fills out with values up to most.
func (r *runs) read(out []uint32, most uint32) error {
	var greatest uint32
	for len(out) > 0 {
		if r.left == 0 {
			if err := r.nextRun(); err != nil {
				return err
			}
			continue
		}
		part := out[:min(len(out), r.left)]
		if r.packed != nil {
			greatest = max(greatest, unpack(part, r.packed, uint(r.bit), uint(r.width)))
			r.bit += len(part) * r.width
		} else {
			for i := range part {
				part[i] = r.value
			}
			greatest = max(greatest, r.value)
		}
		out, r.left = out[len(part):], r.left-len(part)
	}
	if greatest > most {
		return declined("a level or an index is out of range")
	}
	return nil
}

func unpack(out []uint32, packed []byte, bit, width uint) (greatest uint32) {
	mask := uint32(1<<width - 1)
	if width <= 14 {
		for w := width & 15; len(out) >= 4; out, bit = out[4:], bit+4*w {
			word := binary.LittleEndian.Uint64(packed[bit>>3:]) >> (bit & 7)
			a, b, c, d := uint32(word)&mask, uint32(word>>w)&mask, uint32(word>>(2*w))&mask, uint32(word>>(3*w))&mask
			out[0], out[1], out[2], out[3], greatest = a, b, c, d, max(greatest, a, b, c, d)
		}
	}
	for i := range out {
		out[i] = uint32(binary.LittleEndian.Uint64(packed[bit>>3:])>>(bit&7)) & mask
		greatest, bit = max(greatest, out[i]), bit+width
	}
	return greatest
}
