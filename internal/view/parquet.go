package view

import (
	"context"
	"io"

	"github.com/colcache/colcache/internal/objstore"
	"github.com/colcache/colcache/internal/parquetcache"
	"github.com/colcache/colcache/internal/table"
)

const parquetSiblingsAhead = 2

// byChunk reports whether a source is cached by column chunk. A small one costs less as one request.
func (v *View) byChunk(object objstore.Object) bool {
	return table.IsParquet(object.Key) && !v.isSmall(object) && object.Size > 0
}

func (v *View) openParquet(ctx context.Context, object objstore.Object) (File, error) {
	var onColumn func(string)
	if v.scanning(object) {
		onColumn = func(column string) { v.prefetchColumn(object, column) }
	}
	file, err := v.parquet.Open(ctx, object, onColumn)
	if err != nil {
		return nil, v.readError(object.Key, err)
	}
	return &parquetFile{gapless: gapless(object.Size), view: v, key: object.Key, file: file}, nil
}

// prefetchColumn fetches the footers of the next files, and the start of a column that the scan uses.
func (v *View) prefetchColumn(opened objstore.Object, column string) {
	v.smallSiblings.add("column after "+opened.Key+column, func(ctx context.Context) {
		ahead := 0
		for _, object := range v.sourcesAfter(ctx, opened) {
			if !v.byChunk(object) || table.NameShape(object.Key) != table.NameShape(opened.Key) {
				continue
			}
			v.smallSiblings.add("column of "+object.Key+column, func(ctx context.Context) {
				// A reader that wants this file meets any error itself.
				if file, err := v.parquet.Open(ctx, object, nil); err == nil {
					file.Prefetch(column)
				}
			})
			if ahead++; ahead == parquetSiblingsAhead {
				return
			}
		}
	})
}

func (v *View) warmParquet(ctx context.Context, object objstore.Object) error {
	if !v.byChunk(object) {
		return v.copySource(ctx, io.Discard, object)
	}
	file, err := v.parquet.Open(ctx, object, nil)
	if err != nil {
		return err
	}
	return file.Warm(ctx)
}

type parquetFile struct {
	gapless
	view *View
	key  string
	file *parquetcache.File
}

func (f *parquetFile) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(ctx, p, offset)
	return n, f.view.readError(f.key, err)
}

// WantsExactReads marks a file whose columns are adjacent, so that readahead would fetch unwanted ones.
func (f *parquetFile) WantsExactReads() {}

func (f *parquetFile) Close() {}
