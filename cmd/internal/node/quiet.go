package node

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	quietCheck = 2 * time.Second
	// A node is quiet if it allocates less than quietBytes between two checks.
	quietBytes = 8 << 20
	// burstBytes is the least work after which a collection is worth its cost.
	burstBytes = 256 << 20
)

// shrinkWhenQuiet hands memory back to the system once a burst of work is over. Left alone, Go keeps
// as much again as is in use, and the grown stacks of tasks that now only wait.
func shrinkWhenQuiet(ctx context.Context) {
	var last burst
	for ticks := time.Tick(quietCheck); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		if last.ended(sample[0].Value.Uint64(), sample[1].Value.Uint64()) {
			debug.FreeOSMemory()
			debug.FreeOSMemory() // A collection only halves a stack.
		}
	}
}

// burst holds the bytes that had been allocated in all when it began, and at the last check.
type burst struct{ began, checked uint64 }

// ended reports the first quiet check after a burst. A burst is larger than the live heap, so the
// extra collections cost at most twice what Go's own did during it.
func (b *burst) ended(allocated, live uint64) bool {
	over := allocated-b.checked < quietBytes && allocated-b.began > max(burstBytes, live)
	b.checked = allocated
	if over {
		b.began = allocated
	}
	return over
}
