package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeadroom is how far the heap may always grow between two collections.
const leastHeadroom = 48 << 20

// paceCollector lets the heap grow by as much as a collection has to scan. Go's default lets it
// double, but this heap is mostly buffers of bytes, which cost nothing to scan.
func paceCollector() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(growthPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	// Nothing holds this object, so its cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func growthPercent(live, scanned uint64) int {
	const smallestHeap = 4 << 20 // the runtime multiplies this, where the heap is smaller
	return max(int(100*max(scanned, leastHeadroom)/max(live, smallestHeap)), 10)
}
