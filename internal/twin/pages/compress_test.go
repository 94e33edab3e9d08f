package pages

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/colcache/colcache/internal/format/values"
)

// doubles encodes a column of each generator's values as one group.
func doubles(rows int, always bool, generators ...func(*rand.Rand, int) float64) []Chunk {
	r, buf, scratch := rand.New(rand.NewPCG(1, 2)), []byte{}, new(Scratch)
	for _, generate := range generators {
		for row := range rows {
			buf = binary.LittleEndian.AppendUint64(buf, math.Float64bits(generate(r, row)))
		}
	}
	buf = append(buf, make([]byte, 64)...)[:len(buf)]
	columns, cells := make([]*Column, len(generators)), make([]values.Span, 1000)
	for i := range columns {
		c := NewBinaryColumn(Leaf{Type: values.Type{Kind: values.Double}, MaxDef: 1}, scratch)
		c.chunk.compressed = always
		for first := 0; first < rows; first += len(cells) {
			for j := range cells {
				cells[j] = values.Span{Start: int32(8 * (i*rows + first + j)), Len: 8}
			}
			c.Levels(0, 1, len(cells))
			c.Values(buf, cells)
			c.EndRows()
		}
		columns[i] = c
	}
	return FinishGroup(nil, columns, buf)
}

func TestAGroupGrowsByAQuarterAtMost(t *testing.T) {
	noise := func(r *rand.Rand, _ int) float64 { return r.Float64() }
	price := func(r *rand.Rand, _ int) float64 { return float64(r.IntN(10_000_000)) / 100 }
	few := func(r *rand.Rand, _ int) float64 { return float64(r.IntN(50)) }
	fading := func(r *rand.Rand, row int) float64 { return r.Float64() * float64(max(0, 50_000-row)) }
	for name, c := range map[string]struct {
		generators []func(*rand.Rand, int) float64
		bare       int
	}{
		"a price among others": {[]func(*rand.Rand, int) float64{noise, price, few, noise}, 4},
		"prices alone":         {[]func(*rand.Rand, int) float64{price, price, price, price, price}, 3},
		"mostly zeros":         {[]func(*rand.Rand, int) float64{noise, fading}, 1},
	} {
		const rows = 400_000
		var size, least int64
		bare, compressed := 0, doubles(rows, true, c.generators...)
		for i, chunk := range doubles(rows, false, c.generators...) {
			if size, least = size+chunk.size, least+compressed[i].size; !chunk.compressed {
				bare++
			}
		}
		if bare != c.bare || size > least+least/4 {
			t.Errorf("%s: %d chunks are bare, want %d; %d bytes against %d", name, bare, c.bare, size, least)
		}
	}
}
