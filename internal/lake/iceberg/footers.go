package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/opentable"
)

// inspect hands the footer of a Parquet file to use, and names the file in any error.
func (t *icebergTable) inspect(ctx context.Context, key string, use func(*metadata.FileMetaData) error) error {
	object, err := t.files.Stat(ctx, key)
	if err != nil {
		return err
	}
	err = guarded(func() error {
		reader, err := file.NewParquetReader(io.NewSectionReader(t.files.Open(ctx, object), 0, object.Size))
		if err != nil {
			return err
		}
		return use(reader.MetaData())
	})
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// narrowDeletes takes the bounds of position deletes' paths from their footers
// where the manifest has none, or has them cut short, as iceberg-go writes them.
// Otherwise each such file would change every slice of its partition.
func (t *icebergTable) narrowDeletes(ctx context.Context, deletes []*contentFile) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(opentable.ParallelReads)
	for _, deletes := range deletes {
		if deletes.content != iceberg.EntryContentPosDeletes || deletes.target != "" || deletes.ranges[filePathID].arePaths() {
			continue
		}
		group.Go(func() error {
			return t.inspect(ctx, deletes.key, func(footer *metadata.FileMetaData) error {
				if paths, ok := pathRange(footer); ok {
					deletes.ranges[filePathID], deletes.target = paths, t.targetOf(nil, paths)
				}
				return nil
			})
		})
	}
	return group.Wait()
}

func pathRange(footer *metadata.FileMetaData) (paths valueRange, ok bool) {
	column := footer.Schema.ColumnIndexByName("file_path")
	if column < 0 {
		return paths, false
	}
	for group := range footer.NumRowGroups() {
		chunk, err := footer.RowGroup(group).ColumnChunk(column)
		if err != nil {
			return paths, false
		}
		statistics, _ := chunk.Statistics() // nil when absent, unreadable, or from a writer known to get them wrong
		bounds, ok := statistics.(*metadata.ByteArrayStatistics)
		if !ok || !bounds.HasMinMax() || len(bounds.Max()) == 0 {
			return paths, false
		}
		if group == 0 || bytes.Compare(bounds.Min(), paths.lower) < 0 {
			paths.lower = bounds.Min()
		}
		if bytes.Compare(bounds.Max(), paths.upper) > 0 {
			paths.upper = bounds.Max()
		}
	}
	return paths, paths.upper != nil
}

// requireColumns refuses a delete file without a key column, which would read as nulls and delete the wrong rows.
func (t *icebergTable) requireColumns(ctx context.Context, deletes *contentFile, fields []lake.Field) error {
	return t.inspect(ctx, deletes.key, func(footer *metadata.FileMetaData) error {
		stored, err := pqarrow.FromParquet(footer.Schema, nil, nil)
		if err != nil {
			return err
		}
		for i, field := range fields {
			if _, constant := deletes.partition.identity[field.ID]; !constant && !isStored(field, stored.Fields()) {
				return fmt.Errorf("it lacks its equality column, field %d", deletes.equalityIDs[i])
			}
		}
		return nil
	})
}

func isStored(field lake.Field, stored []arrow.Field) bool {
	index := lake.Locate([]lake.Field{field}, stored)[0]
	if index < 0 || len(field.Children) == 0 {
		return index >= 0
	}
	parent, ok := stored[index].Type.(*arrow.StructType)
	return ok && isStored(field.Children[0], parent.Fields())
}
