package laketwin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/testkit/testenv"
	"github.com/colcache/colcache/internal/twin/arrowtwin"
)

// scattered deletes a share of the runs of rows.
type scattered struct{ seed, run, percent uint64 }

func (s scattered) Contains(row uint64) bool {
	return rand.NewPCG(s.seed, row/s.run).Uint64()%100 < s.percent
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func someDeletes(random *rand.Rand) scattered {
	return scattered{random.Uint64(), oneOf[uint64](random, 1, 1, 7, 3000), oneOf[uint64](random, 0, 5, 5, 50, 50, 99, 100)}
}

func someField(random *rand.Rand, name string, depth int) arrow.Field {
	field := arrow.Field{Name: name, Nullable: random.IntN(4) > 0, Type: oneOf[arrow.DataType](random,
		text, text, integer, arrow.BinaryTypes.Binary, arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int8,
		arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64, arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us,
		arrow.PrimitiveTypes.Uint32, &arrow.Decimal128Type{Precision: oneOf[int32](random, 2, 9, 10, 18, 30), Scale: 1})}
	switch kind := random.IntN(10); {
	case depth == 2:
	case kind == 0:
		field.Type = arrow.StructOf(someField(random, "a", depth+1), someField(random, "b", depth+1))
	case kind == 1:
		field.Type = arrow.ListOfField(someField(random, "element", depth+1))
	case kind == 2:
		field.Type = arrow.MapOfFields(arrow.Field{Name: "key", Type: text}, someField(random, "value", depth+1))
	}
	return field
}

// drawing is how one column's values are drawn.
type drawing struct {
	*rand.Rand
	distinct, nullPercent int
}

func (d drawing) add(builder array.Builder, nullable bool) {
	if nullable && d.IntN(100) < d.nullPercent {
		builder.AppendNull()
		return
	}
	n := int64(rand.NewPCG(uint64(d.IntN(d.distinct)), 0).Uint64())
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i, part := range datafile.PartsOf(b.Type()) {
			d.add(b.FieldBuilder(i), part.Nullable)
		}
	case *array.MapBuilder:
		for b.Append(true); d.IntN(2) > 0; d.add(b.ItemBuilder(), datafile.PartsOf(b.Type())[1].Nullable) {
			d.add(b.KeyBuilder(), false)
		}
	case *array.ListBuilder:
		length := d.IntN(4)
		if d.IntN(3000) == 0 {
			length = 3000
		}
		for b.Append(true); length > 0; length-- {
			d.add(b.ValueBuilder(), datafile.PartsOf(b.Type())[0].Nullable)
		}
	default:
		addScalar(builder, n)
	}
}

func addScalar(builder array.Builder, n int64) {
	switch b := builder.(type) {
	case interface{ AppendString(string) }:
		b.AppendString(strings.Repeat(fmt.Sprint(n), int(n&3)))
	case *array.BooleanBuilder:
		b.Append(n < 0)
	case *array.Int64Builder:
		b.Append(n)
	case *array.Int32Builder:
		b.Append(int32(n >> 40))
	case *array.Uint32Builder:
		b.Append(uint32(n))
	case *array.Int8Builder:
		b.Append(int8(n))
	case *array.Float32Builder:
		b.Append(float32(n >> 60))
	case *array.Float64Builder:
		b.Append(math.Float64frombits(uint64(n))) // now and then NaN
	case *array.Date32Builder:
		b.Append(arrow.Date32(n >> 48))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(n >> 12))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromI64(n % int64(math.Pow10(int(min(18, b.Type().(*arrow.Decimal128Type).Precision))))))
	}
}

func someBatch(random *rand.Rand, rows int, fields ...arrow.Field) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i, field := range fields {
		draw := drawing{random, oneOf(random, 1, 3, 300, 5000, 1<<30), oneOf(random, 0, 0, 1, 40, 100)}
		for range rows {
			draw.add(builder.Field(i), field.Nullable)
		}
	}
	return builder.NewRecordBatch()
}

