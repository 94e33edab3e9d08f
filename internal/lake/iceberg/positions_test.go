package iceberg

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/datafile"
	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/testkit/laketest"
)

type countedOpens struct {
	lake.Files
	opens int
}

func (c *countedOpens) Open(ctx context.Context, object objstore.Object) io.ReaderAt {
	c.opens++
	return c.Files.Open(ctx, object)
}

func TestMergesThatOverlapReadADeleteFileOnce(t *testing.T) {
	w := create(t, 2, people)
	for file := range 3 {
		w.add(fmt.Sprintf(`[{"id":%d},{"id":%d},{"id":%d}]`, file, (file+1)%3, (file+2)%3))
	}
	check(t, w.Delete(t.Context(), iceberg.EqualTo(iceberg.Reference("id"), int32(0))))
	files := &countedOpens{Files: laketest.Dir(t, w.root)}
	table := w.open().(*icebergTable)
	snapshot, err := table.Snapshot(t.Context(), lake.Query{})
	check(t, err)
	table.files = files

	var merging []lake.Positions
	for _, slice := range snapshot.Slices {
		deleted, err := slice.Deleted(t.Context())
		check(t, err)
		merging = append(merging, deleted)
	}
	for row := range uint64(3) {
		holders := 0
		for _, deleted := range merging {
			if deleted.Contains(row) {
				holders++
			}
		}
		if holders != 1 {
			t.Errorf("row %d is deleted from %d files", row, holders)
		}
	}
	if files.opens != 1 {
		t.Errorf("the delete file was opened %d times", files.opens)
	}
}

func TestAQueryDoesNotWaitForABackgroundMergesTurn(t *testing.T) {
	w := create(t, 2, people)
	w.add(`[{"id":0},{"id":1}]`)
	w.add(`[{"id":1},{"id":0}]`)
	check(t, w.Delete(t.Context(), iceberg.EqualTo(iceberg.Reference("id"), int32(0))))
	snapshot, err := w.open().Snapshot(t.Context(), lake.Query{})
	check(t, err)

	stuck := make(chan struct{}, 2)
	background := datafile.WithWorker(t.Context(), func(func() error) error {
		stuck <- struct{}{}
		<-t.Context().Done()
		return t.Context().Err()
	})
	go func() {
		_, _ = snapshot.Slices[0].Deleted(background) // its turn never comes
		stuck <- struct{}{}
	}()
	<-stuck
	query, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err = snapshot.Slices[1].Deleted(query)
	check(t, err)
}
