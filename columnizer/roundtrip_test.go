package columnizer_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/format/schema"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// maker returns a value as text, and as a reader should give it back.
type maker func(r *rand.Rand) (text string, value any)

func makeInteger(r *rand.Rand) (string, any) {
	n := int64(r.Uint64()) >> pick(r, 0, 20, 50)
	return strconv.FormatInt(n, 10), n
}

func makeSmallInteger(r *rand.Rand) (string, any) {
	n := r.Int64N(1e6) - 1000
	return strconv.FormatInt(n, 10), n
}

func makeDouble(r *rand.Rand) (string, any) {
	x := math.Ldexp(float64(r.Int64N(1<<53)-1<<52), r.IntN(200)-150)
	return strconv.FormatFloat(x, 'e', pick(r, -1, 16, 18), 64), x
}

func makeBool(r *rand.Rand) (string, any) {
	b := r.IntN(2) == 0
	return strconv.FormatBool(b), b
}

func makeDate(r *rand.Rand) (string, any) {
	day := time.Unix(r.Int64N(100000)*86400-50000*86400, 0).UTC().Format(time.DateOnly)
	return day, day
}

func makeTime(r *rand.Rand) (string, any) {
	at := time.UnixMicro(r.Int64N(4e15) - 1e15)
	return at.In(time.FixedZone("", (r.IntN(48)-24)*1800)).Format(time.RFC3339Nano), at.UTC().Format(time.RFC3339Nano)
}

