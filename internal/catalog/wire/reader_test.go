package wire

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
)

// anyValue has so few choices that neighbours are often the same, or nearly.
func anyValue(r *rand.Rand, kind, depth int) Value {
	several := func(kinds ...int) (items []Value) {
		for i := range r.IntN(3) * len(kinds) {
			items = append(items, anyValue(r, kinds[i%len(kinds)], depth-1))
		}
		return items
	}
	inner := r.IntN(3 + 3*min(max(depth, 0), 1))
	switch kind {
	case 0:
		return I32(r.IntN(2))
	case 1:
		return I64(r.IntN(2))
	case 2:
		return String([]string{"", "a", "b", "ab"}[r.IntN(4)])
	case 3:
		return List{typeOf[inner], several(inner), depth > 0 && r.IntN(4) == 0}
	case 4:
		return Map{thrift.STRING, typeOf[inner], several(2, inner)}
	}
	s := Struct{}
	for range r.IntN(3) {
		s = append(s, F(int16(r.IntN(2)), anyValue(r, inner, depth-1)))
	}
	return s
}

var typeOf = []thrift.TType{thrift.I32, thrift.I64, thrift.STRING, thrift.LIST, thrift.MAP, thrift.STRUCT}

func TestItemsThatAreNearlyAlikeKeepTheirDifferences(t *testing.T) {
	r, items := rand.New(rand.NewPCG(1, 2)), make([]Struct, 20_000)
	for i := range items {
		items[i] = Fields(anyValue(r, 3+r.IntN(3), 1))
	}
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		_ = NewConn(far, 0).Send(t.Context(), Message{Kind: thrift.REPLY, Body: Fields(ListOf(items))})
	}()
	got, err := NewConn(near, 1<<30).Receive(t.Context())
	if err != nil || len(Items[Struct](got.Body, 1)) != len(items) {
		t.Fatal(err)
	}
	for i, item := range Items[Struct](got.Body, 1) {
		if got, want := fmt.Sprintf("%#v", item), fmt.Sprintf("%#v", items[i]); got != want {
			t.Fatalf("item %d is %s, want %s", i, got, want)
		}
	}
}
