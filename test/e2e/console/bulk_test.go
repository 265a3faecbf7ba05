package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// gated is a store in which a test can hold up the listing of dead letters.
type gated struct {
	store.Backend
	gate sync.RWMutex
}

func (g *gated) Scan(ctx context.Context, ranges []store.Range) ([][]string, error) {
	if len(ranges) > 0 && strings.HasPrefix(ranges[0].From, "deadat:") {
		g.gate.RLock()
		defer g.gate.RUnlock()
	}
	return g.Backend.Scan(ctx, ranges)
}

func TestManyDeadLettersAreInOrderAndAreReplayedOrDiscardedTogether(t *testing.T) {
	t.Parallel()
	backend := &gated{Backend: assert.Must(a2apush.OpenStore(t.Context(), options{Data: t.TempDir()}))}
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	p := startPlatformWith(t, func(o *options) { eachEvent(o); o.Backend = backend })
	tenants := []*tenant{p.register("Atlas", hosts[0]).owner("approve"), p.register("Ledger", hosts[1]).owner("approve")}
	for _, a := range tenants {
		a.hook.AnswerWith(http.StatusGone)
		for i := range 21 {
			a.client().Send(servertest.Saying{Text: agents.Updates(2 + i/18), Webhook: a.hookURL}).Must()
		}
		a.awaitDeadLetters(108)
	}
	removed := tenants[0].await("deadLetters==6")
	tenants[0].client().Call("DeleteTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%s,"id":%s}`, removed.Get("taskId").Raw, removed.Get("configId").Raw)).Must()
	o := signIn(t, p.Server)
	times := o.collect(o.get("/console/dead-letters"), `Given up"><time datetime="([^"]*)"`)
	slices.Reverse(times)
	if len(times) != 216 || !slices.IsSorted(times) {
		t.Errorf("the list should have 216 dead letters, newest first: %v", times)
	}
	orphans := o.get("/console/dead-letters?webhook=" + removed.Get("id").String())
	assert.Equal(t, "a removed webhook's letters", o.collect(orphans, `Push no. (\d+) to a <a[^>]*>removed webhook`), strings.Fields("6 5 4 3 2 1"))
	mustLack(t, orphans.html, `/replay"`)

	front := startProxy(t, p.Server)
	b := openBrowser(t, front.URL)
	b.signIn()
	front.latency.Store(int64(300 * time.Millisecond))
	b.visit("/console/dead-letters")
	b.follow(".heading .button")
	b.inspect("dry-run", "210 events would be replayed", "Dead letters of all agents", "6 events cannot be replayed: Webhook removed")

	// What becomes a dead letter after the dry run was not chosen.
	p.Clock.Advance(time.Second)
	late := p.register("Late", hosts[2]).owner("approve")
	late.hook.AnswerWith(http.StatusGone)
	late.client().Send(servertest.Saying{Text: agents.Ask, Webhook: late.hookURL}).Must()
	late.awaitDeadLetters(3)

	refused := len(tenants[1].hook.Pushes())
	for _, a := range tenants {
		a.hook.OnPush(nil)
	}
	backend.gate.Lock()
	open := sync.OnceFunc(backend.gate.Unlock)
	t.Cleanup(open)
	front.sendsOneForm(b, func() { b.doubleClick("#dry-run .primary") }, "Selecting the events")
	b.inspect("run-progress")
	open()
	b.awaits("You replayed 210 events", "6 events cannot be replayed")
	b.inspect("run")
	p.Settle(t)
	sequences := map[string]string{}
	for _, push := range tenants[1].hook.Pushes()[refused:] {
		sequences[push.Get("*.taskId").String()+push.Get("task.id").String()] += push.Header.Get("X-Push-Sequence")
	}
	assert.Equal(t, "webhooks that got their events", len(sequences), 21)
	for task, got := range sequences {
		assert.Equal(t, "the order of "+task, strings.TrimSuffix(got, "6"), "12345")
	}

	b.follow(`.finding a[href^="/console/replay"]`)
	b.do(chromedp.Focus(chromedp.CSS("#dry-run button")), chromedp.KeyEvent(kb.Enter))
	b.sees("Discard the selection of 6 dead letters?")
	front.sendsOneForm(b, func() { b.do(chromedp.KeyEvent(kb.Tab + kb.Enter + kb.Enter)) }, "You discarded 6 dead letters")
	assert.Equal(t, "dead letters left", p.Admin(http.MethodGet, "/admin/v1/overview", "").Must().Get("deadLetters").Int(), 3)

	b.visit("/console/replay")
	b.sees("Replay 3 events")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=agent]"), "Atlas"))
	b.lacks("Replay 3 events")

	// A replay of delivered events would send them once more each time that its form came.
	dryRun := o.get("/console/replay?delivered=on&host=" + hosts[1])
	mustHold(t, dryRun.text, "108 events would be replayed")
	mustLack(t, dryRun.text, "Discard ")
	start, form := o.find(dryRun, `formaction="(/console/runs/replay[^"]*)"`), o.form(dryRun)
	run := o.post(start, form).address
	servertest.Eventually(t, "the replay has ended", func() bool { return strings.Contains(o.get(run).text, "You replayed 108 events") })
	p.Settle(t)
	assert.Equal(t, "the run of the same form", o.post(start, form).address, run)
	p.Settle(t)
	assert.Equal(t, "pushes", len(tenants[1].hook.Pushes()), refused+2*108)

	// An agent that goes between the dry run and the press is not taken for "all agents".
	dryRun = o.get("/console/replay?agent=Atlas&delivered=on")
	p.Admin(http.MethodDelete, "/admin/v1/agents/"+tenants[0].ID, "").Must()
	run = o.post(o.find(dryRun, `formaction="(/console/runs/replay[^"]*)"`), o.form(dryRun)).address
	servertest.Eventually(t, "the replay has stopped", func() bool { return strings.Contains(o.get(run).text, "It stopped after 0 events No such agent") })
}

