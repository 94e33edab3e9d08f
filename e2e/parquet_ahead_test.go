package e2e

import (
	"os"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
)

func TestTheFirstParquetFileOfAGlobFetchesTheNextFooters(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	for _, key := range []string{"t/part-0.parquet", "t/part-1.parquet"} {
		store.Put(key, make([]byte, 5<<20))
	}
	node := suite.Mount(t, store)
	openFirst := func() {
		file, err := os.Open(node.Path("t/part-0.parquet"))
		rig.Check(t, err)
		rig.Check(t, file.Close())
	}
	const tail = 256 << 10
	openFirst()
	if got := store.SourceBytesRead(); got != tail {
		t.Fatalf("opening one file by its name read %d bytes, want %d", got, tail)
	}
	rig.Eventually(t, "the next file's footer is fetched", func() bool {
		_, err := os.ReadDir(node.Path("t"))
		rig.Check(t, err)
		openFirst()
		return store.SourceBytesRead() == 2*tail
	})
}
