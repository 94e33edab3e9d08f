package twin

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sink receives the row groups in order, each as one chunk for every leaf column.
// The slices are valid only during the call.
type Sink func(group int, chunks [][]byte) error

// Group is one row group.
type Group struct {
	Rows int64 `json:"rows"`
	// Start and End bound the group's records in the decompressed, UTF-8 text.
	Start  int64   `json:"start"`
	End    int64   `json:"end"`
	Chunks []Chunk `json:"chunks"` // one for each leaf column
	// Restart is there for all the groups of a compressed source, or for none.
	Restart *Restart `json:"restart,omitempty"`
}

// Restart lets a group's text be unpacked without what precedes it.
type Restart struct {
	// Start and End bound the bytes of the source, which give the text from the offset Text on.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	Text  int64 `json:"text"`
	// State is the decoder's at Start.
	State []byte `json:"state,omitempty"`
}

// SourceRange is where the group lies in a source that can be read from the middle.
func (g Group) SourceRange() (offset, length int64) {
	if g.Restart != nil {
		return g.Restart.Start, g.Restart.End - g.Restart.Start
	}
	return g.Start, g.End - g.Start
}

// Restartable reports whether the groups have restart points.
func (m *Manifest) Restartable() bool { return len(m.Groups) > 0 && m.Groups[0].Restart != nil }

// RestartBytes is the size of all restart points.
func (m *Manifest) RestartBytes() (size int) {
	for _, group := range m.Groups {
		if group.Restart != nil {
			size += len(group.Restart.State)
		}
	}
	return size
}

// Chunk is one Parquet column chunk.
type Chunk struct {
	Size     int64  `json:"size"`
	Checksum uint32 `json:"crc"` // CRC-32C
}

// ChunkOf describes these bytes.
func ChunkOf(data []byte) Chunk {
	return Chunk{Size: int64(len(data)), Checksum: crc32.Checksum(data, castagnoli)}
}