func makeText(r *rand.Rand) (string, any) {
	text := pick(r, "w", "é", `"`, ",")
	for range pick(r, 0, 2, 8, 40) {
		text += pick(r, "a", "bc", "0", " ", ",", ";", "\t", "|", `"`, `\`, "\n", "\r\n", "語", "x,1\n")
	}
	return text, text
}

type column struct {
	texts  []string
	values []any // nil for null
}

// makeColumn varies the share of nulls, repeats and runs, which decide the encoding.
func makeColumn(r *rand.Rand, rows int) column {
	next := pick[maker](r, makeInteger, makeSmallInteger, makeDouble, makeBool, makeDate, makeTime, makeText, makeText)
	nulls, distinct, runs := pick(r, 0, 0, 10, 95), pick(r, 1, 5, 300, rows), pick(r, 0, 0, 97)
	c := column{make([]string, rows), make([]any, rows)}
	for i := range rows {
		from := -1
		switch {
		case i > 0 && r.IntN(100) < runs:
			from = i - 1
		case i > 0 && r.IntN(100) < nulls:
			continue
		case i >= distinct:
			from = r.IntN(distinct)
		}
		if from < 0 {
			c.texts[i], c.values[i] = next(r)
		} else {
			c.texts[i], c.values[i] = c.texts[from], c.values[from]
		}
	}
	return c
}

func writeCSV(r *rand.Rand, columns []column) (source []byte, rule schema.Rule) {
	delimiter, lineEnd, quoteAll := pick(r, ",", ";", "\t", "|"), pick(r, "\n", "\r\n", "\r"), r.IntN(4) == 0
	escaper := strings.NewReplacer(`"`, `""`)
	if r.IntN(4) == 0 {
		escaper, rule.Escape = strings.NewReplacer(`"`, `\"`, `\`, `\\`), new(`\`)
	}
	source = []byte(pick(r, "", "\ufeff"))
	for row := -1; row < len(columns[0].texts); row++ {
		fields := make([]string, len(columns))
		for i, c := range columns {
			if fields[i] = "name_" + string(rune('a'+i)); row >= 0 {
				fields[i] = c.texts[row]
			}
			if fields[i] != "" && (quoteAll || fields[i][0] == '"' || strings.ContainsAny(fields[i], delimiter+"\r\n")) {
				fields[i] = `"` + escaper.Replace(fields[i]) + `"`
			}
		}
		source = append(source, strings.Join(fields, delimiter)+lineEnd...)
	}
	return bytes.TrimSuffix(source, []byte(pick(r, "", lineEnd))), rule
}

// writeJSON also nests some columns, and changes their expected values to match.
func writeJSON(t *testing.T, r *rand.Rand, columns []column) (source []byte) {
	lines := make([][]string, len(columns[0].texts))
	for i, c := range columns {
		nesting := r.IntN(3)
		for row, value := range c.values {
			text := c.texts[row]
			if _, isString := value.(string); isString {
				text = toJSON(t, text)
			} else if value == nil {
				text = "null"
			}
			if n := (row + 1) % 4; nesting == 1 && (value != nil || row%2 == 0) {
				text = "[" + strings.TrimSuffix(strings.Repeat(text+",", n), ",") + "]"
				c.values[row] = []any{value, value, value}[:n]
			} else if nesting == 2 && (value != nil || row%2 == 0) {
				text, c.values[row] = `{"in": [`+text+`]}`, map[string]any{"in": []any{value}}
			}
			if text != "null" || r.IntN(2) == 0 {
				lines[row] = append(lines[row], fmt.Sprintf(`"name_%c":%s`, 'a'+i, text))
			}
		}
	}
	for _, members := range lines {
		source = append(source, "{"+strings.Join(members, pick(r, ",", ", "))+"}\n"...)
	}
	return source
}

func randomSource(t *testing.T, seed uint64, rows int) (key string, source []byte, rule schema.Rule, columns []column) {
	r := rand.New(rand.NewPCG(seed, 1))
	for range 2 + r.IntN(6) {
		columns = append(columns, makeColumn(r, rows))
	}
	if seed%3 == 0 {
		return "t.jsonl", writeJSON(t, r, columns), rule, columns
	}
	source, rule = writeCSV(r, columns)
	rule.Header = new(true)
	return "t.csv", source, rule, columns
}

// skipIfShort marks tests of sheer size, which take minutes under the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("its input is large")
	}
}

func TestRandomTablesComeBack(t *testing.T) {
	for seed := range uint64(150) {
		if testing.Short() && seed%5 != 1 {
			continue
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 2))
			rows, groupBytes := pick(r, 1, 9, 200), pick[int64](r, 1, 63, 1000, 0)
			if seed%50 == 0 {
				rows, groupBytes = 40000, pick[int64](r, 300<<10, 0, 0)
			}
			key, source, rule, columns := randomSource(t, seed, rows)
			c := columnizer.New(columnizer.Options{Workers: 1 + r.IntN(5), GroupBytes: groupBytes})
			w, err := convert(t, c, key, source, rule)
			if err != nil {
				t.Fatal(err)
			}
			table := read(t, w.file)
			for i, want := range columns {
				got := cells(t, table.Column(i))
				if len(got) != rows {
					t.Fatalf("column %d has %d rows, want %d", i, len(got), rows)
				}
				for row, value := range want.values {
					if got[row] != toJSON(t, value) && !sameJSON(got[row], toJSON(t, value)) {
						t.Fatalf("column %d, row %d: got %s, want %s", i, row, got[row], toJSON(t, value))
					}
				}
			}
			alone := columnizer.New(columnizer.Options{Workers: 1, GroupBytes: groupBytes, MemoryLimit: 1})
			if again, _, err := convertWith(t, alone, source, w.plan); err != nil || !bytes.Equal(again, w.file) {
				t.Fatalf("one worker gives other bytes; error %v", err)
			}
			for _, g := range w.manifest.Groups {
				if _, err := c.Rebuild(t.Context(), bytes.NewReader(source[g.Start:g.End]), w.plan, g); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

// sameJSON compares without regard to how numbers and strings are spelled.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(strings.NewReplacer("e-0", "e-", "e+0", "e+").Replace(text)))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
		return value
	}
	return reflect.DeepEqual(decode(a), decode(b))
}

// hashes is one column that hardly compresses, in enough rows for many pages.
func hashes() (rows []string) {
	for i := range 50000 {
		rows = append(rows, fmt.Sprintf("x%x", sha256.Sum256(fmt.Append(nil, i))))
	}
	return rows
}

func TestUncompressedAndHugePagesReadBack(t *testing.T) {
	skipIfShort(t)
	rows := hashes()
	rows = append(rows, strings.Join(rows, ""), strings.Repeat("long ", 1<<20), "last")
	w := mustConvert(t, "t.csv", "hash\n"+strings.Join(rows, "\n"), schema.Rule{Header: new(true)})
	got := cells(t, read(t, w.file).Column(0))
	if !slices.EqualFunc(got, rows, func(cell, row string) bool { return cell == toJSON(t, row) }) {
		t.Errorf("%d rows came back, of %d, or one differs", len(got), len(rows))
	}
}

// A change here needs a new EncoderVersion.
func TestGoldenBytes(t *testing.T) {
	skipIfShort(t)
	want := map[int]string{3: "50f6c970b93f67290f4c54de", 1003: "e5b8fce27234158286d4aea9"}[columnizer.EncoderVersion]
	hash := sha256.New()
	for seed := range uint64(4) {
		key, source, rule, _ := randomSource(t, seed, 35000)
		hash.Write(mustConvert(t, key, string(source), rule).file)
	}
	for _, e := range readable {
		hash.Write(mustConvert(t, e.key, e.source, e.parsedRule(t)).file)
	}
	hash.Write(mustConvert(t, "t.txt", strings.Join(append(hashes(), strings.Repeat("ab", 3<<20)), "\n"), schema.Rule{}).file)
	if got := fmt.Sprintf("%x", hash.Sum(nil)[:12]); got != want {
		t.Errorf("encoder version %d gives %s, want %s", columnizer.EncoderVersion, got, want)
	}
}
