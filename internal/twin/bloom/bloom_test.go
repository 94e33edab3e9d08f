package bloom

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

var text, int32s, int64s = arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// written is a Parquet file of one column, from arrow-go's writer.
type written struct {
	data   []byte
	footer *metadata.FileMetaData
}

func write(field arrow.Field, values []string, properties ...parquet.WriterProperty) written {
	column, _, err := array.FromJSON(memory.DefaultAllocator, field.Type, strings.NewReader("["+strings.Join(values, ",")+"]"))
	columns := arrow.NewSchema([]arrow.Field{field}, nil)
	var out bytes.Buffer
	writer := must(pqarrow.NewFileWriter(columns, &out, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()))
	must(0, writer.Write(array.NewRecordBatch(columns, []arrow.Array{must(column, err)}, int64(len(values)))))
	must(0, writer.Close())
	return written{out.Bytes(), must(file.NewParquetReader(bytes.NewReader(out.Bytes()))).MetaData()}
}

func (w written) chunk(group int) []byte {
	chunk := w.footer.RowGroups[group].Columns[0].MetaData
	start := chunk.DataPageOffset
	if chunk.IsSetDictionaryPageOffset() {
		start = chunk.GetDictionaryPageOffset()
	}
	return w.data[start : start+chunk.TotalCompressedSize]
}

func (w written) make(f Filter) []byte { return must(f.Make(w.chunk(f.Group))) }

// holds is the specification's test of a split block filter.
func holds[T parquet.ColumnTypes](f Filter, made []byte, value T) bool {
	salts := [8]uint32{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31}
	hash := metadata.GetHash(hasher, value)
	block := made[len(f.header())+int(hash>>32*uint64(f.bitset/32)>>32)*32:]
	for word, salt := range salts {
		if bit := uint32(hash) * salt >> 27; block[4*word+int(bit/8)]>>(bit%8)&1 == 0 {
			return false
		}
	}
	return true
}

var hasher = metadata.NewBloomFilter(minBitset, minBitset, memory.DefaultAllocator).Hasher()

func TestNoFilterLacksAValue(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		field := arrow.Field{Name: "v", Type: []arrow.DataType{text, int32s, int64s}[seed%3], Nullable: random.IntN(3) > 0}
		numbers, values := make([]int64, 1+random.IntN(5000)), []string{}
		distinct, shift, nullPercent := 1<<random.IntN(20), random.IntN(60), []int{0, 10, 99, 100}[random.IntN(4)]
		edges := []int64{0, -1, math.MinInt32, math.MaxInt32, math.MaxInt32 + 1, math.MinInt64, math.MaxInt64}
		word := func(n int64) string { return strings.Repeat(fmt.Sprint("é", n), int(n&3)) }
		for row := range numbers {
			n := int64(rand.NewPCG(uint64(random.IntN(distinct)), seed).Uint64()) >> shift
			if random.IntN(500) == 0 {
				n = edges[random.IntN(len(edges))]
			}
			if field.Type == int32s {
				n = int64(int32(n))
			}
			switch numbers[row] = n; {
			case field.Nullable && random.IntN(100) < nullPercent:
				values = append(values, "null")
			case field.Type == text:
				values = append(values, `"`+word(n)+`"`)
			default:
				values = append(values, fmt.Sprint(n))
			}
		}
		encodings := []parquet.Encoding{parquet.Encodings.Plain, parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.ByteStreamSplit}
		if field.Type == text {
			encodings = []parquet.Encoding{parquet.Encodings.Plain, parquet.Encodings.DeltaByteArray, parquet.Encodings.DeltaLengthByteArray}
		}
		const groupRows = 3000
		w := write(field, values, parquet.WithMaxRowGroupLength(groupRows), parquet.WithBatchSize(100), parquet.WithDataPageSize(1<<(8+random.IntN(10))),
			parquet.WithEncoding(encodings[random.IntN(3)]), parquet.WithDictionaryDefault(random.IntN(2) == 0), parquet.WithDictionaryPageSizeLimit(4<<10),
			parquet.WithDataPageVersion(parquet.DataPageVersion(random.IntN(2))), parquet.WithStats(random.IntN(4) > 0),
			parquet.WithCompression([]compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd}[random.IntN(3)]))
		filters := Plan(w.footer, 0, true).Filters
		if len(filters) != len(w.footer.RowGroups) {
			t.Fatalf("seed %d: a key has %d filters in %d groups", seed, len(filters), len(w.footer.RowGroups))
		}
		for group, f := range filters {
			made, strangers := w.make(f), 0
			if int64(len(made)) != f.Size() {
				t.Fatalf("seed %d: made %d bytes of %d", seed, len(made), f.Size())
			}
			for row := group * groupRows; row < min(len(values), (group+1)*groupRows); row++ {
				n := numbers[row]
				found := holds(f, made, n) && (!fits32(n) || holds(f, made, int32(n)))
				if field.Type == text {
					found = holds(f, made, parquet.ByteArray(word(n)))
				}
				if !found && values[row] != "null" {
					t.Fatalf("seed %d: the filter lacks %s of row %d", seed, values[row], row)
				}
			}
			for range 1000 {
				if holds(f, made, random.Int64()) {
					strangers++
				}
			}
			if strangers > 300 {
				t.Errorf("seed %d: %d of 1000 other values pass", seed, strangers)
			}
		}
	}
}

