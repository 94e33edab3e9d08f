// Package cachepath is the naming scheme of every tier. Names are built from
// hashes and numbers only, so no key can lead outside a cache directory.
package cachepath

import "fmt"

// The top directories of a tier. Their first part is the scheme's version.
const (
	Entries = "colcache-v1/entries/"
	Blocks  = "colcache-v1/blocks/"
	Tables  = "colcache-v1/tables/"
	Leases  = "colcache-v1/leases/"
	Uses    = "colcache-v1/uses/"
)

// EntryName names the cached form of one twin. Both parts are 32 hex digits.
type EntryName struct {
	Source  string // hash of the store and key, the same for all their versions
	Version string // hash of all that decides the column files' bytes
}

// Dir holds the entry's manifest and column files.
func (e EntryName) Dir() string { return Entries + e.Source + "/" + e.Version + "/" }

// Manifest is published last, and so commits the entry.
func (e EntryName) Manifest() string { return e.Dir() + "manifest" }

// Column holds one column's chunks for the row groups first to last, inclusive.
func (e EntryName) Column(column, first, last int) string {
	return fmt.Sprintf("%sc%d.g%d-%d", e.Dir(), column, first, last)
}

// Filters holds one column's bloom filters for the row groups first to last, inclusive.
func (e EntryName) Filters(column, first, last int) string {
	return fmt.Sprintf("%sf%d.g%d-%d", e.Dir(), column, first, last)
}

// Block holds part of a source's own bytes; version is 32 hex digits.
func Block(version string, index int64) string {
	return fmt.Sprintf("%s%s/%d", Blocks, version, index)
}

// TableDir holds the revisions of one table record; id is 32 hex digits.
func TableDir(id string) string { return Tables + id + "/" }

// TableRevision names sort in revision order.
func TableRevision(id string, revision int) string {
	return fmt.Sprintf("%s%010d", TableDir(id), revision)
}
