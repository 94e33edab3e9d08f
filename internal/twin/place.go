package twin

// layoutVersion is part of every tag. Whatever moves a byte of a twin changes it.
const layoutVersion = 2

const (
	magic = "PAR1"
	// DuckDB and Trino merge reads that are up to 1 MiB apart.
	wideGap = 9 << 17
	// The kernel reads up to 128 KiB ahead, and once more when that is consumed.
	narrowGap = 256 << 10
	// A band goes to one Spark task, so long bands would cost parallelism.
	maxBand = 4
	// Below this, reading unwanted columns is cheaper than reading around gaps.
	minGappedBytes = 1 << 20
	// Each offset in the footer is a varint that grows as chunks move.
	footerGrowthPerChunk = 32
)

// extent is where one chunk or filter lies.
type extent struct {
	offset, size  int64
	group, column int
}

func (e extent) end() int64 { return e.offset + e.size }

// Needs is the smallest declared size that holds the twin.
func (m *Manifest) Needs() int64 {
	footer := len(m.Footer) + footerGrowthPerChunk*len(m.Groups)*(m.Columns()+1)
	return int64(2*len(magic)+4+footer) + m.Bytes()
}

// place spreads slack evenly between the columns. When there is too little for
// a wide gap around every chunk, a band of consecutive groups keeps each
// column's chunks together; when there is still too little, columns share gaps.
func place(m *Manifest, slack int64) []extent {
	groups, columns := len(m.Groups), m.Columns()
	if m.Bytes() < minGappedBytes {
		slack = 0
	}
	band := 1
	runs := func() int64 { return int64((groups + band - 1) / band * columns) }
	for slack > 0 && band < min(maxBand, groups) && slack/(runs()+1) < wideGap {
		band++
	}
	runsPerGap := max(1, ceilDiv(runs(), max(1, slack/narrowGap-1)))
	gap := slack / (ceilDiv(runs(), runsPerGap) + 1)

	extents := make([]extent, 0, groups*columns)
	offset, run := int64(len(magic)), int64(0)
	for first := 0; first < groups; first += band {
		for column := range columns {
			if run%runsPerGap == 0 {
				offset += gap
			}
			run++
			for group := first; group < min(first+band, groups); group++ {
				size := m.Groups[group].Chunks[column].Size
				extents = append(extents, extent{offset, size, group, column})
				offset += size
			}
		}
	}
	return extents
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
