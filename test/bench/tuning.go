package bench

import (
	"cmp"
	"context"
	"math"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// A peer's GOGC is the default, or one that trades memory for CPU.
const defaultGC, relaxedGC = 100, 400

// gcAllowance multiplies the cost of a trial with the default GOGC, because a short run may hold
// no collection at all. A tie would otherwise leave the peer with the worse setting half of the time.
const gcAllowance = 1.05

// tune tries each of a peer's settings in a short run, and leaves it with the one that took least CPU.
func (s scenario) tune(ctx context.Context, e *entrant, size Size) error {
	if size != Full {
		// A trial in proportion would be mostly noise, so the peer gets the settings that usually win.
		if err := e.retune(ctx, subject.Tuning{Transport: s.peers[0], GCPercent: relaxedGC}); err != nil {
			return err
		}
		_, err := e.run(ctx, e.warmUpCount())
		return err
	}
	best, least, count := e.tuning, math.Inf(1), cmp.Or(s.trialCount, e.warmUpCount())
	for _, transport := range s.peers {
		// The first run only opens the transport's connections.
		for i, percent := range []int{relaxedGC, relaxedGC, defaultGC} {
			if err := e.retune(ctx, subject.Tuning{Transport: transport, GCPercent: percent}); err != nil {
				return err
			}
			result, err := e.run(ctx, count)
			if err != nil {
				return err
			}
			cost := result.cpu()
			if percent == defaultGC {
				cost *= gcAllowance
			}
			if i > 0 && cost < least {
				best, least = e.tuning, cost
			}
		}
	}
	return e.retune(ctx, best)
}

func (r *rig) retune(ctx context.Context, tuning subject.Tuning) error {
	r.tuning = tuning
	_, err := child.Call[child.None](ctx, r.agent, "Tune", tuning)
	return err
}