func series(format string, value func(row int) int) []string {
	values := make([]string, 40_000)
	for row := range values {
		values[row] = fmt.Sprintf(format, value(row))
	}
	return values
}

func scattered(row int) int { return row * 48271 % 1_000_003 * 1000 }

func TestFiltersAreForValuesThatBoundsDoNotFind(t *testing.T) {
	decimal, point := &arrow.Decimal128Type{Precision: 18}, arrow.StructOf(arrow.Field{Name: "x", Type: int64s})
	for name, c := range map[string]struct {
		dataType arrow.DataType
		values   []string
		want     int
	}{
		"text":             {text, series(`"id-%d"`, scattered), 4},
		"32 bits":          {int32s, series("%d", scattered), 4},
		"64 bits":          {int64s, series("%d", scattered), 4},
		"few values":       {text, series(`"id-%d"`, func(row int) int { return scattered(row) % 7 }), 0},
		"dense integers":   {int64s, series("%d", func(row int) int { return row * 7 % 10_007 }), 0},
		"ascending":        {int64s, series("%d", func(row int) int { return row * 1000 }), 0},
		"ascending text":   {text, series(`"id-%09d"`, func(row int) int { return row }), 0},
		"blobs":            {arrow.BinaryTypes.Binary, series(`"%012d"`, scattered), 0},
		"unsigned":         {arrow.PrimitiveTypes.Uint32, series("%d", scattered), 0},
		"16 bits":          {arrow.PrimitiveTypes.Int16, series("%d", func(row int) int { return row * 7919 % 32749 }), 0},
		"decimals":         {decimal, series("%d", scattered), 0},
		"doubles":          {arrow.PrimitiveTypes.Float64, series("%d", scattered), 0},
		"times":            {arrow.FixedWidthTypes.Timestamp_us, series("%d", scattered), 0},
		"a struct's field": {point, series(`{"x":%d}`, scattered), 0},
		"a list's items":   {arrow.ListOf(int64s), series("[%d]", scattered), 0},
	} {
		w := write(arrow.Field{Name: "v", Type: c.dataType, Nullable: true}, c.values, parquet.WithMaxRowGroupLength(10_000), parquet.WithStoreDecimalAsInteger(true))
		if got := len(Plan(w.footer, 0, false).Filters); got != c.want {
			t.Errorf("%s: %d filters, want %d", name, got, c.want)
		}
	}
}

func TestAChunkThatIsNotAllThereGivesNoFilter(t *testing.T) {
	w := write(arrow.Field{Name: "v", Type: text}, series(`"%d"`, scattered)[:2000], parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(1000), parquet.WithBatchSize(100))
	f, chunk := Plan(w.footer, 0, true).Filters[0], w.chunk(0)
	for cut := 0; cut < len(chunk); cut += 97 {
		if _, err := f.Make(chunk[:cut]); err == nil {
			t.Fatalf("a filter was made from %d of %d bytes", cut, len(chunk))
		}
	}
}

// Some writers put bounds of any length in a page's header.
func TestLongValuesAreFound(t *testing.T) {
	long := strings.Repeat("x", 300<<10)
	w := write(arrow.Field{Name: "v", Type: text}, []string{`"` + long + `"`, `"a"`}, parquet.WithMaxStatsSize(1<<20))
	if f := Plan(w.footer, 0, true).Filters[0]; !holds(f, w.make(f), parquet.ByteArray(long)) {
		t.Error("the filter lacks it")
	}
}

func goldenFile() (File, [][]byte) {
	w := write(arrow.Field{Name: "v", Type: int64s}, series("%d", scattered)[:60], parquet.WithMaxRowGroupLength(30))
	stored := Plan(w.footer, 0, true).Files()[0]
	return stored, [][]byte{w.make(stored[0]), w.make(stored[1])}
}

// Other bytes for the same values need a new fileMagic, and a new layoutVersion in package twin.
func TestVersion1FileOpens(t *testing.T) {
	stored, filters := goldenFile()
	golden := must(os.ReadFile("testdata/filters.v1"))
	if !slices.EqualFunc(stored.Decode("name", golden), filters, bytes.Equal) || !bytes.Equal(stored.Encode("name", filters), golden) {
		t.Error("the golden file has other filters")
	}
}

func TestDamagedFileIsNeverBelieved(t *testing.T) {
	stored, filters := goldenFile()
	data := stored.Encode("name", filters)
	offset, length := stored.Span(1)
	if !bytes.Equal(stored.Filter("name", 1, data[offset:offset+length]), filters[1]) {
		t.Error("the second filter is not at its span")
	}
	if stored.Decode("another", data) != nil || stored.Filter("name", 0, data[offset:offset+length]) != nil {
		t.Error("a misplaced filter was believed")
	}
	for i := range data {
		cut := stored.Decode("name", data[:i])
		data[i] ^= 0x10
		flipped := stored.Decode("name", data)
		if data[i] ^= 0x10; cut != nil || flipped != nil {
			t.Fatalf("damage at byte %d was not noticed", i)
		}
	}
}

func TestFilesAreBounded(t *testing.T) {
	var column Column
	for group, bitset := range []int64{maxBitset, 4 << 20, 4 << 20, 2 << 20, 32} {
		column.Filters = append(column.Filters, Filter{Group: group, bitset: bitset})
	}
	if files := column.Files(); len(files) != 3 || len(files[1]) != 2 || !slices.Equal(slices.Concat(files...), column.Filters) {
		t.Errorf("got %v", files)
	}
}
