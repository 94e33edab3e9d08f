package iceberg

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/iceberg-go"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/opentable"
)

// partition is where a file lies under one partition spec.
type partition struct {
	id       string          // equal for files of the same spec and values
	global   bool            // the spec has no partitions
	identity map[int]*string // values of identity partitions, by source field id; nil is null
}

func partitionOf[V any](spec *iceberg.PartitionSpec, values map[int]V) (partition, error) {
	p := partition{global: spec.IsUnpartitioned(), identity: map[int]*string{}}
	parts := []string{strconv.Itoa(spec.ID())}
	for _, field := range spec.Fields() {
		if _, void := field.Transform.(iceberg.VoidTransform); void {
			continue
		}
		value, ok := values[field.FieldID]
		if !ok {
			return p, fmt.Errorf("it has no value for the partition field %q", field.Name)
		}
		_, identity := field.Transform.(iceberg.IdentityTransform)
		text, err := partitionText(reflect.ValueOf(value), identity)
		if err != nil {
			return p, fmt.Errorf("partition field %q: %w", field.Name, err)
		}
		if identity {
			p.identity[field.SourceID()] = text
		}
		if text == nil {
			parts = append(parts, "null")
		} else {
			parts = append(parts, strconv.Quote(*text))
		}
	}
	p.id = strings.Join(parts, ",")
	return p, nil
}

// partitionText writes a value as opentable.ParseValue reads it, and alike
// before and after its column is widened. The day transform is a date to some
// writers and an integer to others, so only identity values keep their meaning.
func partitionText(value reflect.Value, identity bool) (*string, error) {
	if !value.IsValid() {
		return nil, nil
	}
	if value.CanInt() && !identity {
		return new(strconv.FormatInt(value.Int(), 10)), nil
	}
	switch v := value.Interface().(type) {
	case iceberg.Date:
		return new(v.ToTime().Format(time.DateOnly)), nil
	case iceberg.Time:
		return new(time.UnixMicro(int64(v)).UTC().Format("15:04:05.000000")), nil
	case iceberg.Timestamp:
		return new(time.UnixMicro(int64(v)).UTC().Format(time.RFC3339Nano)), nil
	case iceberg.TimestampNano:
		return new(time.Unix(0, int64(v)).UTC().Format(time.RFC3339Nano)), nil
	case time.Time:
		return new(v.UTC().Format(time.RFC3339Nano)), nil
	case iceberg.DecimalLiteral:
		return new(fmt.Sprintf("%de-%d", v.Val.BigInt(), v.Scale)), nil
	case float32, float64:
		return new(strconv.FormatFloat(value.Float(), 'g', -1, 64)), nil
	case bool, int, int32, int64, string:
		return new(fmt.Sprint(v)), nil
	}
	if kind := value.Kind(); (kind == reflect.Slice || kind == reflect.Array) && value.Type().Elem().Kind() == reflect.Uint8 {
		raw := make([]byte, value.Len())
		reflect.Copy(reflect.ValueOf(raw), value)
		return new(string(raw)), nil
	}
	return nil, fmt.Errorf("values of type %s are not supported", value.Type())
}

// constants gives the fields that the partition fixes. Files added from Hive tables do not store them.
func (p partition) constants(fields []lake.Field) (map[string]scalar.Scalar, error) {
	constants := map[string]scalar.Scalar{}
	for _, field := range fields {
		text, ok := p.identity[field.ID]
		if !ok {
			continue
		}
		value, err := constant(field.Type, text)
		if err != nil {
			return nil, fmt.Errorf("partition column %q: %w", field.Name, err)
		}
		constants[field.Name] = value
	}
	return constants, nil
}

func constant(dataType arrow.DataType, text *string) (scalar.Scalar, error) {
	if text == nil {
		return scalar.MakeNullScalar(dataType), nil
	}
	return opentable.ParseValue(dataType, *text)
}
