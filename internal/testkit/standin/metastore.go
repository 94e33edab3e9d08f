// Package standin answers the Hive Metastore calls that lake tables need, those for the write ids of Hive 3 among them.
package standin

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
)

// Metastore is safe for concurrent use.
type Metastore struct {
	URI   string
	Close func()

	mu           sync.Mutex // guards the fields below
	tables       map[catalog.Name]definition
	transactions []transaction
}

type definition struct {
	*catalog.Table
	partitions []catalog.Partition
}

// NewMetastore listens on loopback until the test ends.
func NewMetastore(t testing.TB) *Metastore {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	m := &Metastore{URI: "thrift://" + listener.Addr().String(), tables: map[catalog.Name]definition{}}
	m.Close = func() {
		cancel()
		_ = listener.Close()
	}
	t.Cleanup(m.Close)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(ctx, wire.NewConn(conn, 1<<20))
		}
	}()
	return m
}

// Define makes or replaces a table.
func (m *Metastore) Define(table *catalog.Table, partitions ...catalog.Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tables[table.Name] = definition{table, partitions}
}

func (m *Metastore) serve(ctx context.Context, conn *wire.Conn) {
	defer conn.Close()
	for {
		call, err := conn.Receive(ctx)
		if err != nil || ctx.Err() != nil {
			return
		}
		reply := call
		if result := m.answer(call.Name, call.Body); result != nil {
			reply.Kind, reply.Body = thrift.REPLY, wire.Struct{wire.F(0, result)}
		} else {
			reply.Kind, reply.Body = thrift.EXCEPTION, wire.Fields(wire.String("no such call"), wire.I32(thrift.UNKNOWN_METHOD))
		}
		if conn.Send(ctx, reply) != nil {
			return
		}
	}
}

func (m *Metastore) answer(method string, args wire.Struct) wire.Value {
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []string
	var found []wire.Struct
	partitions := m.tables[catalog.Name{Database: args.Text(1), Table: args.Text(2)}].partitions
	switch method {
	case "get_all_databases":
		for name := range m.tables {
			names = append(names, name.Database)
		}
	case "get_all_tables":
		for name := range m.tables {
			if name.Database == args.Text(1) {
				names = append(names, name.Table)
			}
		}
	case "get_partition_names":
		for _, partition := range partitions {
			names = append(names, strings.Join(partition.Values, "/"))
		}
	case "get_table_objects_by_name_req":
		for name, table := range m.tables {
			if name.Database == args.Struct(1).Text(1) && slices.Contains(args.Struct(1).Texts(2), name.Table) {
				found = append(found, wire.Struct{
					wire.F(catalog.TableName, wire.String(name.Table)), wire.F(catalog.TableDatabase, wire.String(name.Database)),
					wire.F(catalog.TableStorage, storage(table.Storage)), wire.F(catalog.TableKeys, columns(table.PartitionKeys)),
					wire.F(catalog.TableProperties, wire.TextMap(table.Properties)),
				})
			}
		}
		return wire.Fields(wire.ListOf(found))
	case "get_partitions_by_names":
		for _, partition := range partitions {
			if slices.Contains(args.Texts(3), strings.Join(partition.Values, "/")) {
				found = append(found, wire.Struct{
					wire.F(catalog.PartitionValues, wire.Texts(partition.Values)), wire.F(catalog.PartitionStorage, storage(partition.Storage)),
				})
			}
		}
		return wire.ListOf(found)
	case "open_txns":
		m.transactions = append(m.transactions, transaction{state: Open})
		return wire.Fields(wire.ListOf([]wire.I64{wire.I64(firstTransaction + len(m.transactions) - 1)}))
	case "lock", "commit_txn":
		return wire.Fields(wire.I64(1))
	case "get_open_txns":
		return m.openTransactions()
	case "get_valid_write_ids":
		return m.validWrites(args.Struct(1))
	default:
		return nil
	}
	slices.Sort(names)
	return wire.Texts(slices.Compact(names))
}

func storage(s catalog.Storage) wire.Struct {
	return wire.Struct{
		wire.F(catalog.StorageColumns, columns(s.Columns)), wire.F(catalog.StorageLocation, wire.String(s.Location)),
		wire.F(catalog.StorageInput, wire.String(s.InputFormat)),
		wire.F(catalog.StorageSerDe, wire.Struct{wire.F(catalog.SerDeClass, wire.String(s.SerDe))}),
	}
}

func columns(all []catalog.Column) wire.List {
	var structs []wire.Struct
	for _, column := range all {
		structs = append(structs, wire.Fields(wire.String(column.Name), wire.String(column.Type)))
	}
	return wire.ListOf(structs)
}
