package rig

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/colcache/colcache/internal/base/cachepath"
)

// Files is what a tier holds: sizes by name.
type Files map[string]int64

// FilesIn lists a directory that a mount may be changing.
func FilesIn(t *testing.T, dir string) Files {
	t.Helper()
	files := Files{}
	Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				files[name] = info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

func (f Files) where(keep func(name string) bool) Files {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(name string, _ int64) bool { return !keep(name) })
	return kept
}

// Under keeps the names with a prefix.
func (f Files) Under(prefix string) Files {
	return f.where(func(name string) bool { return strings.HasPrefix(name, prefix) })
}

// Manifests keeps the entries' manifests.
func (f Files) Manifests() Files {
	return f.Under(cachepath.Entries).where(func(name string) bool { return strings.HasSuffix(name, "/manifest") })
}

// Columns keeps the files of these columns, or of all when none is given.
func (f Files) Columns(columns ...int) Files {
	return f.where(func(name string) bool {
		column, ok := cacheColumn(name)
		return ok && (len(columns) == 0 || slices.Contains(columns, column))
	})
}

// Filters keeps the files of bloom filters.
func (f Files) Filters() Files {
	return f.Under(cachepath.Entries).where(func(name string) bool { return strings.HasPrefix(path.Base(name), "f") })
}

// Bytes is the total size.
func (f Files) Bytes() (total int64) {
	for _, size := range f {
		total += size
	}
	return total
}

// ColumnBytes is the total size of these columns.
func (f Files) ColumnBytes(columns ...int) int64 { return f.Columns(columns...).Bytes() }

func cacheColumn(name string) (column int, ok bool) {
	var first, last int
	_, err := fmt.Sscanf(path.Base(name), "c%d.g%d-%d", &column, &first, &last)
	return column, err == nil && strings.HasPrefix(name, cachepath.Entries)
}

// Dir makes a temporary directory of files, given as contents by name.
func Dir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		Check(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o750))
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// Config makes a file for --config.
func Config(t *testing.T, text string) string {
	t.Helper()
	return filepath.Join(Dir(t, map[string]string{"config.toml": text}), "config.toml")
}

// Checksum reads a whole file and gives its CRC-32.
func Checksum(name string) (uint32, error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	return sum.Sum32(), err
}

// NewestMetadata is the flag that reads Iceberg tables without the catalog that they commit in.
func NewestMetadata(t *testing.T) string {
	t.Helper()
	return "--config=" + Config(t, "[[table]]\npath = '**'\nmetadata = 'newest'\n")
}
