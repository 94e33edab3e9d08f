package iceberg

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/iceberg-go"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/opentable"
)

// keysAtOnce bounds the memory of equality deletes. More of them take more passes over the data file's keys.
const keysAtOnce = 16 << 20

func (t *icebergTable) deletedRows(ctx context.Context, data *contentFile, deletes []*contentFile, keyColumns map[int]lake.Field, shared *sharedPositions) (lake.Positions, error) {
	deleted := deletedRows{roaring64.New(), shared}
	byKey := map[string][]*contentFile{}
	for _, file := range deletes {
		switch {
		case file.content == iceberg.EntryContentEqDeletes:
			ids := fmt.Sprint(file.equalityIDs)
			byKey[ids] = append(byKey[ids], file)
		case file.length > 0:
			vector, err := opentable.ReadVector(ctx, t.files, file.key, file.offset, file.length, file.rows)
			if err != nil {
				return nil, err
			}
			deleted.Or(vector)
		default:
			if err := t.addPositions(ctx, deleted, data, file); err != nil {
				return nil, err
			}
		}
	}
	for _, files := range byKey {
		var fields []lake.Field
		for i, id := range files[0].equalityIDs {
			field := keyColumns[id]
			field.Name += "#" + strconv.Itoa(i) // two keys may lie in one struct
			fields = append(fields, field)
		}
		if err := t.addMatches(ctx, deleted.Bitmap, data, files, fields); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

// scan visits a file's batches, and checks that it has as many rows as its manifest says.
func (t *icebergTable) scan(ctx context.Context, file *contentFile, fields []lake.Field, constants map[string]scalar.Scalar, visit func(arrow.RecordBatch) error) error {
	var rows int64
	for batch, err := range lake.ScanKey(ctx, t.files, file.key, fields, constants) {
		if err != nil {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
		rows += batch.NumRows()
	}
	if rows != file.rows {
		return fmt.Errorf("%s has %d rows where its manifest records %d", file.key, rows, file.rows)
	}
	return nil
}

// addMatches adds the rows whose fields equal those of a row in one of the equality delete files.
func (t *icebergTable) addMatches(ctx context.Context, deleted *roaring64.Bitmap, data *contentFile, deletes []*contentFile, fields []lake.Field) error {
	gone, weight := map[string]struct{}{}, 0
	apply := func() error {
		var position uint64
		err := t.scanKeys(ctx, data, fields, func(key []byte) error {
			if _, ok := gone[string(key)]; ok {
				deleted.Add(position)
			}
			position++
			return nil
		})
		clear(gone)
		weight = 0
		return err
	}
	collect := func(key []byte) error {
		const perKey = 64
		if gone[string(key)], weight = struct{}{}, weight+perKey+len(key); weight >= keysAtOnce {
			return apply()
		}
		return nil
	}
	for _, file := range deletes {
		if err := t.requireColumns(ctx, file, fields); err != nil {
			return err
		}
		if err := t.scanKeys(ctx, file, fields, collect); err != nil {
			return err
		}
	}
	return apply()
}

// scanKeys visits each row's fields as bytes that are equal when the values are. Null equals null.
func (t *icebergTable) scanKeys(ctx context.Context, file *contentFile, fields []lake.Field, visit func(key []byte) error) error {
	constants, err := file.partition.constants(fields)
	if err != nil {
		return fmt.Errorf("%s: %w", file.key, err)
	}
	var key []byte
	return t.scan(ctx, file, fields, constants, func(batch arrow.RecordBatch) error {
		for row := range int(batch.NumRows()) {
			key = key[:0]
			for _, column := range batch.Columns() {
				key = appendValue(key, column, row)
			}
			if err := visit(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func appendValue(key []byte, column arrow.Array, row int) []byte {
	if column.IsNull(row) {
		return append(key, 0)
	}
	switch values := column.(type) {
	case *array.Struct:
		return appendValue(key, values.Field(0), row)
	case array.ExtensionArray:
		return appendValue(key, values.Storage(), row)
	case *array.String:
		return append(binary.AppendUvarint(key, uint64(values.ValueLen(row))+1), values.Value(row)...)
	case *array.Binary:
		return append(binary.AppendUvarint(key, uint64(values.ValueLen(row))+1), values.Value(row)...)
	case *array.Boolean:
		return strconv.AppendBool(key, values.Value(row))
	case *array.Float32:
		return appendFloat(key, float64(values.Value(row)))
	case *array.Float64:
		return appendFloat(key, values.Value(row))
	}
	width := column.DataType().(arrow.FixedWidthDataType).Bytes()
	start := (column.Data().Offset() + row) * width
	return append(append(key, 1), column.Data().Buffers()[1].Bytes()[start:start+width]...)
}

func appendFloat(key []byte, value float64) []byte {
	if math.IsNaN(value) {
		return append(key, 2)
	}
	return binary.LittleEndian.AppendUint64(append(key, 1), math.Float64bits(value))
}
