// Package bounds tests that a mount's memory, queues and descriptors stay
// bounded under loads that have broken other mounts. With -v it logs the peaks.
package bounds

import (
	"fmt"
	"os"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
)

var suite rig.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

// Memory limits, in MiB.
const (
	lowLimit     = 256
	defaultLimit = 512 // that of two workers
)

func limited(limit int64, flags ...string) []string {
	return append(flags, "--workers", "2", "--memory-limit", fmt.Sprint(limit, "MiB"))
}

func wantPeakWithin(t *testing.T, node *rig.Node, limit int64) {
	t.Helper()
	peak, err := node.PeakRSS()
	rig.Check(t, err)
	t.Logf("peak resident memory: %d of %d MiB", peak>>20, limit)
	if peak > limit<<20 {
		t.Error("the mount passed its memory limit")
	}
}

// numbers is a CSV file of at least size bytes, and the sum of its column n.
func numbers(size int) (text []byte, sum int64) {
	text = []byte("n,word\n")
	for n := int64(1); len(text) < size; n++ {
		text, sum = fmt.Appendf(text, "%d,w%x\n", n, n*2654435761), sum+n
	}
	return text, sum
}
