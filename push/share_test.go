package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/test/kit/assert"
)

// takeAll acquires until the first refusal, and returns how often that went well. A name of "*"
// is a new host or agent each time.
func (f *inFlight) takeAll(c class, host, agent string, sockets int) (taken int) {
	for ; ; taken++ {
		number := fmt.Sprint(f.total)
		to := &recipient{target: egress.Target{Host: strings.Replace(host, "*", number, 1)}, agentID: strings.Replace(agent, "*", number, 1)}
		if !f.acquire(lanesOf(to, c), sockets) {
			return taken
		}
	}
}

func TestRequestsInFlightAreLimitedByHostAndNode(t *testing.T) {
	const plenty = 1 << 20
	for c, limit := range inFlightLimits {
		want(t, "at one host", new(inFlight).takeAll(class(c), "one", "*", plenty), limit.host)
		want(t, "for one agent", new(inFlight).takeAll(class(c), "*", "one", plenty), limit.node/2)
		want(t, "in all", new(inFlight).takeAll(class(c), "*", "*", plenty), limit.node)
	}
	var flight inFlight
	in := lanesOf(&recipient{target: egress.Target{Host: "host"}, agentID: "agent"}, healthy)
	want(t, "admitted", flight.acquire(in, 1), true)
	want(t, "admitted with no socket left", flight.acquire(in, 1), false)
	flight.release(in)
	want(t, "what is left", len(flight.counts)+flight.total, 0)
}

func TestWhoeverTakesAllItCanLeavesRoomForTheRest(t *testing.T) {
	for _, sockets := range []int{200, 1000, 1 << 20} {
		var flight inFlight
		for _, step := range []struct {
			class       class
			host, agent string
		}{
			{stranger, "*", "*"}, {failing, "shared", "hog"}, {failing, "shared", "other"}, {failing, "*", "*"},
			{healthy, "shared", "hog"}, {healthy, "second", "hog"}, {healthy, "*", "hog"}, {healthy, "shared", "other"}, {healthy, "*", "third"},
		} {
			if flight.takeAll(step.class, step.host, step.agent, sockets) == 0 {
				t.Errorf("of %d sockets, none was left for %+v", sockets, step)
			}
		}
		want(t, "within the sockets", flight.total < sockets, true)
	}
}

// starved is a Sender on a machine that can run out of descriptors.
type starved struct {
	Sender
	short    atomic.Bool
	capacity int
}

func (s *starved) Capacity() int { return s.capacity }

func (s *starved) Do(ctx context.Context, request egress.Request) (egress.Response, error) {
	if s.short.Load() {
		return egress.Response{}, &egress.Error{Reason: egress.Overloaded, Detail: "too many open files while connecting"}
	}
	return s.Sender.Do(ctx, request)
}

func (w *world) starve(capacity int) *starved {
	sender := &starved{Sender: w.options.Egress, capacity: capacity}
	w.options.Egress = sender
	return sender
}

func TestAnAgentsSlowHostDoesNotHoldItsOtherWebhooks(t *testing.T) {
	w := newWorld(t, Options{})
	w.starve(16)
	w.stall(accept)
	for range 20 {
		w.enqueue(w.newWebhook("hosted"), "slow")
	}
	w.awaitPushes(4)
	w.answerWith(nil)
	other := assert.Must(w.set(t.Context(), "hosted", w.config(publicHost), ""))
	w.enqueue(other.ID, "healthy")
	w.wantBodies("slow", "slow", "slow", "slow", "healthy")
}

func TestThisNodesShortageCostsAWebhookNothing(t *testing.T) {
	w := newWorld(t, Options{})
	sender := w.starve(100)
	sender.short.Store(true)
	id := assert.Must(w.set(t.Context(), "hosted", w.config(publicHost), "")).ID
	w.enqueue(id, "1")
	for deferrals := range len(HostedProfile().Retries) + 2 {
		webhook := w.await(id, "is put off", func(webhook *Webhook) bool { return webhook.Deferrals > deferrals })
		want(t, "failures", webhook.Failures, 0)
		w.pass(time.UnixMilli(webhook.NextTry).Sub(w.now()))
	}
	w.await(id, "rests", func(webhook *Webhook) bool { return webhook.NextTry > w.now().UnixMilli() })
	assert.NoError(t, w.db.Update(t.Context(), limits.HostOwner(publicHost), limits.Window{Name: unprovenAttempts.Name, Limit: 1}.Check))

	sender.short.Store(false)
	w.pass(2 * lastDeferral)
	want(t, "the attempt's number", w.awaitPushes(1)[0].attempt, 1)
	w.awaitIdle(id)
	w.stop()
	assert.Contains(t, "the log", w.log.String(), "this node is overloaded", "too many open files")
	assert.Lacks(t, "the log", w.log.String(), "delivery failed")
}

func TestAChallengeThatCouldNotBeSentIsNotCounted(t *testing.T) {
	w := newWorld(t, Options{})
	sender := w.starve(100)
	sender.short.Store(true)
	for _, profile := range []string{"registration", "watch"} {
		w.profiles[profile].Timeout = time.Millisecond
		for range 10 {
			_, err := w.set(t.Context(), profile, w.config(publicHost), "")
			want(t, profile+" was refused for lack of room", errors.Is(err, errNoRoom), true)
		}
	}
	assert.NoError(t, w.db.Update(t.Context(), limits.HostOwner(publicHost), limits.Window{Name: failedChallenges.Name, Limit: 1}.Check))
}

func TestNoAgentUsesUpAHostsBudgets(t *testing.T) {
	w := newWorld(t, Options{})
	w.answerWith(func(response http.ResponseWriter, _ arrival) { response.WriteHeader(http.StatusNotFound) })
	want(t, "one agent's failed challenges", w.admitted(65, "watch", func() Config { return w.config(publicHost) }), 60)
	for range 65 {
		id := assert.Must(w.set(t.Context(), "hosted", w.config(publicHost), "")).ID
		w.enqueue(id, "1")
		w.await(id, "has had its turn", func(webhook *Webhook) bool { return webhook.NextTry != 0 })
	}
	want(t, "one agent's attempts", len(w.pushes()), 60)

	w.spread(1, publicHost, w.node)
	want(t, "with another agent's", len(w.pushes()), 61)
	w.answerWith(nil)
	config := w.config(publicHost)
	config.AgentID = db.NewAgentID()
	assert.Must(w.set(t.Context(), "watch", config, ""))
}
