package console

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func eventID(push servertest.Push) string { return push.Header.Get("X-Push-Event-Id") }

func TestEveryWayLeadsToWhatTheReceiverAnswered(t *testing.T) {
	t.Parallel()
	p := startPlatformWith(t, eachEvent)
	a := p.register("Ledger billing", hosts[1]).owner("approve")
	var pushes atomic.Int64
	a.hook.OnPush(func(w http.ResponseWriter, _ servertest.Push) {
		if pushes.Add(1) > 1 {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "</pre>"+scriptName+"\r\n\x1b[2J\u202eevil "+servertest.WebhookToken)
	})
	const answered = "</pre>" + scriptName + " [U+001B][2J[U+202E]evil [redacted]"
	sent := p.Clock.Now().UTC()
	task := a.client().Send(servertest.Saying{Text: agents.Ask, Webhook: a.hookURL}).Must().TaskID()
	a.await("waiting==0")
	first := a.hook.Pushes()[0]
	p.Clock.Advance(time.Hour)
	b := openBrowser(t, p.AdminURL)
	b.signIn()

	b.search(eventID(first))
	b.inspect("event", "The receiver accepted it with 202 Accepted on "+sent.Format("2 Jan 2006"), "at attempt 2", "500 Internal Server Error", answered)
	assert.Equal(t, "scripts", evaluate[int](b, "document.scripts.length"), 1)
	assert.Equal(t, "the body", gjson.Get(evaluate[string](b, `document.querySelector("#body").textContent`), "@ugly").Raw, first.Body)

	evaluate[string](b, fmt.Sprintf(`document.querySelector("[type=search]").value = %q`, db.NewID("evt", a.ID, p.Clock.Now())))
	b.load(http.StatusNotFound, chromedp.SendKeys(chromedp.CSS("[type=search]"), kb.Enter))
	b.sees("No such event", "never made that id")
	b.lacks("retention")

	b.search(task)
	b.inspect("task-pushes", "Push no. 1, attempt 1 500 Internal Server Error", "Push no. 1, attempt 2 Delivered: 202 Accepted", "Push no. 3, attempt 1 Delivered", answered)

	b.visit("/console/deliveries")
	b.load(http.StatusOK, chromedp.SendKeys(chromedp.CSS("[name=agent]"), "ledger BILLING"+kb.Enter))
	b.inspect("deliveries", "Ledger billing /", eventID(first), "Delivered: 202 Accepted", answered)

	o := signIn(t, p.Server)
	search := func(text string) screen { return o.get("/console/search?q=" + url.QueryEscape(text)) }
	o.sees(o.find(search("ledger"), `href="(/console/agents/dgt_[^"]*)"`), eventID(first), "Delivered: 202 Accepted", answered)
	for _, text := range []string{
		sent.Format(time.RFC3339), sent.In(time.FixedZone("", 2*3600)).Format(time.RFC3339Nano), sent.Format("2006-01-02 15:04"),
		sent.Format("2 Jan 2006, 15:04:05 MST"), "1h ago", p.Admin(http.MethodGet, "/admin/v1/deliveries?outcome=failed", "").Get("deliveries.0.at").String()[:10],
	} {
		mustHold(t, search(text).text, "Deliveries at that time", eventID(first), answered)
	}
	mustHold(t, search("30m ago").text, "The log has no such attempt")
	mustHold(t, search("2d ago").text, "are not recorded")
}

func TestDeliveriesAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	p := startPlatformWith(t, eachEvent)
	busy, failing, o := p.register("Busy", hosts[0]).owner("approve"), p.register("Failing", hosts[1]).owner("approve"), signIn(t, p.Server)
	p.NewAgent("Twin")
	p.NewAgent("Twin")
	failing.hook.AnswerWith(http.StatusGone)
	long := busy.client().Send(servertest.Saying{Text: agents.Updates(27), Webhook: busy.hookURL}).Must().TaskID()
	webhook := busy.await("waiting==0").Get("id").String()
	p.Clock.Advance(time.Hour)
	short := busy.client().Send(servertest.Saying{Text: agents.Ask, Webhook: busy.hookURL}).Must().TaskID()
	busy.await("waiting==0")
	failing.client().Send(servertest.Saying{Text: agents.Ask, Webhook: failing.hookURL}).Must()
	failing.await("deadLetters==3")

	form := o.form(o.get("/console/deliveries"))
	submit := func(fields string) screen {
		values := assert.Must(url.ParseQuery(fields))
		values.Set("csrf", form.Get("csrf"))
		return o.post("/console/deliveries", values)
	}
	for fields, want := range map[string]int{
		"": 34, "agent=+busy": 33, "agent=" + failing.Address: 1, "task=" + long: 30, "task=" + strings.ToUpper(short): 3, "webhook=" + webhook: 30,
		"outcome=failed": 1, "outcome=delivered&since=30m": 3, "until=30m": 30, "agent=Busy&outcome=failed": 0,
	} {
		assert.Equal(t, "attempts with "+fields, len(o.collect(submit(fields), `/console/events/(evt_\w+)`)), want)
	}
	for fields, want := range map[string]string{
		"agent=Twin": "is the name of 2 agents", "agent=" + busy.Token: "No such agent", "task=" + long + "x": "No such task",
		"since=soon": "Since: must be a time", "since=1h&until=2h": "is before since",
	} {
		refused := submit(fields)
		mustHold(t, refused.text, want)
		assert.Equal(t, "the address after "+fields, refused.address, "/console/deliveries")
	}
}

// collect returns the group of each match of a pattern, on a page and on those that follow it.
func (o *operator) collect(s screen, pattern string) (found []string) {
	o.t.Helper()
	for {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(s.html, -1) {
			found = append(found, match[1])
		}
		if !strings.Contains(s.html, `rel="next"`) {
			return found
		}
		s = o.get(o.find(s, `href="([^"]*)" rel="next"`))
	}
}

func TestAnAgentsEndpointsAndLimits(t *testing.T) {
	t.Parallel()
	p := startPlatformWith(t, eachEvent)
	a, o := p.register("Tenant", hosts[0]).owner("approve"), signIn(t, p.Server)
	o.sees(a.page()+"/endpoints", "has no endpoint")
	p.Do(http.MethodPut, "/v1/endpoints/main", a.Token, fmt.Sprintf(`{"url":%q}`, a.hookURL+"?key=in-the-query")).Must()
	a.hook.AnswerWith(http.StatusGone)
	for range 2 {
		a.client().Send(servertest.Saying{Text: agents.Ask, Webhook: a.hookURL}).Must()
	}
	a.awaitDeadLetters(6)
	endpoints := o.get(a.page() + "/endpoints")
	mustHold(t, endpoints.text, "main", "suspended", "2 in trouble", " 6 ", "410 Gone")
	mustLack(t, endpoints.html, "in-the-query")

	set := func(name, amount, unit string) string {
		form := o.form(o.get(a.page() + "/limits"))
		form["amount"], form["unit"] = []string{amount}, []string{unit}
		return o.post(a.page()+"/limits/"+name, form).text
	}
	mustHold(t, set("stored_bytes", "1.5", "GiB"), "You set the limit on stored bytes to 1.5 GiB for Tenant")
	assert.Equal(t, "the stored limit", a.limit("stored_bytes").Get("limit").Int(), 3<<29)
	mustHold(t, set("waiting_events", "5", ""), "That did not work", "must be from 100")
	mustHold(t, set("streams", "many", ""), "must be a number")
	set("open_tasks", "2", "")
	o.sees(a.page(), "It has reached its limit on open tasks", "2 of 2 (its own limit)", "of 1.5 GiB")
	mustHold(t, a.client().Send(servertest.Saying{Text: agents.Ask}).Get("error.message").String(), "the limit of 2 unfinished tasks")
}
