// Package headroom paces the garbage collector by bytes. Most of what a call allocates is garbage at once,
// so under Go's default a small heap is collected every few calls, and a large one takes twice its size.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Keep has the collector run when so many bytes more have been allocated, or a
// third more if that is greater. It does nothing if GOGC says otherwise.
func Keep(bytes uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	// What the collector's percentage is of.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var kept uint64
	for _, sample := range samples {
		kept += sample.Value.Uint64()
	}
	debug.SetGCPercent(percent(bytes, kept))
	// The next collection frees this, and so calls Keep again.
	runtime.AddCleanup(new(*byte), Keep, bytes)
}

func percent(headroom, kept uint64) int {
	// Go lets any heap reach this, times the percentage.
	const smallestHeap = 4 << 20
	return max(33, int(100*headroom/max(kept, smallestHeap)))
}
