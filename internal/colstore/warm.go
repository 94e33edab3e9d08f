package colstore

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/uploader"
)

const parallelRestores = 8

// Warm returns when the entry is in every tier. One that is too large for the
// local disks passes through them, a segment at a time, to the shared tiers.
func (s *Store) Warm(ctx context.Context, e *Entry) error {
	if e.Small {
		return nil
	}
	holders, err := s.holders(ctx, e)
	if err != nil {
		return err
	}
	fitsLocally := e.Manifest.Bytes() <= s.local.Limit()/2
	for _, first := range e.Manifest.Segments {
		var unshared []string
		restores, restoreCtx := errgroup.WithContext(ctx)
		restores.SetLimit(parallelRestores)
		for _, file := range e.filesAt(first) {
			lacking := slices.ContainsFunc(s.shared, func(tier *sharedTier) bool {
				return !slices.Contains(holders[file.name], tier.Name)
			})
			if lacking {
				unshared = append(unshared, file.name)
			}
			if lacking || fitsLocally {
				restores.Go(func() error { return s.restore(restoreCtx, e, file) })
			}
		}
		if err := restores.Wait(); err != nil {
			return err
		}
		if len(unshared) > 0 {
			if err := s.upload(ctx, uploader.Job{Files: unshared}); err != nil {
				return err
			}
		}
	}
	if !s.local.Has(e.Name.Manifest()) {
		if err := s.writeManifest(ctx, e.Spec, e.Manifest); err != nil {
			return fmt.Errorf("local cache: %w", err)
		}
	}
	return s.upload(ctx, uploader.Job{Manifest: e.Name.Manifest()})
}

func (s *Store) upload(ctx context.Context, job uploader.Job) error {
	var uploads errgroup.Group
	for _, tier := range s.shared {
		uploads.Go(func() error {
			if err := tier.Uploader.Upload(ctx, job); err != nil {
				return fmt.Errorf("%s cache: %w", tier.Name, err)
			}
			return nil
		})
	}
	return uploads.Wait()
}

// restore brings a column file to the local disks.
func (s *Store) restore(ctx context.Context, e *Entry, file columnFile) error {
	if !s.local.Has(file.name) && len(s.shared) > 0 {
		select {
		case <-s.download(e, file.first, file.column).done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if s.local.Has(file.name) {
		return nil
	}
	return s.assemble(e, file, func(group int) ([]byte, error) { return s.Chunk(ctx, e, group, file.column) })
}

// holders names, for each of the entry's files, the tiers that have it.
func (s *Store) holders(ctx context.Context, e *Entry) (map[string][]string, error) {
	holders := map[string][]string{}
	var failure error
	for _, tier := range s.everyTier() {
		sizes, err := listSizes(ctx, tier, e.Name.Dir())
		if err != nil {
			failure = fmt.Errorf("%s cache: %w", tier.name, err)
		}
		for name := range sizes {
			holders[name] = append(holders[name], tier.name)
		}
	}
	return holders, failure
}

// Locate names, for each leaf column, the tiers that hold all of it. With an error, a tier was left out.
func (s *Store) Locate(ctx context.Context, e *Entry) ([][]string, error) {
	located := make([][]string, e.Manifest.Columns())
	if e.Small {
		return located, nil
	}
	holders, err := s.holders(ctx, e)
	for column := range located {
		located[column] = slices.Clone(holders[e.fileOf(0, column).name])
		for _, first := range e.Manifest.Segments[1:] {
			located[column] = slices.DeleteFunc(located[column], func(tier string) bool {
				return !slices.Contains(holders[e.fileOf(first, column).name], tier)
			})
		}
	}
	return located, err
}
