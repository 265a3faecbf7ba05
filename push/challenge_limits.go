package push

import (
	"context"
	"fmt"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

// errNoRoom is for a challenge that this node could not send.
var errNoRoom = &limits.Error{What: "requests to webhooks that this server can have in flight (ulimit -n)", RetryAfter: time.Second}

// challengeLimits are the windows that one challenge counts in.
type challengeLimits struct {
	taker limits.Taker
	// ofAgent has no limit if the profile sets none.
	ofAgent limits.Window
	ofHost  []limits.SharedWindow
}

func (p *Pusher) limitsOf(ctx context.Context, draft *Draft) challengeLimits {
	hourly := func(limit int, whose string) limits.Window {
		return limits.Window{Name: "handshakes", Limit: limit, Per: time.Hour, What: fmt.Sprintf("%d handshakes an hour for one %s", limit, whose)}
	}
	l := challengeLimits{taker: draft.profile.taker(ctx, draft.config.AgentID), ofAgent: hourly(draft.profile.HandshakesPerAgent, "registration")}
	if limit := draft.profile.HandshakesPerHost; limit > 0 {
		l.ofHost = append(l.ofHost, limits.SharedWindow(hourly(limit, "webhook host")))
	}
	if !p.exempt(ctx, draft.target) {
		l.ofHost = append(l.ofHost, failedChallenges) // It is refunded if the challenge passes.
	}
	return l
}

// admitChallenge counts a challenge against its limits, or refuses it with nothing counted.
func (p *Pusher) admitChallenge(ctx context.Context, draft *Draft) error {
	l := p.limitsOf(ctx, draft)
	if l.ofAgent.Limit > 0 {
		if err := p.db.Update(ctx, l.taker.AgentID, l.ofAgent.Take); err != nil {
			return err
		}
	}
	err := p.db.Update(ctx, limits.HostOwner(draft.target.Host), func(tx *db.Tx) error {
		for _, window := range l.ofHost {
			if err := window.Take(tx, l.taker); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		p.refund(ctx, l.taker.AgentID, l.ofAgent.Refund)
	}
	draft.counted = l
	return err
}

// refundChallenge undoes [Pusher.admitChallenge] for a challenge that was never sent.
func (p *Pusher) refundChallenge(ctx context.Context, draft *Draft) {
	l := draft.counted
	p.refund(ctx, l.taker.AgentID, l.ofAgent.Refund)
	p.refund(ctx, limits.HostOwner(draft.target.Host), func(tx *db.Tx) {
		for _, window := range l.ofHost {
			window.Refund(tx, l.taker)
		}
	})
}
