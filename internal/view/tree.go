// Package view is what engines and commands see: a router over trees of files. Each tree
// has a folder below this one. Paths are slash-separated and relative to the top, which is "".
package view

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/bucket/writeback"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
)

// ErrStale means that the name now stands for another version. At open,
// looking the name up again finds it.
var ErrStale = errors.New("the file was replaced")

// Tree is one way to see the source. It takes and gives whole paths. Neither call converts anything.
type Tree interface {
	// Lookup fails with fs.ErrNotExist only for a path that is known not to exist.
	Lookup(ctx context.Context, path string) (Node, error)
	// List gives the first page of a directory's entries whose Key comes after the given one.
	List(ctx context.Context, dir, after string) (Page, error)
}

// Node is a file or directory at one version.
type Node struct {
	Path     string
	Dir      bool
	Size     int64
	Modified time.Time
	// Version differs whenever the bytes at Path could.
	Version string
	// Content is a file's.
	Content Content
	// Source is how messages and commands name the file.
	Source string

	// ParquetOnly marks a directory that holds no other files.
	ParquetOnly bool
	// Tagged marks a name that only a listing gives, so that its reader is surely scanning.
	Tagged bool
	// Inferred marks a twin whose types come from a table record.
	Inferred bool
	// Draft is set while this mount is writing the file. It is read and written through that.
	Draft *writeback.Draft
}

// DraftNode is a file that this mount is writing.
func DraftNode(name string, draft *writeback.Draft) Node {
	return Node{
		Path: name, Size: draft.Size(), Modified: draft.Modified(),
		Version: "draft " + strconv.FormatUint(draft.ID, 10), Source: name, Draft: draft,
	}
}

// Key orders the entries of a directory as S3 does.
func (n Node) Key() string {
	if n.Dir {
		return path.Base(n.Path) + "/"
	}
	return path.Base(n.Path)
}

// Page is entries of one directory, in the order of their keys. It makes each node
// when asked, since nodes are several times larger than the keys that the source holds.
type Page struct {
	Len int
	At  func(int) Node
	// Next is nil on the last page.
	Next func(context.Context) (Page, error)
	// Explain, unless nil, says what the directory's files make together, given theirs.
	Explain func(files []report.Explanation) report.Explanation
	// Unlisted, unless "", is a directory that commands take for this one if no file lies below it.
	Unlisted string
}

// PageOf sorts nodes into a page.
func PageOf(nodes []Node) Page {
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Key(), b.Key()) })
	return Page{Len: len(nodes), At: func(i int) Node { return nodes[i] }}
}

// After is the page without its entries up to key.
func (p Page) After(key string) Page {
	if key == "" {
		return p
	}
	skipped, at := sort.Search(p.Len, func(i int) bool { return p.At(i).Key() > key }), p.At
	p.Len, p.At = p.Len-skipped, func(i int) Node { return at(skipped + i) }
	return p
}

// Content is what a file holds.
type Content interface {
	// Open waits for a cold twin's conversion.
	Open(ctx context.Context, reader Reader) (File, error)
	// Needs says what the caches hold for it.
	Needs() Needs
	// Explain fills in how it is read and where it is cached, as far as it comes.
	Explain(ctx context.Context, out *report.Explanation) error

	// Ahead says what Prefetch takes, for a scan that has opened the other file.
	Ahead(opened Content) Cost
	// Prefetch does, in spare time, what Open would wait for, or else a read of the column's start.
	Prefetch(ctx context.Context, column string) error

	// Rows is the file as a table: itself, or a source's twin. It is nil for a file that holds none.
	Rows(ctx context.Context) (Rows, error)
}

// Needs are a file's cache entries.
type Needs struct {
	// Entries is the source part of its entries' names, or "".
	Entries string
	// Bytes is an object whose own bytes are cached for it, if it has a key.
	Bytes objstore.Object
	// SourceBytes is how much of the source it stands for.
	SourceBytes int64
	// Packed is how many sources those bytes lie in, where it can be more than one.
	Packed int
}

// Cost is what preparing a file takes.
type Cost int

// Nothing is for a file that is no part of the scan, and Opened for one that can lack only columns. Many Small files are
// prepared at once, since each costs a round trip; a few Large ones; and one Conversion of a large source at a time.
const (
	Nothing Cost = iota
	Opened
	Small
	Large
	Conversion
)

// Reader is who opens a file.
type Reader struct {
	Visit *Visit
	// OnColumn hears of each chunk when it is first read, and how many of its column that makes.
	OnColumn func(column string, reads int)
}

// footer is what Watch calls a twin's manifest.
const footer = "footer"

// Watch tells OnColumn of what a twin has to fetch from afar, under each column's number. A nil twin stays nil.
func (r Reader) Watch(file *twin.File) File {
	if file == nil {
		return nil
	}
	if r.OnColumn == nil || file.Distant == nil {
		return file
	}
	if file.Distant(-1) {
		r.OnColumn(footer, 1)
	}
	chunks, seen := file.Chunks, make([]atomic.Bool, 2*file.Manifest.Columns()) // columns, then their filters
	file.Chunks = func(ctx context.Context) twin.RangeReader {
		read := chunks(ctx)
		return func(group, column int, p []byte, offset int64) error {
			if !seen[column].Swap(true) && file.Distant(column) {
				r.OnColumn(strconv.Itoa(column), 1)
			}
			return read(group, column, p, offset)
		}
	}
	return file
}

// Rows are a file's rows as Parquet, under whatever types its table has by then.
type Rows interface {
	// Version changes when they have to be converted again, as after a sibling has widened the table.
	Version(ctx context.Context) (string, error)
	Convert(ctx context.Context) error
	// Warm converts them and brings them into every tier.
	Warm(ctx context.Context) error
	// Export writes them without gaps.
	Export(ctx context.Context, w io.Writer) error
	// Describes is false of rows that a table's definition leaves out.
	Describes() bool
	// Describe gives their own columns, or with whole those of their table.
	Describe(ctx context.Context, whole bool) (Description, error)
	// Scope is the record that has their types, if one does.
	Scope() (table.Scope, bool)
}

// Description is where engines find some rows, and what they find.
type Description struct {
	// Table is the same for all the files of one.
	Table string
	// Path is a name of the file that lasts, and Root the top of its table if that is known.
	Path, Root string
	Columns    []report.Field
}

// File is an open file. It is safe for concurrent use and stays at one version.
type File interface {
	// ReadAt fills p, and is short only at the end of the file, without an error.
	ReadAt(ctx context.Context, p []byte, offset int64) (int, error)
	// NextData is the first offset at or after offset that is not in a gap.
	NextData(offset int64) int64
	// NextHole is the first offset at or after offset that is in a gap, or the size.
	NextHole(offset int64) int64
	// Stored is the number of bytes that are not gaps.
	Stored() int64
	// WantsExactReads marks a file whose columns are adjacent, so that readahead would fetch unwanted ones.
	WantsExactReads() bool
	Close()
}
