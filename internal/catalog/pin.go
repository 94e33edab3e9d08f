package catalog

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
)

// Pin is a directory under @tables/LOCATION that shows the files there under one definition, on any node.
// Several tables may share a location, and a query keeps the definition that it was planned with.
type Pin struct {
	Table Name
	ID    string
}

// ErrRedefined is the fault of a pin whose definition is gone.
var ErrRedefined = errors.New("the table was changed or dropped after this query was planned, or --engine-timezone differs between nodes; run the query again")

var (
	pinName     = regexp.MustCompile(`(?:^|/)(current@([\w-]+)\.([\w-]+)\.(\w{16}))(?:\.\w+)?/?$`)
	unsafeBytes = regexp.MustCompile(`\W+`)
	spelledOut  = regexp.MustCompile(`-[0-9a-f]+-`)
)

// Pin names the definition.
func (d *Definition) Pin() Pin { return Pin{d.Table, d.ID} }

// String is the directory's name. A dot and a word may follow it, which mean nothing.
func (p Pin) String() string {
	safe := func(name string) string {
		return unsafeBytes.ReplaceAllStringFunc(name, func(s string) string { return fmt.Sprintf("-%x-", s) })
	}
	return "current@" + safe(p.Table.Database) + "." + safe(p.Table.Table) + "." + p.ID
}

// ParsePin reads the last name of a path.
func ParsePin(path string) (Pin, bool) {
	m := pinName.FindStringSubmatch(path)
	if m == nil {
		return Pin{}, false
	}
	plain := func(name string) string {
		return spelledOut.ReplaceAllStringFunc(name, func(s string) string {
			text, _ := hex.DecodeString(s[1 : len(s)-1]) // what does not decode is not spelled the same again
			return string(text)
		})
	}
	pin := Pin{Name{plain(m[2]), plain(m[3])}, m[4]}
	return pin, pin.String() == m[1]
}

// Remember spares Pinned the catalog.
func (x *Index) Remember(d *Definition) { x.pinned.Add(d.Pin(), d) }

// Pinned gives a pin's definition.
func (x *Index) Pinned(ctx context.Context, pin Pin) (*Definition, error) {
	if d, ok := x.pinned.Get(pin); ok {
		return d, nil
	}
	return x.pinning.Do(ctx, pin, func(ctx context.Context) (*Definition, error) {
		d, err := x.search(ctx, pin)
		if errors.Is(err, ErrNoTable) {
			err = ErrRedefined
		} else if err == nil {
			x.Remember(d)
		}
		return d, err
	})
}

func (x *Index) search(ctx context.Context, pin Pin) (*Definition, error) {
	table, err := x.askFor(ctx, pin.Table)
	if err != nil {
		return nil, err
	}
	matching := func(d *Definition, err error) *Definition {
		if err == nil && d.ID != pin.ID && x.Zone != "" {
			d, err = d.In(x.Zone)
		}
		if err != nil || d.ID != pin.ID {
			return nil
		}
		return d
	}
	if d := matching(table.Definition()); d != nil {
		return d, nil
	}
	partitions, err := x.Catalog.Partitions(ctx, pin.Table)
	if err != nil {
		return nil, err
	}
	for _, partition := range partitions {
		if d := matching(table.DefinitionOf(partition)); d != nil {
			return d, nil
		}
	}
	return nil, ErrRedefined
}
