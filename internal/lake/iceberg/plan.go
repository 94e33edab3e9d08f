package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/bounded"
)

// deleteIndex finds the delete files that apply to a data file.
type deleteIndex struct {
	byTarget    map[string][]*contentFile
	byPartition map[string][]*contentFile
	global      []*contentFile
	keyColumns  map[int]lake.Field // of equality deletes, by field id
	merging     *whileMerging
}

func (t *icebergTable) plan(ctx context.Context, snapshot *snapshotEntry, columns *columns) ([]lake.Slice, error) {
	manifests, err := t.readManifestList(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	deletes, err := t.readManifests(ctx, manifests, iceberg.ManifestContentDeletes, nil)
	if err != nil {
		return nil, err
	}
	if err := t.narrowDeletes(ctx, deletes); err != nil {
		return nil, err
	}
	index, err := indexDeletes(deletes, columns)
	if err != nil {
		return nil, err
	}
	data, err := t.readManifests(ctx, manifests, iceberg.ManifestContentData, slices.Collect(maps.Keys(index.keyColumns)))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(data, func(a, b *contentFile) int {
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.sequence, b.sequence))
	})
	planned := make([]lake.Slice, len(data))
	times := map[string]int{}
	for i, file := range data {
		if planned[i], err = t.slice(ctx, file, index, columns.fields); err != nil {
			return nil, fmt.Errorf("%s: %w", file.key, err)
		}
		if planned[i].Deleted == nil {
			data[i] = nil
			bounded.Release(ctx, file.weight())
		}
		// A file that was added twice counts twice, as it does in Iceberg's own readers.
		if times[file.key]++; times[file.key] > 1 {
			planned[i].Name += fmt.Sprintf("#%d", times[file.key])
		}
	}
	return planned, nil
}

func (t *icebergTable) slice(ctx context.Context, data *contentFile, index *deleteIndex, fields []lake.Field) (lake.Slice, error) {
	constants, err := data.partition.constants(fields)
	if err != nil {
		return lake.Slice{}, err
	}
	deletes, err := index.applyingTo(data)
	if err != nil {
		return lake.Slice{}, err
	}
	var version []string
	for _, file := range deletes {
		version = append(version, file.identity())
	}
	slices.Sort(version)
	version = append(version, t.UUID, data.identity(), data.partition.id)
	slice := lake.Slice{Name: data.key, Version: digest.Of(version...), Bytes: data.bytes, DataKey: data.key, Constants: constants}
	if len(deletes) > 0 {
		keyColumns, merging := index.keyColumns, index.merging
		slice.Deleted = func(ctx context.Context) (lake.Positions, error) {
			return t.deletedRows(ctx, data, deletes, keyColumns, merging.get())
		}
	}
	const perDelete = 16
	return slice, bounded.Keep(ctx, slice.Weight()+perDelete*int64(len(deletes)))
}

func (f *contentFile) identity() string {
	return fmt.Sprint(f.key, " ", f.bytes, f.rows, f.offset, f.length, f.equalityIDs)
}

func indexDeletes(deletes []*contentFile, columns *columns) (*deleteIndex, error) {
	index := &deleteIndex{
		byTarget: map[string][]*contentFile{}, byPartition: map[string][]*contentFile{}, keyColumns: map[int]lake.Field{}, merging: &whileMerging{},
	}
	for _, file := range deletes {
		switch {
		case file.target != "":
			index.byTarget[file.target] = append(index.byTarget[file.target], file)
		case file.content == iceberg.EntryContentEqDeletes && file.partition.global:
			index.global = append(index.global, file)
		default:
			index.byPartition[file.partition.id] = append(index.byPartition[file.partition.id], file)
		}
		for _, id := range file.equalityIDs {
			if _, known := index.keyColumns[id]; known || file.content != iceberg.EntryContentEqDeletes {
				continue
			}
			column, err := columns.keyColumn(id)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.key, err)
			}
			index.keyColumns[id] = column
		}
	}
	return index, nil
}

func (x *deleteIndex) applyingTo(data *contentFile) ([]*contentFile, error) {
	var equality, positions, vectors []*contentFile
	for _, file := range slices.Concat(x.byTarget[data.key], x.byPartition[data.partition.id], x.global) {
		paths, bounded := file.ranges[filePathID]
		switch {
		case file.sequence < data.sequence:
		case file.content == iceberg.EntryContentEqDeletes:
			if file.sequence > data.sequence && x.mayMatch(data, file) {
				equality = append(equality, file)
			}
		case file.length > 0:
			vectors = append(vectors, file)
		case file.target != "" || !bounded || mayLieBetween(data.recorded, string(paths.lower), string(paths.upper)):
			positions = append(positions, file)
		}
	}
	switch len(vectors) {
	case 0:
		return append(equality, positions...), nil
	case 1: // a vector includes all earlier position deletes
		return append(equality, vectors...), nil
	}
	return nil, fmt.Errorf("it has more than one deletion vector, in %s and %s", vectors[0].key, vectors[1].key)
}

// mayMatch is false when the bounds of a key column show that no row is deleted.
func (x *deleteIndex) mayMatch(data, deletes *contentFile) bool {
	for id, gone := range deletes.ranges {
		held, known := data.ranges[id]
		if !known || !held.noNulls && !gone.noNulls {
			continue
		}
		kind := leafOf(x.keyColumns[id]).Type.ID()
		if isBelow(kind, held.upper, gone.lower) || isBelow(kind, gone.upper, held.lower) {
			return false
		}
	}
	return true
}

// isBelow compares two bounds, and is false when it cannot tell.
func isBelow(kind arrow.Type, upper, lower []byte) bool {
	switch kind {
	case arrow.STRING, arrow.BINARY:
		return bytes.Compare(upper, lower) < 0 && !bytes.HasPrefix(lower, upper)
	case arrow.INT32, arrow.INT64, arrow.DATE32:
		a, aOK := boundNumber(upper)
		b, bOK := boundNumber(lower)
		return aOK && bOK && a < b
	}
	return false
}

func boundNumber(bound []byte) (int64, bool) {
	switch len(bound) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(bound))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(bound)), true
	}
	return 0, false
}

func leafOf(column lake.Field) lake.Field {
	for len(column.Children) > 0 {
		column = column.Children[0]
	}
	return column
}
