package laketwin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/go-cmp/cmp"

	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/testkit/laketest"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/twin/bloom"
	"github.com/colcache/colcache/internal/twin/pages"
)

const dataKey = "data.parquet"

var (
	text, integer = arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	point         = arrow.StructOf(nullable("x", integer), nullable("tags", arrow.ListOf(text)))
)

func nullable(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// mixed has rows of flat and nested columns, with nulls at every level.
func mixed(rows int) arrow.RecordBatch {
	random := rand.New(rand.NewPCG(1, 2))
	maybe := func(format string, values ...any) string {
		if random.IntN(5) == 0 {
			return "null"
		}
		return fmt.Sprintf(format, values...)
	}
	list := func(element func() string) string {
		elements := make([]string, random.IntN(3))
		for i := range elements {
			elements[i] = element()
		}
		return maybe("[%s]", strings.Join(elements, ","))
	}
	number := func() string { return maybe("%d", random.IntN(2000)-1000) }
	aPoint := func() string {
		return maybe(`{"x":%s,"tags":%s}`, number(), list(func() string { return maybe(`"t%d"`, random.IntN(9)) }))
	}
	lines := make([]string, rows)
	for row := range lines {
		entry := func() string { return fmt.Sprintf(`{"key":"k%d","value":%s}`, random.Int(), aPoint()) }
		lines[row] = fmt.Sprintf(`{"key":"key-%d","price":%s,"wide":%s,"ok":%s,"point":%s,"points":%s,"named":%s}`, row,
			maybe(`"%d.25"`, random.IntN(99)-50), maybe(`"%d.5"`, random.IntN(99)-50), maybe("%t", row%3 == 0), aPoint(), list(aPoint), list(entry))
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "key", Type: text}, nullable("price", &arrow.Decimal128Type{Precision: 9, Scale: 2}),
		nullable("wide", &arrow.Decimal128Type{Precision: 30, Scale: 1}), nullable("ok", arrow.FixedWidthTypes.Boolean),
		nullable("point", point), nullable("points", arrow.ListOf(point)), nullable("named", arrow.MapOf(text, point)),
	}, nil), strings.NewReader("["+strings.Join(lines, ",")+"]"))
	return must(batch, err)
}

func sequence(rows int) arrow.RecordBatch {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for row := range rows {
		builder.Append(int64(row) * 10_000_000_000_037)
	}
	return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "n", Type: integer}}, nil), []arrow.Array{builder.NewArray()}, int64(rows))
}

func fieldsOf(batch arrow.RecordBatch) (fields []lake.Field) {
	for _, column := range batch.Schema().Fields() {
		fields = append(fields, lake.Field{Name: column.Name, Type: column.Type, Required: !column.Nullable})
	}
	return fields
}

// stored writes a batch as a slice's data file.
func stored(t *testing.T, batch arrow.RecordBatch, properties ...parquet.WriterProperty) (lake.Files, lake.Slice) {
	return sliceOf(t, written(batch, properties...))
}

func written(batch arrow.RecordBatch, properties ...parquet.WriterProperty) []byte {
	var out bytes.Buffer
	writer := must(pqarrow.NewFileWriter(batch.Schema(), &out, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()))
	return must(&out, errors.Join(writer.Write(batch), writer.Close())).Bytes()
}

func sliceOf(t *testing.T, data []byte) (lake.Files, lake.Slice) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, dataKey), data, 0o600); err != nil {
		t.Fatal(err)
	}
	return laketest.Dir(t, dir), lake.Slice{Name: dataKey, Version: "1", Bytes: int64(len(data)), DataKey: dataKey}
}

type everyNth uint64

func (n everyNth) Contains(row uint64) bool { return row%uint64(n) == 0 }

func deleting(slice lake.Slice, n everyNth) lake.Slice { return without(slice, n) }

func without(slice lake.Slice, dead lake.Positions) lake.Slice {
	slice.Deleted = func(context.Context) (lake.Positions, error) { return dead, nil }
	return slice
}

func content(manifest *twin.Manifest, layout *twin.Layout, chunks twin.RangeReader) []byte {
	const oddRead = 4099
	out := make([]byte, layout.Size())
	read := func(group, column int, p []byte, offset int64) error {
		leaf, filtered := manifest.Filtered(column)
		if !filtered {
			return chunks(group, column, p, offset)
		}
		chunk := make([]byte, manifest.Groups[group].Chunks[leaf].Size)
		err := chunks(group, leaf, chunk, 0)
		filters := layout.Filters(leaf).Filters
		filter := filters[slices.IndexFunc(filters, func(f bloom.Filter) bool { return f.Group == group })]
		copy(p, must(filter.Make(chunk))[offset:])
		return err
	}
	for offset := 0; offset < len(out); offset += oddRead {
		must(layout.ReadRanges(out[offset:min(offset+oddRead, len(out))], int64(offset), read))
	}
	return out
}

func lent(t *testing.T, made *Twin) []byte {
	data := must(made.files.Stat(t.Context(), dataKey))
	l := must(made.Lend(t.Context(), data))
	return content(l.Manifest, l.Layout, l.Ranges(made.files.Open(t.Context(), data)))
}

