package columnizer_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/gzip"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/schema"
)

// twin is a converted source.
type twin struct {
	table    schema.Table
	profile  schema.Profile
	plan     schema.Plan
	manifest columnizer.Manifest
	file     []byte
	misfit   bool
}

func convertWith(t testing.TB, c *columnizer.Columnizer, source []byte, plan schema.Plan) ([]byte, columnizer.Manifest, error) {
	file := []byte("PAR1")
	manifest, err := c.Convert(t.Context(), bytes.NewReader(source), plan, func(_ int, chunks [][]byte) error {
		file = append(file, bytes.Join(chunks, nil)...)
		return nil
	}, nil)
	file = binary.LittleEndian.AppendUint32(append(file, manifest.Footer...), uint32(len(manifest.Footer)))
	return append(file, "PAR1"...), manifest, err
}

// convert takes one source through the flow that a mount uses.
func convert(t testing.TB, c *columnizer.Columnizer, key string, source []byte, rule schema.Rule) (w twin, err error) {
	if w.profile, err = c.Sample(t.Context(), key, bytes.NewReader(source), int64(len(source)), rule); err != nil {
		return w, err
	}
	tables, _ := schema.Infer([]schema.Profile{w.profile}, rule)
	for w.table = tables[0]; ; w.misfit = true {
		w.table, _ = w.table.Absorb(w.profile)
		if w.plan, err = w.table.Plan(w.profile, rule); err != nil {
			return w, &columnizer.InputError{Message: err.Error()}
		}
		w.file, w.manifest, err = convertWith(t, c, source, w.plan)
		if input, ok := errors.AsType[*columnizer.InputError](err); !ok || !input.Misfit || w.misfit {
			return w, err
		}
		if w.profile, err = c.Survey(t.Context(), key, bytes.NewReader(source), rule); err != nil {
			return w, err
		}
	}
}

func mustConvert(t testing.TB, key, source string, rule schema.Rule) twin {
	t.Helper()
	w, err := convert(t, columnizer.New(columnizer.Options{}), key, []byte(source), rule)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// read opens a Parquet file with arrow-go's reader, which shares no code with our pages.
func read(t testing.TB, file []byte) arrow.Table {
	t.Helper()
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(file), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// cells returns each value of a column as JSON.
func cells(t testing.TB, column *arrow.Column) []string {
	t.Helper()
	var out []string
	for _, chunk := range column.Data().Chunks() {
		for i := range chunk.Len() {
			out = append(out, toJSON(t, chunk.GetOneForMarshal(i)))
		}
	}
	return out
}

func toJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// describe prints a twin as "name type values; ...".
func describe(t testing.TB, w twin) string {
	t.Helper()
	table := read(t, w.file)
	var columns []string
	for i, field := range w.plan.Columns {
		column := table.Column(i)
		columns = append(columns, fmt.Sprint(column.Name(), " ", field.TypeName(), " ", cells(t, column)))
	}
	return strings.Join(columns, "; ")
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}
