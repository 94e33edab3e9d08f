package colstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/tiers"
)

// Open gives an entry as a file of the declared size.
func (s *Store) Open(e *Entry, size int64) (*twin.File, error) {
	layout, err := e.layoutAt(size)
	if err != nil {
		return nil, err
	}
	s.opened(e)
	distant := func(column int) bool { return s.distant(e, column) }
	return s.withFilters(e, &twin.File{Layout: layout, Manifest: e.Manifest, Distant: distant, Chunks: func(ctx context.Context) twin.RangeReader {
		return func(group, column int, p []byte, offset int64) error {
			return s.ReadChunk(ctx, e, group, column, p, offset)
		}
	}}), nil
}

// Export writes what Open gives, without its gaps.
func (s *Store) Export(ctx context.Context, e *Entry, size int64, w io.Writer) error {
	file, err := s.Open(e, size)
	if err != nil {
		return err
	}
	return file.Export(ctx, w)
}

// Prefetch brings the start of a column or of its filters, given by its number, from a shared tier. Any other text does nothing.
func (s *Store) Prefetch(ctx context.Context, e *Entry, column string) error {
	number, err := strconv.Atoi(column)
	if err != nil || e == nil || e.Small || len(e.Manifest.Groups) == 0 || number >= 2*e.Manifest.Columns() {
		return nil
	}
	if leaf, ok := e.Manifest.Filtered(number); ok {
		if number = leaf; s.prefetchFilters(ctx, e, leaf) {
			return nil
		}
	}
	if len(s.shared) > 0 && !s.local.Has(e.fileOf(0, number).name) {
		select {
		case <-s.download(e, 0, number).done:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Examine gives the entry if it is cached or small enough to make on the spot, and
// otherwise nil and the failure of the last attempt, if there was one.
func (s *Store) Examine(ctx context.Context, spec Spec) (*Entry, error) {
	if spec.Small {
		return s.Load(ctx, spec)
	}
	e, err := s.Find(ctx, spec)
	if failure, failed := s.failures.Get(spec.Name); e == nil && err == nil && failed {
		return nil, failure
	}
	return e, err
}

// Explain fills in an entry's counts, and the tiers that hold each of its chunks, which have these names.
func (s *Store) Explain(ctx context.Context, e *Entry, names []string, out *report.Explanation) {
	m := e.Manifest
	out.Rows, out.NulledValues, out.SkippedRows = m.Rows(), m.NulledValues, m.SkippedRows
	if out.Notes = append(out.Notes, m.Notes()...); e.Small {
		out.Notes = append(out.Notes, "It is under --min-file-size, so it has no column files and is kept as one file on the local disks.")
		return
	}
	located, err := s.locate(ctx, e)
	if err == nil && len(located) > len(names) {
		err = errors.New("the cached columns are not the table's")
	}
	if err != nil {
		out.Notes = append(out.Notes, "The list of tiers is incomplete: "+err.Error())
	}
	for column, tiers := range located[:min(len(located), len(names))] {
		out.Files = append(out.Files, report.Cached{
			Column: names[column], Bytes: m.ColumnBytes(column, 0, len(m.Groups)), Tiers: append([]string{}, tiers...),
		})
	}
}

// WatchTiers reports each outage of a shared tier once. Reads take it for a miss, so nothing else would.
func (s *Store) WatchTiers(note func(path string, err error) error) {
	for _, shared := range s.shared {
		tiers.Watch(shared.Tier, func(cause error) {
			if cause != nil {
				_ = note(shared.Location, fmt.Errorf("the %s cache is skipped until it answers: %w", shared.Name, cause))
			} else {
				s.log.Info("the "+shared.Name+" cache answers again", "path", shared.Location)
			}
		})
	}
}
