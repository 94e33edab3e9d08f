package columnizer

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// atLowestPriority runs work on a thread at nice 19. The thread ends with it,
// since an ordinary user cannot raise a priority again.
func atLowestPriority(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends. While it is held here, the work gets another.
			atLowestPriority(work)
			runtime.UnlockOSThread()
			return
		}
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), 19) // the work is right at any priority
		work()
	}()
	<-done
}

// adviseHugePages spares a large buffer most of its page faults, where the kernel is willing.
func adviseHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }
