package fusefs

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// threadOf is 0 for the kernel itself, and for a caller in another PID namespace.
func threadOf(request context.Context) uint32 {
	if caller, ok := fuse.FromContext(request); ok {
		return caller.Pid
	}
	return 0
}

// processOf is 0 for a thread that cannot be seen.
func processOf(thread uint32) uint32 {
	return uint32(procNumber(fmt.Sprintf("/proc/%d/status", thread), "Tgid"))
}

// holdsInode reports whether the thread still has a descriptor of that inode. It
// reads fdinfo, because a stat of the descriptor would call into this mount.
func holdsInode(thread uint32, inode uint64) bool {
	dir := fmt.Sprintf("/proc/%d/fdinfo/", thread)
	// A process that is exiting has no descriptors to list.
	descriptors, _ := os.ReadDir(dir)
	for _, descriptor := range descriptors {
		if procNumber(dir+descriptor.Name(), "ino") == inode {
			return true
		}
	}
	return false
}

// procNumber reads one "field: number" line, or gives 0.
func procNumber(file, field string) uint64 {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			number, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
			return number
		}
	}
	return 0
}