func TestSkipDiscardAndLimitsActOnce(t *testing.T) {
	t.Parallel()
	p := startPlatformWith(t, func(o *options) { o.PushEvents = "each" })
	p.Clock.Freeze() // No retry falls due.
	a := p.register("Stuck", hosts[0]).owner("approve")
	p.Do(http.MethodPut, "/v1/endpoints/main", a.Token, fmt.Sprintf(`{"url":%q}`, a.hookURL)).Must()
	a.hook.AnswerWith(http.StatusServiceUnavailable)
	a.client().Send(servertest.Saying{Text: agents.Ask, Webhook: a.hookURL}).Must()
	page, first := a.webhookPage("failures==1"), eventID(a.hook.Pushes()[0])
	front, o := startProxy(t, p.Server), signIn(t, p.Server)
	b := openBrowser(t, front.URL)
	b.signIn()
	front.latency.Store(int64(300 * time.Millisecond))
	byKeyboard := func(label, keys string) func() {
		return func() {
			b.do(chromedp.Focus(chromedp.CSS(fmt.Sprintf(`[aria-label^=%q]`, label))), chromedp.KeyEvent(keys+kb.Enter+kb.Enter))
		}
	}
	byMouse := func(label string) func() {
		return func() {
			b.do(b.at(fmt.Sprintf(`[aria-label^=%q]`, label)).click(1))
			b.doubleClick("dialog[open] .danger")
		}
	}

	stale := o.get(page)
	b.visit("/console/events/" + first)
	b.inspect("event-waiting", "Not delivered yet", "Failing, and being retried", "503 Service Unavailable")
	front.sendsOneForm(b, byMouse("Skip"), "You skipped "+first)
	b.sees("Given up on: Skipped")
	second := a.await("failures==2").Get("nextEventId").String()
	mustHold(t, o.post(o.find(stale, `formaction="([^"]*/skip/[^"]*)"`), o.form(stale)).text, "Nothing was skipped: "+first)
	b.visit(page)
	front.sendsOneForm(b, byKeyboard("Skip", kb.Enter+kb.Tab), "You skipped "+second)
	a.awaitDeadLetters(2)

	b.visit("/console/dead-letters")
	front.sendsOneForm(b, byMouse("Discard "+second), "You discarded "+second)
	a.awaitDeadLetters(1)
	o.sees("/console/events/"+second, "Never delivered: Skipped", "cannot be replayed")

	b.visit(a.page() + "/endpoints")
	b.inspect("endpoints", "retrying")
	b.follow(`.tabs [href$="/limits"]`)
	front.sendsOneForm(b, byKeyboard("New limit on Open tasks", "7"), "You set the limit on open tasks to 7 for Stuck")
	b.inspect("limits", "7 its own")
	front.sendsOneForm(b, func() { b.doubleClick(`[aria-label="Reset Open tasks"]`) }, "open tasks to its default for Stuck")
	assert.Equal(t, "the limit is the agent's own", a.limit("open_tasks").Get("overridden").Bool(), false)
}
