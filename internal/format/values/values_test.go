package values

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// checkNumber holds the fast parsers to strconv and math/big.
func checkNumber(t *testing.T, text string) {
	t.Helper()
	checkRuns(t, text)
	padded := append([]byte(text), "12345678"...)[:len(text)]
	n, err := strconv.ParseInt(text, 10, 64)
	isInt := err == nil && strconv.FormatInt(n, 10) == text
	got, ok := (&Syntax{}).Parser(Type{Reading: Int})(padded)
	if !strings.Contains(text, " ") && (ok != isInt || ok && int64(got) != n) {
		t.Fatalf("integer %q: got %d, %v", text, int64(got), ok)
	}
	if got, ok := parseFloat(padded, true); ok && got != quietNaN {
		want, err := strconv.ParseFloat(text, 64)
		if err != nil || got != math.Float64bits(want) {
			t.Fatalf("double %q: got %v, want %v (%v)", text, math.Float64frombits(got), want, err)
		}
		if _, survives := parseFloatSlowly(padded); !survives && len(text) < 1000 {
			t.Fatalf("double %q loses digits", text)
		}
	}
	if hi, lo, ok := (&Syntax{}).decimal(padded, 38, 3); ok {
		want, parsed := new(big.Rat).SetString(strings.TrimSpace(text))
		got := new(big.Int).Lsh(big.NewInt(int64(hi)), 64)
		got.Add(got, new(big.Int).SetUint64(lo))
		if parsed && want.Cmp(new(big.Rat).SetFrac(got, big.NewInt(1000))) != 0 {
			t.Fatalf("decimal %q: got %v thousandths", text, got)
		}
	}
}

// checkRuns holds each Run to its Parser, whatever surrounds the text, and reports whether any took it.
func checkRuns(t *testing.T, text string) (taken bool) {
	t.Helper()
	for _, reading := range []Readings{Int, Float, Bool, ISO & Stamps, DMYStamp, ISO & Zoned} {
		for _, after := range []string{"1", ".5", "Z", ","} {
			// The start of a buffer is always read by the portable code.
			for _, before := range []string{"", strings.Repeat(after, runPadding)} {
				buf := []byte(before + text + strings.Repeat(after, runPadding))[:len(before)+len(text)]
				var got [1]uint64
				if (&Syntax{}).Run(Type{Reading: reading})(got[:], buf, []Span{{Start: int32(len(before)), Len: int32(len(text))}}) == 0 {
					continue
				}
				taken = true
				if want, ok := (&Syntax{}).Parser(Type{Reading: reading})([]byte(text)); !ok || got[0] != want {
					t.Fatalf("%q as %b: the run gives %#x, and the parser %#x, %v", text, reading, got[0], want, ok)
				}
			}
		}
	}
	return taken
}

func TestRunsMatchTheParsers(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, usual := range []string{
		"0", "-7", "12345678", "-9223372036854775807", "0.5", "-0.0", "1234567.12345678", "0.4408259666847133",
		"9223372036854775807", "0.0000000123456789012", "999999999999999", "9007199254740993", "1.000000000000000000", "true", "false",
		"2024-02-29 23:59:59", "0001-01-01T00:00:00.5", "1969-12-31T10:30:00.123456Z",
	} {
		if !checkRuns(t, usual) {
			t.Errorf("no run takes %q", usual)
		}
		for range 3000 {
			text := []byte(usual)
			for range 1 + r.IntN(2) {
				const letters = "0123456789001-.:+ TZe/\xff"
				at := r.IntN(len(text) + 1)
				text = slices.Replace(text, at, min(at+r.IntN(3), len(text)), letters[r.IntN(len(letters))])
			}
			checkRuns(t, string(text))
		}
	}
}

func TestNumbersMatchTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 60000 {
		x := math.Ldexp(r.Float64()-0.5, r.IntN(800)-400)
		for _, precision := range []int{-1, 16, 18} {
			text := strconv.FormatFloat(x, 'e', precision, 64)
			if got, ok := parseFloat([]byte(text), false); !ok || got != math.Float64bits(x) {
				t.Fatalf("%s: got %v, %v", text, math.Float64frombits(got), ok)
			}
		}
		digits := strconv.FormatInt(int64(r.Uint64())>>r.IntN(64), 10)
		point := 1 + r.IntN(len(digits))
		checkNumber(t, digits)
		checkNumber(t, digits[:point]+"."+digits[point:])
		checkNumber(t, digits+"e"+strconv.Itoa(r.IntN(240)-120))
	}
}

