package lake

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/datafile"
)

// Stream reads an object from its start.
func Stream(ctx context.Context, files Files, object objstore.Object) *bufio.Reader {
	const bufferBytes = 64 << 10
	return bufio.NewReaderSize(io.NewSectionReader(files.Open(ctx, object), 0, object.Size), int(min(object.Size, bufferBytes)))
}

// ScanKey scans the data file at key, in whichever format it is. Its errors name the key.
func ScanKey(ctx context.Context, files Files, key string, fields []Field, constants map[string]scalar.Scalar) Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		object, err := files.Stat(ctx, key)
		if err != nil {
			yield(nil, err)
			return
		}
		content := files.Open(ctx, object)
		format, err := datafile.FormatOf(key, content)
		if err != nil {
			yield(nil, fmt.Errorf("%s: %w", key, err))
			return
		}
		for batch, err := range format.Scan(ctx, content, object.Size, fields, constants) {
			if err != nil {
				err = fmt.Errorf("%s: %w", key, err)
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// LiveRows yields a slice's rows, less the deleted ones, in the snapshot's fields.
func LiveRows(ctx context.Context, files Files, fields []Field, slice Slice) Batches {
	if slice.Merged != nil {
		return slice.Merged(ctx)
	}
	rows := ScanKey(ctx, files, slice.DataKey, fields, slice.Constants)
	if slice.Deleted == nil {
		return rows
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		deleted, err := slice.Deleted(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		Without(ctx, rows, deleted)(yield)
	}
}

// Without leaves out the rows at some positions, which may be nil.
func Without(ctx context.Context, rows Batches, deleted Positions) Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var next uint64
		for batch, err := range rows {
			if err == nil {
				first := next
				next += uint64(batch.NumRows())
				batch, err = Filter(ctx, batch, func(row int) bool { return deleted == nil || !deleted.Contains(first+uint64(row)) })
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if batch.NumRows() > 0 && !yield(batch, nil) {
				return
			}
		}
	}
}

// Filter gives the rows of batch that keep accepts. It asks once for each row, in order.
func Filter(ctx context.Context, batch arrow.RecordBatch, keep func(row int) bool) (arrow.RecordBatch, error) {
	builder := array.NewInt32Builder(memory.DefaultAllocator)
	builder.Reserve(int(batch.NumRows()))
	for row := range int(batch.NumRows()) {
		if keep(row) {
			builder.UnsafeAppend(int32(row))
		}
	}
	kept := builder.NewInt32Array()
	switch int64(kept.Len()) {
	case batch.NumRows():
		return batch, nil
	case 0:
		return batch.NewSlice(0, 0), nil
	}
	return datafile.OnWorker(ctx, func() (arrow.RecordBatch, error) { return takeRows(ctx, batch, kept) })
}

func takeRows(ctx context.Context, batch arrow.RecordBatch, kept *array.Int32) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		var err error
		if columns[i], err = take(ctx, column, kept); err != nil {
			return nil, fmt.Errorf("column %q: %w", batch.ColumnName(i), err)
		}
	}
	return array.NewRecordBatch(batch.Schema(), columns, int64(kept.Len())), nil
}

func take(ctx context.Context, column arrow.Array, kept *array.Int32) (arrow.Array, error) {
	if _, nested := column.DataType().(arrow.NestedType); !nested {
		return compute.TakeArray(ctx, column, kept)
	}
	// The kernels do not cover every nested type, so these are joined from runs of rows.
	var runs []arrow.Array
	for rows := kept.Int32Values(); len(rows) > 0; {
		length := 1
		for length < len(rows) && rows[length] == rows[length-1]+1 {
			length++
		}
		runs = append(runs, array.NewSlice(column, int64(rows[0]), int64(rows[0])+int64(length)))
		rows = rows[length:]
	}
	return array.Concatenate(runs, memory.DefaultAllocator)
}
