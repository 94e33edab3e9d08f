package fusefs

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/colcache/colcache/internal/view"
)

const (
	statBlockSize = 512
	// preferredRead is st_blksize, from which stdio and coreutils size their buffers.
	preferredRead = 128 << 10
	// uncached stands for 0, which go-fuse would replace with the default timeout.
	uncached = time.Nanosecond
	// unchanging is how long the kernel keeps a file's attributes. A new version is a new
	// inode, which the kernel finds when the name expires.
	unchanging = time.Hour
)

// identity is the same for one path and version, and differs otherwise. go-fuse
// keeps one inode per identity, which makes it safe to keep the page cache. The
// generation extends the hash to where a collision is out of the question.
func identity(node view.Node, generation uint64) fs.StableAttr {
	mode, name := uint32(fuse.S_IFREG), fmt.Sprint(node.Path, "\x00", node.Size, " ", node.Version)
	switch {
	case node.Dir:
		mode, name = fuse.S_IFDIR, fmt.Sprint(node.Path, "\x00", generation)
	case node.Draft != nil:
		name, generation = "\x00"+node.Version, 0 // it stays one inode as it grows and moves
	}
	sum := sha256.Sum256([]byte(name))
	const reserved = 2 // no inode, and the root
	return fs.StableAttr{
		Mode: mode,
		Ino:  binary.LittleEndian.Uint64(sum[:])>>2 + reserved,
		Gen:  binary.LittleEndian.Uint64(sum[8:]) + generation,
	}
}

// known gives the child of parent called name, if it stands for node.
func known(parent *fs.Inode, name string, node view.Node) *fs.Inode {
	child := parent.GetChild(name)
	if child == nil {
		return nil
	}
	same := false
	switch have := child.Operations().(type) {
	case *dirNode:
		same = node.Dir
	case *draftNode:
		same = have.draft == node.Draft
	case *fileNode:
		same = !node.Dir && have.node.Path == node.Path && have.node.Version == node.Version && have.node.Size == node.Size
	}
	if !same {
		return nil
	}
	return child
}

func (f *filesystem) identityIn(parent *fs.Inode, name string, node view.Node) fs.StableAttr {
	if child := known(parent, name, node); child != nil {
		return child.StableAttr()
	}
	return identity(node, f.generation.Load())
}

func (f *filesystem) newNode(node view.Node) locator {
	var made locator
	switch {
	case node.Dir:
		made = &dirNode{node: node}
	case node.Draft != nil:
		made = &draftNode{draft: node.Draft}
	default:
		made = &fileNode{node: node}
	}
	made.location().fsys = f
	made.location().at.Store(&node.Path)
	return made
}

// inode returns the child of parent called name that stands for node.
func (f *filesystem) inode(ctx context.Context, parent *fs.Inode, name string, node view.Node, out *fuse.EntryOut) *fs.Inode {
	child := known(parent, name, node)
	if child == nil {
		made := f.newNode(node)
		child = parent.NewInode(ctx, made, identity(node, f.generation.Load()))
		f.inodes.add(made)
	}
	if dir, ok := child.Operations().(*dirNode); ok {
		node = dir.node // lookup and getattr must agree on a directory's time
	}
	if node.Draft != nil {
		// Once the draft is finished, its name must lead to the object.
		out.SetEntryTimeout(uncached)
		out.SetAttrTimeout(uncached)
	} else if !node.Dir {
		out.SetAttrTimeout(unchanging)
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
