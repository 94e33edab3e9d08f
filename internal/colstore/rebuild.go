package colstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/colcache/colcache/tiers"
	"github.com/colcache/colcache/uploader"
)

var errEnough = errors.New("enough row groups were rebuilt")

// rebuild makes one chunk again from the source, and keeps the rest of its row group too.
func (s *Store) rebuild(ctx context.Context, e *Entry, group, column int) ([]byte, error) {
	if e.Sequential {
		e.sequential.Lock()
		defer e.sequential.Unlock()
	}
	// A rebuild that ended while this reader asked the tiers may have made it.
	if data, ok := s.chunks.Get(chunkKey{e.Name, group, column}); ok {
		return data, nil
	}
	if e.Sequential {
		if data := s.readLocal(ctx, e, group, column); data != nil {
			return data, nil
		}
	}
	chunks, err := s.rebuilt.Do(ctx, chunkKey{entry: e.Name, group: group}, func(context.Context) ([][]byte, error) {
		return s.rebuildGroup(s.ctx, e, group)
	})
	if err != nil {
		return nil, err
	}
	// This chunk's column file may be present but damaged; a piece is read before it.
	if file := e.fileOf(group, column); !e.Small && s.local.Has(file.name) {
		s.keepPiece(ctx, e, group, column, chunks[column])
	}
	return chunks[column], nil
}

func (s *Store) rebuildGroup(ctx context.Context, e *Entry, wanted int) ([][]byte, error) {
	if !e.Small {
		if err := s.rebuilds.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.rebuilds.Release(1)
	}
	var result [][]byte
	budget := s.local.Limit() / 4
	err := e.Maker.Rebuild(ctx, e.Manifest, wanted, func(group int, chunks [][]byte) error {
		if err := checkRebuilt(e, group, chunks); err != nil {
			return err
		}
		// A pass from the start keeps what it passes, if there is room for the whole entry.
		if group < wanted && e.Manifest.Bytes() > budget {
			return nil
		}
		s.counts.rebuilt.Add(1)
		if group == wanted {
			result = cloneAll(chunks)
			s.remember(e, group, result)
		} else if e.Small {
			s.remember(e, group, cloneAll(chunks))
		}
		if !e.Small {
			budget -= s.keepGroup(ctx, e, group, chunks)
		}
		if result != nil && budget < 0 {
			return errEnough
		}
		return nil
	})
	if result == nil {
		return nil, fmt.Errorf("rebuilding row group %d: %w", wanted, errors.Join(err, errIf(err == nil, "the source ends before it")))
	}
	return result, nil
}

func errIf(condition bool, message string) error {
	if condition {
		return errors.New(message)
	}
	return nil
}

func checkRebuilt(e *Entry, group int, chunks [][]byte) error {
	same := group < len(e.Manifest.Groups) && len(chunks) == e.Manifest.Columns()
	for column := 0; same && column < len(chunks); column++ {
		same = e.Manifest.Holds(group, column, chunks[column])
	}
	if !same {
		return errors.New("it differs from the manifest")
	}
	return nil
}

// keepGroup stores the chunks whose column files the local disks lack, and returns their size.
func (s *Store) keepGroup(ctx context.Context, e *Entry, group int, chunks [][]byte) (size int64) {
	for column, data := range chunks {
		if file := e.fileOf(group, column); !s.local.Has(file.name) {
			s.keepPiece(ctx, e, group, column, data)
			s.joinPieces(ctx, e, file)
			size += int64(len(data))
		}
	}
	return size
}

func (s *Store) keepPiece(ctx context.Context, e *Entry, group, column int, data []byte) {
	if err := tiers.WriteFile(ctx, s.local.Disks, e.pieceOf(group, column).name, data); err != nil {
		s.log.Debug("a rebuilt chunk was not cached", "error", err)
	}
}

// joinPieces turns a full set of rebuilt chunks back into their column file, and shares it again.
func (s *Store) joinPieces(ctx context.Context, e *Entry, file columnFile) {
	var pieces []string
	for group := file.first; group <= file.last; group++ {
		piece := e.pieceOf(group, file.column).name
		if !s.local.Has(piece) {
			return
		}
		pieces = append(pieces, piece)
	}
	if len(pieces) > 1 {
		err := s.assemble(e, file, func(group int) ([]byte, error) {
			data := s.readLocal(ctx, e, group, file.column)
			return data, errIf(data == nil, "a rebuilt chunk is gone")
		})
		if err != nil {
			return
		}
		s.discard(ctx, s.local.Disks, pieces...)
	}
	for _, tier := range s.shared {
		tier.Uploader.Enqueue(uploader.Job{Files: []string{file.name}})
	}
}

// assemble writes a column file to the local disks, chunk by chunk.
func (s *Store) assemble(e *Entry, file columnFile, chunk func(group int) ([]byte, error)) error {
	staged, err := s.local.Stage(file.name)
	if err != nil {
		return err
	}
	defer staged.Abort()
	for group := file.first; group <= file.last; group++ {
		data, err := chunk(group)
		if err != nil {
			return err
		}
		if _, err := staged.WriteAt(data, e.offsetIn(file, group)); err != nil {
			return err
		}
	}
	return staged.Commit()
}
