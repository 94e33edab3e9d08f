package sift

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/colcache/colcache/internal/format/values"
)

// plain is what is left of some values in the PLAIN encoding.
type plain struct {
	rest []byte // with spareBytes of capacity after it
	bit  int    // at which booleans go on
}

// form is how one physical type lies in a page.
type form interface {
	// take appends the next values to buf as package pages reads them, and fills cells with their places.
	take(from *plain, buf []byte, cells []values.Span) ([]byte, error)
}

func formOf(stored, shown *schema.Column) (form, bool) {
	_, decimal := shown.LogicalType().(schema.DecimalLogicalType)
	from, to := stored.PhysicalType(), shown.PhysicalType()
	switch from {
	case parquet.Types.FixedLenByteArray:
		return bigEndian{stored.TypeLength(), to.ByteSize()}, decimal && stored.TypeLength() > 0
	case parquet.Types.Boolean:
		return booleans{}, from == to
	case parquet.Types.ByteArray:
		return texts{}, from == to
	}
	return numbers{from.ByteSize(), to.ByteSize()}, from == to || decimal && from == parquet.Types.Int64
}

// numbers are little-endian, and keep their first bytes.
type numbers struct{ stored, kept int }

func (n numbers) take(from *plain, buf []byte, cells []values.Span) ([]byte, error) {
	size := n.stored * len(cells)
	if size > len(from.rest) {
		return nil, errShort
	}
	for i := range cells {
		cells[i] = values.Span{Start: int32(len(buf) + i*n.stored), Len: int32(n.kept)}
	}
	buf, from.rest = append(buf, from.rest[:size]...), from.rest[size:]
	return buf, nil
}

// bigEndian are decimals that an integer of kept bytes holds.
type bigEndian struct{ stored, kept int }

func (b bigEndian) take(from *plain, buf []byte, cells []values.Span) ([]byte, error) {
	size := b.stored * len(cells)
	if size > len(from.rest) {
		return nil, errShort
	}
	skipped := max(0, b.stored-8)
	in, shift, start := from.rest[:size+8], uint(64-8*(b.stored-skipped))&63, len(buf)
	buf = slices.Grow(buf, 8*len(cells))[:start+8*len(cells)]
	for i := range cells {
		binary.LittleEndian.PutUint64(buf[start+8*i:], uint64(int64(binary.BigEndian.Uint64(in[i*b.stored+skipped:]))>>shift))
		cells[i] = values.Span{Start: int32(start + 8*i), Len: int32(b.kept)}
	}
	from.rest = from.rest[size:]
	return buf, nil
}

type booleans struct{}

func (booleans) take(from *plain, buf []byte, cells []values.Span) ([]byte, error) {
	if from.bit+len(cells) > 8*len(from.rest) {
		return nil, errShort
	}
	for i := range cells {
		bit := from.bit + i
		cells[i] = values.Span{Start: int32(len(buf)) + int32(from.rest[bit>>3]>>(bit&7)&1), Len: 1}
	}
	from.bit += len(cells)
	return append(buf, 0, 1), nil
}

type texts struct{}

func (texts) take(from *plain, buf []byte, cells []values.Span) ([]byte, error) {
	at, rest := 0, from.rest
	for i := range cells {
		if at+4 > len(rest) {
			return nil, errShort
		}
		length := binary.LittleEndian.Uint32(rest[at:])
		cells[i] = values.Span{Start: int32(len(buf) + at + 4), Len: int32(length)}
		at += 4 + int(length)
	}
	switch {
	case at > len(rest):
		return nil, errShort
	case len(buf)+at > MostBytes:
		return nil, errLong
	}
	from.rest = rest[at:]
	return append(buf, rest[:at]...), nil
}
