package twin

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTaggedNameCarriesItsSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		size := 1<<16 + random.Int64N(1<<random.IntN(50))
		if random.IntN(4) == 0 {
			size = 1<<(17+random.IntN(30)) - random.Int64N(3)
		}
		tag := NewTag("version", size)
		if tag.Size() < size || tag.Size() > size+size/50 {
			t.Fatalf("a twin of %d bytes is declared as %d", size, tag.Size())
		}
		if key, parsed, ok := ParseName(tag.Name("a/b.csv.gz")); !ok || key != "a/b.csv.gz" || parsed != tag {
			t.Fatalf("%s parses as %q, %x, %v", tag.Name("a/b.csv.gz"), key, parsed, ok)
		}
	}
}

func TestOtherNamesAreNotTagged(t *testing.T) {
	name := NewTag("version", 1<<20).Name("b.csv")
	for _, other := range []string{
		"b.csv.parquet", "b.parquet", ".parquet", "", "b.csv.0123456789abcdef.parquet",
		"c" + name[1:], strings.ToUpper(name), strings.TrimSuffix(name, Suffix),
	} {
		if key, _, ok := ParseName(other); ok {
			t.Errorf("%q was taken for a twin of %q", other, key)
		}
	}
}

// Engines keep these names in catalogs and plans.
func TestGoldenName(t *testing.T) {
	got := NewTag("version", Room{}.Declare(100<<20, false)).Name("t/b.csv")
	if want := "t/b.csv.ag352raqyr8m38zp.parquet"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGrowFitsWithoutInflatingSiblings(t *testing.T) {
	for _, c := range []struct{ source, needs, sibling int64 }{
		{source: 0, needs: 3 << 20, sibling: 1400 << 20},
		{source: 30 << 10, needs: 40 << 20, sibling: 1400 << 20},
		{source: 100 << 20, needs: 150 << 20, sibling: 2600 << 20},
		{source: 1 << 20, needs: 4 << 20, sibling: 5200 << 20},
	} {
		room := Room{}.Grow(c.source, false, c.needs)
		if got := room.Declare(c.source, false); got < c.needs {
			t.Errorf("%+v: declared as %d", c, got)
		}
		if got := room.Declare(1<<30, false); got > c.sibling {
			t.Errorf("%+v: a 1 GiB sibling is declared as %d", c, got)
		}
		if room.Grow(c.source, false, c.needs) != room {
			t.Errorf("%+v: grew although it fits", c)
		}
	}
}
