//go:build engines

package engines

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/format/serde"
	"github.com/colcache/colcache/internal/testkit/spark"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

type column = serde.Column

// columnsOf reads "name type; name type".
func columnsOf(list string) (columns []column) {
	for text := range strings.SplitSeq(list, "; ") {
		name, kind, _ := strings.Cut(text, " ")
		columns = append(columns, column{Name: name, Type: kind})
	}
	return columns
}

// textTable is a definition and the text of its one file.
type textTable struct {
	name, class string
	columns     []column
	properties  map[string]string
	text        string
}

func (table textTable) input() string {
	if table.class == avroSerDe {
		return "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat"
	}
	return "org.apache.hadoop.mapred.TextInputFormat"
}

// write gives the directories of the text and of its twin, for engines in a time zone.
func (table textTable) write(t *testing.T, zone string) (text, twin string) {
	rule, err := serde.Rule(serde.Definition{SerDe: table.class, InputFormat: table.input(), SerDeProperties: table.properties, Columns: table.columns, TimeZone: zone})
	rig.Check(t, err)
	plan, err := serde.Plan(rule, "000000_0", strings.NewReader(table.text))
	rig.Check(t, err)
	open := func(int64) io.ReadCloser { return io.NopCloser(strings.NewReader(table.text)) }
	pack := columnizer.Pack{Plan: serde.TablePlan(rule), Members: []columnizer.Member{{Plan: &plan, Open: open}}}
	file := []byte("PAR1")
	manifest, err := columnizer.New(columnizer.Options{GroupBytes: 100 << 10}).ConvertPack(t.Context(), pack, func(_ int, chunks [][]byte) error {
		file = append(file, bytes.Join(chunks, nil)...)
		return nil
	}, nil)
	rig.Check(t, err)
	file = binary.LittleEndian.AppendUint32(append(file, manifest.Footer...), uint32(len(manifest.Footer)))
	text, twin = t.TempDir(), t.TempDir()
	rig.Check(t, os.WriteFile(filepath.Join(text, "000000_0"), []byte(table.text), 0o600))
	rig.Check(t, os.WriteFile(filepath.Join(twin, "twin.parquet"), append(file, "PAR1"...), 0o600))
	return text, twin
}

// each joins what a format makes of each column's name and type.
func (table textTable) each(format string) string {
	parts := make([]string, len(table.columns))
	for i, c := range table.columns {
		parts[i] = strings.NewReplacer("NAME", c.Name, "TYPE", c.Type).Replace(format)
	}
	return strings.Join(parts, ", ")
}

// compare names the first few differences in each column, with their lines.
func (table textTable) compare(t *testing.T, got, want [][]string) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("the twin has %d rows, and the text %d", len(got), len(want))
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(table.text), "\n")
	for i, c := range table.columns {
		differences, values := 0, map[string]bool{}
		for row := range want {
			if values[want[row][i]] = true; got[row][i] == want[row][i] {
				continue
			}
			if differences++; differences <= 4 {
				t.Errorf("%s %s is %s in the twin and %s in the text %q", c.Name, c.Type, got[row][i], want[row][i], lines[min(row, len(lines)-1)])
			}
		}
		if len(values) < 2 {
			t.Errorf("%s has only the value %v, and so proves nothing", c.Name, values)
		}
	}
}

// seeded has COLCACHE_SEEDS seeds, from COLCACHE_SEED on.
func seeded(t *testing.T) (all []dirt) {
	first, _ := strconv.ParseUint(os.Getenv("COLCACHE_SEED"), 10, 64) // none is zero
	count, _ := strconv.ParseUint(os.Getenv("COLCACHE_SEEDS"), 10, 64)
	for i := range cmp.Or(count, 3) {
		all = append(all, dirt{rand.New(rand.NewPCG(first+i, 0))})
	}
	t.Logf("%d seeds from %d", len(all), first)
	return all
}

