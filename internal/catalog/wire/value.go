// Package wire holds Thrift messages as generic values, so that calls and fields unknown to colcache survive.
package wire

import (
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Value is one of this package's types. Those of a message share their parts, so none may be changed in place.
type Value interface{ Type() thrift.TType }

// Thrift's types. A String may hold any bytes.
type (
	Bool   bool
	Byte   int8
	I16    int16
	I32    int32
	I64    int64
	Double float64
	String string
	// Struct has its fields in the order in which they were sent.
	Struct []Field
	// List is also a set.
	List struct {
		Of    thrift.TType
		Items []Value
		IsSet bool
	}
	// Map has keys and values in turn.
	Map struct {
		From, To thrift.TType
		Items    []Value
	}
)

// Field is a part of a Struct.
type Field struct {
	ID    int16
	Value Value
}

// Type implements Value.
func (Bool) Type() thrift.TType { return thrift.BOOL }

// Type implements Value.
func (Byte) Type() thrift.TType { return thrift.BYTE }

// Type implements Value.
func (I16) Type() thrift.TType { return thrift.I16 }

// Type implements Value.
func (I32) Type() thrift.TType { return thrift.I32 }

// Type implements Value.
func (I64) Type() thrift.TType { return thrift.I64 }

// Type implements Value.
func (Double) Type() thrift.TType { return thrift.DOUBLE }

// Type implements Value.
func (String) Type() thrift.TType { return thrift.STRING }

// Type implements Value.
func (Struct) Type() thrift.TType { return thrift.STRUCT }

// Type implements Value.
func (Map) Type() thrift.TType { return thrift.MAP }

// Type implements Value.
func (l List) Type() thrift.TType {
	if l.IsSet {
		return thrift.SET
	}
	return thrift.LIST
}

// Fields numbers its arguments from 1, and leaves out those that are nil.
func Fields(values ...Value) Struct {
	s := make(Struct, 0, len(values))
	for i, value := range values {
		if value != nil {
			s = append(s, Field{int16(i + 1), value})
		}
	}
	return s
}

// ListOf makes a list.
func ListOf[V Value](items []V) List {
	var zero V
	list := List{Of: zero.Type(), Items: make([]Value, len(items))}
	for i, item := range items {
		list.Items[i] = item
	}
	return list
}

// Texts makes a list of strings.
func Texts(items []string) List {
	list := List{Of: thrift.STRING, Items: make([]Value, len(items))}
	for i, item := range items {
		list.Items[i] = String(item)
	}
	return list
}

// TextMap makes a map of strings.
func TextMap(pairs map[string]string) Map {
	m := Map{From: thrift.STRING, To: thrift.STRING}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		m.Items = append(m.Items, String(key), String(pairs[key]))
	}
	return m
}

// Field is nil if there is none.
func (s Struct) Field(id int16) Value {
	for _, field := range s {
		if field.ID == id {
			return field.Value
		}
	}
	return nil
}

// Get gives the zero V for a field that is absent or of another type.
func Get[V Value](s Struct, id int16) V {
	value, _ := s.Field(id).(V)
	return value
}

// Items gives the items of a list field that are a V.
func Items[V Value](s Struct, id int16) []V {
	list := Get[List](s, id)
	items := make([]V, 0, len(list.Items))
	for _, item := range list.Items {
		if v, ok := item.(V); ok {
			items = append(items, v)
		}
	}
	return items
}

// Text gives a string field.
func (s Struct) Text(id int16) string { return string(Get[String](s, id)) }

// Struct gives a struct field.
func (s Struct) Struct(id int16) Struct { return Get[Struct](s, id) }

// Texts gives a field that is a list of strings.
func (s Struct) Texts(id int16) (texts []string) {
	for _, item := range Items[String](s, id) {
		texts = append(texts, string(item))
	}
	return texts
}

// TextMap gives a field that is a map of strings, and is never nil.
func (s Struct) TextMap(id int16) map[string]string {
	items := Get[Map](s, id).Items
	pairs := make(map[string]string, len(items)/2)
	for pair := range slices.Chunk(items, 2) {
		key, _ := pair[0].(String)
		value, _ := pair[1].(String)
		pairs[string(key)] = string(value)
	}
	return pairs
}

// With gives a copy in which these fields are set, or left out where their value is nil.
func (s Struct) With(fields ...Field) Struct {
	changed := slices.Clone(s)
	for _, field := range fields {
		if i := slices.IndexFunc(changed, func(f Field) bool { return f.ID == field.ID }); i >= 0 {
			changed[i] = field
		} else {
			changed = append(changed, field)
		}
	}
	return slices.DeleteFunc(changed, func(f Field) bool { return f.Value == nil })
}

// F makes a field.
func F(id int16, value Value) Field { return Field{id, value} }
