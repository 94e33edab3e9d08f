package hudi

import (
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/twmb/avro"
)

const avroDeleteVersion = 3

// deleteListSchema has the layout of Hudi's HoodieDeleteRecordList. The order of the branches is the format.
var deleteListSchema = func() *avro.Schema {
	var defined, named []string
	for _, wrapper := range [][2]string{
		{"Boolean", `"boolean"`}, {"Int", `"int"`}, {"Long", `"long"`}, {"Float", `"float"`}, {"Double", `"double"`},
		{"Bytes", `"bytes"`}, {"String", `"string"`}, {"Date", `"int"`},
		{"Decimal", `{"type":"bytes","logicalType":"decimal","precision":30,"scale":15}`},
		{"Time", `"long"`}, {"Timestamp", `"long"`},
	} {
		defined = append(defined, wrapperSchema(wrapper[0], wrapper[1]))
		named = append(named, `"`+wrapper[0]+`"`)
	}
	named = append(named, wrapperSchema("LocalDate", `"int"`))
	defined = append(defined, wrapperSchema("Array", `["null",{"type":"array","items":["null",`+strings.Join(named, ",")+`]}]`))
	return avro.MustParse(`{"type":"array","items":{"type":"record","name":"Delete","fields":[
		{"name":"key","type":["null","string"]},
		{"name":"partition","type":["null","string"]},
		{"name":"ordering","type":["null",` + strings.Join(defined, ",") + `]}]}}`)
}()

func wrapperSchema(name, kind string) string {
	return `{"type":"record","name":"` + name + `","fields":[{"name":"value","type":` + kind + `}]}`
}

type storedDelete struct {
	Key       *string `avro:"key"`
	Partition *string `avro:"partition"`
	Ordering  any     `avro:"ordering"`
}

type deletion struct {
	key string
	// time is nil for a delete that applies whatever the record's event time.
	time []deleteValue
}

type deleteValue struct {
	value
	// unitless marks a bare number, which counts in the unit of its column's Avro type.
	unitless bool
}

func decodeDeleteBlock(content []byte) ([]deletion, error) {
	in := cursor{rest: content}
	if version := in.int32(); version != avroDeleteVersion {
		return nil, fmt.Errorf("delete block version %d is not supported", version)
	}
	var stored []storedDelete
	rest, err := deleteListSchema.Decode(in.prefixed(), &stored, avro.TaggedUnions())
	if err != nil {
		return nil, err
	}
	if len(rest)+len(in.rest) > 0 {
		return nil, errBlockLength
	}
	deletions := make([]deletion, len(stored))
	for i, entry := range stored {
		if entry.Key == nil {
			return nil, errors.New("a delete has no record key")
		}
		deletions[i] = deletion{*entry.Key, deleteTime(entry.Ordering)}
	}
	return deletions, nil
}

func deleteTime(ordering any) []deleteValue {
	wrapper, inner := unwrap(ordering)
	switch {
	// The int 0 is how Hudi says "no event time", whatever the column's type.
	case wrapper == "" || wrapper == "Int" && inner == int32(0):
		return nil
	case wrapper == "Array":
		var parts []deleteValue
		_, list := branchOf(inner)
		items, _ := list.([]any)
		for _, item := range items {
			parts = append(parts, deleteValueOf(unwrap(item)))
		}
		return parts
	}
	return []deleteValue{deleteValueOf(wrapper, inner)}
}

// branchOf opens a tagged union. A null has no name.
func branchOf(union any) (name string, content any) {
	tagged, _ := union.(map[string]any)
	for name, content := range tagged {
		return name, content
	}
	return "", nil
}

func unwrap(union any) (wrapper string, inner any) {
	wrapper, record := branchOf(union)
	_, inner = branchOf(record) // a record of one field looks the same
	return wrapper, inner
}

func deleteValueOf(wrapper string, inner any) deleteValue {
	part := deleteValue{unitless: wrapper == "Int" || wrapper == "Long"}
	switch inner := inner.(type) {
	case bool:
		part.value = boolean(inner)
	case int32:
		part.value = integer(int64(inner))
	case int64:
		part.value = integer(inner)
	case float32:
		part.value = value{kind: floatValue, float: float64(inner)}
	case float64:
		part.value = value{kind: floatValue, float: inner}
	case string:
		part.value = value{kind: textValue, text: inner}
	case []byte:
		part.value = value{kind: textValue, text: string(inner)}
	case *big.Rat:
		part.value = value{kind: decimalValue, decimal: inner}
	}
	return part
}