func someProperties(random *rand.Rand) []parquet.WriterProperty {
	codecs := compress.Codecs
	return []parquet.WriterProperty{
		parquet.WithCompression(oneOf(random, codecs.Uncompressed, codecs.Snappy, codecs.Zstd, codecs.Gzip, codecs.Lz4Raw)),
		parquet.WithDataPageVersion(oneOf(random, parquet.DataPageV1, parquet.DataPageV2)),
		parquet.WithDictionaryDefault(random.IntN(4) > 0), parquet.WithDictionaryPageSizeLimit(oneOf[int64](random, 2000, 1<<20)),
		parquet.WithBatchSize(oneOf[int64](random, 100, 1024)), parquet.WithDataPageSize(oneOf[int64](random, 4000, 1<<20)),
		parquet.WithMaxRowGroupLength(oneOf[int64](random, 1700, 100_000, 1<<20)), parquet.WithStoreDecimalAsInteger(random.IntN(2) == 0),
	}
}

// columnsOf joins batches, and gives nil for no rows.
func columnsOf(batches lake.Batches) (columns []arrow.Array) {
	parts := map[int][]arrow.Array{}
	for batch, err := range batches {
		for i, values := range must(batch, err).Columns() {
			parts[i] = append(parts[i], values)
		}
	}
	for i := range len(parts) {
		columns = append(columns, must(array.Concatenate(parts[i], memory.DefaultAllocator)))
	}
	return columns
}

// checkSifted compares a twin with what Arrow makes of the live rows, and reports whether it was sifted.
func checkSifted(t *testing.T, made *Twin) bool {
	t.Helper()
	data, manifest := encoded(t, made)
	var fields []lake.Field
	for _, field := range made.Shape.Fields {
		fields = append(fields, lake.Field{Name: field.Name, Type: field.Type})
	}
	got := columnsOf(datafile.Parquet.Scan(t.Context(), bytes.NewReader(data), int64(len(data)), fields, nil))
	want := columnsOf(made.Stream().Rows(t.Context()))
	if len(got) != len(want) {
		t.Fatalf("%d columns have rows, want %d", len(got), len(want))
	}
	for i := range want {
		if !array.ApproxEqual(got[i], want[i], array.WithNaNsEqual(true), array.WithAbsTolerance(0)) {
			t.Fatalf("column %v is\n%.300s, want\n%.300s", made.Shape.Arrow.Field(i), got[i], want[i])
		}
	}
	checkStatistics(t, made.Shape, data, want)

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	same := 0
	err := made.Stream().Rebuild(t.Context(), manifest, func(group int, chunks [][]byte) error {
		for column, chunk := range chunks {
			if manifest.Holds(group, column, chunk) {
				same++
			}
		}
		return nil
	})
	if err != nil || same != len(manifest.Groups)*manifest.Columns() {
		t.Fatalf("only %d chunks came out the same on one thread: %v", same, err)
	}
	return string(manifest.Origin) == `{"sifted":true}`
}

// checkStatistics takes arrow-go's writer for the judge, which leaves NaN out of its bounds.
func checkStatistics(t *testing.T, shape *Shape, data []byte, columns []arrow.Array) {
	t.Helper()
	var first int64
	for _, group := range must(file.NewParquetReader(bytes.NewReader(data))).MetaData().RowGroups {
		rows := array.NewRecordBatch(shape.Arrow, columns, -1).NewSlice(first, first+group.NumRows)
		first += group.NumRows
		for leaf, judge := range must(arrowtwin.EncodeGroup(shape.Arrow, rows)).Footer.RowGroups[0].Columns {
			got, want := group.Columns[leaf].MetaData.Statistics, judge.MetaData.Statistics
			if got == nil || want == nil {
				continue
			}
			if got.GetNullCount() != want.GetNullCount() ||
				got.MinValue != nil && (!bytes.Equal(got.MinValue, want.MinValue) || !bytes.Equal(got.MaxValue, want.MaxValue)) {
				t.Fatalf("%s has the statistics %v, want %v", shape.Parquet.Column(leaf), got, want)
			}
		}
	}
}

