package twin

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/colcache/colcache/internal/base/sealed"
)

var manifestFormat = sealed.Format[Manifest]{Magic: "CCMF", Version: 1}

// Manifest is a twin's schema, row groups, chunk extents and checksums.
type Manifest struct {
	// Footer is the Parquet file metadata, without the closing length and magic,
	// of the file "PAR1" followed by every chunk of every group, back to back.
	Footer []byte  `json:"footer"`
	Groups []Group `json:"groups"`
	// NulledValues and SkippedRows count what on_bad_row let pass.
	NulledValues int64 `json:"nulled_values,omitempty"`
	SkippedRows  int64 `json:"skipped_rows,omitempty"`
	// BlankLines and HeadingLines are the lines among the rows that are none. The latter repeat the header, or what stood around it.
	BlankLines   int64 `json:"blank_lines,omitempty"`
	HeadingLines int64 `json:"heading_lines,omitempty"`
	// Version is that of the entry, so that a misplaced manifest is not believed.
	Version string `json:"version"`
	// Segments holds the first row group of each run that shares column files.
	Segments []int `json:"segments"`
	// Origin is what the entry's maker needs to make it again.
	Origin json.RawMessage `json:"origin"`
	// Key, unless nil, is a leaf column that gets bloom filters whatever its size and values.
	Key *int `json:"key,omitempty"`
	// KeyOnly means that no other column gets any.
	KeyOnly bool `json:"-"`
}

// Notes says in words which lines are no rows.
func (m *Manifest) Notes() (notes []string) {
	if m.HeadingLines > 0 {
		notes = append(notes, fmt.Sprintf("Lines left out as repeats of its header or titles, or as a count of its rows: %d.", m.HeadingLines))
	}
	if m.BlankLines > 0 {
		notes = append(notes, fmt.Sprintf("Blank lines left out: %d.", m.BlankLines))
	}
	return notes
}

// Encode gives the stored form.
func (m *Manifest) Encode() ([]byte, error) { return manifestFormat.Encode(m) }

// DecodeManifest reads the manifest of the entry with this version.
func DecodeManifest(data []byte, version string) (*Manifest, error) {
	m, err := manifestFormat.Decode(data)
	if err != nil {
		return nil, err
	}
	if m.Version != version || !m.consistent() {
		return nil, fmt.Errorf("%w: not a manifest of this entry", sealed.ErrDamaged)
	}
	return m, nil
}

func (m *Manifest) consistent() bool {
	for _, group := range m.Groups {
		if len(group.Chunks) != m.Columns() ||
			slices.ContainsFunc(group.Chunks, func(c Chunk) bool { return c.Size <= 0 }) {
			return false
		}
	}
	if m.Key != nil && len(m.Groups) > 0 && (*m.Key < 0 || *m.Key >= m.Columns()) {
		return false
	}
	if len(m.Segments) == 0 {
		return len(m.Groups) == 0
	}
	return m.Segments[0] == 0 && slices.IsSorted(m.Segments) && slices.Max(m.Segments) < len(m.Groups)
}

// Columns is the number of chunks in a group: one for each leaf column.
func (m *Manifest) Columns() int {
	if len(m.Groups) == 0 {
		return 0
	}
	return len(m.Groups[0].Chunks)
}

// Rows is the number of rows in all groups.
func (m *Manifest) Rows() (rows int64) {
	for _, group := range m.Groups {
		rows += group.Rows
	}
	return rows
}

// Bytes is the size of all chunks.
func (m *Manifest) Bytes() (size int64) {
	for column := range m.Columns() {
		size += m.ColumnBytes(column, 0, len(m.Groups))
	}
	return size
}

// ColumnBytes is the size of one column's chunks in the groups from first up to end.
func (m *Manifest) ColumnBytes(column, first, end int) (size int64) {
	for _, group := range m.Groups[first:end] {
		size += group.Chunks[column].Size
	}
	return size
}

// Segment gives the first and last of the groups that share column files with group.
func (m *Manifest) Segment(group int) (first, last int) {
	next, _ := slices.BinarySearch(m.Segments, group+1)
	if next == len(m.Segments) {
		return m.Segments[next-1], len(m.Groups) - 1
	}
	return m.Segments[next-1], m.Segments[next] - 1
}

// Holds reports whether data is exactly that chunk.
func (m *Manifest) Holds(group, column int, data []byte) bool {
	return ChunkOf(data) == m.Groups[group].Chunks[column]
}
