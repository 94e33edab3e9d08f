package colstore

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/tiers"
)

const mostRanges = 8

// readShared is readChunks, but takes one large chunk over several connections.
func (s *Store) readShared(ctx context.Context, e *Entry, tier *sharedTier, file columnFile, first, last int) ([][]byte, error) {
	size := e.Manifest.ColumnBytes(file.column, first, last+1)
	count := min(size/runBytes, mostRanges)
	if first < last || count < 2 {
		return s.readChunks(ctx, e, tier.Tier, &tier.tierCounts, file, first, last)
	}
	var reads errgroup.Group
	data, start := make([]byte, size), e.offsetIn(file, first)
	for i := range count {
		reads.Go(func() error {
			from, to := size*i/count, size*(i+1)/count
			body, err := tier.Tier.Open(ctx, file.name, start+from, to-from)
			if err != nil {
				return err
			}
			defer func() { _ = body.Close() }()
			_, err = io.ReadFull(body, data[from:to])
			return unlessShort(err)
		})
	}
	if err := reads.Wait(); err != nil {
		s.noteMiss(file.name, err)
		return nil, err
	}
	if !e.Manifest.Holds(first, file.column, data) {
		s.noteCorrupt(file.name, &tier.tierCounts)
		return [][]byte{nil}, nil
	}
	tier.hit(data)
	return [][]byte{data}, nil
}

// unlessShort leaves a short file to its checksum, which finds it damaged. A lost connection, which may also end in an EOF, is no damage.
func unlessShort(err error) error {
	if !errors.Is(err, tiers.ErrDown) && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return nil
	}
	return err
}
