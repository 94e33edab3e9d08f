package hudi

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
)

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// partitionValues gives the columns that the table keeps only in its paths.
func (t *table) partitionValues(schema *tableSchema, partition string) (map[string]scalar.Scalar, error) {
	names := t.config.droppedFields
	if len(names) == 0 {
		return nil, nil
	}
	levels := strings.Split(partition, "/")
	if len(names) == 1 {
		levels = []string{partition}
	}
	if len(levels) != len(names) {
		return nil, fmt.Errorf("%s does not have one level for each of the partition columns %q", path.Join(t.dir, partition), names)
	}
	values := map[string]scalar.Scalar{}
	for i, name := range names {
		value, err := t.config.partitionValue(name, levels[i], schema.fields[indexOf(schema.fields, name)].Type)
		if err != nil {
			return nil, fmt.Errorf("%s: partition column %s: %w", path.Join(t.dir, partition), name, err)
		}
		values[name] = value
	}
	return values, nil
}

func (c *config) partitionValue(name, text string, kind arrow.DataType) (value scalar.Scalar, err error) {
	if c.hiveStyle {
		text = strings.TrimPrefix(text, name+"=")
	}
	if c.urlEncoded {
		if text, err = url.PathUnescape(text); err != nil {
			return nil, err
		}
	}
	switch {
	case text == nullPartition:
		return scalar.MakeNullScalar(kind), nil
	case kind.ID() == arrow.STRING:
		return scalar.NewStringScalar(text), nil
	case kind.ID() == arrow.DATE32:
		text = strings.ReplaceAll(text, "/", "-")
	case !arrow.IsPrimitive(kind.ID()) && !arrow.IsDecimal(kind.ID()):
		return nil, fmt.Errorf("the type %s is not supported", kind)
	}
	builder := array.NewBuilder(memory.DefaultAllocator, kind)
	if err := builder.AppendValueFromString(text); err != nil {
		return nil, err
	}
	return scalar.GetScalar(builder.NewArray(), 0)
}
