// Package catalog reads the tables that a team has defined, and finds the one that a directory belongs to.
package catalog

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
)

// ErrNoTable means that the catalog answered, and has no such table. No other error does.
var ErrNoTable = errors.New("the catalog has no such table")

// Catalog is safe for concurrent use. Each call asks anew.
type Catalog interface {
	// Check fails if the catalog does not answer.
	Check(ctx context.Context) error
	// Tables gives those of all databases.
	Tables(ctx context.Context) ([]*Table, error)
	Table(ctx context.Context, name Name) (*Table, error)
	Partitions(ctx context.Context, name Name) ([]Partition, error)
}

// Name is a table's. Its parts may hold any text.
type Name struct{ Database, Table string }

func (n Name) String() string { return n.Database + "." + n.Table }

// Table is a definition. It is not changed once it is made.
type Table struct {
	Name
	// Kind is EXTERNAL_TABLE, MANAGED_TABLE, VIRTUAL_VIEW or the like.
	Kind          string
	Storage       Storage
	PartitionKeys []Column
	Properties    map[string]string

	once    sync.Once // sets own and refusal
	own     *Definition
	refusal error

	mu       sync.Mutex // guards variants
	variants []variant
}

// Partition has one value for each of its table's keys.
type Partition struct {
	Values  []string
	Storage Storage
}

// Storage says where files are, and how they are read.
type Storage struct {
	Location           string
	Columns            []Column
	InputFormat, SerDe string
	SerDeProperties    map[string]string
	// Skewed says that some values have subdirectories of their own.
	Skewed bool
}

// Column has a type as Hive spells it.
type Column struct{ Name, Type string }

// Root is SOURCE as a catalog would name it: s3://bucket[/prefix], s3:// for all buckets, or file:///directory.
type Root string

// Dir gives a location's path in SOURCE, which is "" for SOURCE itself, or false if it lies outside.
func (r Root) Dir(location string) (string, bool) {
	dir, inside := strings.CutPrefix(oneSpelling(location), oneSpelling(string(r)))
	if dir = strings.TrimSuffix(dir, "/"); !inside || dir == "" {
		return "", inside
	}
	for name := range strings.SplitSeq(dir, "/") {
		if name == "" || name == "." || name == ".." {
			return "", false
		}
	}
	return dir, true
}

// oneSpelling ends in one slash. Like Hadoop, it takes % for itself.
func oneSpelling(location string) string {
	switch scheme, rest, _ := strings.Cut(location, ":"); strings.ToLower(scheme) {
	case "s3", "s3a", "s3n":
		location = "s3:/" + strings.TrimLeft(rest, "/")
	case "file":
		location = "file:/" + strings.TrimLeft(rest, "/")
	}
	return strings.TrimRight(location, "/") + "/"
}

// Unescape undoes Hive's escapes in a partition's name.
func Unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}
