package relay_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/test/kit/assert"
)

const (
	day     = 24 * time.Hour
	unknown = "failed(The task failed with its outcome unknown: "
)

const (
	finalWhileWorking = `{"taskId":"their-task","final":true,"status":{"state":"working"}}`
	stalled           = "working(The task is not finished, but the upstream agent "
)

func piece(text string) string { return fmt.Sprintf(`{"message":{"parts":[{"text":%q}]}}`, text) }

// byTheClock uses each handler from its time on, counted from the first call.
func byTheClock(handlers map[time.Duration]http.HandlerFunc) http.HandlerFunc {
	began := sync.OnceValue(time.Now)
	return func(w http.ResponseWriter, r *http.Request) {
		passed := slices.DeleteFunc(slices.Collect(maps.Keys(handlers)), func(at time.Duration) bool { return at > time.Since(began()) })
		handlers[slices.Max(passed)](w, r)
	}
}

// repeating streams one event twice a second, until the connection is closed.
func repeating(event string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			after(500*time.Millisecond, stream(nil, event))(w, r)
		}
	}
}

type methods = map[string]http.HandlerFunc

func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

func TestFirstMessage(t *testing.T) {
	t.Parallel()
	working, done := result(theirTask("WORKING", "")), result(theirTask("COMPLETED", "", "1", "2", "3"))
	opening := []string{theirTask("WORKING", ""), theirChunk("1", false)}
	for _, c := range []struct {
		name                 string
		send, get, subscribe http.HandlerFunc
		streaming, hasty     bool
		// want is the start of the events' outline, or of the error.
		want     string
		kind     error
		earliest time.Duration
	}{
		{name: "polls emit only changes", send: working, want: "submitted, working, =1, working(half), +2, +3, completed", get: inTurn(
			working, result(theirTask("WORKING", "", "1")), result(theirTask("WORKING", "", "1")),
			result(theirTask("WORKING", "half", "1", "2")), result(theirTask("WORKING", "half", "1")), done)},
		{name: "a rewritten artifact", send: result(theirTask("WORKING", "", "draft")), get: done, want: "submitted, working, =draft, =1 2 3, completed"},
		{name: "an unknown state", send: result(theirTask("UNSPECIFIED", "")), get: done, want: "submitted, working, =1 2 3, completed"},
		{name: "an answer only in the history", want: "submitted, working(42), completed", send: result(`{"id":"t","status":{"state":"completed"},
			"history":[{"messageId":"m","role":"agent","parts":[{"text":"42"}]}]}`)},
		{name: "artifacts without ids", want: "submitted, =a, =b, completed", send: result(`{"id":"t","status":{"state":"completed"},
			"artifacts":[{"parts":[{"text":"a"}]},{"parts":[]},{"parts":[{"text":"b"}]}]}`)},
		{name: "a task without an id", send: result(`{"status":{"state":"working"}}`), want: "submitted, working, " + unknown},
		{name: "a short outage", send: working, get: inTurn(status(502), hangUp, refuse(-32001, "lagging"), done), want: "submitted, working, =1 2 3, completed"},
		{name: "a long outage", send: working, get: status(503), earliest: 15 * time.Minute,
			want: "submitted, working, failed(The task could not be read for 15 minutes: the upstream agent answered HTTP 503.)"},
		{name: "a forgotten task", send: working, get: refuse(-32001, "?"), want: "submitted, working, failed(The upstream agent no longer knows this task.)"},

		{name: "a stream needs no store", streaming: true, send: stream(nil, theirChunk("1", true), theirChunk("2", true), theirEnd), want: "submitted, =1, +2, completed"},
		{name: "JSON in place of a stream", streaming: true, send: working, get: done, want: "submitted, working, =1 2 3, completed"},
		{name: "a subscription repeats chunks", streaming: true, send: stream(hangUp, opening...), get: inTurn(result(theirTask("WORKING", "", "1", "2")), done),
			subscribe: stream(hang, theirChunk("2", true), theirChunk("3", true)), want: "submitted, working, =1, +2, +3, completed"},
		{name: "an idle subscription is refused", streaming: true, send: stream(nil, opening...), get: inTurn(working, working, done),
			subscribe: refuse(-32001, "no execution"), want: "submitted, working, =1, +2 3, completed"},
		{name: "a stream goes silent", streaming: true, send: stream(hang, opening...), get: done, want: "submitted, working, =1, +2 3, completed"},
		{name: "a stream turns to junk", streaming: true, send: stream(hang, append(opening, "7")...), get: done, want: "submitted, working, =1, +2 3, completed"},

		{name: "a stream stays open after the end", streaming: true, send: stream(hang, theirChunk("1", false), theirEnd), want: "submitted, =1, completed"},
		{name: "a stream repeats its end for ever", streaming: true, send: stream(repeating(theirEnd), theirChunk("1", false)), want: "submitted, =1, completed"},
		{name: "a final event is not the last", streaming: true, want: "submitted, working, =1, completed",
			send: stream(after(10*time.Second, stream(nil, theirChunk("1", false), theirEnd)), finalWhileWorking)},
		{name: "the output is only in the store", streaming: true, send: stream(nil, theirEnd), get: done, want: "submitted, =1 2 3, completed"},
		{name: "a lost event is recovered", streaming: true, send: stream(nil, theirChunk("1", false), "{]", theirChunk("3", true), theirEnd), get: done,
			want: "submitted, =1, +3, =1 2 3, completed"},
		{name: "a lost event is admitted", streaming: true, send: stream(nil, theirChunk("1", false), "{]", theirEnd),
			want: "submitted, =1, working(An event from the upstream agent could not be read"},
		{name: "the store has only the last chunk", streaming: true, want: "submitted, =1, +2, completed",
			send: stream(nil, theirChunk("1", false), theirChunk("2", true), theirEnd, theirTask("COMPLETED", "", "2"))},
		{name: "a failure is not undone", streaming: true, send: stream(nil, theirTask("FAILED", "no"), theirEnd), want: "submitted, failed(no)"},
		{name: "a question is overtaken", streaming: true, send: stream(nil, theirTask("INPUT_REQUIRED", "which?"), theirTask("COMPLETED", "", "1")),
			want: "submitted, =1, working(which?), completed"},
		{name: "an agent that says it is done is not", streaming: true, send: stream(nil, finalWhileWorking), get: working, earliest: 15 * time.Minute,
			want: "submitted, working, " + stalled + "ended its stream. It is still being watched, and fails if nothing changes for 15 minutes.), failed(The task was left unfinished"},
		{name: "it goes on in the background", streaming: true, send: stream(nil, finalWhileWorking), earliest: time.Hour,
			get:  byTheClock(map[time.Duration]http.HandlerFunc{0: working, time.Minute: result(theirTask("WORKING", "", "1")), time.Hour: done}),
			want: "submitted, working, " + stalled + "ended its stream. It is still being watched, and fails if nothing changes for 15 minutes.), =1, +2 3, completed"},
		{name: "a gateway ends a stream", streaming: true, send: stream(nil, opening...), earliest: time.Hour,
			get:  byTheClock(map[time.Duration]http.HandlerFunc{0: working, time.Hour: done}),
			want: "submitted, working, =1, " + stalled + "ended its stream. It is still being watched.), +2 3, completed"},
		{name: "an error ends a stream", streaming: true, send: stream(refuse(-32603, "stack trace"), opening...),
			want: "submitted, working, =1, failed(The task cannot be followed: the upstream agent does not offer GetTask. Before that, the upstream agent answered JSON-RPC error -32603.)"},
		{name: "another task is shown", send: working, get: inTurn(result(`{"id":"other","status":{"state":"failed"}}`), done), want: "submitted, working, =1 2 3, completed"},

		{name: "a reply waits for a tool", streaming: true, earliest: 4 * time.Minute, send: stream(after(4*time.Minute, stream(nil, piece("a"))), piece("")), want: "message(a)"},
		{name: "a reply's stream stays open", streaming: true, send: stream(hang, piece("a"), piece("b")), want: "message(a b)"},
		{name: "a reply is cut off", streaming: true, send: stream(hangUp, piece("a"), piece("b")),
			want: "working(a b), failed(The reply is incomplete: the upstream agent did not finish its answer.)"},
		{name: "a message comes before its task", streaming: true, send: stream(nil, piece("a"), theirChunk("1", false), theirEnd), want: "submitted, submitted(a), =1, completed"},

		{name: "the connection breaks", send: hangUp, want: unknown + "the upstream agent did not finish its answer"},
		{name: "a gateway times out", send: status(504), want: unknown + "the upstream agent answered HTTP 504"},
		{name: "no answer ever", send: hang, want: unknown + "the upstream agent did not answer in time", earliest: time.Hour},
		{name: "not A2A", send: result(`"ok"`), want: unknown + "the upstream agent gave an answer that is not valid A2A"},
		{name: "overloaded", send: status(503), want: "the upstream agent answered HTTP 503", kind: sdk.ErrInternalError},
		{name: "wrong credential", send: status(401), want: "the upstream agent refused this server's credential (HTTP 401)", kind: sdk.ErrInternalError},
		{name: "an internal error", send: refuse(-32603, "stack trace"), want: "the upstream agent answered JSON-RPC error -32603", kind: sdk.ErrInternalError},
		{name: "the caller's fault", send: refuse(-32005, "no images for operators-secret"), want: "no images for [redacted]", kind: sdk.ErrUnsupportedContentType},

		{name: "a slow reply", send: after(time.Minute, result(`{"message":{"parts":[{"text":"hi"}]}}`)), want: "message(hi)"},
		{name: "a slow reply to a hasty caller", hasty: true, send: after(time.Minute, result(`{"message":{"parts":[{"text":"hi"}]}}`)), want: "submitted, completed(hi)"},
		{name: "a slow task for a hasty caller", hasty: true, send: after(time.Minute, done), want: "submitted, =1 2 3, completed"},
	} {
		onFakeClock(t, c.name, func(t *testing.T) {
			f := startFake(t, c.streaming, methods{"SendMessage": c.send, "SendStreamingMessage": c.send, "GetTask": c.get, "SubscribeToTask": c.subscribe})
			task, began := &record{config: sdk.SendMessageConfig{ReturnImmediately: c.hasty}}, time.Now()
			got, err := task.run(f.relay.Execute, say("go"), day)
			if err != nil {
				got += err.Error()
			}
			if !strings.HasPrefix(got, c.want) || !errors.Is(err, c.kind) {
				t.Errorf("got  %s (%v)\nwant %s (%v)", got, errors.Unwrap(err), c.want, c.kind)
			}
			if took := time.Since(began); took < c.earliest || took > c.earliest+2*time.Minute {
				t.Errorf("took %v, want about %v", took, c.earliest)
			}
			assert.Equal(t, "messages sent", len(f.received("SendMessage"))+len(f.received("SendStreamingMessage")), 1)
		})
	}
}

