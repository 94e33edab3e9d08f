//go:build !noasm

package csvscan

import (
	"golang.org/x/sys/cpu"

	"github.com/colcache/colcache/internal/format/values"
)

var (
	hasAVX2  = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT
	hasVBMI2 = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2
)

//go:noescape
func flattenVBMI2(out *int32, blocks *masks, count int, base int32) int

//go:noescape
func findMasksAVX2(out *masks, text *byte, blocks int, quote, delimiter byte)

//go:noescape
func flattenBMI(out *int32, blocks *masks, count int, base int32) int

func findMasks(out []masks, text []byte, quote, delimiter byte) {
	if !hasAVX2 {
		findMasksPortably(out, text, quote, delimiter)
		return
	}
	_ = text[len(out)*blockSize-1]
	findMasksAVX2(&out[0], &text[0], len(out), quote, delimiter)
}

// flatten may write anywhere in the first blockSize entries for each block.
func flatten(out []int32, blocks []masks, base int32) int {
	if !hasAVX2 {
		return flattenPortably(out, blocks, base)
	}
	_ = out[len(blocks)*blockSize-1]
	if hasVBMI2 {
		return flattenVBMI2(&out[0], &blocks[0], len(blocks), base)
	}
	return flattenBMI(&out[0], &blocks[0], len(blocks), base)
}

//go:noescape
func gatherAVX2(cells []values.Span, separators []int32, rows []Record, offset, emptyLen int32) int

// gatherMost returns how many rows it has dealt with.
func gatherMost(cells []values.Span, separators []int32, rows []Record, offset, emptyLen int32) int {
	if !hasAVX2 || len(separators) < 2 {
		return 0
	}
	return gatherAVX2(cells, separators, rows, offset, emptyLen)
}