// ofAllSeeds joins each table's texts, since an engine takes longer over a table than over its rows.
func ofAllSeeds(t *testing.T, write func(dirt) []textTable) []textTable {
	all := seeded(t)
	tables := write(all[0])
	for _, d := range all[1:] {
		for i, more := range write(d) {
			tables[i].text = strings.TrimSuffix(tables[i].text, "\n") + "\n" + strings.TrimPrefix(more.text, "\ufeff")
		}
	}
	return tables
}

const (
	hiveSerDes = "org.apache.hadoop.hive.serde2."
	lazySimple = hiveSerDes + "lazy.LazySimpleSerDe"
	avroSerDe  = hiveSerDes + "avro.AvroSerDe"
	plainTypes = "i8 tinyint; i16 smallint; i32 int; i64 bigint; f float; d double; money decimal(4,2); mid decimal(15,2); wide decimal(38,10); " +
		"yes boolean; s string; v varchar(3); c char(4); dt date; ts timestamp"
	dirtyRows = 800
)

func sparkTables(d dirt) []textTable {
	plain, strs := columnsOf(plainTypes+"; bin binary"), columnsOf("a string; b string; c string")
	rows := func(columns []column, separator string) string {
		return d.lines(func() string { return d.row(columns, separator) })
	}
	soup := func(most int, pieces ...string) string { return d.lines(d.soup(most, pieces...)) }
	nested := columnsOf("l array<string>; m map<int,varchar(2)>; r struct<a:int,b:string>; deep map<string,array<struct<x:decimal(3,1),y:string>>>; rest string")
	nestedText := soup(40, ",", ",", "|", "|", ":", ":", "\x04", "\x05", "1", "2", "01", "a", "n", `\`, `\N`, "ä", ".5")
	formatted := d.lines(func() string {
		return d.pick(d.value("timestamp"), d.word("31|1|00|32")+d.word("/01/|/2/")+d.word("2024|24|1500|-5")+d.word("| 7:05| 24:00"), d.digits(14), d.date()+"t"+d.clock()+"Z")
	})
	tables := []textTable{
		{"plain", lazySimple, plain, nil, rows(plain, "\x01")},
		{"escaped", lazySimple, plain, map[string]string{"field.delim": "|", "escape.delim": `\`, "serialization.null.format": ""}, rows(plain, "|")},
		{"nested", lazySimple, nested, map[string]string{"field.delim": ",", "colelction.delim": "|", "mapkey.delim": ":"}, nestedText},
		{"nested_escaped", lazySimple, nested, map[string]string{
			"serialization.format": "44", "colelction.delim": "|", "mapkey.delim": ":", "escape.delim": `\`, "serialization.last.column.takes.rest": "true",
		}, nestedText},
		{"formats", lazySimple, columnsOf("ts timestamp"), map[string]string{
			"timestamp.formats": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z',dd/MM/yyyy,d/M/yyyy H:mm,yyyyMMdd",
		}, formatted},
		{"millis", lazySimple, columnsOf("ts timestamp"), map[string]string{"timestamp.formats": "millis"}, d.lines(func() string {
			return d.pick(d.value("timestamp"), d.word("|-")+d.digits(13)+d.word("||.5|."))
		})},
		{"csv", hiveSerDes + "OpenCSVSerde", strs, nil, soup(14, ",", ",", `"`, `"`, `\`, "a", "bc", " ", "\u2003", "ä", "😀", "\xff")},
		{"csv_marks", hiveSerDes + "OpenCSVSerde", strs, map[string]string{"separatorChar": "\t", "quoteChar": "'", "escapeChar": "^"},
			soup(14, "\t", "\t", "'", "'", "^", `"`, `\`, "a", " ")},
		{"regex", hiveSerDes + "RegexSerDe", plain[:len(plain)-1], map[string]string{"input.regex": strings.Repeat(`([^;]*);`, 14) + `([^;]+)?(?:;.*)?`}, rows(plain, ";")},
		{"regex_syntax", hiveSerDes + "RegexSerDe", strs, map[string]string{
			"input.regex": `^(\S+?)\s*(?:(?<k>[j-l\d-]{1,2}|\.)|ä)?([^]s\x41]*|.*\W)$`, "input.regex.case.insensitive": "true",
		}, soup(7, "a", "k", "K", "\u212a", "S", "ſ", "ä", "Ä", "1", "-", ".", "]", " ", "\v", "\u0085", "\xff")},
	}
	var bytes []byte
	for c := range 224 {
		bytes = append(bytes, byte(32+c), '\n')
	}
	for i, charset := range strings.Fields("latin1 ISO-8859-9 cp1250 windows-1251 windows-1252 windows-1253 windows-1254 windows-1257") {
		tables = append(tables, textTable{fmt.Sprint("charset", i), lazySimple, strs[:1], map[string]string{"serialization.encoding": charset}, string(bytes)})
	}
	return tables
}

