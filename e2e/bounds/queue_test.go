package bounds

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/e2e/internal/rig"
)

func TestTouchingColdFilesDropsConversionsAndNotReads(t *testing.T) {
	t.Parallel()
	const files, queueLength, workers = 5000, 1024, 2
	content, sum := numbers(8 << 10)
	table := generated{1, files, content}
	node := suite.Mount(t, table.store(t), limited(lowLimit, "--min-file-size", "1KiB", "--metadata-ttl", "1h")...)
	node.Names(fmt.Sprintf(dirFormat, 0))

	var readers errgroup.Group
	readers.SetLimit(16)
	for file := range files {
		readers.Go(func() error {
			got, err := os.ReadFile(node.Path(table.key(0, file)))
			if err == nil && !bytes.Equal(got, content) {
				err = fmt.Errorf("file %d has other bytes", file)
			}
			return err
		})
	}
	rig.Check(t, readers.Wait())
	got := node.Status().Conversions
	t.Logf("conversions: %+v", got)
	// A conversion that ends during the status may count twice, or not at all.
	if lost := files - got.Queued - got.Done - got.Dropped; got.Queued > queueLength+workers || got.Dropped == 0 || max(lost, -lost) > workers {
		t.Errorf("want a bounded queue, and every other file counted as done or dropped")
	}
	// The last file's conversion was dropped or is last in line, and a query needs neither.
	node.Want("select sum(n) from "+node.File(table.key(0, files-1)), fmt.Sprint(sum))
	node.AwaitFill(got.Done)
	wantPeakWithin(t, node, lowLimit)
}
