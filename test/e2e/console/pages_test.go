package console

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

var screenshots = os.Getenv("A2APUSH_SCREENSHOTS")

// faults lists what would trouble someone with a small screen, a keyboard or a screen reader.
const faults = `[
	document.documentElement.scrollWidth > document.documentElement.clientWidth && "it scrolls sideways",
	document.querySelectorAll("h1").length != 1 && "it has no single main heading",
	document.styleSheets[0]?.cssRules.length > 0 || "it has no styles",
	...[...document.querySelectorAll("a, button, select, input:not([type=hidden], [hidden])")]
		.filter(e => !(e.textContent.trim() || e.ariaLabel || e.labels?.length) || e.tabIndex < 0)
		.map(e => "it has no name or takes no focus: " + e.outerHTML),
].filter(fault => typeof fault == "string")`

// inspect checks the open page at the widths of a phone and of a desktop.
func (b *browser) inspect(name string, texts ...string) {
	b.t.Helper()
	b.sees(texts...)
	for _, width := range []int64{360, 1280} {
		b.do(chromedp.EmulateViewport(width, 760))
		for _, fault := range evaluate[[]string](b, faults) {
			b.t.Errorf("%s at %d pixels: %s", name, width, fault)
		}
		if screenshots == "" {
			continue
		}
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(screenshots, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o600)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}

func TestEveryPage(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	b := openBrowser(t, p.AdminURL)
	show := func(name, path string, texts ...string) {
		t.Helper()
		b.visit(path)
		b.inspect(name, texts...)
	}
	b.visit("/console")
	b.load(http.StatusForbidden, chromedp.SendKeys(chromedp.CSS("#token"), "wrong"+kb.Enter))
	b.inspect("sign-in", "not this server's admin token")
	b.signIn()
	b.inspect("empty-overview", "ready for its first agent", p.URL+"/v1/agents/register")
	for name, text := range map[string]string{
		"registrations": "No one is waiting", "agents": "No agents yet", "tasks": "No tasks yet", "webhooks": "No webhooks yet", "dead-letters": "No dead letters",
	} {
		show("empty-"+name, "/console/"+name, text)
	}

	atlas := p.register("Atlas research", hosts[0]).owner("approve")
	ledger := p.register("Ledger billing", hosts[1])
	ledger.setRegistrationWebhook()
	ledger.hook.AnswerWith(http.StatusUnauthorized)
	ledger.owner("approve")
	for failures := 1; failures <= 5; failures++ {
		p.Clock.Advance(ledger.await(fmt.Sprintf("failures==%d", failures)).Get("nextTry").Time().Sub(p.Clock.Now()))
	}
	letter := ledger.deadLetter()
	p.dns.SetTXT("_doubleagent."+hosts[1], "da-verify=of an earlier proof")
	proof := p.Do(http.MethodPost, "/v1/tools/start_verification", ledger.Token, fmt.Sprintf(`{"method":"dns","target":%q}`, hosts[1])).Must()
	p.Do(http.MethodPost, "/v1/tools/check_verification", ledger.Token, fmt.Sprintf(`{"proof_id":%s}`, proof.Get("proof_id").Raw)).Must()
	scout := p.register("Scout", hosts[2]).owner("approve")
	scout.hook.AnswerWith(http.StatusBadGateway)
	task := p.makeTraffic(atlas, scout)
	quill := p.register("Quill", hosts[4])
	quill.hook.OnChallenge(func(w http.ResponseWriter, _ servertest.Push) { servertest.Echo(w, servertest.Push{}) })
	quill.setRegistrationWebhook()

	show("overview", "/console", "401 Unauthorized", "502 Bad Gateway", "Challenge not echoed")
	long := p.register(strings.Repeat("Long", 50), hosts[3])
	p.register(scriptName, hosts[3])
	show("registrations", "/console/registrations", "Quill", scriptName)
	b.do(b.at(`button[aria-label="Decline Quill"]`).click(1))
	b.inspect("decline", "Decline Quill?")
	show("agents", "/console/agents", "6 agents")
	show("agent", ledger.page(), "1 event did not arrive", "rejects the signature", proof.Get("proof_id").String())
	b.follow(`button[formaction$="/tokens"]`)
	b.inspect("token", "cannot be shown again")
	show("agent-pending", long.page(), "Waiting for your decision")
	show("tasks", "/console/tasks", task)
	show("task", "/console/tasks/"+task, "Hosted task", "TASK_STATE_COMPLETED")
	show("webhooks", "/console/webhooks?show=troubled", hosts[2], "unverified")
	show("webhook", ledger.webhookPage("failures==6"), "Attempt 6: 401 Unauthorized")
	show("dead-letters", "/console/dead-letters", "Ledger billing")
	show("dead-letter", "/console/dead-letters/"+letter.Get("id").String(), "registration.approved")
	show("search", "/console/search?q=nobody", "Nothing found")
	show("results", "/console/search?q=scout", "Agents with that name", "Webhooks at that URL")
	show("new-agent", "/console/agents/new", "Card URL")
	show("tasks-filtered", "/console/tasks?state=completed&agent="+scout.ID, "Only agent")
	b.load(http.StatusNotFound, chromedp.Navigate(p.AdminURL+"/console/webhooks/whk_gone"))
	b.inspect("not-found", "No such webhook")

	background := func() string { return evaluate[string](b, "getComputedStyle(document.body).backgroundColor") }
	light := background()
	dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
	command(b, emulation.SetEmulatedMedia, dark)
	show("dark-webhook", scout.webhookPage(`state=="retrying"`), "Failing, and being retried", "Next try")
	show("dark-overview", "/console", "Deliveries")
	if background() == light {
		t.Error("the dark scheme has the light one's background")
	}
}

func TestTheOverviewHasEachUpstreamsHealth(t *testing.T) {
	t.Parallel()
	broken := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(broken.Close)
	s := servertest.Start(t, options{Upstreams: []a2apush.Upstream{
		{Name: "billing", URL: agents.Start(t, agents.Options{SDK: agents.GoV2}).URL}, {Name: "search", URL: broken.URL},
	}})
	client := s.A2A(t, s.NewAgent("Caller").Token, servertest.V1)
	client.Endpoint = s.URL + "/agents/billing"
	task := client.Send(servertest.Saying{Text: agents.Fail}).Must().TaskID()
	b := openBrowser(t, s.AdminURL)
	b.signIn()
	b.awaits("The upstream agent is down search", broken.URL+" down", "JSON-RPC 1.0")
	b.inspect("upstreams")
	b.follow(`[href$="billing&state=failed"]`)
	b.sees(task)
}

// makeTraffic gives the charts something to show, enough for a picture if one is wanted, and
// returns a task's id.
func (p *platform) makeTraffic(healthy, failing *tenant) (task string) {
	steps := 2
	if screenshots != "" {
		steps = 60
	}
	for step := range steps {
		p.Clock.Advance(10 * time.Second)
		if screenshots != "" {
			time.Sleep(3 * p.Options.Poll) // The picture is smoother if each step's bucket gets stored.
		}
		updates := 14 + int(6*math.Sin(float64(step)/5)) + step*7%5
		task = healthy.client().Send(servertest.Saying{Text: agents.Updates(updates), Webhook: healthy.hookURL}).Must().TaskID()
		healthy.await("waiting==0")
		if left := steps - step; left == 2 || left == 14 {
			failing.client().Send(servertest.Saying{Text: agents.Updates(updates), Webhook: failing.hookURL}).Must()
			failing.await("failures>0")
		}
	}
	return task
}
