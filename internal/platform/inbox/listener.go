package inbox

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

const (
	// Heartbeat is how often a stream gets a comment.
	Heartbeat = 15 * time.Second

	writeWithin = 10 * time.Second
	slowestTick = 500 * time.Millisecond
)

// Listeners is the listeners of one node.
type Listeners struct {
	in      *Inbox
	node    string
	ticking sync.Once

	mu      sync.Mutex
	byAgent map[string]int
	beats   map[chan struct{}]time.Time // when each listener's next heartbeat is due
}

// Serve streams until the client leaves, its token is revoked, the store fails or the node
// stops. It returns an error only if it has written nothing.
func (h *Listeners) Serve(w http.ResponseWriter, r *http.Request, who registry.Identity) error {
	ctx, in := r.Context(), h.in
	release, err := in.Limiter.AdmitStream(who.ID, who.Limits)
	if err != nil {
		return err
	}
	defer release()
	changed, stop := in.DB.Signal(Topic(who.ID), registry.Topic(who.ID))
	defer stop()
	beat := h.join(who.ID)
	defer h.leave(context.WithoutCancel(ctx), who.ID, beat)
	if err := h.sync(ctx, who.ID); err != nil {
		return err
	}
	told, paused, err := h.cursor(ctx, who)
	if err != nil {
		return err
	}

	stream := httpapi.NewEventStream(ctx, w, writeWithin)
	open := r.Method != http.MethodHead && stream.Send(cursorEvent("ready", told))
	last := r.Header.Get("Last-Event-ID")
	behind := last != "" && last != fmt.Sprint(told) // Such a client may drain only on a change.
	for cursor := told; open; {
		if !paused && (behind || cursor != told) {
			open, told, behind = stream.Send(cursorEvent("change", cursor)), cursor, false
			continue
		}
		select {
		case <-changed:
		case <-beat:
			open = h.sync(ctx, who.ID) == nil && stream.Heartbeat()
		case <-ctx.Done():
			return nil
		case <-in.DB.Stopping():
			return nil
		}
		cursor, paused, err = h.cursor(ctx, who) // at a heartbeat too, since a hint can be lost
		if err != nil {
			break // the client reconnects, and is told why if it still holds
		}
	}
	return nil
}

func cursorEvent(name string, cursor uint64) []byte {
	return httpapi.EndEvent(fmt.Appendf(httpapi.BeginEvent(nil, fmt.Sprint(cursor), name), `{"cursor":%d}`, cursor))
}

// cursor returns the inbox's cursor, provided that the token still works. A paused agent is told
// of no change until it is resumed.
func (h *Listeners) cursor(ctx context.Context, who registry.Identity) (cursor uint64, paused bool, err error) {
	if cursor, err = h.in.Cursor(ctx, who.ID); err != nil {
		return 0, false, err
	}
	agent, err := h.in.Registry.Recheck(ctx, who.ID, who.TokenID)
	return cursor, err == nil && agent.Paused, err
}

func (h *Listeners) join(agentID string) chan struct{} {
	h.ticking.Do(func() { h.in.DB.Go(h.tick) })
	beat := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byAgent[agentID]++
	h.beats[beat] = h.in.DB.SteadyNow().Add(Heartbeat)
	return beat
}

func (h *Listeners) leave(ctx context.Context, agentID string, beat chan struct{}) {
	h.mu.Lock()
	delete(h.beats, beat)
	h.byAgent[agentID]--
	if h.byAgent[agentID] == 0 {
		delete(h.byAgent, agentID)
	}
	h.mu.Unlock()
	_ = h.sync(ctx, agentID) // failing that, the lease runs out
}

func (h *Listeners) sync(ctx context.Context, agentID string) error {
	return h.in.Reach.SyncListener(ctx, agentID, h.node, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.byAgent[agentID] > 0
	})
}

// tick times heartbeats by the DB's clock, which is also that of the leases they renew.
func (h *Listeners) tick(ctx context.Context) {
	ticks := time.Tick(min(h.in.DB.Options().Poll, slowestTick))
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			h.beatDue(h.in.DB.SteadyNow())
		}
	}
}

func (h *Listeners) beatDue(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for beat, due := range h.beats {
		if now.Before(due) {
			continue
		}
		h.beats[beat] = now.Add(Heartbeat - now.Sub(due)%Heartbeat)
		db.Nudge(beat)
	}
}
