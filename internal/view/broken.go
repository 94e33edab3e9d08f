package view

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/table"
)

// DuckDB and Spark skip a directory whose readdir fails and return fewer rows
// with no error. So a listing that cannot be finished holds entries that their
// globs match, and that fail at open.
const (
	brokenName = "colcache-listing-failed"
	// brokenDepth lets globs such as */*/*.parquet match too.
	brokenDepth = 4
	// Spark skips empty files.
	brokenSize = 4096
)

var (
	errBrokenListing = errors.New("the directory could not be listed")
	brokenExtensions = []string{
		".parquet", ".csv", ".tsv", ".psv", ".tbl", ".txt", ".json", ".jsonl", ".ndjson",
		".csv.gz", ".tsv.gz", ".json.gz", ".jsonl.gz", ".csv.zst", ".json.zst", ".jsonl.zst", ".csv.bz2",
	}
)

func (v *View) brokenListing(dir string) []Node {
	extensions := brokenExtensions
	if _, twins := cutTwinRoot(dir); twins || inLake(dir) {
		extensions = extensions[:1]
	}
	var nodes []Node
	for _, extension := range append([]string{""}, extensions...) {
		if node, ok := v.lookupBroken(path.Join(dir, brokenName+extension)); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (v *View) lookupBroken(name string) (Node, bool) {
	extension, ok := strings.CutPrefix(path.Base(name), brokenName)
	switch {
	case ok && extension == "" && strings.Count(name, brokenName) <= brokenDepth:
		return v.dirNode(name), true
	case ok && slices.Contains(brokenExtensions, extension):
		return v.brokenFile(name), true
	}
	return Node{}, false
}

func (v *View) brokenFile(name string) Node {
	return Node{Path: name, Size: brokenSize, Stored: brokenSize, Modified: v.started, Version: brokenName, kind: brokenEntry}
}

// standIn answers a stat that S3 would not, since engines skip such a name too.
// The failure shows later, when the directory is listed or the file is opened.
func (v *View) standIn(name string) (Node, bool) {
	key, twins := cutTwinRoot(name)
	entry, seen := v.source.LastSeen(key)
	// Among twins only a directory can have another ending. Spark takes some hidden names for marks.
	onlyDir := twins && !seen && !table.IsParquet(name) && !strings.ContainsAny(path.Base(name)[:1], "_.")
	if seen && entry.Dir || onlyDir {
		return v.dirNode(name), true
	}
	// A glob such as */data.csv lists no file. Where files are written, a guess would refuse a free name.
	likely := (twins || v.writer == nil) && slices.ContainsFunc(brokenExtensions, func(extension string) bool { return strings.HasSuffix(name, extension) })
	return v.brokenFile(name), seen || likely
}
