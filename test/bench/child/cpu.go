package child

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the user and system time that the child has used.
func (p *Process) CPU(ctx context.Context) (time.Duration, error) {
	if runtime.GOOS == "linux" {
		return cpuClock(p.PID()) // asking would wake the child, which the binary is spared
	}
	return call[time.Duration](ctx, p, "Meter.CPU", None{})
}

// CPU returns the user and system time that the binary has used. It works on Linux only.
func (b *Binary) CPU(context.Context) (time.Duration, error) { return cpuClock(b.PID()) }

// cpuClock reads the clock that clock_getcpuclockid(3) names. The times in /proc are in steps of 10 ms.
func cpuClock(pid int) (time.Duration, error) {
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %d, which takes Linux: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}
