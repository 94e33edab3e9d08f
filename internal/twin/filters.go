package twin

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/colcache/colcache/internal/twin/bloom"
)

// Where gaps are too narrow anyway, filters may take this share of them.
const narrowShare = 8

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

// chooseFilters takes the key, and then columns from the left while there is room. It gives the slack that they leave.
func chooseFilters(m *Manifest, footer *metadata.FileMetaData, slack int64) (chosen []bloom.Column, left int64) {
	left = slack
	take := func(leaf int, guard, keep int64) {
		column := bloom.Plan(footer, leaf, m.isKey(leaf))
		if cost := column.Size() + footerGrowthPerChunk*int64(len(column.Filters)) + guard; len(column.Filters) > 0 && left-cost >= keep {
			chosen, left = append(chosen, column), left-cost
		}
	}
	if m.Key != nil && m.Columns() > 0 {
		take(*m.Key, 0, 0)
	}
	if m.Bytes() < minGappedBytes || m.KeyOnly {
		return chosen, left
	}
	// The chunks keep their wide gaps, and enough slack to spread over Spark's splits.
	keep := max(slack/2, (ceilDiv(int64(len(m.Groups)), maxBand)*int64(m.Columns())+1)*wideGap)
	if keep > slack {
		keep = slack - slack/narrowShare
	}
	for leaf := range m.Columns() {
		if !m.isKey(leaf) {
			take(leaf, narrowGap, keep)
		}
	}
	return chosen, left
}

// placeWithFilters puts the filters before all chunks, a gap before each column's. No engine merges
// reads across that place, and neither readahead nor a read of the file's tail reaches it.
func placeWithFilters(m *Manifest, filters []bloom.Column, slack int64) []extent {
	var extents []extent
	shift := int64(0)
	for _, column := range filters {
		if !m.isKey(column.Leaf) {
			shift += narrowGap
		} else if guard := min(narrowGap, slack/2); m.Bytes() >= minGappedBytes {
			shift, slack = shift+guard, slack-guard
		}
		for _, filter := range column.Filters {
			extents = append(extents, extent{int64(len(magic)) + shift, filter.Size(), filter.Group, m.FilterOf(column.Leaf)})
			shift += filter.Size()
		}
	}
	chunks := place(m, slack)
	for i := range chunks {
		chunks[i].offset += shift
	}
	return slices.Concat(extents, chunks)
}
