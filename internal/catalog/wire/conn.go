package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/apache/thrift/lib/go/thrift"
)

const bufferSize = 64 << 10

var (
	// ErrSASL is the fault of a peer that wants to authenticate.
	ErrSASL = errors.New("it asks for Kerberos or another SASL login, which colcache does not support")
	// ErrMalformed is the fault of a message that is too large, or is no Thrift.
	ErrMalformed = errors.New("the message is refused")
)

// Message is a call, its reply, or a fault of the protocol.
type Message struct {
	Name string
	Kind thrift.TMessageType
	Seq  int32
	// Body has a call's arguments. In a reply, field 0 is the result and any other an exception.
	Body Struct
}

// Conn speaks the unframed binary protocol, as a Hive Metastore does by default. It is for one goroutine.
type Conn struct {
	net.Conn
	in       *bufio.Reader
	protocol *thrift.TBinaryProtocol
	limit    int
}

// NewConn refuses messages that would take more than limit bytes of memory.
func NewConn(conn net.Conn, limit int) *Conn {
	in := bufio.NewReaderSize(conn, bufferSize)
	transport := &thrift.StreamTransport{Reader: in, Writer: bufio.NewWriterSize(conn, bufferSize)}
	return &Conn{conn, in, thrift.NewTBinaryProtocolConf(transport, &thrift.TConfiguration{MaxMessageSize: int32(limit)}), limit}
}

// Await returns when a message begins.
func (c *Conn) Await() error {
	_, err := c.in.Peek(1)
	return err
}

// Receive reads a message. After an error the connection is of no more use.
func (c *Conn) Receive(ctx context.Context) (m Message, err error) {
	const versionMark, lastSASLStatus = 0x80, 5
	switch first, err := c.in.Peek(1); {
	case err != nil:
		return m, err
	case first[0] > 0 && first[0] <= lastSASLStatus:
		return m, ErrSASL
	case first[0] != versionMark:
		return m, fmt.Errorf("%w: it is not in Thrift's unframed binary protocol", ErrMalformed)
	}
	if m.Name, m.Kind, m.Seq, err = c.protocol.ReadMessageBegin(ctx); err == nil {
		r := reader{TBinaryProtocol: c.protocol, in: c.in, room: c.limit}
		var body Value
		body, _, err = r.fields(ctx, nil, 0)
		m.Body, _ = body.(Struct)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.As(err, new(net.Error)) {
		err = fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return m, err
}

// Send writes a message.
func (c *Conn) Send(ctx context.Context, m Message) error {
	_ = c.protocol.WriteMessageBegin(ctx, m.Name, m.Kind, m.Seq)
	c.write(ctx, m.Body)
	return c.protocol.Flush(ctx)
}

// write leaves errors to the flush, since the buffer keeps the first.
func (c *Conn) write(ctx context.Context, value Value) {
	p := c.protocol
	var items []Value
	switch v := value.(type) {
	case Bool:
		_ = p.WriteBool(ctx, bool(v))
	case Byte:
		_ = p.WriteByte(ctx, int8(v))
	case I16:
		_ = p.WriteI16(ctx, int16(v))
	case I32:
		_ = p.WriteI32(ctx, int32(v))
	case I64:
		_ = p.WriteI64(ctx, int64(v))
	case Double:
		_ = p.WriteDouble(ctx, float64(v))
	case String:
		_ = p.WriteString(ctx, string(v))
	case Struct:
		for _, field := range v {
			_ = p.WriteFieldBegin(ctx, "", field.Value.Type(), field.ID)
			c.write(ctx, field.Value)
		}
		_ = p.WriteFieldStop(ctx)
	case List:
		_, items = p.WriteListBegin(ctx, v.Of, len(v.Items)), v.Items
	case Map:
		_, items = p.WriteMapBegin(ctx, v.From, v.To, len(v.Items)/2), v.Items
	}
	for _, item := range items {
		c.write(ctx, item)
	}
}
