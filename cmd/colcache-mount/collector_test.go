package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestBuffersDoNotDoubleTheHeap(t *testing.T) {
	paceCollector()
	buffer := make([]byte, 8*leastHeadroom)
	defer runtime.KeepAlive(buffer)
	runtime.GC()
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"}}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		metrics.Read(heap)
		live, goal := heap[0].Value.Uint64(), heap[1].Value.Uint64()
		if live+leastHeadroom/2 < goal && goal < live+2*leastHeadroom {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("a heap of %d bytes may grow to %d", live, goal)
		}
	}
}
