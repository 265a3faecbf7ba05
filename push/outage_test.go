package push

import (
	"slices"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
)

func TestWebhooksThatAHangingHostPutsOffWaitForItsProbes(t *testing.T) {
	w := newWorld(t, Options{})
	const surplus = 20
	atOnce := inFlightLimits[failing].host * hostTimes / (hostTimes + 1)
	ids := make([]string, atOnce+surplus)
	for i := range ids {
		ids[i] = w.newWebhook("hosted")
	}
	awaitCount := func(what string, wanted int, holds func(*Webhook) bool) {
		t.Helper()
		w.eventually(what, func() bool {
			return wanted == len(slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
				return !holds(w.await(id, "exists", func(*Webhook) bool { return true }))
			}))
		})
	}
	waitsFor := func(delay time.Duration) func(*Webhook) bool {
		return func(webhook *Webhook) bool { return webhook.NextTry > w.now().Add(delay).UnixMilli() }
	}

	fail := w.stall(refuse)
	w.update(func(tx *db.Tx) {
		for _, id := range ids {
			w.Enqueue(tx, id, Event{Body: []byte("1")})
		}
	})
	w.awaitPushes(len(ids))
	w.pass(hangsAfter)
	comeBack := w.stall(accept)
	fail()
	awaitCount("all have failed once", len(ids), waitsFor(0))

	// The first retry is put off, the second joins the list, and by the third a crowd is on it.
	for range 3 {
		w.pass(1100 * time.Millisecond)
		w.awaitPushes(len(ids) + atOnce)
		awaitCount("the surplus is put off", surplus, waitsFor(0))
	}
	awaitCount("the surplus has stopped retrying", surplus, waitsFor(time.Minute))

	comeBack()
	idle := func(webhook *Webhook) bool { return !webhook.leased() }
	awaitCount("the retries get through", atOnce, idle)
	w.pass(probeSpread / crowd)
	awaitCount("a probe brings the surplus back", len(ids), idle)
	want(t, "attempts", len(w.pushes()), 2*len(ids))
}
