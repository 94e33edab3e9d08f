//go:build !noasm

package values

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// lookBack is how many bytes the assembly loads before a cell's end.
const lookBack = 33

// scanAVX2 stops at a cell that does not lie within buf, or ends before lookBack.
//
//go:noescape
func scanAVX2(d *numerals, out []uint64, buf []byte, cells []Span) int

func (d *numerals) scan(out []uint64, buf []byte, cells []Span) int {
	if !hasAVX2 || cells[0].Start < lookBack {
		return d.scanPortably(out, buf, cells)
	}
	_ = d[len(cells)-1]
	return scanAVX2(d, out[:len(cells)], buf, cells)
}