// avroTables read one file, whose fields have another order and narrower types than their columns.
func avroTables(t *testing.T) []textTable {
	const inner = `{"type":"record","name":"r","fields":[{"name":"gone","type":"int"},{"name":"a","type":["null","long"]}]}`
	const written = `{"type":"record","name":"row","fields":[{"name":"extra","type":"string"},{"name":"s","type":["null","string"]},
		{"name":"i","type":"int"},{"name":"f","type":"float"},{"name":"d","type":"double"},{"name":"bin","type":"bytes"},{"name":"yes","type":"boolean"},
		{"name":"money","type":{"type":"bytes","logicalType":"decimal","precision":20,"scale":3}},{"name":"dt","type":{"type":"int","logicalType":"date"}},
		{"name":"m","type":{"type":"map","values":"string"}},
		{"name":"l","type":{"type":"array","items":` + inner + `}}]}`
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(written))
	rig.Check(t, err)
	for _, d := range slices.Repeat(seeded(t), dirtyRows) {
		text := strings.ToValidUTF8(d.letters(6), "\r\n")
		rig.Check(t, writer.Encode(map[string]any{
			"extra": "x", "s": []any{nil, text, text}[d.IntN(3)], "i": d.Int32() - 1<<30, "f": math.Float32frombits(d.Uint32()),
			"d": []float64{math.Float64frombits(d.Uint64()), math.Inf(-1), math.NaN(), 0.1}[d.IntN(4)], "bin": []byte(d.letters(4)), "yes": d.IntN(2) == 0,
			"money": big.NewRat(d.Int64()>>d.IntN(63)-500, 1000), "dt": d.Int32N(50_000) - 20_000,
			"m": map[string]string{d.word("K|k|"): text}, "l": []map[string]any{{"gone": 1, "a": d.Int64()}, {"gone": 2, "a": nil}}[:d.IntN(3)],
		}))
	}
	rig.Check(t, writer.Close())
	const shared = "bin binary; yes boolean; money decimal(20,3); dt date; m map<string,string>"
	return []textTable{
		{"avro_columns", avroSerDe, columnsOf("d double; i bigint; f double; s string; " + shared + "; l array<struct<a:double,added:int>>"), nil, file.String()},
		{"avro_literal", avroSerDe, columnsOf("s string; i int; f float; d double; " + shared + "; l array<struct<gone:int,a:bigint>>"),
			map[string]string{"avro.schema.literal": strings.Replace(written, `{"name":"extra","type":"string"},`, "", 1)}, file.String()},
	}
}

