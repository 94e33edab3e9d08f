//go:build !amd64 || noasm

package csvscan

func findMasks(out []masks, text []byte, quote, delimiter byte) {
	findMasksPortably(out, text, quote, delimiter)
}

func flatten(out []int32, blocks []masks, base int32) int {
	return flattenPortably(out, blocks, base)
}
