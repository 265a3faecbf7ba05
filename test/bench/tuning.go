package bench

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// gcPercents are the values of GOGC that a peer may have: the default, and one that trades memory for CPU.
var gcPercents = []int{100, 400}

// tune tries each of a peer's settings in a short run, and leaves it with the one that took least CPU.
func (s scenario) tune(ctx context.Context, e *entrant, size Size) error {
	if size != Full {
		// A trial in proportion would be mostly noise, so the peer gets the settings that usually win.
		if err := e.retune(ctx, subject.Tuning{Transport: s.peers[0], GCPercent: slices.Max(gcPercents)}); err != nil {
			return err
		}
		_, err := e.run(ctx, e.warmUpCount())
		return err
	}
	best, least, count := e.tuning, math.Inf(1), cmp.Or(s.trialCount, e.warmUpCount())
	for _, transport := range s.peers {
		// The first run only opens the transport's connections.
		for i, percent := range append([]int{gcPercents[0]}, gcPercents...) {
			if err := e.retune(ctx, subject.Tuning{Transport: transport, GCPercent: percent}); err != nil {
				return err
			}
			result, err := e.run(ctx, count)
			if err != nil {
				return err
			}
			if i > 0 && result.cpu() < least {
				best, least = e.tuning, result.cpu()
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
