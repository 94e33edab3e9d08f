package iceberg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"weak"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
)

// The reserved field ids of position delete files.
const (
	filePathID = 2147483546
	positionID = 2147483545
)

var positionFields = []lake.Field{
	{Name: "file_path", Type: arrow.BinaryTypes.String, ID: filePathID, Stored: []string{"file_path"}},
	{Name: "pos", Type: arrow.PrimitiveTypes.Int64, ID: positionID, Stored: []string{"pos"}},
}

const (
	sharedBytes = 8 << 20
	// About the memory of a data file's bitmap, of each 65,536 rows that it touches, and of a row.
	perBitmap, perContainer, perPosition = 256, 192, 3
)

var errTooMany = errors.New("too many positions to share")

// positionsByFile is what a position delete file holds, by data files' keys. They are nil if they take too much.
type positionsByFile struct {
	byKey  map[string]*roaring64.Bitmap
	weight int64
}

// sharedPositions saves each of the data files that a delete file covers from reading all of it.
type sharedPositions struct {
	files   *weighted.Cache[*contentFile, positionsByFile]
	reading flight.Group[*contentFile, positionsByFile]
}

// whileMerging has a snapshot's sharedPositions for as long as any merge holds them.
type whileMerging struct {
	mu     sync.Mutex // guards shared
	shared weak.Pointer[sharedPositions]
}

func (w *whileMerging) get() *sharedPositions {
	w.mu.Lock()
	defer w.mu.Unlock()
	shared := w.shared.Value()
	if shared == nil {
		shared = &sharedPositions{files: weighted.New[*contentFile](sharedBytes, func(p positionsByFile) int64 { return perBitmap + p.weight })}
		w.shared = weak.Make(shared)
	}
	return shared
}

// deletedRows keeps the shared positions alive during its merge.
type deletedRows struct {
	*roaring64.Bitmap
	shared *sharedPositions
}

func (t *icebergTable) addPositions(ctx context.Context, deleted deletedRows, data, deletes *contentFile) error {
	if deletes.target == "" {
		all, err := t.sharedPositionsOf(ctx, deleted.shared, deletes)
		if err != nil {
			return err
		}
		if own := all.byKey[data.key]; own != nil {
			deleted.Or(own.Clone())
		}
		if all.byKey != nil {
			return nil
		}
	}
	return t.scanPositions(ctx, deletes, func(key string, position int64) error {
		if key == data.key && position < data.rows {
			deleted.Add(uint64(position))
		}
		return nil
	})
}

func (t *icebergTable) sharedPositionsOf(ctx context.Context, shared *sharedPositions, deletes *contentFile) (positionsByFile, error) {
	return shared.reading.Do(ctx, deletes, func(ctx context.Context) (positionsByFile, error) {
		all, known := shared.files.Get(deletes)
		if known {
			return all, nil
		}
		// The first merge may be background work, whose turn a query must not wait for.
		all, err := t.readPositions(datafile.WithWorker(ctx, nil), deletes)
		if errors.Is(err, errTooMany) {
			all, err = positionsByFile{}, nil
		}
		if err == nil {
			shared.files.Add(deletes, all)
		}
		return all, err
	})
}

func (t *icebergTable) readPositions(ctx context.Context, deletes *contentFile) (positionsByFile, error) {
	if deletes.rows > sharedBytes/perPosition {
		return positionsByFile{}, errTooMany
	}
	all := positionsByFile{byKey: map[string]*roaring64.Bitmap{}}
	var lastContainer int64
	err := t.scanPositions(ctx, deletes, func(key string, position int64) error {
		if all.byKey[key] == nil {
			all.byKey[key], all.weight = roaring64.New(), all.weight+perBitmap+int64(len(key))
		}
		if position>>16 != lastContainer {
			lastContainer, all.weight = position>>16, all.weight+perContainer
		}
		if all.weight += perPosition; all.weight > sharedBytes-perBitmap {
			return errTooMany
		}
		all.byKey[key].Add(uint64(position))
		return nil
	})
	return all, err
}

// scanPositions visits each position with its data file's key.
func (t *icebergTable) scanPositions(ctx context.Context, deletes *contentFile, visit func(key string, position int64) error) error {
	var lastPath, key string
	return t.scan(ctx, deletes, positionFields, nil, func(batch arrow.RecordBatch) error {
		paths, positions := batch.Column(0).(*array.String), batch.Column(1).(*array.Int64)
		if paths.NullN()+positions.NullN() > 0 {
			return fmt.Errorf("%s: a position delete lacks its file_path or pos", deletes.key)
		}
		for row, position := range positions.Int64Values() {
			if recorded := paths.Value(row); recorded != lastPath {
				lastPath = strings.Clone(recorded)
				key, _ = t.keyOf(lastPath)
			}
			if position < 0 {
				continue
			}
			if err := visit(key, position); err != nil {
				return err
			}
		}
		return nil
	})
}
