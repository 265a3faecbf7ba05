package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestNoPageSaysWhatIsNoLongerTrue(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	a := p.register("Atlas", hosts[0]).owner("approve")
	a.setRegistrationWebhook()
	a.await(`lastSuccess!=""`)
	a.setCallback(prefersPush)
	b := openBrowser(t, p.AdminURL)
	b.signIn()

	// The overview's tiles, table and navigation change together, and the focus stays.
	b.sees("Webhooks in trouble 0")
	b.do(chromedp.Focus(chromedp.CSS("a.figure")))
	a.hook.AnswerWith(http.StatusBadGateway)
	a.publish()
	b.awaits("Webhooks in trouble 1")
	b.sees("Webhooks 1", "502 Bad Gateway")
	assert.Equal(t, "the focus stayed", evaluate[bool](b, `document.activeElement.matches("a.figure")`), true)

	// The receiver answers only after the page has come back.
	b.follow(`table a[href^="/console/webhooks/"]`)
	answer := make(chan struct{})
	a.hook.OnPush(func(http.ResponseWriter, servertest.Push) {
		select {
		case <-answer:
		case <-t.Context().Done():
		}
	})
	b.follow(`.finding button`)
	b.sees("You restarted "+hosts[0], "Being tried now")
	close(answer)
	b.awaits("Pushes are arriving")
	b.lacks("failing")

	b.visit(a.page())
	b.follow(`button[formaction$="/pause"]`)
	b.sees("You paused Atlas", "The agent is paused")
	b.follow(`button[formaction$="/resume"]`)
	b.follow(`nav a[href$="/agents"]`)
	for range 2 {
		b.load(http.StatusOK, chromedp.Evaluate[chromedp.Void]("history.back()"))
		b.awaits("Pause its pushes")
		b.lacks("paused", "You resumed")
	}

	p.Admin(http.MethodPost, "/admin/v1/agents/"+a.ID+"/tokens", "").Must()
	b.confirm("Revoke " + a.TokenID)
	b.sees("had set its inbox callback", "Changes in its inbox are not pushed")
	assert.Equal(t, "green banners", evaluate[int](b, `document.querySelectorAll(".finding.good, .notice.good").length`), 0)

	a.owner("pause")
	b.awaits("The agent is paused")
	p.Stop()
	b.awaits("this page is out of date")
}

func TestAWebhookThatLacksEventsIsInTrouble(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, fast)
	lossy, slow := p.register("Lossy", hosts[0]).owner("approve"), p.register("Slow", hosts[1]).owner("approve")
	lossy.hook.AnswerWith(http.StatusServiceUnavailable)
	task := lossy.client().Send(servertest.Saying{Text: agents.Ask, Webhook: lossy.hookURL}).Must().TaskID()
	lossy.await("waiting==0")
	lost := lossy.hook.Pushes()[0]
	lossy.hook.OnPush(nil)
	later := p.Admin(http.MethodGet, "/admin/v1/dead-letters", "").Must().Get("deadLetters.#(sequence>1).id").String()
	p.Admin(http.MethodPost, "/admin/v1/dead-letters/"+later+"/replay", "").Must()
	lossy.await(`lastSuccess!=""`)
	b := openBrowser(t, p.AdminURL)
	b.signIn()

	// The receiver is slow until the test has seen enough. Changes of state never merge.
	hurry := make(chan struct{})
	slow.hook.OnPush(func(http.ResponseWriter, servertest.Push) {
		select {
		case <-hurry:
		case <-time.After(2 * time.Second):
		case <-t.Context().Done():
		}
	})
	busy := slow.client().Send(servertest.Saying{Text: agents.Ask, Webhook: slow.hookURL}).Must().TaskID()
	for range 19 {
		slow.client().Send(servertest.Saying{Text: agents.Ask, TaskID: busy}).Must()
	}
	b.awaits("Webhooks in trouble 2", "missed events", "behind", "Slow receiver", task, busy)
	b.inspect("trouble")
	b.visit(slow.page())
	b.sees("Behind:")
	close(hurry)

	b.search(lost.Header.Get("X-Push-Event-Id"))
	assert.Equal(t, "the dead letter's body", gjson.Get(evaluate[string](b, `document.querySelector("#body").textContent`), "@ugly").Raw, lost.Body)
	b.visit(lossy.page())
	b.follow(".finding button")
	b.visit("/console")
	b.awaits("Webhooks in trouble 0")
}

