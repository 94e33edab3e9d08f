package datafile

import (
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/colcache/colcache/internal/format/avro"
)

// Field is a column of the table, or a part of one, and how to find it in a data file.
type Field struct {
	Name string
	// Type is the whole type, nested parts included.
	Type arrow.DataType
	// Required is set where the table allows no null, and its writers store the field so.
	Required bool
	// Children are a struct's fields, a list's element, or a map's key and value.
	Children []Field
	// ID, when above 0, is matched against field ids in files that have them.
	ID int
	// Stored are the names that the field may have in files, for when ids do not decide.
	Stored []string
	// Default stands in where a file lacks the field; nil is null.
	Default scalar.Scalar
	// Tick, if set, is what a timestamp column counts by the table's schema, whatever a file says:
	// some writers leave the unit out, or label milliseconds as microseconds.
	Tick time.Duration
}

// Hashable reports whether the field can have a bloom filter.
func (f Field) Hashable() bool {
	id := f.Type.ID()
	return id == arrow.STRING || id == arrow.INT32 || id == arrow.INT64
}

// Schema is the Arrow schema of batches that hold fields.
func Schema(fields []Field) *arrow.Schema {
	columns := make([]arrow.Field, len(fields))
	for i, field := range fields {
		columns[i] = arrow.Field{Name: field.Name, Type: field.Type, Nullable: !field.Required}
	}
	return arrow.NewSchema(columns, nil)
}

// FieldsOf gives a file's own columns as a table shows them: each may be null, and has the type that most engines read.
func FieldsOf(columns []arrow.Field) []Field {
	fields := make([]Field, len(columns))
	for i, column := range columns {
		field := Field{Name: column.Name, Type: column.Type}
		switch stored := column.Type.(type) {
		case *extensions.UUIDType:
		case arrow.ExtensionType:
			field = FieldsOf([]arrow.Field{{Name: column.Name, Type: stored.StorageType()}})[0]
		case arrow.NestedType:
			field.Children = FieldsOf(PartsOf(stored))
			field.Type = Nested(stored.ID(), field.Children)
			for j, part := range PartsOf(field.Type) {
				field.Children[j].Name = part.Name // writers call a list's element as they like
			}
		case *arrow.TimestampType:
			field.Type, field.Tick = &arrow.TimestampType{Unit: max(stored.Unit, arrow.Microsecond), TimeZone: stored.TimeZone}, time.Microsecond
		case *arrow.Time32Type:
			field.Type = arrow.FixedWidthTypes.Time64us
		case *arrow.Int64Type:
			// Spark stores a timestamp with no zone in ORC as a long.
			if meant, _ := column.Metadata.GetValue("spark.sql.catalyst.type"); meant == "timestamp_ntz" {
				field.Type, field.Tick = &arrow.TimestampType{Unit: arrow.Microsecond}, time.Microsecond
			}
		}
		fields[i] = field
	}
	return fields
}

// Nested is the struct, list or map type that holds children.
func Nested(kind arrow.Type, children []Field) arrow.DataType {
	parts := Schema(children).Fields()
	switch kind {
	case arrow.LIST:
		parts[0].Name = "element"
		return arrow.ListOfField(parts[0])
	case arrow.MAP:
		return arrow.MapOfFields(arrow.Field{Name: "key", Type: parts[0].Type}, parts[1])
	}
	return arrow.StructOf(parts...)
}

// Locate gives each field's index among the fields that a file stores at the
// same level, or -1 where the file lacks it.
func Locate(fields []Field, stored []arrow.Field) []int {
	byID, byName := map[int]int{}, map[string]int{}
	for i, column := range stored {
		byName[column.Name] = i
		if id := storedID(column); id > 0 {
			byID[id] = i
		}
	}
	found := make([]int, len(fields))
	taken := make([]bool, len(stored))
	var unmatched []int
	for i, field := range fields {
		index, ok := byID[field.ID]
		if field.ID <= 0 || len(byID) == 0 {
			if index, ok = firstOf(byName, field.storedNames()); !ok {
				unmatched = append(unmatched, i)
			}
		}
		if found[i] = -1; ok {
			found[i], taken[index] = index, true
		}
	}
	// Hive writes names in lower case, and Spark ignores case.
	for _, i := range unmatched {
		for index, column := range stored {
			if !taken[index] && fields[i].mayBeStoredAs(column.Name) {
				found[i], taken[index] = index, true
				break
			}
		}
	}
	return found
}

func firstOf(byName map[string]int, names []string) (int, bool) {
	for _, name := range names {
		if index, ok := byName[name]; ok {
			return index, true
		}
	}
	return 0, false
}

// storedNames is empty for a field that only an id can find.
func (f Field) storedNames() []string {
	if len(f.Stored) == 0 && f.ID <= 0 {
		return []string{f.Name}
	}
	return f.Stored
}

func (f Field) mayBeStoredAs(name string) bool {
	for _, stored := range f.storedNames() {
		if strings.EqualFold(stored, name) {
			return true
		}
	}
	return false
}

// Parts is Children, or when those are left out, the parts of Type by their names.
func (f Field) Parts() []Field {
	if len(f.Children) > 0 {
		return f.Children
	}
	var parts []Field
	for _, part := range PartsOf(f.Type) {
		parts = append(parts, Field{Name: part.Name, Type: part.Type, Required: !part.Nullable})
	}
	return parts
}

// PartsOf gives a struct's fields, a list's element, or a map's key and value.
func PartsOf(dataType arrow.DataType) []arrow.Field {
	switch nested := dataType.(type) {
	case *arrow.MapType:
		return []arrow.Field{nested.KeyField(), nested.ItemField()}
	case arrow.NestedType:
		return nested.Fields()
	}
	return nil
}

func storedID(column arrow.Field) int {
	for _, key := range []string{"PARQUET:field_id", "iceberg.id", avro.FieldIDKey} {
		if text, ok := column.Metadata.GetValue(key); ok {
			id, _ := strconv.Atoi(text)
			return id
		}
	}
	return 0
}

// identifiable is false when the file has no ids and the fields have nothing
// else to go by, so that every column would be read as null.
func identifiable(fields []Field, stored []arrow.Field) bool {
	for _, column := range stored {
		if storedID(column) > 0 {
			return true
		}
	}
	for _, field := range fields {
		if len(field.storedNames()) > 0 {
			return true
		}
	}
	return len(fields) == 0
}
