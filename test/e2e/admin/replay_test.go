package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// deliveredOnce delivers a task's events to a receiver that fails from then on, and is not retried.
func deliveredOnce(t *testing.T, options a2apush.Options, events int) (f fixture, agent servertest.Agent, hook *servertest.Webhook) {
	options.PushEvents, options.RetryScale = "each", 1000
	f, hook = hosting(t, options), servertest.NewWebhook(t)
	agent = f.NewAgent("one")
	f.run(agent, servertest.V1, strings.Repeat("x", events-3), hook)
	f.Settle(t)
	hook.AnswerWith(http.StatusInternalServerError)
	return f, agent, hook
}

// expectOnceMore mends the receiver, ends the backoff with a replay, and expects all events again in their order.
func (f fixture) expectOnceMore(hook *servertest.Webhook, events int) {
	f.t.Helper()
	f.Settle(f.t)
	failed := len(hook.Pushes())
	hook.OnPush(nil)
	has(f.t, f.post("/replay", `{"delivered":true}`), "replayed", "0", "skipped.already_waiting", fmt.Sprint(events))
	f.Settle(f.t)
	assert.Equal(f.t, "the pushes", outlines(hook.Pushes()[failed:]), outlines(hook.Pushes()[:events]))
}

func TestAReplayLeavesOutWhatAnEarlierOneHasQueued(t *testing.T) {
	t.Parallel()
	f, _, hook := deliveredOnce(t, a2apush.Options{}, 100) // Most of these will wait in stored pages.
	has(t, f.post("/replay", `{"delivered":true}`), "replayed", "100")
	has(t, f.post("/replay", `{"delivered":true,"dryRun":true}`), "replayed", "0", "skipped.already_waiting", "100")
	f.expectOnceMore(hook, 100)
}

// interrupted is a store that counts down the reads of webhooks, and calls then before it answers the last.
type interrupted struct {
	store.Backend
	left atomic.Int64
	then func()
}

func (s *interrupted) Get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	records, err := s.Backend.Get(ctx, keys)
	if slices.ContainsFunc(keys, func(key store.Key) bool { return strings.HasPrefix(key.Name, "webhook:") }) && s.left.Add(-1) == 0 {
		s.then()
	}
	return records, err
}

func openInterrupted(t *testing.T, options a2apush.Options) *interrupted {
	options.Data = t.TempDir()
	backend := &interrupted{Backend: assert.Must(a2apush.OpenStore(t.Context(), options))}
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	return backend
}

// replayAround replays all that was delivered, and calls then as the search of the queue begins.
func (s *interrupted) replayAround(f fixture, then func()) servertest.Answer {
	// A dry run makes the same reads, of which that is the last.
	s.then = then
	before := s.left.Load()
	f.post("/replay", `{"delivered":true,"dryRun":true}`).Must()
	s.left.Store(before - s.left.Load())
	return f.post("/replay", `{"delivered":true}`)
}

func TestOfTwoReplaysAtOnceOneGivesWay(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		backend := openInterrupted(t, options)
		f, _, hook := deliveredOnce(t, a2apush.Options{Backend: backend}, 200)
		answer := backend.replayAround(f, func() { has(t, f.post("/replay", `{"delivered":true}`), "replayed", "200") })
		has(t, answer, "replayed", "0", "skipped.other_replay", "200")
		f.expectOnceMore(hook, 200)
	})
}

func TestAReplayFindsAPageThatMovesToTheFrontDuringItsSearch(t *testing.T) {
	t.Parallel()
	backend := openInterrupted(t, a2apush.Options{})
	f, _, _ := deliveredOnce(t, a2apush.Options{Backend: backend}, 200)
	has(t, f.post("/replay", `{"delivered":true}`), "replayed", "200")
	f.Settle(t)
	webhook := "/webhooks/" + f.get("/webhooks").Get("webhooks.0.id").Str
	answer := backend.replayAround(f, func() {
		for range 70 {
			f.post(webhook+"/skip", "").Must()
		}
	})
	answer.Must()
	now := f.get(webhook)
	assert.Equal(t, "the events that wait or are dead", now.Get("waiting").Int()+now.Get("deadLetters").Int(), 200)
}

func TestAReplayOfDeliveredEventsTakesTheirDeadLetters(t *testing.T) {
	t.Parallel()
	f, _, _ := deliveredOnce(t, a2apush.Options{}, 5)
	has(t, f.post("/replay", `{"delivered":true}`), "replayed", "5")
	f.Settle(t)
	f.Clock.Advance(2 * time.Minute)
	webhook := "/webhooks/" + f.get("/webhooks").Get("webhooks.0.id").Str
	f.post(webhook+"/skip", "").Must()
	has(t, f.post("/replay", `{"delivered":true,"until":"1m"}`), "replayed", "1", "skipped.already_waiting", "4")
	has(t, f.post("/replay", `{}`), "replayed", "0")
	has(t, f.get(webhook), "waiting", "5", "deadLetters", "0")
}

func TestADryRunCountsWhatTheQueueHasRoomFor(t *testing.T) {
	t.Parallel()
	f, agent, _ := deliveredOnce(t, a2apush.Options{}, 200)
	f.post("/agents/"+agent.ID+"/limits", `{"waiting_events":150}`).Must()
	for _, body := range []string{`{"delivered":true,"dryRun":true}`, `{"delivered":true}`} {
		has(t, f.post("/replay", body), "replayed", "128", "skipped.overflow", "72")
	}
}