func TestFollowUp(t *testing.T) {
	t.Parallel()
	asking, done := result(theirTask("INPUT_REQUIRED", "which?")), result(theirTask("COMPLETED", ""))
	gone := refuse(-32001, "?")
	const lost = "input_required(The last message may not have reached the upstream agent, and was not sent again.)"
	for _, c := range []struct {
		name, want   string
		send, get    http.HandlerFunc
		crash, hasty bool
		unsent       bool
	}{
		{name: "the question still shows", send: asking, get: inTurn(asking, asking, asking, done), want: "working, completed"},
		{name: "the question shows for good", send: asking, get: asking, want: "working, input_required(which?)"},
		{name: "the same question is asked anew", get: asking, want: "working, input_required(which?)",
			send: result(strings.Replace(theirTask("INPUT_REQUIRED", "which?"), `"messageId":"which?"`, `"messageId":"second"`, 1))},
		{name: "a direct reply", send: result(`{"message":{"parts":[{"text":"eh?"}]}}`), get: asking, want: "input_required(eh?)"},
		{name: "a refusal", send: refuse(-32602, "their-task in their-context wants more"), get: asking, want: "our-task in our-context wants more"},
		{name: "a slow refusal", hasty: true, send: after(time.Minute, refuse(-32602, "no")), get: asking, want: "working, input_required(The last message was not taken: no. which?)"},
		{name: "a forgotten task", send: gone, get: gone, want: "failed(The upstream agent no longer knows this task.)"},
		{name: "an expired task", get: result(theirTask("CANCELED", "expired")), unsent: true, want: "canceled(expired)"},
		{name: "a lost answer", send: hangUp, get: inTurn(asking, asking, done), want: "completed"},
		{name: "a lost message", send: hangUp, get: asking, want: lost},
		{name: "a crash after it arrived", crash: true, send: hang, get: inTurn(asking, result(theirTask("WORKING", "")), done), want: "working, completed"},
		{name: "a crash before it arrived", crash: true, send: hang, get: asking, want: lost},
	} {
		onFakeClock(t, c.name, func(t *testing.T) {
			f := startFake(t, false, methods{"SendMessage": inTurn(asking, c.send), "GetTask": c.get})
			task := &record{config: sdk.SendMessageConfig{ReturnImmediately: c.hasty}}
			assert.Equal(t, "first events", assert.Must(task.run(f.relay.Execute, say("go"), day)), "submitted, input_required(which?)")
			job, message := f.relay.Execute, say("blue")
			if c.crash {
				assert.Must(task.run(job, message, time.Second))
				job, message = f.relay.Resume, nil
			}
			got, err := task.run(job, message, day)
			if err != nil {
				got += err.Error()
			}
			assert.Equal(t, "events", got, c.want)
			if sent := len(f.received("SendMessage")) - 1; sent > 1 || (sent == 0) != c.unsent {
				t.Errorf("the follow-up was sent %d times", sent)
			}
		})
	}
}

