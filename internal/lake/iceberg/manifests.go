package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/twmb/avro/ocf"
	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/opentable"
)

// contentFile is a live data or delete file, without the bulk of its statistics.
type contentFile struct {
	key, recorded string
	content       iceberg.ManifestEntryContent
	rows, bytes   int64
	sequence      int64
	partition     partition
	ranges        map[int]valueRange // by field id

	target         string // the key of the only data file that a delete file applies to, if known
	offset, length int64  // of a deletion vector; length is 0 for any other file
	equalityIDs    []int
}

// valueRange is a column's bounds in one file.
type valueRange struct {
	lower, upper []byte
	noNulls      bool
}

func (t *icebergTable) readManifestList(ctx context.Context, snapshot *snapshotEntry) ([]iceberg.ManifestFile, error) {
	var manifests []iceberg.ManifestFile
	for _, recorded := range snapshot.Manifests {
		manifests = append(manifests, iceberg.NewManifestFile(1, recorded, 0, 0, snapshot.ID).Build())
	}
	if snapshot.ManifestList == "" {
		if snapshot.Manifests == nil {
			return nil, fmt.Errorf("%s: snapshot %d names no manifests", t.key, snapshot.ID)
		}
		return manifests, nil
	}
	err := t.decode(ctx, snapshot.ManifestList, func(content []byte) (err error) {
		if manifests, err = iceberg.ReadManifestList(bytes.NewReader(content)); err != nil {
			return err
		}
		// An Avro file cut after its header still parses.
		if len(manifests) == 0 && snapshot.Summary.GetInt("total-data-files", 0) > 0 {
			return errors.New("it is empty, yet the snapshot has data files")
		}
		return nil
	})
	return manifests, err
}

