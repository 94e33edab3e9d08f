package pages

import (
	"bytes"
	"slices"
)

// Bare is an ended chunk that owns its bytes. Whether it is compressed may still depend on the rest of its row group.
type Bare struct{ column *Column }

// FinishBare ends a chunk that is made apart from the others of its row group.
func (c *Column) FinishBare(buf []byte) Bare {
	if c.endChunk(buf); c.shrinksMuch() {
		c.compressBare()
	}
	kept := &Column{chunk: c.chunk, bare: slices.Clone(c.bare), saving: c.saving, progress: c.progress}
	kept.chunk.Bytes = bytes.Clone(c.chunk.Bytes)
	kept.chunk.min, kept.chunk.max = c.bounds.encode(c.physical)
	return Bare{kept}
}

// Settle is FinishGroup for such chunks.
func Settle(group []Bare) []Chunk {
	var scratch Scratch
	columns, chunks := make([]*Column, len(group)), make([]Chunk, len(group))
	for i, bare := range group {
		columns[i], bare.column.scratch = bare.column, &scratch
	}
	compressWorthwhile(columns)
	for i, c := range columns {
		c.chunk.size = int64(len(c.chunk.Bytes))
		chunks[i] = c.chunk
	}
	return chunks
}