func TestCancel(t *testing.T) {
	t.Parallel()
	asking, canceled := result(theirTask("INPUT_REQUIRED", "")), result(theirTask("CANCELED", ""))
	for _, c := range []struct {
		name, want  string
		cancel, get http.HandlerFunc
		kind        error
	}{
		{name: "at once", cancel: canceled, want: "canceled"},
		{name: "with a late artifact", cancel: result(theirTask("CANCELED", "", "1")), want: "canceled [1]"},
		{name: "a little later", cancel: asking, get: inTurn(asking, canceled), want: "canceled"},
		{name: "accepted but not done", cancel: asking, get: asking},
		{name: "forgotten", cancel: refuse(-32001, "?"), want: "canceled(The upstream agent no longer knows this task.)"},
		{name: "refused", cancel: refuse(-32002, "no"), get: asking, kind: sdk.ErrTaskNotCancelable},
		{name: "refused as the turn ends", cancel: inTurn(refuse(-32002, "no"), canceled), want: "canceled"},
		{name: "too late", cancel: refuse(-32002, "no"), get: result(theirTask("COMPLETED", "")), want: "completed"},
		{name: "down", cancel: status(502), get: status(502), kind: sdk.ErrInternalError},
	} {
		onFakeClock(t, c.name, func(t *testing.T) {
			f, task := startFake(t, false, methods{"SendMessage": asking, "CancelTask": c.cancel, "GetTask": c.get}), &record{}
			assert.Must(task.run(f.relay.Execute, say("go"), day))
			got, err := task.run(f.relay.Cancel, nil, day)
			if got != c.want || !errors.Is(err, c.kind) {
				t.Errorf("got %q, %v; want %q, %v", got, err, c.want, c.kind)
			}
		})
	}

	onFakeClock(t, "before the upstream's id is known", func(t *testing.T) {
		f := startFake(t, false, methods{"SendMessage": after(time.Minute, result(theirTask("WORKING", ""))), "CancelTask": canceled})
		task := &record{config: sdk.SendMessageConfig{ReturnImmediately: true}}
		assert.Equal(t, "events", assert.Must(task.run(f.relay.Execute, say("go"), 2*time.Second)), "submitted")
		assert.Equal(t, "cancel's events", assert.Must(task.run(f.relay.Cancel, nil, day)), "canceled")
		time.Sleep(2 * time.Minute)
		assert.Equal(t, "cancel", string(f.received("CancelTask")[0].Params), `{"id":"their-task","tenant":"acme"}`)
		assert.Equal(t, "required extension", f.received("CancelTask")[0].header.Get("A2A-Extensions"), "urn:declared")
	})
}

