package arrowtwin

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// checkBounds expects a chunk's bounds to be its least and greatest values, or
// both absent. Engines skip row groups by them, and answer min and max from them.
func checkBounds[T any](t *testing.T, dataType arrow.DataType, add func(array.Builder, T), decode func([]byte) T, compare func(T, T) int, pool ...T) {
	shape := must(NewShape(arrow.NewSchema([]arrow.Field{{Name: "v", Type: dataType, Nullable: true}}, nil), -1))
	packed := tight(shape.Parquet)
	ways := [][]*parquet.WriterProperties{nil, {quick()}, packed[:1], packed[1:]}
	const null = -1
	// Every pair of batches of up to two values.
	var lists [][]int
	for a := null; a < len(pool); a++ {
		lists = append(lists, []int{a})
		for b := null; b < a; b++ {
			lists = append(lists, []int{a, b})
		}
	}
	bounded, turn := 0, 0
	for _, first := range lists {
		for _, second := range lists {
			group := RowGroup{Rows: int64(len(first) + len(second)), Columns: make([]Column, 1)}
			var all []T
			for _, list := range [][]int{first, second} {
				builder := array.NewBuilder(memory.DefaultAllocator, dataType)
				for _, i := range list {
					if i == null {
						builder.AppendNull()
					} else {
						add(builder, pool[i])
						all = append(all, pool[i])
					}
				}
				group.Columns[0].Values = append(group.Columns[0].Values, builder.NewArray())
			}
			turn++
			stats := must(shape.encode(t.Context(), group, ways[turn%len(ways)])).Footer.RowGroups[0].Columns[0].MetaData.Statistics
			if stats == nil || stats.MinValue == nil && stats.MaxValue == nil && stats.Min == nil && stats.Max == nil {
				continue
			}
			bounded++
			if stats.MinValue == nil || stats.MaxValue == nil || len(all) == 0 {
				t.Fatalf("%.20v has the bounds %.20q and %.20q", all, stats.MinValue, stats.MaxValue)
			}
			if lo, hi := decode(stats.MinValue), decode(stats.MaxValue); compare(lo, slices.MinFunc(all, compare)) != 0 || compare(hi, slices.MaxFunc(all, compare)) != 0 {
				t.Fatalf("%.20v has the bounds %.20v and %.20v", all, lo, hi)
			}
		}
	}
	if bounded == 0 {
		t.Error("no chunk has bounds")
	}
}

func TestBoundsOfDoubles(t *testing.T) {
	checkBounds(t, arrow.PrimitiveTypes.Float64, func(b array.Builder, v float64) { b.(*array.Float64Builder).Append(v) },
		func(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) },
		cmp.Compare, math.NaN(), math.Inf(1), math.Inf(-1), -1.5)
}

func TestBoundsOfFloats(t *testing.T) {
	checkBounds(t, arrow.PrimitiveTypes.Float32, func(b array.Builder, v float32) { b.(*array.Float32Builder).Append(v) },
		func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) },
		cmp.Compare, float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 0)
}

func TestBoundsOfTexts(t *testing.T) {
	checkBounds(t, arrow.BinaryTypes.String, func(b array.Builder, v string) { b.(*array.StringBuilder).Append(v) },
		func(b []byte) string { return string(b) }, cmp.Compare, "", "b", "é", strings.Repeat("c", 5000))
}

func TestBoundsOfWideDecimals(t *testing.T) {
	checkBounds(t, &arrow.Decimal128Type{Precision: 30}, func(b array.Builder, v int64) { b.(*array.Decimal128Builder).Append(decimal128.FromI64(v)) },
		func(b []byte) int64 { return int64(binary.BigEndian.Uint64(b[len(b)-8:])) }, cmp.Compare, -300, -1, 0, 200)
}
