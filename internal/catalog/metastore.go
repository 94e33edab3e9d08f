package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/colcache/colcache/internal/catalog/wire"
)

// The numbers of fields in the metastore's structs.
const (
	TableName, TableDatabase, TableStorage, TableKeys, TableProperties, TableKind = 1, 2, 7, 8, 9, 12

	PartitionValues, PartitionDatabase, PartitionTable, PartitionStorage, PartitionProperties = 1, 2, 3, 6, 7

	StorageColumns, StorageLocation, StorageInput, StorageOutput, StorageCompressed, StorageBuckets  = 1, 2, 3, 4, 5, 6
	StorageSerDe, StorageBucketColumns, StorageOrder, StorageProperties, StorageSkew, StorageSubdirs = 7, 8, 9, 10, 11, 12

	SerDeClass, SerDeProperties = 2, 3
)

// Caller makes the calls of the Hive Metastore protocol.
type Caller interface {
	// Call gives a reply, in which field 0 is the result and any other one of the call's exceptions.
	Call(ctx context.Context, method string, args wire.Struct) (wire.Struct, error)
}

// Metastore is the Catalog of whatever answers those calls.
type Metastore struct{ Caller }

// Exception is a catalog's own answer that a call has failed.
type Exception struct {
	// Field says which it is of those that the call declares, or is 0.
	Field   int16
	Message string
}

func (e *Exception) Error() string { return fmt.Sprintf("the metastore answered %q", e.Message) }

// IsUnknownCall reports whether the metastore is of a version without the call.
func IsUnknownCall(err error) bool {
	fault, ok := errors.AsType[thrift.TApplicationException](err)
	return ok && fault.TypeId() == thrift.UNKNOWN_METHOD
}

// Ask numbers the arguments from 1. Its result is field 0 of the reply, and an exception is an *Exception.
func (m Metastore) Ask(ctx context.Context, method string, args ...wire.Value) (wire.Struct, error) {
	reply, err := m.Call(ctx, method, wire.Fields(args...))
	switch {
	case err != nil:
		return nil, err
	case len(reply) == 0:
		return nil, fmt.Errorf("the metastore's answer to %s is empty", method)
	case reply[0].ID != 0:
		return nil, &Exception{reply[0].ID, reply.Struct(reply[0].ID).Text(1)}
	}
	return reply, nil
}

// Check implements Catalog.
func (m Metastore) Check(ctx context.Context) error {
	_, err := m.Ask(ctx, "get_all_databases")
	if errors.Is(err, ErrLost) && !errors.Is(err, wire.ErrSASL) {
		return fmt.Errorf("%w; one that needs Kerberos or TLS is not supported", err)
	}
	return err
}

// capabilities makes Hive 3 show insert-only transactional tables.
var capabilities = wire.Fields(wire.ListOf([]wire.I32{2}))

// Tables implements Catalog.
func (m Metastore) Tables(ctx context.Context) (tables []*Table, err error) {
	const batch = 100
	databases, err := m.Ask(ctx, "get_all_databases")
	if err != nil {
		return nil, err
	}
	for _, database := range databases.Texts(0) {
		names, err := m.Ask(ctx, "get_all_tables", wire.String(database))
		if err != nil {
			return nil, err
		}
		for some := range slices.Chunk(names.Texts(0), batch) {
			found, err := m.tablesNamed(ctx, database, some)
			if err != nil {
				return nil, err
			}
			for _, table := range found {
				tables = append(tables, TableOf(table))
			}
		}
	}
	return tables, nil
}

// tablesNamed has two calls to try: Hive 4 has only the first, and Hive before 2.3 only the second.
func (m Metastore) tablesNamed(ctx context.Context, database string, names []string) ([]wire.Struct, error) {
	reply, err := m.Ask(ctx, "get_table_objects_by_name_req", wire.Fields(wire.String(database), wire.Texts(names), capabilities))
	if IsUnknownCall(err) {
		reply, err = m.Ask(ctx, "get_table_objects_by_name", wire.String(database), wire.Texts(names))
		return wire.Items[wire.Struct](reply, 0), err
	}
	return wire.Items[wire.Struct](reply.Struct(0), 1), err
}

// Table implements Catalog.
func (m Metastore) Table(ctx context.Context, name Name) (*Table, error) {
	found, err := m.tablesNamed(ctx, name.Database, []string{name.Table})
	const unknownDatabase = 3
	if fault, ok := errors.AsType[*Exception](err); ok && fault.Field == unknownDatabase || err == nil && len(found) == 0 {
		return nil, fmt.Errorf("%q: %w", name, ErrNoTable)
	} else if err != nil {
		return nil, err
	}
	return TableOf(found[0]), nil
}

// Partitions implements Catalog. It asks in batches, which spares the metastore's memory.
func (m Metastore) Partitions(ctx context.Context, name Name) (partitions []Partition, err error) {
	const batch = 1000
	database, table := wire.String(name.Database), wire.String(name.Table)
	names, err := m.Ask(ctx, "get_partition_names", database, table, wire.I16(-1))
	if err != nil {
		return nil, m.orGone(ctx, name, err)
	}
	for some := range slices.Chunk(names.Texts(0), batch) {
		reply, err := m.Ask(ctx, "get_partitions_by_names", database, table, wire.Texts(some))
		if err != nil {
			return nil, m.orGone(ctx, name, err)
		}
		for _, partition := range wire.Items[wire.Struct](reply, 0) {
			partitions = append(partitions, PartitionOf(partition))
		}
	}
	return partitions, nil
}

// orGone tells a dropped table from other faults, since versions differ in the exception for it.
func (m Metastore) orGone(ctx context.Context, name Name, err error) error {
	if errors.As(err, new(*Exception)) {
		if _, gone := m.Table(ctx, name); errors.Is(gone, ErrNoTable) {
			return gone
		}
	}
	return err
}

// TableOf reads the metastore's struct.
func TableOf(s wire.Struct) *Table {
	return &Table{
		Name: Name{s.Text(TableDatabase), s.Text(TableName)}, Kind: s.Text(TableKind), Storage: storageOf(s.Struct(TableStorage)),
		PartitionKeys: columnsOf(s, TableKeys), Properties: s.TextMap(TableProperties),
	}
}

// PartitionOf reads the metastore's struct.
func PartitionOf(s wire.Struct) Partition {
	return Partition{s.Texts(PartitionValues), storageOf(s.Struct(PartitionStorage))}
}

func storageOf(s wire.Struct) Storage {
	serde := s.Struct(StorageSerDe)
	return Storage{
		Location: s.Text(StorageLocation), Columns: columnsOf(s, StorageColumns), InputFormat: s.Text(StorageInput),
		SerDe: serde.Text(SerDeClass), SerDeProperties: serde.TextMap(SerDeProperties), Skewed: bool(wire.Get[wire.Bool](s, StorageSubdirs)),
	}
}

func columnsOf(s wire.Struct, id int16) []Column {
	items := wire.Get[wire.List](s, id).Items
	columns := make([]Column, len(items))
	for i, item := range items {
		column, _ := item.(wire.Struct)
		columns[i] = Column{column.Text(1), column.Text(2)}
	}
	return columns
}
