//go:build !amd64 || noasm

package values

func (d *numerals) scan(out []uint64, buf []byte, cells []Span) int {
	return d.scanPortably(out, buf, cells)
}
