package faults

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/base/cachepath"
	"github.com/colcache/colcache/internal/base/report"
)

// damages are given to a tier's files in turn.
var damages = []func([]byte) []byte{
	func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
	func(data []byte) []byte { return data[:len(data)/2] },
	func([]byte) []byte { return nil },
	func(data []byte) []byte { return make([]byte, len(data)) }, // as after a power cut
}

// rot damages the files of a kind, starting with the given damage; of columns, each entry's first.
// An empty dir means the S3 cache.
func (w *world) rot(dir string, kind cachepath.Kind, turn int) {
	w.t.Helper()
	files := w.cacheFiles()
	if dir != "" {
		files = rig.FilesIn(w.t, dir)
	}
	var names []string
	for name := range files {
		if parsed := cachepath.Parse(name); parsed.Kind == kind && parsed.Index == 0 {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		w.t.Fatalf("no file to damage among %v", files)
	}
	slices.Sort(names)
	for i, name := range names {
		damage := damages[(turn+i)%len(damages)]
		if dir == "" {
			data, _ := w.Get(cacheBucket, name)
			w.Put(cacheBucket, name, damage(data))
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		rig.Check(w.t, err)
		rig.Check(w.t, os.WriteFile(filepath.Join(dir, name), damage(data), 0o600))
	}
}

var fileEach = shape{files: len(damages), rows: 2000, columns: 4}

// inEachTier fills one tier and gives its directory, and the flags of a node that has nothing else.
func inEachTier(t *testing.T, test func(w *world, tier, dir string, flags []string)) {
	for _, tier := range []string{"local", "cluster", "s3"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			w, dir := newWorld(t, fileEach), t.TempDir()
			flags := []string{"--cache-dir", dir}
			switch tier {
			case "cluster":
				flags = []string{"--cluster-cache", "file://" + dir}
			case "s3":
				dir, flags = "", []string{"--s3-cache", s3Cache}
			}
			w.fill(flags...)
			test(w, tier, dir, flags)
		})
	}
}

func TestRottenEntriesAreNoticedAndMended(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]cachepath.Kind{"columns": cachepath.ColumnFile, "manifests": cachepath.ManifestFile} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inEachTier(t, func(w *world, tier, dir string, flags []string) {
				w.rot(dir, kind, 0)
				node := w.mount(flags...)
				w.wantTwins(node)
				if node.Tier(tier).Corrupt == 0 {
					w.t.Error("status counts no damage")
				}
				w.warm(node, tableDir)
				node.Stop()

				node = w.mount(flags...)
				w.wantTwins(node)
				if got := node.Tier(tier).Corrupt; got != 0 {
					w.t.Errorf("%d damaged files are still there for the next node", got)
				}
				if got := w.status(node).Conversions; got != (report.Conversions{}) {
					w.t.Errorf("the next node converted: %+v", got)
				}
			})
		})
	}
}

func TestRottenTableRecordsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	inEachTier(t, func(w *world, _, dir string, flags []string) {
		for turn := range 2 {
			w.rot(dir, cachepath.TableFile, turn)
			node := w.mount(flags...)
			w.wantTwins(node)
			twins := node.Twins(tableDir)
			node.Stop()
			if next := w.mount(flags...).Twins(tableDir); !slices.Equal(next, twins) {
				w.t.Errorf("two nodes disagree on the names: %v and %v", twins, next)
			}
		}
	})
}

func TestRottenSourceBlocksAreFetchedAgain(t *testing.T) {
	t.Parallel()
	w, disk := newWorld(t, fileEach), t.TempDir()
	flags := []string{"--cache-dir", disk, "--no-fill"}
	node := w.mount(flags...)
	w.wantSources(node)
	rig.Eventually(t, "the blocks", func() bool { return len(rig.FilesIn(t, disk).Under(cachepath.Blocks)) == fileEach.files })
	node.Stop()

	for turn, want := range []func(*rig.Node){w.wantTwins, w.wantSources} {
		w.rot(disk, cachepath.BlockFile, turn)
		node = w.mount(flags...)
		want(node)
		node.Stop()
	}
	w.ResetRequests()
	w.wantSources(w.mount(flags...))
	w.wantNoSourceReads()
}

func TestEveryTierRotsUnderALiveMount(t *testing.T) {
	t.Parallel()
	w, disk, cluster := newWorld(t, fileEach), t.TempDir(), t.TempDir()
	node := w.mount("--cache-dir", disk, "--cluster-cache", "file://"+cluster, "--s3-cache", s3Cache)
	w.warm(node, tableDir)
	for turn, dir := range []string{disk, cluster, ""} {
		w.rot(dir, cachepath.ColumnFile, 0)
		w.rot(dir, cachepath.ManifestFile, turn)
	}
	w.rot(disk, cachepath.TableFile, 0)
	w.rot("", cachepath.TableFile, 0)
	w.wantTwins(node)
	if w.status(node).Conversions.GroupsRebuilt == 0 {
		t.Error("nothing was rebuilt, so the damage was not met")
	}
}
