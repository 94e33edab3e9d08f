package serde

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/colcache/colcache/internal/format/avro"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/textio"
	"github.com/colcache/colcache/internal/format/values"
)

const (
	// avroMemory bounds a file's block and batch.
	avroMemory = 128 << 20
	// A batch holds up to a block more than batchBytes. With the block and the text, that takes about batchFactor times as much.
	batchBytes, batchFactor = 4 << 20, 4
	// Before 1900, and so in the Julian calendar too, writers and engines differ on what a number means.
	firstSureDay = -25567
)

// avroLines is a file's records as text.
type avroLines struct {
	*schema.SerDe
	src    *watched
	next   func() (arrow.RecordBatch, error)
	root   *avroPart
	text   []byte
	unread []byte
	err    error
}

// avroPart is a column or part of one, and its place in the file's record, or -1.
type avroPart struct {
	schema.Field
	place int
	parts []*avroPart
}

// watched tells a source's failures from its faults.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

func (w *watched) blame(err error) error {
	if w.failure != nil || err == nil {
		return w.failure
	}
	return &textio.Error{Message: err.Error()}
}

// AvroLines reads an Avro container file as a line for each record, with the table's columns in the loose JSON of OpenX.
// A file that Hive's versions or the engines would read in different ways is a *textio.Error.
func AvroLines(file io.Reader, s *schema.SerDe, reserve textio.Reserve) (io.Reader, error) {
	l := &avroLines{SerDe: s, src: &watched{Reader: file}}
	reader, err := avro.Open(l.src, avroMemory)
	if err != nil {
		return nil, l.src.blame(err)
	}
	var read, reserved int64
	reader.Blocks = func(block int64) error {
		read = min(batchBytes, read+block)
		if needed := batchFactor * (read + block); needed > reserved {
			reserved = needed + needed/4
			l.src.failure = reserve(reserved)
		}
		return l.src.failure
	}
	l.next = reader.Pull(func(step func() error) error { return step() })
	l.root, err = l.resolve(schema.Field{Type: values.Type{Kind: values.Struct}, Children: s.Columns}, arrow.StructOf(reader.Schema.Fields()...), 0)
	return l, l.src.blame(err)
}

func (l *avroLines) resolve(f schema.Field, stored arrow.DataType, place int) (*avroPart, error) {
	p, parts := &avroPart{Field: f, place: place}, partsOf(stored)
	if stored.ID() == arrow.NULL {
		return &avroPart{place: -1}, nil
	}
	if !stores(stored, f.Type, true) || len(parts) > 0 && f.Kind == values.Struct && parts[0].Name == "member0" { // a union
		return nil, fmt.Errorf("it stores %q as %s, and the table has %s", f.Name, stored, f.TypeName())
	}
	for i, child := range f.Children {
		if f.Kind == values.Struct {
			i = slices.IndexFunc(parts, func(part arrow.Field) bool { return strings.EqualFold(part.Name, child.Key) })
		}
		part := &avroPart{place: -1}
		var err error
		switch {
		case i < 0 && slices.Contains(l.Needed, child.Key):
			err = fmt.Errorf("it lacks the field %q, whose default is not null", child.Key)
		case i < 0:
		case f.Kind == values.Struct && parts[i].Name != child.Key:
			err = fmt.Errorf("it has the field %q, which only some engines take for %q", parts[i].Name, child.Key)
		default:
			part, err = l.resolve(child, parts[i].Type, i)
		}
		if err != nil {
			return nil, err
		}
		p.parts = append(p.parts, part)
	}
	return p, nil
}

func (l *avroLines) Read(p []byte) (int, error) {
	for len(l.unread) == 0 && l.err == nil {
		batch, err := l.next()
		if l.text = l.text[:0]; batch == nil && err == nil {
			return 0, io.EOF
		}
		if l.err = err; err == nil {
			rows := array.RecordToStructArray(batch)
			for row := range rows.Len() {
				l.write(l.root, rows, row)
				l.text = append(l.text, '\n')
			}
		}
		l.unread = l.text
	}
	if l.err != nil {
		return 0, l.src.blame(l.err)
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

func (l *avroLines) write(p *avroPart, column arrow.Array, row int) {
	if p.place < 0 || column.IsNull(row) {
		l.text = append(l.text, "null"...)
		return
	}
	switch column := column.(type) {
	case *array.Struct:
		l.each("[]", 0, int64(len(p.parts)), func(i int) {
			if part := p.parts[i]; part.place < 0 {
				l.write(part, nil, row)
			} else {
				l.write(part, column.Field(part.place), row)
			}
		})
	case *array.Map:
		from, to := column.ValueOffsets(row)
		l.each("{}", from, to, func(i int) {
			l.write(p.parts[0], column.Keys(), i)
			l.text = append(l.text, ':')
			l.write(p.parts[1], column.Items(), i)
		})
	case *array.List:
		from, to := column.ValueOffsets(row)
		l.each("[]", from, to, func(i int) { l.write(p.parts[0], column.ListValues(), i) })
	default:
		l.writeLeaf(p, column, row)
	}
}

func (l *avroLines) each(brackets string, from, to int64, write func(int)) {
	l.text = append(l.text, brackets[0])
	for i := from; i < to; i++ {
		if i > from {
			l.text = append(l.text, ',')
		}
		write(int(i))
	}
	l.text = append(l.text, brackets[1])
}

var lineEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

func (l *avroLines) writeLeaf(p *avroPart, column arrow.Array, row int) {
	switch column := column.(type) {
	case *array.String:
		l.text = append(append(append(l.text, '"'), lineEscapes.Replace(column.Value(row))...), '"')
	case interface{ Value(int) []byte }:
		l.text = append(base64.StdEncoding.AppendEncode(append(l.text, '"'), column.Value(row)), '"')
	case *array.Int32:
		l.text = strconv.AppendInt(l.text, int64(column.Value(row)), 10)
	case *array.Int64:
		l.text = strconv.AppendInt(l.text, column.Value(row), 10)
	case *array.Float32:
		l.writeFloat(float64(column.Value(row)))
	case *array.Float64:
		l.writeFloat(column.Value(row))
	case *array.Decimal128:
		l.text = fmt.Appendf(l.text, "%se-%d", column.Value(row).BigInt(), p.Scale)
	case *array.Date32:
		if l.text = strconv.AppendInt(l.text, int64(column.Value(row)), 10); column.Value(row) < firstSureDay {
			l.err = fmt.Errorf("%q has a date before 1900, on whose meaning in Avro engines differ", p.Name)
		}
	default:
		l.text = append(l.text, column.ValueStr(row)...)
	}
}

func (l *avroLines) writeFloat(value float64) {
	if l.text = strconv.AppendFloat(l.text, value, 'g', -1, 64); math.IsInf(value, 0) {
		l.text = append(l.text, "inity"...)
	}
}
