package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/serde"
)

const idLength = 16

// Definition is how some of a table's files are read.
type Definition struct {
	Table Name
	// Location is its table's, as a hint.
	Location string
	Rule     schema.Rule
	// ID is the same wherever the rule is.
	ID    string
	facts serde.Definition
}

// In is the definition for engines that take a text's timestamps to be in a zone, and Parquet's to be instants.
func (d *Definition) In(zone string) (*Definition, error) {
	facts := d.facts
	facts.TimeZone = zone
	return newDefinition(d.Table, d.Location, facts)
}

func newDefinition(table Name, location string, facts serde.Definition) (*Definition, error) {
	rule, err := serde.Rule(facts)
	if err != nil {
		return nil, err
	}
	return &Definition{table, location, rule, digest.OfJSON(rule)[:idLength], facts}, nil
}

// Definition is that of the table's own storage, or else says why colcache cannot give the same rows as Hive.
func (t *Table) Definition() (*Definition, error) {
	t.once.Do(func() {
		if t.refusal = t.isPlain(); t.refusal == nil {
			t.own, t.refusal = t.define(t.Storage)
		}
	})
	return t.own, t.refusal
}

// isPlain fails for a table whose rows are not just those of the files in its locations.
func (t *Table) isPlain() error {
	is := func(key, value string) bool { return strings.EqualFold(t.Properties[key], value) }
	switch {
	case strings.Contains(t.Kind, "VIEW"):
		return errors.New("it is a view")
	case is("transactional", "true"):
		return errors.New("it is transactional")
	case is("projection.enabled", "true"):
		return errors.New("it uses partition projection")
	case is("table_type", "iceberg"), is("table_type", "delta"):
		return errors.New("it is a lake table")
	case !is("storage_handler", ""):
		return errors.New("it has a storage handler")
	case !is("spark.sql.sources.provider", "") && !is("spark.sql.sources.provider", "hive"):
		return fmt.Errorf("it is a table of Spark's own source %q", t.Properties["spark.sql.sources.provider"])
	}
	return nil
}

// variant is a way in which some of a table's partitions are stored. There are few, however many the partitions.
type variant struct {
	Storage
	*Definition
}

// DefinitionOf is Definition for a partition, which keeps the columns and the SerDe that its table had when it was added.
func (t *Table) DefinitionOf(p Partition) (*Definition, error) {
	own, err := t.Definition()
	if err != nil || p.Storage.ReadsAs(t.Storage) {
		return own, err
	}
	const heldVariants = 32
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.variants, func(v variant) bool { return v.ReadsAs(p.Storage) }); i >= 0 {
		return t.variants[i].Definition, nil
	}
	s := p.Storage
	// Hive matches columns by their places, and engines match those of Parquet by their names.
	if shared := min(len(s.Columns), len(t.Storage.Columns)); !slices.Equal(s.Columns[:shared], t.Storage.Columns[:shared]) {
		return nil, fmt.Errorf("partition %q has other columns than the table", p.Values)
	}
	s.SerDeProperties = map[string]string{}
	maps.Copy(s.SerDeProperties, t.Storage.SerDeProperties)
	maps.Copy(s.SerDeProperties, p.Storage.SerDeProperties)
	if own, err = t.define(s); err != nil {
		return nil, fmt.Errorf("partition %q: %w", p.Values, err)
	}
	t.variants = append(t.variants[max(0, len(t.variants)-heldVariants+1):], variant{p.Storage, own})
	return own, nil
}

func (t *Table) define(s Storage) (*Definition, error) {
	if s.Skewed {
		return nil, errors.New("its skewed values have directories of their own")
	}
	facts := serde.Definition{SerDe: s.SerDe, InputFormat: s.InputFormat, SerDeProperties: s.SerDeProperties, TableProperties: t.Properties}
	for _, column := range s.Columns {
		facts.Columns = append(facts.Columns, serde.Column(column))
	}
	return newDefinition(t.Name, t.Storage.Location, facts)
}
