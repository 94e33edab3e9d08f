package fusefs

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/colcache/colcache/internal/view"
)

const (
	statBlockSize = 512
	// preferredRead is st_blksize, from which stdio and coreutils size their buffers.
	preferredRead = 128 << 10
)

// identity is the same for one path and version, and differs otherwise. go-fuse
// keeps one inode per identity, which makes it safe to keep the page cache. The
// generation extends the hash to where a collision is out of the question.
func identity(node view.Node) fs.StableAttr {
	mode, version := uint32(fuse.S_IFDIR), ""
	if !node.Dir {
		mode, version = fuse.S_IFREG, fmt.Sprint(node.Size, " ", node.Version)
	}
	sum := sha256.Sum256([]byte(node.Path + "\x00" + version))
	const reserved = 2 // no inode, and the root
	return fs.StableAttr{
		Mode: mode,
		Ino:  binary.LittleEndian.Uint64(sum[:])>>2 + reserved,
		Gen:  binary.LittleEndian.Uint64(sum[8:]),
	}
}

// inode returns the child of parent called name that stands for node.
func (f *filesystem) inode(ctx context.Context, parent *fs.Inode, name string, node view.Node, out *fuse.EntryOut) *fs.Inode {
	id := identity(node)
	child := parent.GetChild(name)
	if child == nil || child.StableAttr() != id {
		if node.Dir {
			child = parent.NewInode(ctx, &dirNode{fsys: f, node: node}, id)
		} else {
			child = parent.NewInode(ctx, &fileNode{fsys: f, node: node}, id)
		}
	}
	if dir, ok := child.Operations().(*dirNode); ok {
		node = dir.node // lookup and getattr must agree on a directory's time
	}
	f.describe(node, &out.Attr)
	return child
}

func (f *filesystem) describe(node view.Node, out *fuse.Attr) {
	out.Owner = f.owner
	out.Nlink = 1 // for a directory: the number of subdirectories is not known
	out.Blksize = preferredRead
	if !node.Modified.IsZero() {
		out.SetTimes(&node.Modified, &node.Modified, &node.Modified)
	}
	if node.Dir {
		out.Mode = fuse.S_IFDIR | 0o755
		return
	}
	out.Mode = fuse.S_IFREG | 0o644
	out.Size = uint64(node.Size)
	out.Blocks = uint64(f.view.Stored(node)+statBlockSize-1) / statBlockSize
}
