package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
)

// freshNode has an empty local cache, and an S3 cache with every column of t/. It gives each file's sums by column too.
func freshNode(t *testing.T, store *rig.Store, files, columns, rows int) (*rig.Node, [][]int) {
	random, sums := rand.New(rand.NewPCG(1, 2)), make([][]int, files)
	for file := range files {
		var text strings.Builder
		sums[file] = make([]int, columns)
		for cell := range columns * (rows + 1) {
			if column, value := cell%columns, random.IntN(1<<40); cell < columns {
				fmt.Fprint(&text, "c", column)
			} else {
				sums[file][column] += value
				fmt.Fprint(&text, value)
			}
			text.WriteByte(",\n"[(cell%columns+1)/columns])
		}
		store.Put(fmt.Sprintf("t/%02d.csv", file), []byte(text.String()))
	}
	flags := []string{"--s3-cache", rig.S3Cache, "--min-file-size", "1"}
	first := suite.Mount(t, store, flags...)
	first.Warm("t")
	first.Stop()
	store.Reset()
	return suite.Mount(t, store, flags...), sums
}

func TestAFreshNodeFetchesTheNextFilesWhileTheFirstIsRead(t *testing.T) {
	t.Parallel()
	const files = 8
	store := rig.Mock(t)
	node, sums := freshNode(t, store, files, 2, 150_000)
	node.Want("select sum(c1) from "+duck.Parquet(node.Path(node.Twins("t")[0])), fmt.Sprint(sums[0][1]))
	column := store.CacheFiles().ColumnBytes(1)
	rig.Eventually(t, "the column of every file is fetched", func() bool { return store.CacheBytesRead() >= column })
	total := 0
	for _, file := range sums {
		total += file[1]
	}
	node.Want("select sum(c1) from "+node.Table("t"), fmt.Sprint(total))
	store.WantColumnsFetched(1)
	store.WantNoSourceReads()
	if read := store.CacheBytesRead(); read > column+column/20 {
		t.Errorf("%d bytes were fetched for a column of %d", read, column)
	}
}

func TestAFreshNodeFetchesAheadOfAReaderOfEveryColumn(t *testing.T) {
	t.Parallel()
	const columns, read = 40, 8
	store := rig.Mock(t)
	node, sums := freshNode(t, store, 1, columns, 60_000)
	numbers := make([]int, columns)
	for column := range read {
		node.Want(fmt.Sprintf("select sum(c%d) from %s", column, node.Table("t")), fmt.Sprint(sums[0][column]))
	}
	for column := range numbers {
		numbers[column] = column
	}
	ahead := store.CacheFiles().ColumnBytes(numbers[:3*read]...)
	rig.Eventually(t, "the next columns are fetched", func() bool { return store.CacheBytesRead() >= ahead })
	store.WantNoSourceReads()
	if all := store.CacheFiles().ColumnBytes(numbers...); store.CacheBytesRead() >= all {
		t.Error("every column was fetched")
	}
}

func TestALargeChunkIsFetchedInRangesAndChecked(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	node, sums := freshNode(t, store, 1, 1, 1_000_000)
	node.Want("select sum(c0) from "+node.Table("t"), fmt.Sprint(sums[0][0]))
	store.WantNoSourceReads()
	for name, size := range store.CacheFiles().Columns(0) {
		store.PutInCache(name, make([]byte, size-1))
	}
	other := suite.Mount(t, store, "--s3-cache", rig.S3Cache, "--min-file-size", "1")
	other.Want("select sum(c0) from "+other.Table("t"), fmt.Sprint(sums[0][0]))
	if other.Tier("s3").Corrupt == 0 {
		t.Error("the damage was not counted")
	}
}
