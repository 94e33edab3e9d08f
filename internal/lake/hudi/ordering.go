package hudi

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/colcache/colcache/internal/lake"
)

type valueKind uint8

const (
	noValue valueKind = iota
	integerValue
	floatValue
	textValue
	decimalValue
)

// value is one part of a key or of an event time, in a form that compares.
type value struct {
	kind    valueKind
	integer int64
	float   float64
	text    string
	decimal *big.Rat
}

func integer(n int64) value { return value{kind: integerValue, integer: n} }

func boolean(b bool) value {
	if b {
		return integer(1)
	}
	return integer(0)
}

// eventTime has a value for each ordering field. It is nil when commit order decides.
type eventTime []value

// after is false when the two cannot be compared, so that the later commit wins.
func (e eventTime) after(other eventTime) bool {
	if len(e) != len(other) {
		return false
	}
	for i, a := range e {
		b := other[i]
		if a.kind != b.kind {
			return false
		}
		order := cmp.Or(cmp.Compare(a.integer, b.integer), cmp.Compare(a.float, b.float), cmp.Compare(a.text, b.text))
		if a.kind == decimalValue {
			order = a.decimal.Cmp(b.decimal)
		}
		if order != 0 {
			return order > 0
		}
	}
	return false
}

// columnPath leads to a column, through structs, by position.
type columnPath []int

func findColumn(fields []lake.Field, dotted string) (columnPath, arrow.DataType, error) {
	var found columnPath
	var kind arrow.DataType
	for name := range strings.SplitSeq(dotted, ".") {
		i := indexOf(fields, name)
		if i < 0 || kind != nil && kind.ID() != arrow.STRUCT {
			return nil, nil, fmt.Errorf("the schema has no column %s", dotted)
		}
		found, kind, fields = append(found, i), fields[i].Type, fields[i].Children
	}
	if arrow.IsNested(kind.ID()) {
		return nil, nil, fmt.Errorf("column %s is nested", dotted)
	}
	return found, kind, nil
}

func (p columnPath) valueAt(batch arrow.RecordBatch, row int) value {
	column := batch.Column(p[0])
	for _, i := range p[1:] {
		if column.IsNull(row) {
			break
		}
		column = column.(*array.Struct).Field(i)
	}
	if column.IsNull(row) {
		return value{}
	}
	switch column := column.(type) {
	case *array.Boolean:
		return boolean(column.Value(row))
	case *array.Int32:
		return integer(int64(column.Value(row)))
	case *array.Int64:
		return integer(column.Value(row))
	case *array.Date32:
		return integer(int64(column.Value(row)))
	case *array.Time64:
		return integer(int64(column.Value(row)))
	case *array.Timestamp:
		return integer(int64(column.Value(row)))
	case *array.Float32:
		return value{kind: floatValue, float: float64(column.Value(row))}
	case *array.Float64:
		return value{kind: floatValue, float: column.Value(row)}
	case *array.Decimal128:
		scale := powerOfTen(column.DataType().(*arrow.Decimal128Type).Scale)
		return value{kind: decimalValue, decimal: new(big.Rat).SetFrac(column.Value(row).BigInt(), scale)}
	case interface{ Value(int) []byte }:
		return value{kind: textValue, text: string(column.Value(row))}
	}
	return value{kind: textValue, text: textAt(column, row)}
}

// textAt gives "" for a null, and for a column that is not text.
func textAt(column arrow.Array, row int) string {
	if text, ok := column.(*array.String); ok && text.IsValid(row) {
		return text.Value(row)
	}
	return ""
}
