package twin

import (
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/colcache/colcache/internal/twin/bloom"
)

const (
	// Where gaps are too narrow anyway, filters may take this share of them.
	narrowShare = 8
	// The kernel reads ahead by two windows as large as a read, and rounds them up.
	readaheadWindows = 3
	largestRead      = 1 << 20
)

// FilterOf is the number under which a RangeReader is asked for a leaf column's bloom filters.
func (m *Manifest) FilterOf(leaf int) int { return m.Columns() + leaf }

// Filtered reverses FilterOf, and is false for a column's own number.
func (m *Manifest) Filtered(column int) (leaf int, ok bool) {
	return column - m.Columns(), column >= m.Columns()
}

// Filters gives those that a twin with enough room declares for a leaf column.
func (m *Manifest) Filters(leaf int) (bloom.Column, error) {
	footer, err := m.parsedFooter()
	if err != nil {
		return bloom.Column{}, err
	}
	return bloom.Plan(footer, leaf, m.isKey(leaf)), nil
}

func (m *Manifest) isKey(leaf int) bool { return m.Key != nil && *m.Key == leaf }

// guarded is a column's filters, and the gap after them.
type guarded struct {
	bloom.Column
	gap int64
}

// readaheadPast is how far the kernel may read past a column's filters. It goes by the size of the reads.
func readaheadPast(column bloom.Column) int64 {
	var largest int64
	for _, filter := range column.Filters {
		largest = max(largest, filter.Size())
	}
	return max(narrowGap, readaheadWindows*min(largest, largestRead))
}

// chooseFilters takes the key, and then columns from the left while there is room. It gives the slack that they leave.
func chooseFilters(m *Manifest, footer *metadata.FileMetaData, slack int64) (chosen []guarded, left int64) {
	left = slack
	gapped := m.Bytes() >= minGappedBytes
	take := func(leaf int, keep int64) {
		column := bloom.Plan(footer, leaf, m.isKey(leaf))
		rest, gap := left-column.Size()-footerGrowthPerChunk*int64(len(column.Filters)), readaheadPast(column)
		if !gapped {
			gap = 0
		} else if m.isKey(leaf) {
			gap = min(gap, max(rest, 0)/2)
		}
		if len(column.Filters) > 0 && rest-gap >= keep {
			chosen, left = append(chosen, guarded{column, gap}), rest-gap
		}
	}
	if m.Key != nil && m.Columns() > 0 {
		take(*m.Key, 0)
	}
	if !gapped || m.KeyOnly {
		return chosen, left
	}
	// The chunks keep their wide gaps, and enough slack to spread over Spark's splits.
	keep := max(slack/2, (ceilDiv(int64(len(m.Groups)), maxBand)*int64(m.Columns())+1)*wideGap)
	if keep > slack {
		keep = slack - slack/narrowShare
	}
	for leaf := range m.Columns() {
		if !m.isKey(leaf) {
			take(leaf, keep)
		}
	}
	return chosen, left
}

// placeWithFilters puts the filters in the gap before the first chunk, which widens by as much. No engine
// merges reads across that place, and neither readahead nor a read of the file's tail reaches it.
func placeWithFilters(m *Manifest, filters []guarded, slack int64) (extents []extent) {
	chunks := place(m, slack)
	if len(filters) == 0 {
		return chunks
	}
	start := min(chunks[0].offset, int64(len(magic))+narrowGap)
	offset := start
	for _, column := range filters {
		for _, filter := range column.Filters {
			extents = append(extents, extent{offset, filter.Size(), filter.Group, m.FilterOf(column.Leaf)})
			offset += filter.Size()
		}
		offset += column.gap
	}
	for _, chunk := range chunks {
		chunk.offset += offset - start
		extents = append(extents, chunk)
	}
	return extents
}