func TestResume(t *testing.T) {
	t.Parallel()
	onFakeClock(t, "before the first answer", func(t *testing.T) {
		f, task := startFake(t, false, methods{"SendMessage": hang}), &record{}
		assert.Must(task.run(f.relay.Execute, say("go"), time.Second))
		if task.Task() == nil {
			t.Error("no marker was stored")
		}
		assert.Contains(t, "events", assert.Must(task.run(f.relay.Resume, nil, day)), unknown)
		assert.Equal(t, "messages sent", len(f.received("SendMessage")), 1)
	})
	onFakeClock(t, "replaces a stored artifact, then appends", func(t *testing.T) {
		f, task := startFake(t, true, methods{
			"SendStreamingMessage": stream(hang, theirTask("WORKING", "busy"), theirChunk("1", false)),
			"GetTask": inTurn(result(theirTask("WORKING", "busy", "1")), result(theirTask("WORKING", "busy", "1", "2")),
				result(theirTask("COMPLETED", "", "1", "2", "3"))),
		}), &record{}
		assert.Must(task.run(f.relay.Execute, say("go"), time.Second))
		f.goDown()
		time.AfterFunc(10*time.Minute, func() { f.down.Store(false) })
		assert.Equal(t, "events", assert.Must(task.run(f.relay.Resume, nil, day)), "=1 2, +3, completed")
	})
}

func TestAnUpstreamThatIsDownIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startFake(t, false, methods{"SendMessage": result(theirTask("COMPLETED", ""))})
		for range 2 { // Without its card, and with it.
			f.goDown()
			events, err := new(record).run(f.relay.Execute, say("go"), day)
			if events != "" || err == nil || err.Error() != "the upstream agent cannot be reached" {
				t.Errorf("got %q, %v", events, err)
			}
			f.down.Store(false)
			assert.Equal(t, "events once it is up", assert.Must(new(record).run(f.relay.Execute, say("go"), day)), "submitted, completed")
		}
	})
}

func TestWhatGoesUpstreamAndBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startFake(t, false, methods{"SendMessage": result(`{"task":{"id":"their-task","contextId":"their-context","metadata":{"n":9007199254740993},
			"status":{"state":"TASK_STATE_COMPLETED","message":{"messageId":"m","taskId":"their-task","contextId":"their-context",
			"referenceTaskIds":["their-task","their-other-task"],"parts":[{"data":9007199254740995}]}}}}`)})
		task := &record{
			header: http.Header{"X-A2a-Extensions": {"urn:other, urn:declared"}},
			config: sdk.SendMessageConfig{AcceptedOutputModes: []string{"text/csv"}, PushConfig: &sdk.PushConfig{URL: "https://hook.test", Token: "hook-token"}},
		}
		assert.Must(task.run(f.relay.Execute, sdk.NewMessage(sdk.MessageRoleUser, sdk.NewDataPart(json.Number("9007199254740997"))), day))

		sent := f.received("SendMessage")[0]
		assert.Contains(t, "params", string(sent.Params), "9007199254740997", `"returnImmediately":true`, `"tenant":"acme"`, "text/csv")
		assert.Equal(t, "extensions", sent.header.Get("A2A-Extensions"), "urn:declared")
		stored := string(assert.Must(json.Marshal(task.task)))
		assert.Contains(t, "task", stored, "9007199254740993", "9007199254740995", `"referenceTaskIds":["our-task"]`)
		if strings.Contains(string(sent.Params), "hook") || strings.Contains(string(sent.Params), "our-") || strings.Contains(stored, "their-") {
			t.Errorf("something crossed over\nsent: %s\nstored: %s", sent.Params, stored)
		}
	})
}

func TestTheCardIsCachedAndRefreshed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startFake(t, false, nil)
		for i, want := range []int64{1, 1, 2, 2} {
			assert.Must(f.relay.Card(t.Context()))
			time.Sleep(40 * time.Second)
			assert.Equal(t, fmt.Sprint("fetches after call ", i+1), f.cards.Load(), want)
		}
	})
}
