package budget

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// usualHeapLimit leaves room, within 512 MiB, for the program's code and for
// what it allocates outside Go.
const usualHeapLimit = 320 << 20

// LimitHeap keeps Go's memory limit set until ctx ends, unless GOMEMLIMIT sets
// one. Without a limit, garbage would double what the budget allows.
func LimitHeap(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	before := debug.SetMemoryLimit(usualHeapLimit)
	defer debug.SetMemoryLimit(before)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			metrics.Read(live)
			debug.SetMemoryLimit(heapLimit(int64(live[0].Value.Uint64())))
		case <-ctx.Done():
			return
		}
	}
}

// heapLimit lets the part of the heap that requests cannot account for double
// as usual. A fixed limit would keep a process with much data collecting.
func heapLimit(live int64) int64 {
	const requestsAndProgram = smallPool + largePool + 32<<20
	return usualHeapLimit + 2*max(live-requestsAndProgram, 0)
}