// The judges are Hive 2.3's own SerDes. The twin is read as a Hive table too.
func TestTwinsHaveTheRowsOfHivesSerDes(t *testing.T) {
	session, err := spark.Start(t.Context(), testenv.Program(t, "COLCACHE_PYTHON"), t.TempDir(), "spark.master=local[1]",
		"spark.sql.catalogImplementation=hive", "spark.hadoop.javax.jdo.option.ConnectionURL=jdbc:derby:memory:tables;create=true",
		"spark.sql.codegen.wholeStage=false", "spark.driver.extraJavaOptions=-Duser.timezone=UTC")
	rig.Check(t, err)
	t.Cleanup(session.Close)
	literal := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	judge := func(table textTable, zone string) {
		t.Run(table.name, func(t *testing.T) {
			text, twin := table.write(t, zone)
			properties := "'unused'=''"
			for name, value := range table.properties {
				properties += fmt.Sprintf(", '%s'='%s'", name, literal.Replace(value))
			}
			read := func(name, storage, dir string) [][]string {
				_, err := session.SQL(fmt.Sprintf("create external table %s (%s) %s location '%s'", name, table.each("NAME TYPE"), storage, dir))
				rig.Check(t, err)
				rows, err := session.SQL(fmt.Sprintf("select %s from %s", table.each("cast(cast(NAME as string) as binary)"), name))
				rig.Check(t, err)
				return rows
			}
			want := read(table.name, fmt.Sprintf("row format serde '%s' with serdeproperties (%s) stored as inputformat '%s' "+
				"outputformat 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'", table.class, properties, table.input()), text)
			table.compare(t, read(table.name+"_twin", "stored as parquet", twin), want)
		})
	}
	tables := append(ofAllSeeds(t, sparkTables), avroTables(t)...)
	rig.Check(t, session.Run("set spark.sql.session.timeZone=America/New_York"))
	for _, table := range tables {
		judge(table, "")
	}

	_, err = session.Python(`zone = spark._jvm.java.util.TimeZone; zone.setDefault(zone.getTimeZone("America/New_York"))`)
	rig.Check(t, err)
	judge(ofAllSeeds(t, func(d dirt) []textTable {
		return []textTable{{"jvm_zone", lazySimple, columnsOf("ts timestamp; l array<timestamp>"), nil, d.lines(func() string {
			return d.value("timestamp") + "\x01" + d.word("2024-03-10 |2024-11-03 ") + d.clock()
		})}}
	})[0], "America/New_York")
}

const openX = "org.openx.data.jsonserde.JsonSerDe"

func jsonTables(d dirt) []textTable {
	columns := columnsOf(plainTypes + "; l array<int>; m map<string,int>; n map<int,array<string>>; r struct<a:int,b:string,l:array<double>>")
	loose := append(columnsOf("bin binary"), columns...)
	lines := func(line func() string) string {
		return strings.Join(strings.FieldsFunc(d.lines(line), isLineEnd), "\n")
	}
	return []textTable{
		{"hive_json", "org.apache.hive.hcatalog.data.JsonSerDe", columns, nil, lines(func() string { return d.jsonObject(columns, false) + d.word("||| |,x") })},
		{"openx", openX, loose, nil, lines(func() string {
			return d.pick(d.jsonObject(loose, true), " "+d.jsonObject(loose, true)+"x", d.word(" |x|[]|7"))
		})},
		{"openx_options", openX, columnsOf("a string; b string; x_y string"), map[string]string{
			"ignore.malformed.json": "true", "dots.in.keys": "true", "case.insensitive": "false", "mapping.b": "A",
		}, lines(func() string {
			return "{" + d.word(`a:|A:|"x.y":|x_y=`) + d.soup(4, "1", "[", "]", `"`, ",", ";", `,A:`, `,"x.y":`, ",x_y:", "{}", "'s'", "#", `\`, "null", " ")() + "}"
		})},
	}
}

// testTrinoSerDes has Trino's own readers of the two JSON SerDes for judges, which are written to match them.
func testTrinoSerDes(t *testing.T, server trino) {
	for _, table := range ofAllSeeds(t, jsonTables) {
		t.Run(table.name, func(t *testing.T) {
			text, twin := table.write(t, "")
			types := strings.NewReplacer("string", "varchar", "float", "real", "binary", "varbinary", "timestamp", "timestamp(6)", "struct", "row", "<", "(", ">", ")", ":", " ")
			names, values := "'unused'", "''"
			for name, value := range table.properties {
				names, values = names+", '"+name+"'", values+", '"+value+"'"
			}
			read := func(name, format, dir string) [][]string {
				return server.query(t, fmt.Sprintf("create table %s (%s) with (format='%s', external_location='file://%s', extra_properties=map(array[%s], array[%s]));\nselect * from %[1]s",
					name, types.Replace(table.each("NAME TYPE")), format, dir, names, values))
			}
			format := "JSON"
			if table.class == openX {
				format = "OPENX_JSON"
			}
			table.compare(t, read(table.name+"_twin", "PARQUET", twin), read(table.name, format, text))
		})
	}
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }
