package laketwin

import (
	"io"
	"sort"

	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/twin"
)

// Lent is a twin whose chunks are its data file's own, under a new footer. It is safe for concurrent use.
type Lent struct {
	// Manifest has no checksums: the cache of the data file has its own.
	Manifest *twin.Manifest
	Layout   *twin.Layout

	data   objstore.Object
	pieces [][]piece // by group and leaf
}

// piece is a chunk, as the spans that it is made of.
type piece []span

// span is bytes at start in the data file, or ones that were made.
type span struct {
	start, length int64
	made          []byte
	end           int64 // within its piece
}

func madeSpan(made []byte) span { return span{length: int64(len(made)), made: made} }

func (p piece) size() int64 {
	if len(p) == 0 {
		return 0
	}
	return p[len(p)-1].end
}

func (p piece) with(next span) piece {
	next.end = p.size() + next.length
	return append(p, next)
}

func (p piece) readAt(data io.ReaderAt, out []byte, offset int64) error {
	for i := sort.Search(len(p), func(i int) bool { return p[i].end > offset }); len(out) > 0; i++ {
		skip, part := p[i].length-(p[i].end-offset), out[:min(int64(len(out)), p[i].end-offset)]
		if p[i].made != nil {
			copy(part, p[i].made[skip:])
		} else if _, err := io.ReadFull(io.NewSectionReader(data, p[i].start+skip, int64(len(part))), part); err != nil {
			return err
		}
		out, offset = out[len(part):], p[i].end
	}
	return nil
}

// Weight is about the memory that it holds.
func (l *Lent) Weight() int64 {
	const perSpan = 100
	weight := int64(2 * len(l.Manifest.Footer))
	for _, pieces := range l.pieces {
		for _, piece := range pieces {
			for _, span := range piece {
				weight += perSpan + int64(len(span.made))
			}
		}
	}
	return weight
}

// Ranges reads the twin's chunks; data reads the data file.
func (l *Lent) Ranges(data io.ReaderAt) twin.RangeReader {
	return func(group, column int, p []byte, offset int64) error {
		return l.pieces[group][column].readAt(data, p, offset)
	}
}
