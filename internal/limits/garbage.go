package limits

import (
	"runtime"
	"runtime/metrics"
)

// collectFor collects garbage first if work that is large for this budget would take the heap past Go's
// memory limit. What other work gave back may still be garbage, and Go makes a large allocation
// without waiting for the collection that it starts.
func (m *Memory) collectFor(bytes int64) {
	if bytes < m.total/16 {
		return
	}
	if metric(heapObjects)+uint64(bytes) > metric("/gc/gomemlimit:bytes") {
		runtime.GC()
	}
}

// collectSmallHeap collects garbage while strangers wait. What they allocate during a collection would
// count as live, and raise the goal for the next. A large heap costs too much to collect on their account.
func collectSmallHeap() {
	const small = 96 << 20
	if metric(heapObjects) < small {
		runtime.GC()
	}
}

const heapObjects = "/memory/classes/heap/objects:bytes"

func metric(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
