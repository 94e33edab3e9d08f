package fusefs

import (
	"container/list"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
)

const (
	// inodeBytes is about what an inode costs here and in go-fuse, with a key of 100 bytes.
	inodeBytes = 1024
	// prunePause lets the kernel's answers to one round arrive before the next.
	prunePause = 20 * time.Millisecond
	pruneBatch = 512
)

// inodeTable bounds the inodes that the kernel holds. Left alone it keeps every
// one until the whole machine is short of memory.
type inodeTable struct {
	most int // 0 means no bound
	over chan struct{}

	mu    sync.Mutex // guards byAge, and each located.age
	byAge list.List  // of locator, oldest first
}

func newInodeTable(memory int64) *inodeTable {
	return &inodeTable{most: int(memory / inodeBytes), over: make(chan struct{}, 1)}
}

func (t *inodeTable) full() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.most > 0 && t.byAge.Len() >= t.most
}

func (t *inodeTable) add(node locator) {
	t.mu.Lock()
	defer t.mu.Unlock()
	node.location().age = t.byAge.PushBack(node)
	if t.most > 0 && t.byAge.Len() > t.most {
		select {
		case t.over <- struct{}{}:
		default:
		}
	}
}

var _ fs.NodeOnForgetter = (*located)(nil)

// OnForget takes the inode out of the table.
func (l *located) OnForget() {
	t := l.fsys.inodes
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.age != nil {
		t.byAge.Remove(l.age)
		l.age = nil
	}
}

// surplus gives the oldest nodes, down to three quarters of the bound. They go
// to the back of the line, where those that are in use then stay.
func (t *inodeTable) surplus() (nodes []locator) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byAge.Len() <= t.most {
		return nil
	}
	for range t.byAge.Len() - t.most*3/4 {
		oldest := t.byAge.Front()
		if node, ok := oldest.Value.(locator); ok {
			nodes = append(nodes, node)
		}
		t.byAge.MoveToBack(oldest)
	}
	return nodes
}

// keepPruning has a goroutine of its own, because the kernel may wait for other requests before it takes a notice.
func (t *inodeTable) keepPruning(root *fs.Inode, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-t.over:
		}
		for batch := range slices.Chunk(t.surplus(), pruneBatch) {
			prune(root, batch)
		}
		time.Sleep(prunePause)
	}
}

// prune asks the kernel to forget those of the nodes that nothing uses.
func prune(root *fs.Inode, nodes []locator) {
	var inodes []*fs.Inode
	for _, node := range nodes {
		inodes = append(inodes, node.EmbeddedInode())
		if _, parent := node.EmbeddedInode().Parent(); parent == nil {
			// It has lost its name, or a race between two lookups, after which no forget comes.
			node.location().OnForget()
		}
	}
	if root.NotifyPrune(inodes) == syscall.ENOSYS {
		dropNames(inodes)
	}
}

// dropNames is for kernels before 6.18, which can only be told that a name is
// outdated. That leaves an open file working, but would break getcwd in a directory.
func dropNames(inodes []*fs.Inode) {
	for _, inode := range inodes {
		if _, ok := inode.Operations().(*fileNode); ok {
			if name, parent := inode.Parent(); parent != nil {
				_ = parent.NotifyEntry(name) // it fails if the name has gone already
			}
		}
	}
}
