package limits

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MachineMemory returns the bytes that this process may use: its cgroup's limit, or else the machine's.
var MachineMemory = sync.OnceValue(func() int64 {
	bytes, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return 2 << 30 // a system that tells neither
	}
	return int64(bytes)
})
