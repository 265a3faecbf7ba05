package push

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/push/signature"
	"github.com/a2apush/a2apush/test/kit/assert"
)

// exhaust fails a webhook's first event until it has no retry left, and returns the delays.
func (w *world) exhaust(id string, bodies ...string) (delays []time.Duration) {
	w.t.Helper()
	w.answerWith(func(response http.ResponseWriter, got arrival) {
		if got.body == bodies[0] {
			refuse(response, got)
		}
	})
	w.enqueue(id, bodies...)
	for delay := w.awaitFailure(id, 1); delay > 0; delay = w.awaitFailure(id, len(delays)+1) {
		delays = append(delays, delay)
	}
	w.awaitIdle(id)
	w.answerWith(nil)
	return delays
}

func TestEachProfileRetriesOnItsScheduleAndThenGivesUp(t *testing.T) {
	for _, c := range []struct {
		profile, signature, state, letters string
		scale                              float64
		seconds                            []float64
		waiting                            int
	}{
		{"registration", signature.HeaderJWT, "active", "1 http_500", 1, []float64{30, 60, 120, 240, 480}, 0},
		{"registration", signature.HeaderJWT, "active", "1 http_500", 0.1, []float64{3, 6, 12, 24, 48}, 0},
		{"watch", signature.HeaderHMAC, "suspended", "", 1, []float64{5, 10, 20, 40, 80, 160, 300}, 2},
		{"hosted", signature.HeaderJWT, "suspended", "1 http_500,2 suspended", 1, []float64{1, 5, 30, 120, 600, 1800, 3600, 7200, 18000, 36000, 36000}, 0},
	} {
		t.Run(fmt.Sprint(c.profile, " times ", c.scale), func(t *testing.T) {
			w := newWorld(t, Options{RetryScale: c.scale})
			id := w.newWebhook(c.profile)
			delays := w.exhaust(id, "1", "2")
			want(t, "retries", len(delays), len(c.seconds))
			pushes := w.pushes()
			for i, delay := range delays {
				if least := c.seconds[i]; delay.Seconds() < least || delay.Seconds() > least*1.1 {
					t.Errorf("retry %d came after %v, want %v s and at most a tenth more", i+1, delay, least)
				}
				last, retry := pushes[i], pushes[i+1]
				if retry.id != last.id || retry.body != "1" || retry.sequence != 1 || retry.attempt != i+2 || retry.header.Get(c.signature) == last.header.Get(c.signature) {
					t.Errorf("retry %d must be the same event with a fresh signature: %+v after %+v", i+1, retry, last)
				}
			}
			webhook := w.awaitIdle(id)
			health, err := w.Health(t.Context(), webhook)
			assert.NoError(t, err)
			want(t, "state", health.State, c.state)
			want(t, "waiting", health.Waiting, c.waiting)
			want(t, "dead letters", strings.Join(w.letters(id), ","), c.letters)
			failures, err := w.Attempts(t.Context(), webhook, 0, 100)
			assert.NoError(t, err)
			want(t, "failed attempts", len(failures), len(delays)+1)
			want(t, "the newest one's number", failures[0].Number, len(delays)+1)

			w.update(func(tx *db.Tx) { Remove(tx, id) })
			w.pass(db.DefaultRetention + time.Hour)
			w.awaitEmpty()
		})
	}
}

func TestJitterOnlyLengthensAndSpreads(t *testing.T) {
	least, most := time.Hour, time.Duration(0)
	for range 10_000 {
		delay := jitter(time.Minute)
		least, most = min(least, delay), max(most, delay)
	}
	if least < time.Minute || most > 66*time.Second || most-least < 3*time.Second {
		t.Errorf("a minute became %v to %v", least, most)
	}
}

