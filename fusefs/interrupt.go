package fusefs

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The kernel interrupts a request once, so a later kill has to be polled for.
const killPollInterval = 50 * time.Millisecond

// harmlessSignals do not end a process that has no handler for them.
const harmlessSignals uint64 = 1<<(unix.SIGCHLD-1) | 1<<(unix.SIGCONT-1) | 1<<(unix.SIGURG-1) |
	1<<(unix.SIGWINCH-1) | 1<<(unix.SIGSTOP-1) | 1<<(unix.SIGTSTP-1) | 1<<(unix.SIGTTIN-1) | 1<<(unix.SIGTTOU-1)

// untilKilled returns a context that ends when the request's caller is being
// killed. The request's own context ends on any signal, a profiler's or a
// garbage collector's included.
func untilKilled(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	caller, ok := fuse.FromContext(request)
	if !ok {
		return ctx, cancel
	}
	thread, interrupted := caller.Pid, request.Done()
	go func() {
		select {
		case <-ctx.Done():
			return
		case <-interrupted:
		}
		for !beingKilled(thread) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(killPollInterval):
			}
		}
		cancel()
	}()
	return ctx, cancel
}

// beingKilled is false for a thread that cannot be seen, as in another PID namespace.
func beingKilled(thread uint32) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
	if err != nil {
		return false
	}
	var pending, survived uint64
	for line := range strings.Lines(string(status)) {
		field, value, _ := strings.Cut(line, ":")
		mask, err := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		if err != nil {
			continue
		}
		switch field {
		case "SigPnd", "ShdPnd":
			pending |= mask
		case "SigBlk", "SigIgn", "SigCgt":
			survived |= mask
		}
	}
	return pending&^survived&^harmlessSignals != 0
}