func TestActingOnALastPagesOnlyRowLeadsToTheRest(t *testing.T) {
	t.Parallel()
	p := startPlatformWith(t, roomy)
	for i := range 26 {
		p.register(fmt.Sprint("Applicant ", i), hosts[0])
	}
	a := p.register("Failing", hosts[0]).owner("approve")
	a.hook.AnswerWith(http.StatusServiceUnavailable)
	a.failEvents(26)
	a.hook.OnPush(nil)
	b := openBrowser(t, p.AdminURL)
	b.signIn()
	for list, button := range map[string]string{"registrations": "approve", "dead-letters": "replay"} {
		rows := func() int { return evaluate[int](b, `document.querySelectorAll("tbody tr").length`) }
		b.visit("/console/" + list)
		b.follow("[rel=next]")
		assert.Equal(t, "rows of the last page of "+list, rows(), 1)
		b.follow(`td button[formaction$="/` + button + `"]`)
		b.sees("You ")
		assert.Equal(t, "rows left of "+list, rows(), 25)
	}
}

func TestNamesStayVisibleAndInTheirPlace(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	p.register("\u200b", hosts[0])
	p.register("Pay\u202elaP \u2069\u202e", hosts[0])
	piled := p.register("Z"+strings.Repeat("\u0301\u0316", 90), hosts[0])
	declined := p.register("Declined", hosts[0]).owner("decline")
	b := openBrowser(t, p.AdminURL)
	b.signIn()
	b.visit("/console/registrations")
	b.sees("[U+200B]", "Pay[U+202E]laP [U+2069][U+202E]")
	b.do(b.at(`button[aria-label^="Decline Pay"]`).click(1))
	b.inspect("names", "Decline Pay[U+202E]laP [U+2069][U+202E]?")
	mustLack(t, evaluate[string](b, "document.documentElement.outerHTML"), "\u200b", "\u202e", "\u2069")

	b.visit(piled.page())
	b.inspect("piled-name", "Z\u0301\u0316\u0301\u0316…")
	assert.Equal(t, "the heading's overflow", evaluate[string](b, `getComputedStyle(document.querySelector("h1 bdi")).overflow`), "clip")

	b.visit(declined.page())
	b.inspect("agent-declined", "The registration is declined")
	b.lacks("Issue a token")
	for _, path := range []string{"/console/nothing", "/console/agents/" + declined.ID + "/more/still"} {
		b.load(http.StatusNotFound, chromedp.Navigate(b.base+path))
		b.sees("Not found", "Go to the overview")
	}
}

func TestARegistrationWaitsForSevenDays(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	a := p.register("Patient", hosts[0])
	signIn(t, p.Server).sees("/console/registrations", "Patient", "in 7 days")
	p.Clock.Advance(7*24*time.Hour - time.Hour)
	o := signIn(t, p.Server)
	form := o.form(o.get("/console/registrations"))
	o.sees(a.page(), "Waiting for your decision")

	p.Clock.Advance(time.Hour)
	mustHold(t, o.post(a.page()+"/approve", form).text, "That did not work", "The registration is expired")
	o.sees("/console/registrations", "No one is waiting")
	o.sees("/console/agents?status=expired", "Patient")
	mustLack(t, o.get(a.page()).text, "Approve", "Issue a token")
}

func TestASessionLastsTwelveHours(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	a, o := p.register("Late", hosts[0]), signIn(t, p.Server)
	p.Clock.Advance(12*time.Hour - 5*time.Minute)
	form := o.form(o.get(a.page()))
	p.Clock.Advance(5 * time.Minute)
	refused := o.post(a.page()+"/approve", form)
	assert.Equal(t, "a form after 12 hours asks to sign in", refused.asksToSignIn(), true)
	form.Set("token", servertest.AdminToken)
	form.Set("back", o.find(refused, `name="back" value="([^"]*)"`))
	mustHold(t, o.post("/console/sign-in", form).text, "Late", "Waiting for your decision")
}

func TestDNSAndTLSFailuresAreNamed(t *testing.T) {
	t.Parallel()
	p := startPlatformWith(t, func(o *options) { o.AllowPrivate = append(o.AllowPrivate, "gone.example") })
	a, o := p.register("Unlucky", hosts[0]).owner("approve"), signIn(t, p.Server)
	selfSigned := httptest.NewUnstartedServer(http.NotFoundHandler())
	selfSigned.Config.ErrorLog = quiet
	selfSigned.StartTLS()
	t.Cleanup(selfSigned.Close)
	for address, cause := range map[string]string{
		strings.Replace(a.hookURL, hosts[0], "gone.example", 1):   "gone.example",
		strings.Replace(selfSigned.URL, "127.0.0.1", hosts[1], 1): "The certificate is",
		strings.Replace(a.hookURL, "http:", "https:", 1):          "does not speak TLS",
	} {
		p.Clock.Advance(time.Millisecond)
		a.client().Send(servertest.Saying{Text: "hello", Webhook: address}).Must()
		page := o.get(a.webhookPage("failures>0"))
		mustHold(t, page.text, "Failing, and being retried", "Attempt 1: Could not connect")
		mustHold(t, o.find(page, `(?s)<section class="finding(.*?)</section>`), cause)
	}
	o.sees("/console", "Could not connect")
}
