package shares

import (
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// HeapTenths is the part of [Memory] that Go's heap should stay within. The rest is for the
// program itself, for what the store allocates outside Go, and for garbage at a peak.
const HeapTenths = 7

// Scaled returns the size of a cache that has so many bytes where the process may use 1 GiB, and
// less where it may use less.
func Scaled(bytes int64) int64 { return max(bytes*min(Memory()>>20, 1024)/1024, bytes/8) }

// Memory returns the bytes that this process may use: its cgroup's limit or else the machine's,
// or less if GOMEMLIMIT implies that.
var Memory = sync.OnceValue(func() int64 {
	bytes, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		bytes = 2 << 30 // a system that tells neither
	}
	return min(int64(bytes)/10, debug.SetMemoryLimit(-1)/HeapTenths) * 10
})