func encoded(t *testing.T, made *Twin) ([]byte, *twin.Manifest) {
	var groups [][][]byte
	manifest := must(made.Stream().Convert(t.Context(), func(group int, chunks [][]byte) error {
		groups = append(groups[:group], chunks)
		return nil
	}))
	return content(manifest, must(twin.NewLayout(manifest, made.Tag.Size())), func(group, column int, p []byte, offset int64) error {
		copy(p, groups[group][column][offset:])
		return nil
	}), manifest
}

// rowsIn reads a twin by its own names.
func rowsIn(t *testing.T, made *Twin, data []byte) [][]string {
	var fields []lake.Field
	for _, field := range made.Shape.Fields {
		fields = append(fields, lake.Field{Name: field.Name, Type: field.Type})
	}
	return laketest.Rows(t, datafile.Parquet.Scan(t.Context(), bytes.NewReader(data), int64(len(data)), fields, nil))
}

func rowsOf(t *testing.T, batch arrow.RecordBatch, deleted everyNth) (rows [][]string) {
	for row, cells := range laketest.Rows(t, func(yield func(arrow.RecordBatch, error) bool) { yield(batch, nil) }) {
		if deleted == 0 || !deleted.Contains(uint64(row)) {
			rows = append(rows, cells)
		}
	}
	return rows
}

func wantRows(t *testing.T, got, want [][]string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%d rows, want %d", len(got), len(want))
	}
	for row := range want {
		if strings.Join(got[row], "|") != strings.Join(want[row], "|") {
			t.Fatalf("row %d: %s", row, cmp.Diff(want[row], got[row]))
		}
	}
}

func TestBothKindsOfTwinHoldTheLiveRowsAndTheirKeys(t *testing.T) {
	batch := mixed(10_000)
	files, slice := stored(t, batch, parquet.WithMaxRowGroupLength(9000), parquet.WithPageIndexEnabled(true))
	shape := must(NewShape(fieldsOf(batch), "key"))
	whole, thinned := New(files, shape, slice), New(files, shape, deleting(slice, 7))
	merged, _ := encoded(t, thinned)
	for deleted, data := range map[everyNth][]byte{0: lent(t, whole), 7: merged} {
		rows := rowsIn(t, whole, data)
		wantRows(t, rows, rowsOf(t, batch, deleted))
		reader := must(file.NewParquetReader(bytes.NewReader(data)))
		for group := range reader.NumRowGroups() {
			filters := must(reader.GetBloomFilterReader().RowGroup(group))
			filter := metadata.TypedBloomFilter[parquet.ByteArray]{BloomFilter: must(filters.GetColumnBloomFilter(0))}
			count, strangers := int(reader.RowGroup(group).NumRows()), 0
			for _, row := range rows[:count] {
				if !filter.Check([]byte(row[0])) {
					t.Fatalf("the filter of group %d lacks %s", group, row[0])
				}
				if filter.Check([]byte("not " + row[0])) {
					strangers++
				}
			}
			if rows = rows[count:]; strangers > count/20 {
				t.Errorf("the filter of group %d passes %d of %d other keys", group, strangers, count)
			}
		}
	}
}

func TestLendingRenamesReordersAndDrops(t *testing.T) {
	batch := mixed(300)
	files, slice := stored(t, batch)
	tags := arrow.ListOf(text)
	made := New(files, must(NewShape([]lake.Field{
		{Name: "place", Stored: []string{"point"}, Type: arrow.StructOf(nullable("labels", tags), nullable("y", integer)), Children: []lake.Field{
			{Name: "labels", Stored: []string{"tags"}, Type: tags}, {Name: "y", Stored: []string{"x"}, Type: integer},
		}},
		{Name: "added", Type: arrow.MapOf(text, point)},
		{Name: "id", Stored: []string{"key"}, Type: text, Required: true},
	}, "")), slice)
	got := rowsIn(t, made, lent(t, made))
	wantRows(t, got, laketest.Rows(t, lake.LiveRows(t.Context(), files, made.Shape.Fields, slice)))
	if all := fmt.Sprint(got); got[299][2] != "key-299" || !strings.Contains(all, `{"labels":["t1"],"y":-`) {
		t.Errorf("values are missing: %.300s", all)
	}
}

