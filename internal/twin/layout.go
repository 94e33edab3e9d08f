package twin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sort"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/colcache/colcache/internal/twin/bloom"
)

// ErrNoRoom means that a twin outgrew its declared size.
var ErrNoRoom = errors.New("the columns outgrow the twin's declared size")

// RangeReader fills p from one chunk, starting offset bytes into it. A column past the last stands for a filter: see FilterOf.
type RangeReader func(group, column int, p []byte, offset int64) error

// Layout maps a twin's bytes to its chunks: the magic, bloom filters and chunks
// among zero-filled gaps, and the footer at the very end. It never changes.
type Layout struct {
	size    int64
	stored  int64
	extents []extent // in file order
	filters []guarded
	tail    []byte // the footer, its length and the magic
}

// NewLayout lays a manifest out in a file of the declared size.
func NewLayout(m *Manifest, size int64) (*Layout, error) {
	slack := size - m.Needs()
	if slack < 0 {
		return nil, ErrNoRoom
	}
	l, err := layOut(m, slack)
	if err != nil {
		return nil, err
	}
	l.size = size
	return l, nil
}

// CompactLayout is the same Parquet file without gaps, and so without room for filters.
func CompactLayout(m *Manifest) (*Layout, error) { return layOut(m, 0) }

func layOut(m *Manifest, slack int64) (*Layout, error) {
	footer, err := m.parsedFooter()
	if err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	l := &Layout{}
	l.filters, slack = chooseFilters(m, footer, slack)
	l.extents = placeWithFilters(m, l.filters, slack)
	if l.tail, err = movedFooter(m, footer, l.extents); err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	l.stored = int64(len(magic) + len(l.tail))
	for _, e := range l.extents {
		l.stored += e.size
	}
	l.size = l.stored
	return l, nil
}

func (m *Manifest) parsedFooter() (*metadata.FileMetaData, error) {
	footer, err := metadata.NewFileMetaData(m.Footer, nil)
	if err != nil {
		return nil, err
	}
	if len(footer.RowGroups) != len(m.Groups) {
		return nil, errors.New("its row groups are not the manifest's")
	}
	for _, group := range footer.RowGroups {
		whole := len(group.Columns) == m.Columns() && footer.Schema.NumColumns() == m.Columns()
		for _, chunk := range group.Columns {
			whole = whole && chunk.MetaData != nil
		}
		if !whole {
			return nil, errors.New("its columns are not the manifest's")
		}
	}
	return footer, nil
}

// movedFooter is the manifest's footer with every chunk and filter at its extent.
func movedFooter(m *Manifest, footer *metadata.FileMetaData, extents []extent) ([]byte, error) {
	for _, e := range extents {
		group := footer.RowGroups[e.group]
		if leaf, ok := m.Filtered(e.column); ok {
			filtered := group.Columns[leaf].MetaData
			filtered.BloomFilterOffset, filtered.BloomFilterLength = &e.offset, new(int32(e.size))
			continue
		}
		chunk := group.Columns[e.column]
		if dictionary := chunk.MetaData.DictionaryPageOffset; dictionary != nil && *dictionary > 0 {
			chunk.MetaData.DataPageOffset += e.offset - *dictionary
			*dictionary = e.offset
		} else {
			chunk.MetaData.DataPageOffset = e.offset
		}
		chunk.FileOffset = e.offset
		if e.column == 0 {
			group.FileOffset = &e.offset
		}
	}
	var out bytes.Buffer
	if _, err := footer.WriteTo(&out, nil); err != nil {
		return nil, err
	}
	return append(binary.LittleEndian.AppendUint32(out.Bytes(), uint32(out.Len())), magic...), nil
}

// Size is the length of the file.
func (l *Layout) Size() int64 { return l.size }

// Stored is the number of bytes that are not gaps.
func (l *Layout) Stored() int64 { return l.stored }

// Filters gives those that the footer declares for a leaf column.
func (l *Layout) Filters(leaf int) bloom.Column {
	for _, column := range l.filters {
		if column.Leaf == leaf {
			return column.Column
		}
	}
	return bloom.Column{Leaf: leaf}
}

func (l *Layout) tailOffset() int64 { return l.size - int64(len(l.tail)) }

// from gives the extents that end after offset.
func (l *Layout) from(offset int64) []extent {
	return l.extents[sort.Search(len(l.extents), func(i int) bool { return l.extents[i].end() > offset }):]
}

// ReadRanges fills p, and is short only at the end of the file.
func (l *Layout) ReadRanges(p []byte, offset int64, read RangeReader) (int, error) {
	if offset >= l.size {
		return 0, nil
	}
	p = p[:min(int64(len(p)), l.size-offset)]
	filled := int64(0)
	// cover zeroes the gap before size bytes at start, and gives the part of p that they fill.
	cover := func(start, size int64) (part []byte, skip int64) {
		from := min(max(0, start-offset), int64(len(p)))
		clear(p[filled:from])
		filled = min(max(0, start+size-offset), int64(len(p)))
		return p[from:filled], min(max(0, offset-start), size)
	}
	part, skip := cover(0, int64(len(magic)))
	copy(part, magic[skip:])
	for _, e := range l.from(offset) {
		if e.offset >= offset+int64(len(p)) {
			break
		}
		part, skip = cover(e.offset, e.size)
		if err := read(e.group, e.column, part, skip); err != nil {
			return 0, err
		}
	}
	part, skip = cover(l.tailOffset(), int64(len(l.tail)))
	copy(part, l.tail[skip:])
	return len(p), nil
}

// NextData is the first offset at or after offset that is not in a gap.
func (l *Layout) NextData(offset int64) int64 {
	if offset < int64(len(magic)) {
		return offset
	}
	if rest := l.from(offset); len(rest) > 0 {
		return max(offset, rest[0].offset)
	}
	return max(offset, l.tailOffset())
}

// NextHole is the first offset at or after offset that is in a gap, or the size.
func (l *Layout) NextHole(offset int64) int64 {
	offset = max(offset, int64(len(magic)))
	for _, e := range l.from(offset) {
		if e.offset > offset {
			break
		}
		offset = e.end()
	}
	if offset >= l.tailOffset() {
		return l.size
	}
	return offset
}
