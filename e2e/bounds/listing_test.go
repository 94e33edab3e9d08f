package bounds

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
)

// listingLoad is a million keys under the default limit if $COLCACHE_MILLION_KEYS
// is set, and otherwise fewer keys under a lower limit.
func listingLoad() (keys int, limit int64) {
	if os.Getenv("COLCACHE_MILLION_KEYS") != "" {
		return 1_000_000, defaultLimit
	}
	return 200_000, lowLimit
}

// eachName reads a directory in batches, and fails unless its names are those of the generated files.
func eachName(t *testing.T, dir string, want int, visit func(n int, name string)) {
	t.Helper()
	handle, err := os.Open(dir)
	rig.Check(t, err)
	defer handle.Close()
	count := 0
	for {
		names, err := handle.Readdirnames(pageSize)
		if errors.Is(err, io.EOF) {
			break
		}
		rig.Check(t, err)
		for _, name := range names {
			if !strings.HasPrefix(name, fmt.Sprintf(fileFormat, count)) {
				t.Fatalf("entry %d of %s is %s", count, dir, name)
			}
			visit(count, path.Join(dir, name))
			count++
		}
	}
	if count != want {
		t.Fatalf("%s lists %d files, want %d", dir, count, want)
	}
}

func TestKeysInManyDirectoriesStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	keys, limit := listingLoad()
	content, sum := numbers(100)
	table := generated{keys / pageSize, pageSize, content}
	node := suite.Mount(t, table.store(t), limited(limit)...)
	held, err := os.Open(node.Path(table.key(0, 0)))
	rig.Check(t, err)
	defer held.Close()

	for i, dir := range node.Names("t") {
		// A stat makes the kernel keep an inode, which it gives back only when asked.
		eachName(t, node.Path([]string{"t/", "@parquet/t/"}[i%2]+dir), pageSize, func(n int, name string) {
			if n%4 != 0 {
				return
			}
			if info, err := os.Stat(name); err != nil || info.Size() < int64(len(content)) {
				t.Fatalf("stat %s: %v, %v", name, info, err)
			}
		})
	}
	if got, err := io.ReadAll(held); err != nil || string(got) != string(content) {
		t.Errorf("a file that was open throughout holds %q: %v", got, err)
	}
	node.Want("select sum(n) from "+node.File(table.key(0, 1)), fmt.Sprint(sum))
	wantPeakWithin(t, node, limit)
}

func TestKeysInOneDirectoryStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	keys, limit := listingLoad()
	content, sum := numbers(100)
	table := generated{1, keys, content}
	node := suite.Mount(t, table.store(t), limited(limit)...)
	var last string
	for _, view := range []string{"", "@parquet/"} {
		eachName(t, node.Path(view+fmt.Sprintf(dirFormat, 0)), keys, func(_ int, name string) { last = name })
	}
	node.Want("select sum(n) from "+duck.Parquet(last), fmt.Sprint(sum))
	wantPeakWithin(t, node, limit)
}