func TestConstantChunksHaveEveryRowAndStatistics(t *testing.T) {
	const rows = 3*pageRows + 5
	batch := sequence(rows)
	files, slice := stored(t, batch)
	slice.Constants = map[string]scalar.Scalar{"city": scalar.NewStringScalar("Lima"), "flag": scalar.NewBooleanScalar(true)}
	made := New(files, must(NewShape(append(fieldsOf(batch),
		lake.Field{Name: "city", Type: text}, lake.Field{Name: "flag", Type: arrow.FixedWidthTypes.Boolean},
		lake.Field{Name: "later", Type: integer}, lake.Field{Name: "preset", Type: integer, Default: scalar.NewInt32Scalar(7)},
	), "")), slice)
	data, want := lent(t, made), rowsOf(t, batch, 0)
	for row := range want {
		want[row] = append(want[row], "Lima", "true", laketest.Null, "7")
	}
	wantRows(t, rowsIn(t, made, data), want)
	chunks := must(file.NewParquetReader(bytes.NewReader(data))).MetaData().RowGroups[0].Columns
	if city := chunks[1].MetaData; string(city.Statistics.MinValue) != "Lima" || string(city.Statistics.MaxValue) != "Lima" || city.TotalCompressedSize > 500 {
		t.Errorf("the partition column is %v", city)
	}
	if nulls := chunks[3].MetaData.Statistics.GetNullCount(); nulls != rows {
		t.Errorf("the missing column counts %d nulls", nulls)
	}
}

func TestRarerTypesSurvive(t *testing.T) {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		nullable("id", extensions.NewUUIDType()), nullable("at", arrow.FixedWidthTypes.Time64us), nullable("fixed", &arrow.FixedSizeBinaryType{ByteWidth: 3}),
		nullable("small", arrow.PrimitiveTypes.Int8), nullable("nanos", arrow.FixedWidthTypes.Timestamp_ns), nullable("void", arrow.Null),
	}, nil), strings.NewReader(`[{}, {"id":"f79c3e09-677c-4bbd-a479-3f349cb785e7","at":5,"fixed":"YWJj","small":-3,"nanos":1001}, {}]`))
	files, slice := stored(t, must(batch, err))
	shape := must(NewShape(fieldsOf(batch), ""))
	whole := New(files, shape, slice)
	wantRows(t, rowsIn(t, whole, lent(t, whole)), rowsOf(t, batch, 0))
	data, _ := encoded(t, New(files, shape, deleting(slice, 3)))
	wantRows(t, rowsIn(t, whole, data), rowsOf(t, batch, 3))

	slice.Constants = map[string]scalar.Scalar{"id": must(scalar.GetScalar(batch.Column(0), 1)), "fixed": scalar.MakeNullScalar(batch.Column(2).DataType())}
	whole = New(files, shape, slice)
	if first := rowsIn(t, whole, lent(t, whole))[0]; first[0] != "f79c3e09-677c-4bbd-a479-3f349cb785e7" || first[2] != laketest.Null {
		t.Errorf("with constants the first row is %v", first)
	}
}

func TestAWidenedColumnIsEncoded(t *testing.T) {
	batch := mixed(10)
	files, slice := stored(t, batch)
	made := New(files, must(NewShape([]lake.Field{{Name: "price", Type: &arrow.Decimal128Type{Precision: 20, Scale: 2}}}, "")), slice)
	if _, err := made.Lend(t.Context(), must(files.Stat(t.Context(), dataKey))); !errors.Is(err, ErrMustEncode) {
		t.Fatalf("lending gave %v", err)
	}
	data, _ := encoded(t, made)
	want := rowsOf(t, batch, 0)
	for row := range want {
		want[row] = want[row][1:2]
	}
	wantRows(t, rowsIn(t, made, data), want)
}

func TestATightlyPackedSourceStillFitsAndRebuilds(t *testing.T) {
	batch := sequence(300_000)
	files, slice := stored(t, batch, parquet.WithDictionaryDefault(false),
		parquet.WithEncoding(parquet.Encodings.DeltaBinaryPacked), parquet.WithCompression(compress.Codecs.Zstd))
	made := New(files, must(NewShape(fieldsOf(batch), "")), deleting(slice, 19))
	data, manifest := encoded(t, made)
	wantRows(t, rowsIn(t, made, data), rowsOf(t, batch, 19))
	if string(manifest.Origin) != `{"tight":true}` || len(manifest.Groups) != 2 {
		t.Fatalf("made as %s in %d groups", manifest.Origin, len(manifest.Groups))
	}
	same := 0
	err := made.Stream().Rebuild(t.Context(), manifest, func(group int, chunks [][]byte) error {
		if manifest.Holds(group, 0, chunks[0]) {
			same++
		}
		return nil
	})
	if err != nil || same != 2 {
		t.Errorf("%d groups came out the same: %v", same, err)
	}
}

// A change to this name or hash needs a new arrowtwin.EncoderVersion or sliceVersion.
func TestGoldenTwins(t *testing.T) {
	if pages.PortableCompressor != 0 {
		t.Skip("this build compresses differently")
	}
	batch := mixed(2000)
	files, slice := stored(t, batch, parquet.WithCreatedBy("a writer"))
	slice.Constants = map[string]scalar.Scalar{"day": scalar.NewDate32Scalar(19000)}
	shape := must(NewShape(append(fieldsOf(batch), lake.Field{Name: "day", Type: arrow.FixedWidthTypes.Date32}), "key"))
	thinned := New(files, shape, deleting(slice, 5))
	for range 5 {
		data, _ := encoded(t, thinned)
		if got, want := thinned.Tag.Name("part")+" "+digest.Of(string(data)), "part.81xcxdbz2jr7cvn1.parquet fdfdb46fbba6bb0643160f7dad2c767f"; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
