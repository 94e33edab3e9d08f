// Package listener serves the Hive Metastore protocol over a catalog, and shows its text tables as Parquet tables.
package listener

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/net/netutil"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/base/fresh"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
)

const (
	// callMemory holds the names of some 200,000 partitions.
	callMemory = 16 << 20
	// messageTime is for a call that has begun to arrive, and for a reply to be taken.
	messageTime    = time.Minute
	maxConnections = 1024
	acceptPause    = 100 * time.Millisecond
	// vetTime is how long a look at all a table's partitions holds.
	vetTime = time.Hour
)

// Options are a Server's.
type Options struct {
	// Index is that of Metastore.
	Index     *catalog.Index
	Metastore catalog.Metastore
	// Connect gives one client's way to the catalog, and what ends that.
	Connect func(context.Context) (catalog.Caller, func(), error)
	// Tables is @tables as engines reach it.
	Tables string
	// Vet fails for a directory whose files are not to be read under the catalog's definition. It sends no request.
	Vet func(dir string) error
	// Survey is a word that changes with a directory's files. It fails for one that engines read differently.
	Survey     func(ctx context.Context, dir string) (string, error)
	AllowWrite bool
	Log        *slog.Logger
}

// Server answers until it is closed.
type Server struct {
	Options
	address string
	// Close ends every connection, and returns when none is served.
	Close func()
	// vetted has the fault that a table's partitions have, if any.
	vetted *fresh.Cache[catalog.Pin, error]
	// passed has what Survey found wrong with a table when it was last asked for.
	passed *weighted.Cache[catalog.Name, error]
	// shown has the tables that a client may know as Parquet tables.
	shown           *weighted.Cache[catalog.Name, struct{}]
	readers         readers
	calls, failures atomic.Int64
}

// Serve takes over the listener.
func Serve(listener net.Listener, options Options) *Server {
	const heldTables = 4096
	life, end := flight.NewLife()
	s := &Server{
		Options: options, address: listener.Addr().String(), Close: func() { _ = listener.Close(); end() },
		vetted: fresh.New[catalog.Pin](life, vetTime, heldTables, func(error) int64 { return 1 }),
		passed: weighted.New[catalog.Name](heldTables, func(error) int64 { return 1 }),
		shown:  weighted.New[catalog.Name](heldTables, func(struct{}) int64 { return 1 }), readers: newReaders(),
	}
	limited := netutil.LimitListener(listener, maxConnections)
	flight.Go(life, func() {
		for {
			conn, err := limited.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause) // out of descriptors
				continue
			}
			flight.Go(life, func() { s.serve(life, conn) })
		}
	})
	return s
}

// client is one connection.
type client struct {
	*Server
	upstream catalog.Caller // nil until it is needed
	hangUp   func()
	// user is its set_ugi, which a new connection to the catalog must hear too.
	user  wire.Struct
	asked bool
}

func (s *Server) serve(ctx context.Context, socket net.Conn) {
	c, conn := &client{Server: s}, wire.NewConn(socket, callMemory)
	defer c.disconnect()
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	for conn.Await() == nil {
		_ = conn.SetDeadline(time.Now().Add(messageTime))
		call, err := conn.Receive(ctx)
		if err != nil {
			s.turnAway(ctx, conn, call, err)
			return
		}
		if call.Kind != thrift.CALL || call.Name == "shutdown" || call.Name == "reinitialize" {
			continue // no reply is expected
		}
		s.calls.Add(1)
		reply := wire.Message{Name: call.Name, Kind: thrift.REPLY, Seq: call.Seq}
		if err = flight.Recovering(func() (err error) { reply.Body, err = c.answer(ctx, call); return err }); err != nil {
			reply = s.failure(call, err)
		}
		c.asked = c.asked || !catalog.IsUnknownCall(err)
		_ = conn.SetDeadline(time.Now().Add(messageTime))
		if conn.Send(ctx, reply) != nil {
			return
		}
		_ = conn.SetDeadline(time.Time{})
	}
}

func (s *Server) turnAway(ctx context.Context, conn *wire.Conn, call wire.Message, err error) {
	if errors.Is(err, wire.ErrSASL) {
		const bad, why = 3, "colcache does not support Kerberos"
		_, _ = conn.Write(append([]byte{bad, 0, 0, 0, byte(len(why))}, why...))
		s.Log.Warn("a metastore client was turned away", "error", err)
	} else if errors.Is(err, wire.ErrMalformed) {
		_ = conn.Send(ctx, s.failure(call, err))
	}
}

// failure is no exception that a call declares, since clients take some of those for a missing table.
func (s *Server) failure(call wire.Message, err error) wire.Message {
	kind, text := int32(thrift.INTERNAL_ERROR), "colcache: "+err.Error()
	if fault, ok := errors.AsType[thrift.TApplicationException](err); ok {
		kind, text = fault.TypeId(), fault.Error()
	}
	if kind != thrift.UNKNOWN_METHOD {
		s.failures.Add(1)
		s.Log.Warn("a metastore call failed", "call", call.Name[:min(len(call.Name), 100)], "error", err)
	}
	return wire.Message{Name: call.Name, Kind: thrift.EXCEPTION, Seq: call.Seq, Body: wire.Fields(wire.String(text), wire.I32(kind))}
}

func (c *client) answer(ctx context.Context, call wire.Message) (wire.Struct, error) {
	if err := c.permit(ctx, call); err != nil {
		return nil, err
	}
	reply, err := c.forward(ctx, call)
	if err != nil {
		return nil, err
	}
	// A metastore gives no partitions, and no error, for a table that was dropped a moment ago.
	if list, ok := reply.Field(0).(wire.List); ok && len(list.Items) == 0 && strings.HasPrefix(call.Name, "get_partition") && call.Body.Text(2) != "" {
		name := catalog.Name{Database: catalogPrefix.ReplaceAllString(call.Body.Text(1), ""), Table: call.Body.Text(2)}
		if _, err := c.Metastore.Table(ctx, name); err != nil {
			return nil, err
		}
	}
	if call.Name == "set_ugi" {
		c.user = call.Body
	}
	c.readers.note(call.Name, reply.Struct(0))
	if !strings.HasPrefix(call.Name, "get_") || reply.Field(0) == nil {
		return reply, nil
	}
	result, err := c.newRewriting(c.zoned()).result(ctx, reply.Field(0))
	return reply.With(wire.F(0, result)), err
}

// zoned is true of Hive's own client, which Spark uses: it greets or asks for a database first. Trino connects for each call.
func (c *client) zoned() bool { return c.asked }

// forward asks again on a new connection where that is harmless, as after the catalog's restart.
func (c *client) forward(ctx context.Context, call wire.Message) (wire.Struct, error) {
	if c.upstream != nil {
		reply, err := c.upstream.Call(ctx, call.Name, call.Body)
		if !errors.Is(err, catalog.ErrLost) {
			return reply, err
		}
		if c.disconnect(); !reads(call.Name) {
			return nil, err
		}
	}
	upstream, hangUp, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if c.upstream, c.hangUp = upstream, hangUp; c.user != nil {
		if _, err := upstream.Call(ctx, "set_ugi", c.user); err != nil {
			c.disconnect()
			return nil, fmt.Errorf("set_ugi: %w", err)
		}
	}
	reply, err := upstream.Call(ctx, call.Name, call.Body)
	if errors.Is(err, catalog.ErrLost) {
		c.disconnect()
	}
	return reply, err
}

func (c *client) disconnect() {
	if c.upstream != nil {
		c.hangUp()
		c.upstream = nil
	}
}
