// Package tiers stores cache files: on local disks, in a cluster cache and in
// an S3 cache. It knows nothing of what the files hold. Any file may vanish or
// rot at any moment, so callers check what they read.
package tiers

import (
	"context"
	"io"
	"iter"
	"time"
)

// Info describes one stored file. Names are slash-separated and relative.
type Info struct {
	Name     string
	Size     int64
	Modified time.Time
}

// Tier is a flat store of whole files. A missing file is fs.ErrNotExist.
type Tier interface {
	// Open reads length bytes at offset, or to the end when length is negative.
	// A range that passes the end of the file is read short.
	Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// Put publishes a file atomically, replacing any other of that name.
	Put(ctx context.Context, name string, body io.ReaderAt, size int64) error
	// Create is Put that fails with fs.ErrExist when the name is taken. On a
	// store without conditional writes two racing callers may both succeed.
	Create(ctx context.Context, name string, body []byte) error
	// List yields every file below dir, which ends in "/", in any order.
	List(ctx context.Context, dir string) iter.Seq2[Info, error]
	// Delete counts a missing file as deleted and reports every file that stayed.
	Delete(ctx context.Context, names []string) error
}
