package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
)

const (
	maxDepth = 64
	// valueCost is about the memory of a value, beside a string's bytes.
	valueCost = 32
)

// reader reads one message. Partitions differ in little but their locations, so each method takes the value at
// the same place in the list's last item, and gives that one itself, and true, if it reads the same again.
type reader struct {
	*thrift.TBinaryProtocol
	in   *bufio.Reader
	room int
	// These are stacks of the structs and lists that are being read.
	openFields []Field
	openItems  []Value
}

func (r *reader) fields(ctx context.Context, like Value, depth int) (Value, bool, error) {
	old, same := like.(Struct)
	start := len(r.openFields)
	for i := 0; ; i++ {
		_, kind, id, err := r.ReadFieldBegin(ctx)
		if err != nil {
			return nil, false, err
		}
		if kind == thrift.STOP {
			read := r.openFields[start:]
			if r.openFields = r.openFields[:start]; same && i == len(old) {
				return like, true, nil
			}
			return append(make(Struct, 0, i), read...), false, nil
		}
		var before Value
		if i < len(old) && old[i].ID == id {
			before = old[i].Value
		}
		value, again, err := r.value(ctx, kind, before, depth)
		if err != nil {
			return nil, false, err
		}
		r.openFields, same = append(r.openFields, Field{id, value}), same && again
	}
}

// items grows with what arrives, whatever count was announced.
func (r *reader) items(ctx context.Context, old []Value, count, depth int, kinds ...thrift.TType) ([]Value, bool, error) {
	start, same := len(r.openItems), count*len(kinds) == len(old)
	var before Value
	for i := range count * len(kinds) {
		if i < len(old) {
			before = old[i]
		}
		item, again, err := r.value(ctx, kinds[i%len(kinds)], before, depth)
		if err != nil {
			return nil, false, err
		}
		r.openItems, same, before = append(r.openItems, item), same && again, item
	}
	read := r.openItems[start:]
	if r.openItems = r.openItems[:start]; same {
		return old, true, nil
	}
	return append([]Value(nil), read...), false, nil
}

func (r *reader) text(ctx context.Context, like Value) (Value, bool, error) {
	const width = 4
	if old, ok := like.(String); ok {
		if size, err := r.in.Peek(width); err == nil && int(binary.BigEndian.Uint32(size)) == len(old) {
			if next, err := r.in.Peek(width + len(old)); err == nil && string(next[width:]) == string(old) {
				_, err = r.in.Discard(len(next))
				return like, true, err
			}
		}
	}
	text, err := r.ReadString(ctx)
	r.room -= len(text)
	return String(text), false, err
}

func plain[V interface {
	Value
	comparable
}](value V, like Value, err error) (Value, bool, error) {
	if old, ok := like.(V); ok && old == value {
		return like, true, err
	}
	return value, false, err
}

func (r *reader) value(ctx context.Context, kind thrift.TType, like Value, depth int) (Value, bool, error) {
	if r.room -= valueCost; r.room < 0 || depth > maxDepth {
		return nil, false, errors.New("it is too large, or nested too deeply")
	}
	switch kind {
	case thrift.BOOL:
		v, err := r.ReadBool(ctx)
		return plain(Bool(v), like, err)
	case thrift.BYTE:
		v, err := r.ReadByte(ctx)
		return plain(Byte(v), like, err)
	case thrift.I16:
		v, err := r.ReadI16(ctx)
		return plain(I16(v), like, err)
	case thrift.I32:
		v, err := r.ReadI32(ctx)
		return plain(I32(v), like, err)
	case thrift.I64:
		v, err := r.ReadI64(ctx)
		return plain(I64(v), like, err)
	case thrift.DOUBLE:
		v, err := r.ReadDouble(ctx)
		return Double(v), false, err // since 0 equals -0
	case thrift.STRING:
		return r.text(ctx, like)
	case thrift.STRUCT:
		return r.fields(ctx, like, depth+1)
	case thrift.LIST, thrift.SET: // their headers are the same
		return r.list(ctx, kind == thrift.SET, like, depth+1)
	case thrift.MAP:
		return r.pairs(ctx, like, depth+1)
	}
	return nil, false, fmt.Errorf("it has a value of the unknown type %d", kind)
}

func (r *reader) list(ctx context.Context, isSet bool, like Value, depth int) (Value, bool, error) {
	of, count, err := r.ReadListBegin(ctx)
	if err != nil {
		return nil, false, err
	}
	old, was := like.(List)
	items, same, err := r.items(ctx, old.Items, count, depth, of)
	if was && same && old.Of == of && old.IsSet == isSet {
		return like, true, nil
	}
	return List{of, items, isSet}, false, err
}

func (r *reader) pairs(ctx context.Context, like Value, depth int) (Value, bool, error) {
	from, to, count, err := r.ReadMapBegin(ctx)
	if err != nil {
		return nil, false, err
	}
	old, was := like.(Map)
	items, same, err := r.items(ctx, old.Items, count, depth, from, to)
	if was && same && old.From == from && old.To == to {
		return like, true, nil
	}
	return Map{from, to, items}, false, err
}
