package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// A server is at rest once it has used less than restCPU in each of restSteps steps in a row.
// Being asked wakes the Go runtime, which alone can cost a millisecond.
const (
	restStep  = 20 * time.Millisecond
	restCPU   = restStep / 8
	restSteps = 2
	// restWithin leaves time for compactions and for a rewrite of Redis's log.
	restWithin = 2 * time.Minute
)

// usage is the CPU time that a side has used.
type usage struct {
	server, redis time.Duration
	// rewriting says that Redis has a child whose time is not in yet.
	rewriting bool
}

func (u usage) total() time.Duration { return u.server + u.redis }

func (u usage) minus(before usage) usage {
	return usage{server: u.server - before.server, redis: u.redis - before.redis}
}

func (r *rig) usage(ctx context.Context) (u usage, err error) {
	u.server, err = r.server.CPU(ctx)
	if err != nil || r.redis == nil {
		return u, err
	}
	info := r.redis.Client().InfoMap(ctx, "cpu", "persistence")
	if err := info.Err(); err != nil {
		return u, fmt.Errorf("asking Redis for its CPU time: %w", err)
	}
	for _, field := range []string{"used_cpu_user", "used_cpu_sys", "used_cpu_user_children", "used_cpu_sys_children"} {
		used, err := time.ParseDuration(info.Item("CPU", field) + "s")
		if err != nil {
			return u, fmt.Errorf("reading Redis's %s: %w", field, err)
		}
		u.redis += used
	}
	u.rewriting = info.Item("Persistence", "aof_rewrite_in_progress") != "0"
	return u, nil
}

// rest waits for the work that outlasts a load, such as storing acknowledgements, compacting
// and collecting garbage.
func (r *rig) rest(ctx context.Context, steps int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, restWithin, errors.New("the server stayed busy after the load had ended"))
	defer cancel()
	last, err := r.usage(ctx)
	for quiet := 0; err == nil && quiet < steps; {
		if err := pause(ctx, restStep); err != nil {
			return err
		}
		before := last
		last, err = r.usage(ctx)
		quiet++
		if last.rewriting || last.total()-before.total() >= restCPU {
			quiet = 0
		}
	}
	return err
}

// memory is resident sizes in bytes: the present one and the largest so far.
type memory struct{ resident, peak uint64 }

// memory sums the server's and its Redis's. It is zero without /proc.
// getrusage would not do: a child's peak starts at its parent's.
func (r *rig) memory() (sum memory) {
	pids := []int{r.server.PID()}
	if r.redis != nil {
		pids = append(pids, r.redis.PID())
	}
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return memory{}
		}
		status, err := process.NewStatus()
		if err != nil {
			return memory{}
		}
		sum = memory{sum.resident + status.VmRSS, sum.peak + status.VmHWM}
	}
	return sum
}
