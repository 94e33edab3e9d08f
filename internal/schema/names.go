package schema

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// HasTwin reports whether a key is a text source by its name alone.
func HasTwin(key string) bool {
	name := key[strings.LastIndexByte(key, '/')+1:]
	if name == "" || name[0] == '_' || name[0] == '.' || strings.HasSuffix(name, "_$folder$") {
		return false
	}
	extension, _ := SplitName(key)
	return slices.Contains([]string{"", ".csv", ".tsv", ".tbl", ".psv", ".txt", ".json", ".jsonl", ".ndjson"}, extension)
}

// Compressed reports whether a key's name says that it is compressed.
func Compressed(key string) bool {
	_, codec := SplitName(key)
	return codec != ""
}

// SplitName returns a key's extension in lower case, and the compression named after it.
// Some of those cannot be read; their sources still have twins, which say so.
func SplitName(key string) (extension, codec string) {
	key = strings.ToLower(key)
	extension = path.Ext(key)
	switch extension {
	case ".gz", ".gzip":
		codec = "gzip"
	case ".zst", ".zstd":
		codec = "zstd"
	case ".bz2":
		codec = "bzip2"
	case ".deflate", ".snappy", ".lz4", ".lzo", ".xz", ".br":
		codec = extension[1:]
	}
	if codec != "" {
		extension = path.Ext(strings.TrimSuffix(key, extension))
	}
	// Spark ends Hive text in .c000, and Redshift numbers its parts after the extension.
	if numbered := partNumber.FindStringSubmatch(extension); numbered != nil {
		extension = strings.TrimSuffix(numbered[1], ".c")
	}
	return extension, codec
}

var partNumber = regexp.MustCompile(`^(\.[a-z]+)\d{3,}(_part_\d+)?$`)

// Fold gives the form in which column names are compared. Engines ignore letter case.
func Fold(name string) string { return strings.ToLower(name) }

// nameSet holds folded names.
type nameSet map[string]bool

// claim adds name, with a suffix if it is taken, and returns what it added.
func (s nameSet) claim(name string, position int) string {
	if name == "" {
		name = positionalName(position)
	}
	unique := name
	for n := 1; s[Fold(unique)]; n++ {
		if n > 100 { // keeps a header of one repeated name from taking quadratic time
			n = max(n, position)
		}
		unique = name + "_" + strconv.Itoa(n)
	}
	s[Fold(unique)] = true
	return unique
}

func positionalName(position int) string { return "column" + strconv.Itoa(position) }

// headerNames makes a header's cells into distinct names. Names as written have first claim.
func headerNames(cells []string) []string {
	names, taken := make([]string, len(cells)), nameSet{}
	for i, cell := range cells {
		if name := strings.TrimSpace(cell); name != "" && !taken[Fold(name)] {
			names[i] = taken.claim(name, i)
		}
	}
	for i, cell := range cells {
		if names[i] == "" {
			names[i] = taken.claim(strings.TrimSpace(cell), i)
		}
	}
	return names
}

// sharesMost reports whether most names of the smaller set are in the other.
func (s nameSet) sharesMost(other nameSet) bool {
	shared := 0
	for name := range s {
		if other[name] {
			shared++
		}
	}
	return 2*shared > min(len(s), len(other))
}