func TestSiftingAgreesWithArrow(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			columns := []arrow.Field{{Name: "n", Type: integer}}
			for i := range 4 {
				columns = append(columns, someField(random, fmt.Sprint("c", i), 0))
			}
			batch := someBatch(random, oneOf(random, 1, 100, 5000), columns...)
			files, slice := stored(t, batch, someProperties(random)...)
			fields := append(fieldsOf(batch), lake.Field{Name: "city", Type: text}, lake.Field{Name: "later", Type: point})
			fields[0].Required, slice.Constants = random.IntN(2) == 0, map[string]scalar.Scalar{"city": scalar.NewStringScalar("Lima")}
			if !checkSifted(t, New(files, must(NewShape(fields, "")), without(slice, someDeletes(random)))) {
				t.Error("it was not sifted")
			}
		})
	}
}

// The twin's row groups end within the file's pages, and one of them has no live row.
func TestSiftingCutsLargeRowGroups(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	batch := someBatch(random, 2*arrowtwin.GroupRows+5000, arrow.Field{Name: "n", Type: integer},
		nullable("flags", arrow.ListOf(arrow.FixedWidthTypes.Boolean)), nullable("widened", arrow.PrimitiveTypes.Int32))
	fields := fieldsOf(batch)
	fields[2].Type = integer
	for rows, dead := range map[int64]lake.Positions{100_000: everyNth(50), 1 << 20: before(arrowtwin.GroupRows)} {
		files, slice := stored(t, batch, parquet.WithMaxRowGroupLength(rows))
		if !checkSifted(t, New(files, must(NewShape(fields, "")), without(slice, dead))) {
			t.Error("it was not sifted")
		}
	}
}

type before uint64

func (b before) Contains(row uint64) bool { return row < uint64(b) }

// asStored is the twin of a file in its own columns.
func asStored(t *testing.T, data []byte, dead lake.Positions) (*Twin, error) {
	columns, err := datafile.Parquet.Columns(t.Context(), bytes.NewReader(data), int64(len(data)), datafile.NoValues)
	if err != nil {
		return nil, err
	}
	shape, err := NewShape(datafile.FieldsOf(columns), "")
	if err != nil {
		return nil, err
	}
	files, slice := sliceOf(t, data)
	return New(files, shape, without(slice, dead)), nil
}

func TestSiftingOtherWritersFiles(t *testing.T) {
	sifted, all := 0, 0
	err := filepath.WalkDir(testenv.Sample(t, "lake"), func(path string, _ fs.DirEntry, err error) error {
		if !strings.HasSuffix(path, ".parquet") {
			return err
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			made, err := asStored(t, must(os.ReadFile(path)), everyNth(3))
			if err != nil {
				t.Skip(err)
			}
			if all++; checkSifted(t, made) {
				sifted++
			}
		})
		return nil
	})
	if t.Logf("%d of %d", sifted, all); err != nil || sifted < all*3/4 {
		t.Errorf("%d of %d files were sifted: %v", sifted, all, err)
	}
}

func TestADeadValueIsNowhereInTheTwin(t *testing.T) {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues(append([]string{"zz-secret"}, strings.Fields(strings.Repeat("a b ", 50))...), nil)
	files, slice := stored(t, array.NewRecordBatch(arrow.NewSchema([]arrow.Field{nullable("s", text)}, nil), []arrow.Array{builder.NewArray()}, 101))
	data, manifest := encoded(t, New(files, must(NewShape([]lake.Field{{Name: "s", Type: text}}, "")), without(slice, before(1))))
	if bytes.Contains(data, []byte("secret")) || string(manifest.Origin) != `{"sifted":true}` {
		t.Errorf("made as %s: %q", manifest.Origin, bytes.Trim(data, "\x00"))
	}
}

