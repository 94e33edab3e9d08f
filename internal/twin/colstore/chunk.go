package colstore

import (
	"context"
	"io"

	"github.com/colcache/colcache/tiers"
)

// largeChunk is where making room for a chunk in memory costs more than opening its file again.
const largeChunk = 64 << 10

// ReadChunk fills p from offset bytes into a chunk. Memory keeps chunks for readers that take them
// in pieces, so a large one that is read whole goes from the local disks straight to its reader.
func (s *Store) ReadChunk(ctx context.Context, e *Entry, group, column int, p []byte, offset int64) error {
	if !e.Small && len(p) >= largeChunk && int64(len(p)) == e.Manifest.Groups[group].Chunks[column].Size {
		if _, held := s.chunks.Get(chunkKey{e.Name, group, column}); !held && s.readWhole(ctx, e, group, column, p) {
			return nil
		}
	}
	chunk, err := s.Chunk(ctx, e, group, column)
	if err == nil {
		copy(p, chunk[offset:])
	}
	return err
}

// readWhole leaves it to Chunk to report and mend whatever is wrong.
func (s *Store) readWhole(ctx context.Context, e *Entry, group, column int, p []byte) bool {
	file := e.fileOf(group, column)
	body, err := s.local.Open(ctx, file.name, e.offsetIn(file, group), int64(len(p)))
	if err != nil {
		return false
	}
	defer func() { _ = body.Close() }()
	// Not tiers.Fill: p is the reader's, and a hung disk could write to it later.
	if _, err := io.ReadFull(body, p); err != nil || !e.Manifest.Holds(group, column, p) {
		return false
	}
	s.noteRead(e, group, column)
	s.local.hit(p)
	s.counts.hits.Add(1)
	return true
}

// Chunk gives one chunk's bytes, checked against the manifest. They must not be changed.
func (s *Store) Chunk(ctx context.Context, e *Entry, group, column int) ([]byte, error) {
	key := chunkKey{e.Name, group, column}
	if data, ok := s.chunks.Get(key); ok {
		s.counts.hits.Add(1)
		return data, nil
	}
	if !e.Small {
		s.noteRead(e, group, column)
	}
	return s.loadChunk(ctx, e, group, column)
}

func (s *Store) noteRead(e *Entry, group, column int) {
	if file := e.fileOf(group, column); s.markRead(e, file.name) {
		s.fetchAcross(e, file, group)
	}
}

func (s *Store) loadChunk(ctx context.Context, e *Entry, group, column int) ([]byte, error) {
	key := chunkKey{e.Name, group, column}
	return s.fetches.Do(ctx, key, func(context.Context) ([]byte, error) {
		data, err := s.fetch(s.ctx, e, group, column)
		if err == nil {
			s.chunks.Add(key, data)
		}
		return data, err
	})
}

// fetch goes outward: the local disks, the shared tiers, the source.
func (s *Store) fetch(ctx context.Context, e *Entry, group, column int) ([]byte, error) {
	data := s.readLocal(ctx, e, group, column)
	if data == nil {
		data = s.fetchAlone(ctx, e, group, column)
	}
	if data == nil && !e.Small && len(s.shared) > 0 {
		data = s.download(e, group, column).chunk(ctx, group)
	}
	if data != nil {
		s.counts.hits.Add(1)
		return data, nil
	}
	s.counts.misses.Add(1)
	return s.rebuild(ctx, e, group, column)
}

// readLocal gives nil on a miss. A damaged column file stays, since its other chunks are still good.
func (s *Store) readLocal(ctx context.Context, e *Entry, group, column int) []byte {
	if e.Small {
		return s.readSmall(ctx, e, group, column)
	}
	file := e.pieceOf(group, column)
	if !s.local.Has(file.name) {
		file = e.fileOf(group, column)
	}
	chunks, err := s.readChunks(ctx, e, s.local.Disks, &s.local.tierCounts, file, group, group)
	if err != nil {
		return nil
	}
	if chunks[0] == nil && file != e.fileOf(group, column) {
		s.discard(ctx, s.local.Disks, file.name) // a damaged piece would hide its column file
	}
	return chunks[0]
}

// readChunks reads the groups first to last of a column file in one request. Damaged chunks are nil.
func (s *Store) readChunks(ctx context.Context, e *Entry, tier tiers.Tier, counts *tierCounts, file columnFile, first, last int) ([][]byte, error) {
	start := e.offsetIn(file, first)
	body, err := tier.Open(ctx, file.name, start, e.offsetIn(file, last+1)-start)
	if err != nil {
		s.noteMiss(file.name, err)
		return nil, err
	}
	defer func() { _ = body.Close() }()
	chunks := make([][]byte, last-first+1)
	for i := range chunks {
		data, err := readChunk(body, e, first+i, file.column)
		if err != nil {
			s.noteMiss(file.name, err)
			return nil, err
		}
		if data == nil {
			s.noteCorrupt(file.name, counts)
			continue
		}
		counts.hit(data)
		chunks[i] = data
	}
	return chunks, nil
}

// readChunk gives nil for a chunk that is damaged.
func readChunk(body io.Reader, e *Entry, group, column int) ([]byte, error) {
	data, err := readUpTo(body, e.Manifest.Groups[group].Chunks[column].Size)
	if err != nil || !e.Manifest.Holds(group, column, data) {
		return nil, err
	}
	return data, nil
}

func readUpTo(body io.Reader, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := tiers.Fill(body, data)
	if err = unlessShort(err); err != nil {
		return nil, err
	}
	return data[:n], nil
}

func (s *Store) remember(e *Entry, group int, chunks [][]byte) {
	for column, data := range chunks {
		s.chunks.Add(chunkKey{e.Name, group, column}, data)
	}
}
