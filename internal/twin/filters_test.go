package twin

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// filteredColumns counts the columns that have filters, and expects those to hold every value.
func (s sample) filteredColumns(t *testing.T, layout *Layout) (count int) {
	t.Helper()
	reader := must(file.NewParquetReader(bytes.NewReader(s.render(layout))))
	for group, columns := range s.values {
		filters := must(reader.GetBloomFilterReader().RowGroup(group))
		for column, values := range columns {
			filter := metadata.TypedBloomFilter[int64]{BloomFilter: must(filters.GetColumnBloomFilter(column))}
			if filter.BloomFilter == nil {
				continue
			}
			count++
			for _, value := range values {
				if !filter.Check(value) {
					t.Fatalf("the filter of group %d, column %d lacks %d", group, column, value)
				}
			}
		}
	}
	return count / len(s.values)
}

func TestFiltersAreDeclaredAsFarAsThereIsRoom(t *testing.T) {
	s := newSample(t, 5, 6, 5000)
	for _, c := range []struct {
		slack int64
		key   *int
		want  int
	}{{0, nil, 0}, {1 << 20, nil, 0}, {5 << 20, nil, 2}, {20 << 20, nil, 6}, {0, new(3), 0}, {100 << 10, new(3), 1}, {20 << 20, new(3), 6}} {
		s.manifest.Key = c.key
		if got := s.filteredColumns(t, must(NewLayout(s.manifest, s.manifest.Needs()+c.slack))); got != c.want {
			t.Errorf("%d columns have filters with %+v", got, c)
		}
	}
	if got := s.filteredColumns(t, must(CompactLayout(s.manifest))); got != 0 {
		t.Errorf("an export has filters on %d columns", got)
	}
}

func TestFiltersLieOutOfOtherReadsWay(t *testing.T) {
	m := newSample(t, 2, 3, 70_000).manifest
	for slack := int64(3 << 20); slack < 40<<20; slack += 300 << 10 {
		extents, without := must(NewLayout(m, m.Needs()+slack)).extents, place(m, slack)
		last, chunksBegan := extent{size: int64(len(magic)), column: -1}, false
		for _, e := range extents {
			_, filter := m.Filtered(e.column)
			gap, least := e.offset-last.end(), int64(0)
			if _, afterFilter := m.Filtered(last.column); afterFilter {
				least = 3 * last.size
			} else if filter {
				least = narrowGap
			} else if without[0].offset >= wideGap {
				least = wideGap
			}
			if e.column != last.column && gap < least || filter && chunksBegan {
				t.Fatalf("slack %d: %d bytes lie between %+v and %+v", slack, gap, last, e)
			}
			last, chunksBegan = e, !filter
		}
	}
}