func TestRetryAfterOnlyLengthensUpToAnHour(t *testing.T) {
	for _, c := range []struct {
		status int
		value  string
		want   time.Duration
	}{
		{429, "120", 2 * time.Minute}, {503, " 120 ", 2 * time.Minute}, {429, "date", 10 * time.Minute}, {429, "31536000", time.Hour},
		{429, "2", 30 * time.Second}, {429, "-5", 30 * time.Second}, {429, "NaN", 30 * time.Second}, {429, "soon", 30 * time.Second},
		{503, "Mon, 02 Jan 2006 15:04:05 GMT", 30 * time.Second}, {500, "120", 30 * time.Second},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.value), func(t *testing.T) {
			w := newWorld(t, Options{})
			id := w.newWebhook("registration")
			w.answerWith(func(response http.ResponseWriter, _ arrival) {
				response.Header().Set("Retry-After", strings.Replace(c.value, "date", w.now().Add(c.want+time.Second).UTC().Format(http.TimeFormat), 1))
				response.WriteHeader(c.status)
			})
			w.enqueue(id, "1")
			if delay := w.awaitFailure(id, 1); delay < c.want || delay > c.want+3*time.Second {
				t.Errorf("the retry came after %v, want %v", delay, c.want)
			}
		})
	}
}

func TestOnlyAWatchNeedsAShortAnswer(t *testing.T) {
	w := newWorld(t, Options{})
	watch, hosted := w.newWebhook("watch"), w.newWebhook("hosted")
	w.answerWith(func(response http.ResponseWriter, _ arrival) { _, _ = response.Write(make([]byte, maxAnswer)) })
	w.enqueue(watch, "1")
	w.enqueue(hosted, "1")
	want(t, "the hosted webhook's failures", w.awaitIdle(hosted).Failures, 0)
	w.await(watch, "fails", func(webhook *Webhook) bool { return webhook.LastReason == delivery.TooLarge })
}

func TestSettingASuspendedWatchAgainSendsWhatItKept(t *testing.T) {
	w := newWorld(t, Options{})
	id := w.newWebhook("watch")
	failed := len(w.exhaust(id, "1", "2")) + 1
	w.wantBacklog(2, 0, 1)
	_, err := w.set(t.Context(), "watch", w.config(allowedHost), id)
	assert.NoError(t, err)
	w.awaitIdle(id)
	pushes := w.pushes()
	want(t, "attempts", len(pushes), failed+2)
	want(t, "the kept event", pushes[failed].id, pushes[0].id)
	w.wantBacklog(0, 0, 0)
}

func TestSettingAWebhookAgainEndsItsBackoff(t *testing.T) {
	w := newWorld(t, Options{})
	id := w.newWebhook("hosted")
	w.answerWith(refuse)
	w.enqueue(id, "1")
	w.await(id, "backs off", func(webhook *Webhook) bool { return webhook.NextTry != 0 })
	w.answerWith(nil)
	moved := w.config(allowedHost)
	moved.URL += "/moved"
	_, err := w.set(t.Context(), "hosted", moved, id)
	assert.NoError(t, err)
	w.awaitIdle(id)
	want(t, "path", w.pushes()[1].path, "/"+secret+"/moved")
}

func TestReplaySendsTheSameEventsInTheirOrder(t *testing.T) {
	w := newWorld(t, Options{})
	id, bodies := w.newWebhook("hosted"), numbered(2*replayPage+5)
	failed := len(w.exhaust(id, bodies[:100]...)) + 1
	w.enqueue(id, bodies[100:]...)
	w.awaitIdle(id)
	w.wantBacklog(0, int64(len(bodies)), 1)

	count, err := w.ReplayAll(t.Context(), id)
	assert.NoError(t, err)
	want(t, "replayed", count, len(bodies))
	pushes := w.awaitPushes(failed + count)
	want(t, "the first event's id", pushes[failed].id, pushes[0].id)
	for i, push := range pushes[failed:] {
		want(t, "body", push.body, bodies[i])
		want(t, "sequence", push.sequence, i+1)
	}
	w.awaitIdle(id)
	w.wantBacklog(0, 0, 0)
}

