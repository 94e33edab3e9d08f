//go:build !noasm

package inflate

import "golang.org/x/sys/cpu"

var hasBMI = cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// decodeBMI reads in[:inBytes], reads text from floor on, and writes less than spillBytes past limit.
//
//go:noescape
func decodeBMI(t *tables, in *byte, inBytes, bit int, text *byte, floor, end, limit int) (newBit, newEnd int, ok bool)

// decodeMost is decodeCoded, but stops before the end of the block and well before that of the input.
func (r *Reader) decodeMost(limit int) (ok bool) {
	if !hasBMI || len(r.in)-r.bit/8 < 32 {
		return true
	}
	_ = r.text[limit+spillBytes-1]
	r.bit, r.end, ok = decodeBMI(r.codes, &r.in[0], len(r.in), r.bit, &r.text[0], r.floor, r.end, limit)
	return ok
}