func TestNumbersStayUncompressedWhereTheirRowGroupHardlyGrows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{nullable("price", arrow.PrimitiveTypes.Float64), nullable("note", text)}, nil))
	for range 20_000 {
		builder.Field(0).(*array.Float64Builder).Append(float64(random.IntN(1 << 24)))
		builder.Field(1).(*array.StringBuilder).Append(fmt.Sprint(random.Uint64(), random.Uint64()))
	}
	batch := builder.NewRecordBatch()
	files, slice := stored(t, batch)
	for columns, want := range map[int]compress.Compression{1: compress.Codecs.Snappy, 2: compress.Codecs.Uncompressed} {
		data, _ := encoded(t, New(files, must(NewShape(fieldsOf(batch)[:columns], "")), deleting(slice, 9)))
		price := must(file.NewParquetReader(bytes.NewReader(data))).MetaData().RowGroups[0].Columns[0]
		if got := compress.Compression(price.MetaData.Codec); got != want {
			t.Errorf("among %d columns the prices are %s, want %s", columns, got, want)
		}
	}
}

func convert(ctx context.Context, made *Twin) error {
	_, err := made.Stream().Convert(ctx, func(int, [][]byte) error { return nil })
	return err
}

func TestSiftingStaysWithinMemory(t *testing.T) {
	long := scalar.NewStringScalar(strings.Repeat("x", 100_000))
	column := arrow.NewSchema([]arrow.Field{nullable("s", text)}, nil)
	batch := array.NewRecordBatch(column, []arrow.Array{must(scalar.MakeArrayFromScalar(long, 600, memory.DefaultAllocator))}, 600)

	indexes := must(asStored(t, written(batch), everyNth(50)))
	for _, err := range indexes.sifted(t.Context()) {
		if !errors.Is(err, arrowtwin.ErrDeclined) {
			t.Errorf("indexes that stand for 60 MB gave %v", err)
		}
	}
	if err := convert(t.Context(), indexes); err != nil {
		t.Errorf("Arrow did not take over: %v", err)
	}
	page := must(asStored(t, written(batch.NewSlice(0, 100), parquet.WithDictionaryDefault(false), parquet.WithCompression(compress.Codecs.Zstd)), everyNth(50)))
	if err := convert(datafile.WithMemory(t.Context(), 500_000), page); err == nil || !strings.Contains(err.Error(), "--memory-limit") {
		t.Errorf("a page beyond the limit gave %v", err)
	}
}

// FuzzSifting damages the pages of files. Sifting may refuse them, but not by a panic.
func FuzzSifting(f *testing.F) {
	batch := mixed(60)
	files := [][]byte{
		written(batch), written(batch, parquet.WithDictionaryDefault(false), parquet.WithMaxRowGroupLength(25)),
		written(batch, parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithBatchSize(10), parquet.WithDataPageSize(20), parquet.WithDictionaryPageSizeLimit(60)),
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		f.Add(uint8(random.Uint32()), random.Uint32(), []byte{byte(random.Uint32())})
	}
	fields := fieldsOf(batch)
	shape := must(NewShape(append(fields[:2], fields[3:]...), ""))
	f.Fuzz(func(t *testing.T, which uint8, at uint32, damage []byte) {
		data := bytes.Clone(files[int(which)%len(files)])
		pages := data[4 : len(data)-8-must(file.NewParquetReader(bytes.NewReader(data))).MetaData().Size()]
		copy(pages[int(at)%len(pages):], damage)
		dir, slice := sliceOf(t, data)
		for _, err := range New(dir, shape, deleting(slice, 4)).sifted(datafile.WithMemory(t.Context(), 1<<20)) {
			if err != nil && !errors.Is(err, arrowtwin.ErrDeclined) && !strings.Contains(err.Error(), "--memory-limit") {
				t.Fatal(err)
			}
		}
	})
}
