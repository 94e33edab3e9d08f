package twin

import (
	"context"
	"io"
)

const exportBuffer = 1 << 20

// File is an open twin. It is safe for concurrent use.
type File struct {
	*Layout
	Manifest *Manifest
	// Chunks reads its chunks and filters for one caller.
	Chunks func(context.Context) RangeReader
	// Distant, unless nil, reports whether a column is on its way from a shared tier, or for -1 the footer.
	Distant func(column int) bool
}

// ReadAt fills p, and is short only at the end of the file. It asks only for the chunks that p covers.
func (f *File) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	return f.ReadRanges(p, offset, f.Chunks(ctx))
}

// WantsExactReads is false, since gaps keep readahead off other columns.
func (f *File) WantsExactReads() bool { return false }

// Close does nothing.
func (f *File) Close() {}

// Export writes the same Parquet file without gaps or filters.
func (f *File) Export(ctx context.Context, w io.Writer) error {
	layout, err := CompactLayout(f.Manifest)
	buffer := make([]byte, exportBuffer)
	for offset := int64(0); err == nil && offset < layout.Size(); offset += exportBuffer {
		var n int
		if n, err = layout.ReadRanges(buffer, offset, f.Chunks(ctx)); err == nil {
			_, err = w.Write(buffer[:n])
		}
	}
	return err
}
