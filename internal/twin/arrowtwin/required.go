package arrowtwin

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/colcache/colcache/internal/format/datafile"
)

// checkRequired refuses a null that Parquet has no place for. The writer would store a zero instead.
func checkRequired(column arrow.Field, parts ...arrow.Array) error {
	for _, values := range parts {
		if hasRequired(column) && lacksValue(column, values, 0, values.Len()) {
			return fmt.Errorf("column %q has a null where the table's schema requires a value", column.Name)
		}
	}
	return nil
}

func hasRequired(column arrow.Field) bool {
	found := !column.Nullable
	for _, part := range datafile.PartsOf(column.Type) {
		found = found || hasRequired(part)
	}
	return found
}

// lacksValue looks at a range of rows, and below those of them that are not null.
func lacksValue(column arrow.Field, values arrow.Array, start, end int) bool {
	if values.NullN() == 0 {
		return start < end && partLacksValue(column, values, start, end)
	}
	for row := start; row < end; row++ {
		if null := values.IsNull(row); null && !column.Nullable || !null && partLacksValue(column, values, row, row+1) {
			return true
		}
	}
	return false
}

func partLacksValue(column arrow.Field, values arrow.Array, start, end int) bool {
	switch values := values.(type) {
	case *array.Struct:
		parts := column.Type.(*arrow.StructType)
		for i := range parts.NumFields() {
			if lacksValue(parts.Field(i), values.Field(i), start, end) {
				return true
			}
		}
	case array.ListLike:
		first, _ := values.ValueOffsets(start)
		_, last := values.ValueOffsets(end - 1)
		return lacksValue(column.Type.(arrow.ListLikeType).ElemField(), values.ListValues(), int(first), int(last))
	}
	return false
}
