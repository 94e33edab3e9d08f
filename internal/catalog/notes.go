package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
)

const troubleTime = time.Hour

// Notes are what conversions have found out about tables. They are kept in table records, since
// workers convert, and another node lists the parts or answers for the metastore.
type Notes struct {
	records *table.Registry
	store   string
}

// NewNotes keeps them beside a store's other records.
func NewNotes(types *table.Keeper, store string) Notes {
	records := types.Beside(func(context.Context, table.Scope) (*table.Record, error) { return &table.Record{}, nil })
	records.Unstored = nil // no type depends on them
	return Notes{records, store}
}

func (n Notes) scope(name Name) table.Scope {
	return table.WholeScope(n.store, "", name.String()).OfDescribed()
}

// Room is what a table's parts have needed on any node. It brings Troubled up to date too, within the TTL.
func (n Notes) Room(ctx context.Context, name Name) (twin.Room, error) {
	n.records.RenewEarly(n.scope(name))
	record, err := n.records.Record(ctx, n.scope(name))
	if err != nil {
		return twin.Room{}, err
	}
	return record.Room, nil
}

// Enlarge gives a table's parts at least so much room.
func (n Notes) Enlarge(ctx context.Context, name Name, room twin.Room) error {
	_, err := n.records.Update(ctx, n.scope(name), func(r *table.Record) *table.Record {
		if r.Room.Max(room) == r.Room {
			return r
		}
		next := *r
		next.Room = r.Room.Max(room)
		return &next
	})
	return err
}

// Trouble notes that a table's files cannot be read as Hive reads them, so that it is passed on for a while.
func (n Notes) Trouble(ctx context.Context, name Name, cause error) {
	_, _ = n.records.Update(ctx, n.scope(name), func(r *table.Record) *table.Record { // the next query to meet the cause tries again
		if time.Since(r.Trouble.At) < troubleTime/2 {
			return r
		}
		next := *r
		next.Trouble = table.Trouble{Cause: cause.Error(), At: time.Now().UTC()}
		return &next
	})
}

// Troubled gives what Trouble has noted, or nil. It sends no request.
func (n Notes) Troubled(name Name) error {
	if r := n.records.Held(n.scope(name)); r != nil && time.Since(r.Trouble.At) < troubleTime {
		return errors.New(r.Trouble.Cause)
	}
	return nil
}
