package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// dropPages takes every file at or below the roots out of the kernel's page
// cache. Unlike a drop of the whole cache, it needs no privilege.
func dropPages(roots ...string) (err error) {
	for _, root := range roots {
		err = errors.Join(err, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			return dropFilePages(name)
		}))
	}
	return err
}

func dropFilePages(name string) error {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a running mount's temporary file
	} else if err != nil {
		return err
	}
	defer file.Close()
	// The kernel keeps pages that it has not written yet.
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// inMemory reports whether dir is on a file system that has no disk to drop pages to.
func inMemory(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.TMPFS_MAGIC
}
