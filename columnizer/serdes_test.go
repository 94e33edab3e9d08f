package columnizer_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/serde"
)

const (
	lazySimple = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	avroSerDe  = "org.apache.hadoop.hive.serde2.avro.AvroSerDe"
)

// definedRule takes columns as "name type; name type", and properties as "name=value".
func definedRule(t testing.TB, class, columns string, properties ...string) schema.Rule {
	t.Helper()
	d := serde.Definition{SerDe: class, InputFormat: "org.apache.hadoop.mapred.TextInputFormat", SerDeProperties: map[string]string{}}
	if class == avroSerDe {
		d.InputFormat = "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat"
	}
	for column := range strings.SplitSeq(columns, "; ") {
		name, kind, _ := strings.Cut(column, " ")
		d.Columns = append(d.Columns, serde.Column{Name: name, Type: kind})
	}
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		d.SerDeProperties[name] = value
	}
	rule, err := serde.Rule(d)
	if err != nil {
		t.Fatal(err)
	}
	rule.Path = "t"
	return rule
}

type serdeCase struct {
	name, columns string
	properties    []string
	text, want    string
}

func checkSerDe(t *testing.T, class string, cases []serdeCase) {
	for _, c := range cases {
		w, err := convert(t, columnizer.New(columnizer.Options{}), "t/000000_0", []byte(c.text), definedRule(t, class, c.columns, c.properties...))
		got := fmt.Sprint(err)
		if err == nil {
			got = describe(t, w)
		}
		if got != c.want && (err == nil || !strings.Contains(got, c.want)) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestLazySimpleSerDe(t *testing.T) {
	commas := func(more ...string) []string { return append(more, "field.delim=,") }
	checkSerDe(t, lazySimple, []serdeCase{
		{"dirty rows", "id int; s string; v tinyint", commas(), "\ufeff1,\"Big,50,x\r\n3\r 4 ,\\N,7.9\n\n5,,128",
			`id int [1 3 null null 5]; s text ["\"Big" null null null ""]; v tinyint [50 null 7 null null]`},
		{"no rows", "a int", nil, "", "a int []"},
		{"header and footer", "a string", []string{"skip.header.line.count=2", "skip.footer.line.count=2"}, "h\r\n\nx\ny\nf\n\n", `a text ["x" "y"]`},
		{"only a header", "a string", []string{"skip.header.line.count=3"}, "h\n", `a text []`},
		{"escapes", "a string; b string", commas(`escape.delim=\`), `x\,y\n,\\N` + "\nz\\\n", `a text ["x,y\n" "z\\"]; b text ["\\N" null]`},
		{"the rest", "a int; b string", commas("serialization.last.column.takes.rest=true", "serialization.null.format="), "1,x,y\n2,\n",
			`a int [1 2]; b text ["x,y" null]`},
		{"lengths", "v varchar(2); c char(3)", commas(), "äöü,a  b\n\xff,b\n", "v text [\"äö\" \"\ufffd\"]; c text [\"a\" \"b\"]"},
		{"rounding", "d decimal(3,1)", nil, "1.25\n-1.25\n99.95\n1e1\n.04\n", `d decimal(3,1) ["1.3" "-1.3" null "10" "0"]`},
		{"days", "d date", nil, "2023-2-30\n2023-13-01\n1582-10-10\n", `d date ["2023-03-02" null "1582-10-20"]`},
		{"Latin-1", "a string", []string{"serialization.encoding=ISO-8859-1"}, "\xe4\x80\n", "a text [\"ä\u0080\"]"},
		{"collections", "a array<int>; m map<int,string>", commas("colelction.delim=|", "mapkey.delim=:"), "1|x|,1:a|01:b|x:c|2\n,\n",
			`a array<int> [[1,null,null] []]; m map<int,text> [[{"key":1,"value":"a"},{"key":2,"value":null}] []]`},
	})
}

func TestADefinedSourceSplitsAndPacksWithoutASample(t *testing.T) {
	rule := definedRule(t, lazySimple, "id int; note string", "field.delim=,", "skip.header.line.count=1")
	text := "id,note\r\n" + strings.Repeat("1,\"x\r\n", 100_000)
	plan, err := serde.Plan(rule, "t/a", strings.NewReader(text))
	if err != nil || !plan.Seekable() {
		t.Fatalf("%+v, %v", plan, err)
	}
	if rows, err := splitRows(t, text, plan, []int64{0, 9 + 6*50_000 - 1, 9 + 6*70_000 + 1}); fmt.Sprint(rows) != "[50000 20001 29999]" {
		t.Errorf("the splits have %d rows: %v", rows, err)
	}

	pack := columnizer.Pack{Plan: serde.TablePlan(rule)}
	for key, data := range map[string]string{"t/a": text, "t/b.gz": gzipped(text), "t/empty.gz": "", "t/header": "id"} {
		plan, err := serde.Plan(rule, key, strings.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		open := func(int64) io.ReadCloser { return io.NopCloser(bytes.NewBufferString(data)) }
		pack.Members = append(pack.Members, columnizer.Member{Plan: &plan, Open: open})
	}
	manifest, err := columnizer.New(columnizer.Options{}).ConvertPack(t.Context(), pack, func(int, [][]byte) error { return nil }, nil)
	if err != nil || manifest.Rows() != 200_000 {
		t.Errorf("the pack is %+v: %v", manifest, err)
	}
	if _, err := serde.Plan(rule, "t/unnamed", strings.NewReader(gzipped(text))); err == nil {
		t.Error("gzip under a plain name was taken, which engines read as text")
	}
}

func TestOpenCSVSerde(t *testing.T) {
	checkSerDe(t, "org.apache.hadoop.hive.serde2.OpenCSVSerde", []serdeCase{
		{"quotes", "a string; b string", nil, `"x,""y""",\N` + "\n1,\"open\n\n,\n" + `a\"b,c"d"e` + "\n",
			`a text ["x,\"y\"" "1" null "" "a\"b"]; b text ["N" null null "" "c\"d\"e"]`},
		{"broken UTF-8", "a string; b string", []string{"separatorChar=;"}, "x;y\n\xe8\xaa;\xff\xff\n", "a text [\"x\" \"\ufffd\"]; b text [\"y\" \"\ufffd\ufffd\"]"},
	})
}

func TestRegexSerDe(t *testing.T) {
	checkSerDe(t, "org.apache.hadoop.hive.serde2.RegexSerDe", []serdeCase{
		{"whole lines", "n int; yes boolean", []string{`input.regex=(\S+)(?:\s(\w+))?`}, "1\vTRUE\n1.5\n1 true \n",
			`n int [1 null null]; yes boolean [true false null]`},
		{"groups in groups", "s string; yes boolean", []string{`input.regex=(a(.*))`}, "aTRUE\n", `s text ["aTRUE"]; yes boolean [true]`},
		{"ASCII's case alone", "s string", []string{`input.regex=(?i)(k)`}, "K\n\u212a\n", `s text ["K" null]`},
	})
}

func TestJSONSerDes(t *testing.T) {
	checkSerDe(t, "org.apache.hive.hcatalog.data.JsonSerDe", []serdeCase{
		{"keys", "a int; s string", nil, `{"A":1,"a":2.9,"x":[{}],"_col1":1e3}` + "\n{}", `a int [2 null]; s text ["1e3" null]`},
		{"a blank line", "a int", nil, "{}\n\n", "line 2: it is no JSON object"},
		{"loose JSON", "a int", nil, "{a:1}\n", "it is no JSON object"},
		{"a string for a number", "a int", nil, `{"a":"1"}`, `"1" is not a int`},
		{"an object for a string", "a string", nil, `{"a":{}}`, "an object is not a text"},
	})
	checkSerDe(t, "org.openx.data.jsonserde.JsonSerDe", []serdeCase{
		{"bent values", "a int; s string; l array<int>", nil, `{a:"0x10"; 's'=>{"K": 1e3}, l:5}` + "\nx\n[1,2]",
			`a int [16 null 1]; s text ["{\"k\":1E+3}" null "2"]; l array<int> [[5] null null]`},
		{"malformed", "a int", nil, `{"a":1`, "it is no JSON object"},
		{"ignored", "a int", []string{"ignore.malformed.json=true"}, "{\"a\":1\n{\"a\":2}", "a int [null 2]"},
		{"too deep to ignore", "a int", []string{"ignore.malformed.json=true"}, strings.Repeat("[", 200), "nested past the limit"},
		{"dots", "a_b int", []string{"dots.in.keys=true"}, `{"a.b":1,"A.b":2}` + "\n" + `{"a.b":1,"a_b":3,"a.b":2}`, "a_b int [2 3]"},
		{"one key for two columns", "a boolean; b string", []string{"mapping.b=A"}, `{"a":"maybe"}`, `a boolean [false]; b text ["maybe"]`},
	})
}

func TestAvroSerDe(t *testing.T) {
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"r","fields":[{"name":"n","type":"int"},{"name":"userId","type":"string"}]}`))
	if err = errors.Join(err, writer.Encode(map[string]any{"n": 7, "userId": "a\nb"}), writer.Close()); err != nil {
		t.Fatal(err)
	}
	literal := func(added string) []string {
		return []string{`avro.schema.literal={"type":"record","name":"r","fields":[{"name":"userId","type":"string"},{"name":"added",` + added + `}]}`}
	}
	checkSerDe(t, avroSerDe, []serdeCase{
		{"the table's columns", "added date; n double", nil, file.String(), "added date [null]; n double [7]"},
		{"a literal's names", "userid string; added int", literal(`"type":["null","int"],"default":null`), file.String(), `userid text ["a\nb"]; added int [null]`},
		{"a default", "userid string; added int", literal(`"type":"int","default":5`), file.String(), `lacks the field "added"`},
		{"another case", "userid string", nil, file.String(), `only some engines take for "userid"`},
		{"another type", "n string", nil, file.String(), `stores "n" as int32`},
		{"cut short", "n int", nil, file.String()[:file.Len()-3], "no whole Avro file"},
	})
}

func TestAnAvroBlockCountsAgainstTheMemoryLimit(t *testing.T) {
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"r","fields":[{"name":"s","type":"string"}]}`), ocf.WithBlockBytes(1<<30), ocf.WithBlockCount(1<<30))
	for range 1000 {
		err = errors.Join(err, writer.Encode(map[string]any{"s": strings.Repeat("x", 8<<10)}))
	}
	if err = errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	for limit, fits := range map[int64]bool{64 << 20: false, 256 << 20: true} {
		_, err := convert(t, columnizer.New(columnizer.Options{MemoryLimit: limit}), "t/000000_0", file.Bytes(), definedRule(t, avroSerDe, "s string"))
		if (err == nil) != fits || !fits && !strings.Contains(err.Error(), "--memory-limit") {
			t.Errorf("within %d bytes: %v", limit, err)
		}
	}
}
