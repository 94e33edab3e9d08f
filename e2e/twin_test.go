package e2e

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/duck"
)

func TestMmap(t *testing.T) {
	t.Parallel()
	lineitem := suite.Lineitem(t)
	// Each is read on a node of its own, so neither read is served by the other's pages.
	mapped, plain := suite.MountDir(t, suite.TPCH(t)), suite.MountDir(t, suite.TPCH(t))
	for _, name := range []string{lineitem.Key, plain.Twin("lineitem")} {
		want := plain.Read(name)
		file, err := os.Open(mapped.Path(name))
		rig.Check(t, err)
		data, err := unix.Mmap(int(file.Fd()), 0, len(want), unix.PROT_READ, unix.MAP_SHARED)
		rig.Check(t, errors.Join(err, file.Close()))
		if !bytes.Equal(data, want) {
			t.Errorf("%s differs when mapped", name)
		}
		rig.Check(t, unix.Munmap(data))
	}
}

func TestTwinsAreIdenticalWhateverTheWorkers(t *testing.T) {
	t.Parallel()
	one := suite.MountDir(t, suite.TPCH(t), "--workers", "1")
	many := suite.MountDir(t, suite.TPCH(t), "--workers", "5")
	for _, table := range []string{"lineitem", "orders", "nation"} {
		name := one.Twin(table)
		if other := many.Twin(table); other != name {
			t.Fatalf("one node lists %s, the other %s", name, other)
		}
		if !bytes.Equal(one.Read(name), many.Read(name)) {
			t.Errorf("%s differs between the nodes", name)
		}
	}
}

func TestViewsResolveButAreNotListed(t *testing.T) {
	t.Parallel()
	node := suite.MountDir(t, rig.Dir(t, map[string]string{"t/a.csv": "n\n1\n2\n", "t/_SUCCESS": "", "t/.a.csv": "n\n9\n"}))
	entries, err := os.ReadDir(node.Dir)
	rig.Check(t, err)
	if len(entries) != 1 || entries[0].Name() != "t" {
		t.Errorf("the root lists %v", entries)
	}
	if !bytes.Equal(node.Read(node.Twin("t")), node.Read("@parquet/t/a.csv.parquet")) {
		t.Error("the untagged name is not the listed twin")
	}
	node.Want("select sum(n) from "+duck.Parquet(node.Path("@parquet/**/*.parquet")), "3")
	if err := os.WriteFile(node.Path("t/b.csv"), nil, 0o600); !errors.Is(err, syscall.EROFS) {
		t.Errorf("writing without --allow-write: %v", err)
	}
}

func TestReplacedSourceGetsANewTag(t *testing.T) {
	onEveryStore(t, func(t *testing.T, store *rig.Store) {
		store.Put("t/a.csv", []byte("n,word\n1,old\n"))
		node := suite.Mount(t, store, "--metadata-ttl", "100ms")
		old := node.Twin("t")
		oldBytes := node.Read(old)
		held, err := os.Open(node.Path(old))
		rig.Check(t, err)
		defer held.Close()

		store.Put("t/a.csv", []byte("n,word\n2,new\n")) // of the same size
		rig.Eventually(t, "a new tag", func() bool { return node.Twin("t") != old })
		node.Want("select n || word from "+node.Table("t"), "2new")
		rig.Eventually(t, "the new bytes", func() bool { return string(node.Read("t/a.csv")) == "n,word\n2,new\n" })

		if got, err := io.ReadAll(held); err == nil && !bytes.Equal(got, oldBytes) {
			t.Error("an open handle changed its content")
		}
		for _, n := range []*rig.Node{node, suite.Mount(t, store)} {
			if info, err := os.Stat(n.Path(old)); err != nil || info.Size() != int64(len(oldBytes)) {
				t.Errorf("stat of the outdated tag: %v, %v", info, err)
			}
			n.WantEIO(old)
		}
	})
}

func TestGapsAreHoles(t *testing.T) {
	t.Parallel()
	node := suite.MountDir(t, suite.TPCH(t))
	twin := node.Twin("lineitem")
	if usage(t, node.Path(twin)) == 0 {
		t.Error("a cold twin has no blocks, so tar --sparse would take it for zeros")
	}
	whole := node.Read(twin)
	// A column's bloom filters are data too.
	columns, err := strconv.ParseInt(node.Value("select sum(bloom_filter_length) from parquet_metadata("+duck.Quote(node.Path(twin))+")"), 10, 64)
	rig.Check(t, err)
	for _, file := range node.Explain(twin).Files {
		columns += file.Bytes
	}
	honest := func(bytes int64) bool { return bytes >= columns && bytes <= columns+1<<20 }

	data, dataBytes := readSkippingHoles(t, node.Path(twin), len(whole))
	if !bytes.Equal(data, whole) {
		t.Error("a hole covers bytes that are not zero")
	}
	if !honest(dataBytes) {
		t.Errorf("%d bytes lie outside holes, for columns of %d", dataBytes, columns)
	}
	rig.Eventually(t, "the real size from du", func() bool { return honest(usage(t, node.Path(twin))) })

	copied := filepath.Join(t.TempDir(), "copy.parquet")
	rig.Check(t, exec.Command("cp", node.Path(twin), copied).Run())
	if sum, err := rig.Checksum(copied); err != nil || sum != crc32.ChecksumIEEE(whole) {
		t.Errorf("the copy differs: %v", err)
	}
	if got := usage(t, copied); got > 2*columns {
		t.Errorf("the copy takes %d bytes, for columns of %d", got, columns)
	}
}

// usage is what du counts.
func usage(t *testing.T, path string) int64 {
	t.Helper()
	var stat unix.Stat_t
	rig.Check(t, unix.Stat(path, &stat))
	return stat.Blocks * 512
}

func readSkippingHoles(t *testing.T, path string, size int) (data []byte, read int64) {
	t.Helper()
	file, err := os.Open(path)
	rig.Check(t, err)
	defer file.Close()
	data = make([]byte, size)
	for end := int64(0); end < int64(size); {
		start, err := file.Seek(end, unix.SEEK_DATA)
		rig.Check(t, err)
		end, err = file.Seek(start, unix.SEEK_HOLE)
		rig.Check(t, err)
		if end <= start {
			t.Fatalf("data at %d ends at %d", start, end)
		}
		_, err = file.ReadAt(data[start:end], start)
		rig.Check(t, err)
		read += end - start
	}
	return data, read
}
