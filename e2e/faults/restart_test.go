package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/twin"
)

// rewrite changes each file of a kind on a local disk; of columns, each entry's first.
func rewrite(t *testing.T, disk string, kind cachepath.Kind, change func(cachepath.Name, []byte) []byte) {
	for name := range rig.FilesIn(t, disk) {
		if parsed := cachepath.Parse(name); parsed.Kind == kind && parsed.Index == 0 {
			data, err := os.ReadFile(filepath.Join(disk, name))
			rig.Check(t, err)
			rig.Check(t, os.WriteFile(filepath.Join(disk, name), change(parsed, data), 0o600))
		}
	}
}

func TestAGzipSourceIsMendedFromTheMiddle(t *testing.T) {
	t.Parallel()
	const rows = 96_000 // of 1 kB, which makes three row groups
	w, disk := newWorld(t, shape{files: 1, rows: 1, columns: 1}), t.TempDir()
	var source bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&source, gzip.BestSpeed)
	fmt.Fprintln(zipper, "id,filler")
	for id, filler := 0, strings.Repeat("x", 1000); id < rows; id++ {
		fmt.Fprintf(zipper, "%d,%s\n", id, filler)
	}
	rig.Check(t, zipper.Close())
	w.Put(sourceBucket, "zipped/day=1/a.csv.gz", source.Bytes())

	// visit gives the row groups that a new node made again, and the bytes of the source that it fetched.
	visit := func(dirs ...string) (rebuilt, fetched int64) {
		rig.Check(t, os.RemoveAll(filepath.Join(disk, cachepath.Blocks)))
		w.ResetRequests()
		node := w.mount("--cache-dir", disk, "--min-file-size", "0")
		defer node.Stop()
		for _, dir := range dirs {
			node.Want(fmt.Sprintf("select sum(id) from '%s/*.parquet'", node.Path(dir)), fmt.Sprint(rows*(rows-1)/2))
		}
		for _, get := range w.requests("GET", sourceBucket) {
			fetched += get.Bytes
		}
		return w.status(node).Conversions.GroupsRebuilt, fetched
	}
	dirs := []string{"@parquet/zipped/day=1", "@tables/zipped/current/day=1"}
	visit(dirs...)

	rewrite(t, disk, cachepath.ColumnFile, func(_ cachepath.Name, data []byte) []byte { return damages[0](data) })
	for _, dir := range dirs {
		if rebuilt, fetched := visit(dir); rebuilt != 1 || fetched == 0 || fetched > int64(source.Len())*2/5 {
			t.Errorf("%s: %d row groups were rebuilt from %d of %d bytes, want one from its third", dir, rebuilt, fetched, source.Len())
		}
	}

	// An entry of an earlier release has no restart points.
	rewrite(t, disk, cachepath.ManifestFile, func(name cachepath.Name, data []byte) []byte {
		manifest, err := twin.DecodeManifest(data, name.Entry.Version)
		rig.Check(t, err)
		for i := range manifest.Groups {
			manifest.Groups[i].Restart = nil
		}
		data, err = manifest.Encode()
		rig.Check(t, err)
		return data
	})
	rewrite(t, disk, cachepath.ColumnFile, func(_ cachepath.Name, data []byte) []byte { return make([]byte, len(data)) })
	if rebuilt, fetched := visit(dirs[0]); rebuilt != 3 || fetched != int64(source.Len()) {
		t.Errorf("%d row groups were rebuilt from %d bytes, want 3 from one download of %d", rebuilt, fetched, source.Len())
	}
}