func TestAReplayGivesWayToOneThatComesBetweenItsPages(t *testing.T) {
	t.Parallel()
	const events = 2*replayPage + 5
	for name, delivered := range map[string]int{"dead letters": 0, "delivered events": events - 1} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			id, bodies := w.newWebhook("hosted"), numbered(events)
			w.enqueue(id, bodies[:delivered]...)
			w.awaitIdle(id)
			w.exhaust(id, bodies[delivered:]...)
			w.awaitIdle(id)

			var other int
			tally, err := w.ReplaySelected(t.Context(), delivery.Bulk{Delivered: true, Progress: func(done, _ int) {
				if done == replayPage {
					other = assert.Must(w.ReplayAll(t.Context(), id))
				}
			}})
			assert.NoError(t, err)
			want(t, "replayed by the other", other, events-max(delivered, replayPage))
			assert.Equal(t, "the tally", tally, delivery.Tally{Done: replayPage, Skipped: map[delivery.Reason]int{delivery.OtherReplay: events - replayPage}})
		})
	}
}

func TestReplayOfOneLetterAndItsRefusals(t *testing.T) {
	w := newWorld(t, Options{})
	id := w.newWebhook("registration")
	w.setVerdict(Verdict{Refuse: delivery.NotOwned})
	w.enqueue(id, "1", "2")
	w.awaitIdle(id)
	want(t, "dead letters", strings.Join(w.letters(id), ","), "1 not_owned,2 not_owned")
	letters, _, err := w.DeadLettersOf(t.Context(), id, delivery.Query{Limit: 2})
	assert.NoError(t, err)

	refusal, _ := errors.AsType[*delivery.RefusedError](w.Replay(t.Context(), letters[0].ID))
	want(t, "refused", refusal != nil && refusal.Reason == delivery.NotOwned, true)
	w.setVerdict(Verdict{})
	assert.NoError(t, w.Replay(t.Context(), letters[0].ID))
	w.wantBodies("2")
	want(t, "id", w.pushes()[0].id, letters[0].Event.ID)
	want(t, "a second replay", w.Replay(t.Context(), letters[0].ID), delivery.ErrNotFound)
	w.update(func(tx *db.Tx) { Remove(tx, id) })
	want(t, "a replay with no webhook", w.Replay(t.Context(), letters[1].ID), delivery.ErrWebhookGone)
	w.wantBacklog(0, 1, 0)
}

func TestAHeldWebhookWaitsUntilItIsWokenOrAskedAgain(t *testing.T) {
	for name, wake := range map[string]func(*world){
		"woken":       func(w *world) { assert.NoError(w.t, w.WakeAll(w.t.Context(), w.owner)) },
		"asked again": func(w *world) { w.pass(recheckHeld) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			id := w.newWebhook("hosted")
			w.setVerdict(Verdict{Hold: true})
			w.enqueue(id, numbered(70)...)
			w.wantBacklog(70, 0, 1)
			want(t, "attempts while held", len(w.pushes()), 0)
			w.setVerdict(Verdict{})
			wake(w)
			want(t, "failures", w.awaitIdle(id).Failures, 0)
			w.wantBodies(numbered(70)...)
			w.wantBacklog(0, 0, 0)
		})
	}
}

func TestARegistrationsWebhookIsDroppedAfterAWeekOfFailing(t *testing.T) {
	w := newWorld(t, Options{})
	failing, recovered := w.newWebhook("registration"), w.newWebhook("registration")
	w.exhaust(recovered, "1", "2")
	w.exhaust(failing, "1")
	w.pass(7*24*time.Hour - time.Hour)
	w.wantBacklog(0, 2, 2)
	w.pass(time.Hour)
	w.awaitGone(failing)
	w.awaitIdle(recovered)
	w.wantBacklog(0, 2, 1)
}
