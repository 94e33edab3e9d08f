package catalog

import (
	"context"
	"fmt"
	"time"
)

// Place is a partition, as colcache reads it.
type Place struct {
	Values []string
	// Dir is its location in SOURCE.
	Dir string
	// Definition is nil where Refusal says why it cannot be read.
	Definition *Definition
	Refusal    error
}

// Places are all the partitions of a table at one time.
type Places struct {
	All []Place
	// apart lie outside their table's directory, or are stored in another way.
	apart []Partition
	table string // its definition's ID, and its location
	ended time.Time
	took  time.Duration
}

// AsOf implements fresh.Dated.
func (p *Places) AsOf() time.Time { return p.ended }

// PlaceOf says how a partition is read.
func (x *Index) PlaceOf(table *Table, p Partition) Place {
	dir, inside := x.Root.Dir(p.Storage.Location)
	if !inside {
		return Place{Values: p.Values, Refusal: fmt.Errorf("partition %q lies outside SOURCE, in %q", p.Values, p.Storage.Location)}
	}
	d, err := table.DefinitionOf(p)
	return Place{p.Values, dir, d, err}
}

// Places gives the partitions of a table that has a Definition. They are as old as the TTL, or as
// the rest that a table of many is given.
func (x *Index) Places(ctx context.Context, table *Table) (*Places, error) {
	age := x.ttl
	if held, ok := x.places.Held(table.Name); ok {
		age = x.rest(held.took)
	}
	return x.PlacesSince(ctx, table, time.Now().Add(-age))
}

// PlacesSince is Places as of some time or later.
func (x *Index) PlacesSince(ctx context.Context, table *Table, since time.Time) (*Places, error) {
	own, err := table.Definition()
	if err != nil {
		return nil, err
	}
	of := own.ID + table.Storage.Location
	if held, ok := x.places.Held(table.Name); ok && held.table != of {
		x.places.Forget(table.Name)
	}
	return x.places.Since(ctx, table.Name, since, func(ctx context.Context) (*Places, error) {
		began := time.Now()
		partitions, err := x.Catalog.Partitions(ctx, table.Name)
		places := &Places{All: make([]Place, len(partitions)), table: of, ended: time.Now(), took: time.Since(began)}
		for i, p := range partitions {
			places.All[i] = x.PlaceOf(table, p)
			if _, below := Root(table.Storage.Location).Dir(p.Storage.Location); !below || !p.Storage.ReadsAs(table.Storage) {
				places.apart = append(places.apart, p)
			}
		}
		return places, err
	})
}

// ForgetPlaces makes Places ask again.
func (x *Index) ForgetPlaces(name Name) { x.places.Forget(name) }

// rest is how long an answer that took so long is kept.
func (x *Index) rest(took time.Duration) time.Duration {
	if took < quickScan {
		return x.ttl
	}
	return max(x.ttl, restFactor*took)
}