// decode hands a recorded file to read, and names it in any error.
func (t *icebergTable) decode(ctx context.Context, recorded string, read func([]byte) error) error {
	key, err := t.keyOf(recorded)
	if err != nil {
		return err
	}
	content, err := lake.ReadFile(ctx, t.files, key)
	if err != nil {
		return err
	}
	if err := guarded(func() error { return read(content) }); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// readManifests gives the live files in the manifests of one kind, with the ranges of rangeIDs.
func (t *icebergTable) readManifests(ctx context.Context, manifests []iceberg.ManifestFile, kind iceberg.ManifestContent, rangeIDs []int) ([]*contentFile, error) {
	found := make([][]*contentFile, len(manifests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(opentable.ParallelReads)
	for i, manifest := range manifests {
		// A manifest of an unknown kind is read with the deletes, and refused there.
		if (manifest.ManifestContent() == iceberg.ManifestContentData) != (kind == iceberg.ManifestContentData) {
			continue
		}
		group.Go(func() error {
			return t.decode(ctx, manifest.FilePath(), func(content []byte) (err error) {
				found[i], err = t.readManifest(manifest, content, rangeIDs)
				return err
			})
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

func (t *icebergTable) readManifest(manifest iceberg.ManifestFile, content []byte, rangeIDs []int) ([]*contentFile, error) {
	reader, err := iceberg.NewManifestReader(manifest, withHeader(manifest, content))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	spec, err := t.specOf(manifest, content)
	if err != nil {
		return nil, err
	}
	var live []*contentFile
	for {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if entry.Status() == iceberg.EntryStatusDELETED {
			continue
		}
		file, err := t.describe(entry, spec, rangeIDs)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.DataFile().FilePath(), err)
		}
		live = append(live, file)
	}
	if promised := int(manifest.AddedDataFiles()) + int(manifest.ExistingDataFiles()); len(live) < promised {
		return nil, fmt.Errorf("it holds %d files where the manifest list records %d", len(live), promised)
	}
	return live, nil
}

// withHeader puts defaults before the entries of a delete manifest's Avro header.
// Tools that rewrite paths drop those entries, and only iceberg-go insists on them.
func withHeader(manifest iceberg.ManifestFile, content []byte) io.Reader {
	const magic = "Obj\x01"
	rest, isAvro := bytes.CutPrefix(content, []byte(magic))
	if !isAvro || manifest.ManifestContent() != iceberg.ManifestContentDeletes {
		return bytes.NewReader(content)
	}
	header := binary.AppendVarint([]byte(magic), 2)
	for _, text := range []string{"format-version", "2", "content", "deletes"} {
		header = append(binary.AppendVarint(header, int64(len(text))), text...)
	}
	return bytes.NewReader(append(header, rest...))
}

func (t *icebergTable) specOf(manifest iceberg.ManifestFile, content []byte) (*iceberg.PartitionSpec, error) {
	id := int(manifest.PartitionSpecID())
	if manifest.Length() == 0 { // named by the snapshot itself, so only its header knows
		reader, err := ocf.NewReader(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		id, _ = strconv.Atoi(string(reader.Metadata()["partition-spec-id"]))
	}
	for i := range t.Specs {
		if t.Specs[i].ID() == id {
			return &t.Specs[i], nil
		}
	}
	return nil, fmt.Errorf("partition spec %d is not in %s", id, t.key)
}

func (t *icebergTable) describe(entry iceberg.ManifestEntry, spec *iceberg.PartitionSpec, rangeIDs []int) (file *contentFile, err error) {
	stored := entry.DataFile()
	file = &contentFile{
		recorded: stored.FilePath(), content: stored.ContentType(), rows: stored.Count(), bytes: stored.FileSizeBytes(),
		sequence: entry.SequenceNum(), equalityIDs: stored.EqualityFieldIDs(),
	}
	format := iceberg.FileFormat(strings.ToUpper(string(stored.FileFormat())))
	switch {
	case len(stored.KeyMetadata()) > 0:
		return nil, errors.New("encrypted files are not supported")
	case file.sequence < 0 && t.Version > 1:
		return nil, errors.New("it has no sequence number")
	case file.content == iceberg.EntryContentEqDeletes && len(file.equalityIDs) == 0:
		return nil, errors.New("it names no equality columns")
	case format == iceberg.PuffinFile && file.content == iceberg.EntryContentPosDeletes:
		offset, length := stored.ContentOffset(), stored.ContentSizeInBytes()
		if offset == nil || length == nil || *length <= 0 || stored.ReferencedDataFile() == nil {
			return nil, errors.New("the deletion vector lacks its offset, size or data file")
		}
		file.offset, file.length = *offset, *length
	case format != iceberg.ParquetFile:
		return nil, fmt.Errorf("%s files are not supported, only Parquet", format)
	}
	if file.key, err = t.keyOf(file.recorded); err != nil {
		return nil, err
	}
	switch file.content {
	case iceberg.EntryContentPosDeletes:
		file.ranges = rangesOf(stored, []int{filePathID})
		file.target = t.targetOf(stored.ReferencedDataFile(), file.ranges[filePathID])
	case iceberg.EntryContentEqDeletes:
		file.ranges = rangesOf(stored, file.equalityIDs)
	default:
		file.ranges = rangesOf(stored, rangeIDs)
	}
	file.partition, err = partitionOf(spec, stored.Partition())
	return file, err
}

// targetOf gives the key of the one data file that position deletes apply to, or "".
func (t *icebergTable) targetOf(referenced *string, paths valueRange) string {
	if referenced == nil {
		if !paths.arePaths() || !bytes.Equal(paths.lower, paths.upper) {
			return ""
		}
		referenced = new(string(paths.lower))
	}
	if key, err := t.keyOf(*referenced); err == nil {
		return key
	}
	return *referenced
}

// arePaths is false for bounds that a writer may have cut short.
func (r valueRange) arePaths() bool {
	return bytes.HasSuffix(r.lower, []byte(".parquet")) && bytes.HasSuffix(r.upper, []byte(".parquet"))
}

func rangesOf(file iceberg.DataFile, ids []int) map[int]valueRange {
	if len(ids) == 0 {
		return nil
	}
	lower, upper, nulls := file.LowerBoundValues(), file.UpperBoundValues(), file.NullValueCounts()
	ranges := map[int]valueRange{}
	for _, id := range ids {
		if lower[id] != nil && upper[id] != nil {
			count, known := nulls[id]
			ranges[id] = valueRange{lower: lower[id], upper: upper[id], noNulls: known && count == 0}
		}
	}
	return ranges
}
