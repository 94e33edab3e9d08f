//go:build !linux

package columnizer

// atLowestPriority just runs work: only Linux gives a thread its own nice value.
func atLowestPriority(work func()) { work() }

func adviseHugePages([]byte) {}