func TestTiesRoundedEitherWayAreDoubles(t *testing.T) {
	for text, want := range map[string]bool{
		"0.9954299926757812": true, "0.9954299926757813": true, "-8.935317993164063e-1": true, "1.0000076293945313": true,
		"0.99542999267578131": false, "123456789012345.01": false, "1.00000000000000001": false,
	} {
		exact, _ := strconv.ParseFloat(text, 64)
		if got, ok := parseFloat([]byte(text), false); ok != want || ok && got != math.Float64bits(exact) {
			t.Errorf("%s: got %v, %v", text, math.Float64frombits(got), ok)
		}
	}
}

func TestEveryDayMatchesTheLibrary(t *testing.T) {
	for day := int64(-719162); day < 2932897; day += 13 {
		at := time.Unix(day*86400, 0).UTC()
		if m, ok := parseMoment([]byte(at.Format(time.DateOnly)), ISO); !ok || m.days != day {
			t.Fatalf("%v: got %d, %v", at, m.days, ok)
		}
	}
}

func TestSurvivors(t *testing.T) {
	const anyOrder = ISO | DMY | MDY
	for want, texts := range map[Readings][]string{
		0: {
			"007", "+5", "2E14", "1.", "1e999", "-", "0x10", "1_000", "1,23,4", "192.168.100.200", "9223372036854775808",
			"2023-02-29", "2024-01-01 24:00:00", "2024-01-01 10:00:00.1234567", "2024.1.3", "10/22/12", "2024-01-01 10:00 EST",
		},
		Numbers:                        {"0", "-12", " 7 "},
		Ints:                           {"9007199254740993", "-9223372036854775808"},
		Float | PointFloat:             {"1.5", "-.25", "1.5e-7"},
		Float | PointFloat | Comma:     {"1.234"},
		Point | CommaFloat:             {"3,664"},
		CommaFloat:                     {"1,5", "0,123", "1.234,5", "1\u00a0234,5"},
		Bool:                           {"TRUE"},
		anyOrder &^ Zoned:              {"2024-02-29", "2024/1/31", "31 Jan 2024", "January 31, 2024"},
		anyOrder & Stamps:              {"2024-01-01T10:00", "2024-01-01 10:00:00.123456000"},
		anyOrder & Zoned:               {"2024-01-01T10:00:00Z", "2024-01-01 10:00:00 +0530"},
		DMYDate | DMYStamp:             {"31.01.2024"},
		MDYStamp:                       {"1/31/2024 1:05 PM"},
		(DMY | MDY) & (Dates | Stamps): {"03/04/2022"},
	} {
		for _, text := range texts {
			if got := (&Syntax{}).Survivors([]byte(text), All&^Custom); got != want {
				t.Errorf("%q: got %b, want %b", text, got, want)
			}
		}
	}
}

// FuzzValues also checks that inference promises only what conversion delivers.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"-12", "1.5e-7", "1.234,5", "2024-01-01T10:00:00.5+01:00", "31 Jan 2024", "01/02/03 4:05 PM"} {
		f.Add(seed)
	}
	syntax := &Syntax{DateFormat: "%d/%m/%y %I:%M %p"}
	f.Fuzz(func(t *testing.T, text string) {
		checkNumber(t, text)
		for _, open := range []Readings{All, All &^ Custom, Times &^ Custom, Floats} {
			survivors := syntax.Survivors([]byte(text), open)
			for ; open != 0; open &= open - 1 {
				reading := open.Narrowest()
				if _, ok := syntax.Parser(Type{Reading: reading})([]byte(text)); ok != (survivors&reading != 0) {
					t.Fatalf("%q as %b: parses %v, but survives %b", text, reading, ok, survivors)
				}
			}
		}
	})
}

func TestARunEndsAtItsFirstOddCell(t *testing.T) {
	for reading, odd := range map[Readings][]string{Int: {"1.5", "-0", "x", ""}, Float: {"9007199254740993", "1e5", ""}} {
		for _, text := range odd {
			for usual := range 3 * numeralsBatch {
				var buf []byte
				var cells []Span
				for i := range usual + 5 {
					cell := strconv.Itoa(i*i - 99)
					if i == usual {
						cell = text
					}
					cells, buf = append(cells, Span{Start: int32(len(buf)), Len: int32(len(cell))}), append(buf, cell...)
				}
				got, parse := make([]uint64, len(cells)), (&Syntax{}).Parser(Type{Reading: reading})
				if n := (&Syntax{}).Run(Type{Reading: reading})(got, slices.Grow(buf, runPadding), cells); n != usual {
					t.Fatalf("%d cells were taken, and %d come before %q", n, usual, text)
				}
				for i, cell := range cells[:usual] {
					if want, _ := parse(cell.In(buf)); got[i] != want {
						t.Fatalf("%s: got %#x, want %#x", cell.In(buf), got[i], want)
					}
				}
			}
		}
	}
}
