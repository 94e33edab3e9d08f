package cachepath

import (
	"crypto/rand"
	"encoding/hex"
	"strconv"
	"strings"
)

// The names that the tiers' own upkeep uses.
const (
	Root        = "colcache-v1/"
	Uploads     = Root + "uploads/"
	Temporaries = Root + "tmp/"
	LastSweep   = Root + "last-sweep"
)

const idDigits = 32

// NewID gives 32 random hex digits.
func NewID() string {
	var id [idDigits / 2]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

// Kind says what a stored file is for.
type Kind uint8

// Foreign is any name that colcache would not have written.
const (
	Foreign Kind = iota
	ColumnFile
	ManifestFile
	BlockFile
	TableFile
	LeaseFile
	UseFile
	UploadFile
	TemporaryFile
)

// Name is a stored name taken apart.
type Name struct {
	Kind  Kind
	Entry EntryName // of a column file or a manifest
	Index int       // a column file's column, or a block's index
}

// Parse accepts exactly the names that this package builds, so that nobody
// else's file is taken for one of ours.
func Parse(name string) Name {
	rest, ours := strings.CutPrefix(name, Root)
	top, rest, _ := strings.Cut(rest, "/")
	if !ours || len(rest) < idDigits || !IsID(rest[:idDigits]) {
		return Name{}
	}
	dir, id, rest := name[:len(Root)+len(top)+1], rest[:idDigits], rest[idDigits:]
	child, nested := strings.CutPrefix(rest, "/")
	switch {
	case dir == Entries && nested:
		return parseEntry(id, child)
	case dir == Blocks && nested:
		if index, ok := number(child); ok {
			return Name{Kind: BlockFile, Index: index}
		}
	case dir == Tables && nested && len(child) == 10 && strings.Trim(child, "0123456789") == "":
		return Name{Kind: TableFile}
	case dir == Uploads && nested && IsID(child):
		return Name{Kind: UploadFile}
	case dir == Leases && (rest == "" || rest[0] == '.' && IsID(rest[1:])):
		return Name{Kind: LeaseFile}
	case dir == Uses && rest == "":
		return Name{Kind: UseFile}
	case dir == Temporaries && rest == "":
		return Name{Kind: TemporaryFile}
	}
	return Name{}
}

func parseEntry(source, rest string) Name {
	version, file, _ := strings.Cut(rest, "/")
	if !IsID(version) {
		return Name{}
	}
	entry := EntryName{source, version}
	if file == "manifest" {
		return Name{Kind: ManifestFile, Entry: entry}
	}
	// A column's filters are kept and evicted as its chunks are.
	file, isColumn := strings.CutPrefix(file, "c")
	if !isColumn {
		file, isColumn = strings.CutPrefix(file, "f")
	}
	column, groups, _ := strings.Cut(file, ".g")
	first, last, _ := strings.Cut(groups, "-")
	index, hasIndex := number(column)
	_, hasFirst := number(first)
	_, hasLast := number(last)
	if isColumn && hasIndex && hasFirst && hasLast {
		return Name{Kind: ColumnFile, Entry: entry, Index: index}
	}
	return Name{}
}

// number accepts only what %d prints for a number that is not negative.
func number(s string) (int, bool) {
	n, err := strconv.Atoi(s)
	return n, err == nil && (s == "0" || s[0] >= '1')
}

// IsID reports whether s is 32 lower-case hex digits.
func IsID(s string) bool {
	for _, c := range []byte(s) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(s) == idDigits
}

// Owner is what a column file, manifest or block belongs to: its entry's Source, or its blocks' version. It is "" for other names.
func Owner(name string) string {
	rest, ok := strings.CutPrefix(name, Entries)
	if !ok {
		rest, ok = strings.CutPrefix(name, Blocks)
	}
	if !ok || len(rest) < idDigits {
		return ""
	}
	return rest[:idDigits]
}
