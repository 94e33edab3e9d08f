package values

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	numeralsBatch = 128
	minusForm     = 0x80
)

// numerals holds what a scan found besides the digits: for each number its places after the point, and minusForm.
//
// A scan takes cells for as long as they are an optional minus, digits with no leading zero, and perhaps a point
// and more digits, and their digits fit a word. It gives those in out, and their count. It may stop at any cell.
type numerals [numeralsBatch]uint8

// negative is 1 or 0, since a branch on the sign is often mispredicted.
func (p *padded) negative() uint { return (uint(p[0]^'-') - 1) >> (bits.UintSize - 1) }

// number reads up to wordDigits digits.
func (p *padded) number(from, count uint) (uint64, bool) {
	if count <= 8 {
		word := p.digitsAt(from, count)
		return eightDigits(word), nonDigits(word) == 0
	}
	second := min(count-8, 8)
	third := (count - 8 - second) & 7
	a, b, c := p.digitsAt(from, 8), p.digitsAt(from+8, second), p.digitsAt(from+16, third)
	value := (eightDigits(a)*tens[second]+eightDigits(b))*tens[third] + eightDigits(c)
	return value, nonDigits(a)|nonDigits(b)|nonDigits(c) == 0
}

// scanPortably takes up to seven digits before a point.
func (d *numerals) scanPortably(out []uint64, buf []byte, cells []Span) int {
	for i, cell := range cells {
		if cell.Len <= 0 {
			return i
		}
		text := cell.padded(buf)
		negative := text.negative()
		head := binary.LittleEndian.Uint64(text[negative:]) ^ zeros
		count, whole := uint(cell.Len)-negative, uint(bits.TrailingZeros64(nonDigits(head)))>>3
		var value uint64
		var places uint
		var ok bool
		if whole >= min(count, 8) {
			value, ok = text.number(negative, count)
			whole, ok = count, ok && count <= wordDigits
		} else if places = count - whole - 1; places-1 < wordDigits && text[negative+whole] == '.' {
			value, ok = text.number(negative+whole+1, places)
			value += eightDigits(head<<(64-8*whole)) * tens[places]
			ok = ok && (whole+places <= wordDigits || byte(head) == 0)
		}
		if !ok || whole == 0 || byte(head) == 0 && whole > 1 {
			return i
		}
		out[i], d[i] = value, uint8(places|negative*minusForm)
	}
	return len(cells)
}

// batchAt starts small, so that little is scanned in vain where few cells are taken.
func batchAt(cells []Span, at int) []Span {
	return cells[at:min(at+min(3*at+2, numeralsBatch), len(cells))]
}

func integers(out []uint64, buf []byte, cells []Span) int {
	var forms numerals
	for at := 0; at < len(cells); {
		batch := batchAt(cells, at)
		found := out[at:][:forms.scan(out[at:], buf, batch)]
		for i, value := range found {
			negative := uint64(forms[i] / minusForm)
			if forms[i]%minusForm != 0 || value-negative >= math.MaxInt64+1-negative { // nor -0
				return at + i
			}
			found[i] = (value ^ -negative) + negative
		}
		if at += len(found); len(found) < len(batch) {
			return at
		}
	}
	return len(cells)
}

func fractions(out []uint64, buf []byte, cells []Span) int {
	var forms numerals
	for at := 0; at < len(cells); {
		batch := batchAt(cells, at)
		found := out[at:][:forms.scan(out[at:], buf, batch)]
		if taken := forms.toDoubles(found); taken < len(batch) {
			return at + taken
		}
		at += len(batch)
	}
	return len(cells)
}

// toDoubles returns how many of the digits it replaced.
func (d *numerals) toDoubles(found []uint64) int {
	for i, digits := range found {
		places, sign := int(d[i]%minusForm), uint64(d[i]/minusForm)<<63
		if digits < tens[exactDigits] && places < len(exactPowers) {
			found[i] = sign | math.Float64bits(float64(int64(digits))/exactPowers[places])
			continue
		}
		value, ok := nearestDouble(digits, -places)
		if !ok || places == 0 {
			return i
		}
		found[i] = sign | value
	}
	return len(found)
}
