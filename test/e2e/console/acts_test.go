package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func (p *platform) count(status string) int64 {
	p.t.Helper()
	return p.Admin(http.MethodGet, "/admin/v1/agents?status="+status, "").Must().Get("totalSize").Int()
}

func (a *tenant) tokens() int {
	a.t.Helper()
	return len(a.Admin(http.MethodGet, "/admin/v1/agents/"+a.ID, "").Must().Get("tokens").Array())
}

func TestADoubleClickActsOnce(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, fast)
	failing := p.register("Failing", hosts[0]).owner("approve")
	failing.hook.AnswerWith(http.StatusServiceUnavailable)
	failing.client().Send(servertest.Saying{Text: "hello", Webhook: failing.hookURL}).Must()
	failing.await("waiting==0")
	for i := range 5 {
		p.Clock.Advance(time.Second)
		p.register(fmt.Sprint("Applicant ", i), hosts[1])
	}
	front := startProxy(t, p.Server)
	b := openBrowser(t, front.URL)
	b.signIn()
	const approve = `button[formaction$="/approve"]`

	// Both clicks come while the answer is on its way.
	front.latency.Store(int64(300 * time.Millisecond))
	doubleClick := func(path, selector string) func() {
		return func() {
			b.visit(path)
			b.doubleClick(selector)
		}
	}
	front.sendsOneForm(b, doubleClick("/console/registrations", approve), "You approved Applicant 4 (applicant-4.")
	front.sendsOneForm(b, doubleClick(failing.page(), `button[formaction$="/tokens"]`), "You issued tok_")
	assert.Equal(t, "tokens", failing.tokens(), 2)
	failing.hook.OnPush(nil)
	front.sendsOneForm(b, doubleClick("/console/dead-letters", `button[formaction$="/replay"]`), "You replayed evt_")
	front.sendsOneForm(b, func() {
		b.visit("/console/registrations")
		b.do(chromedp.Focus(chromedp.CSS(approve)), chromedp.KeyEvent(kb.Enter+kb.Enter))
	}, "You approved Applicant 3")

	// The second click comes after the answer, and lands on the next row's button.
	front.latency.Store(0)
	front.sendsOneForm(b, func() {
		b.visit("/console/registrations")
		b.follow(approve)
		b.do(b.at(approve).click(2))
	}, "You approved Applicant 2")

	// Two taps do not count as a double click. The page's time stands still, and it has no script.
	command(b, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: 0})
	command(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	front.sendsOneForm(b, func() {
		b.visit("/console/registrations")
		b.load(http.StatusOK, b.whereIs(approve).click(1))
		b.do(b.whereIs(approve).click(1))
	}, "You approved Applicant 1")
	b.visit("/console") // Any form that the page had sent is answered by now.
	assert.Equal(t, "pending agents", p.count("pending"), 1)
}

func TestADialogIsModal(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	agent := p.register("Holder", hosts[0]).owner("approve")
	p.register("Asked about", hosts[1])
	front := startProxy(t, p.Server)
	b := openBrowser(t, front.URL)
	b.signIn()
	open := func() bool { return evaluate[bool](b, `!!document.querySelector("dialog:modal")`) }
	for _, test := range []struct{ path, opener, beneath string }{
		{"/console/registrations", `button[aria-label^="Decline"]`, `button[formaction$="/approve"]`},
		{agent.page(), `button[aria-label^="Revoke"]`, `button[formaction$="/tokens"]`},
		{agent.page(), `button[aria-label^="Remove"]`, `button[formaction$="/pause"]`},
	} {
		b.visit(test.path)
		b.do(b.at(test.opener).click(1))
		b.do(b.at(test.beneath).click(1))
		b.do(b.at("dialog[open] .danger").click(2))
		for _, modifiers := range [][]chromedp.Modifier{nil, nil, nil, nil, {chromedp.ModifierShift}, {chromedp.ModifierShift}} {
			b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(modifiers...)))
			if evaluate[bool](b, `document.activeElement != document.body && !document.activeElement.closest("dialog")`) {
				t.Fatalf("Tab left the dialog of %s", test.opener)
			}
		}
		assert.Equal(t, "the dialog stays open", open(), true)
		b.do(b.at("dialog[open] [command=close]").click(1), b.at(test.beneath).click(2))
		assert.Equal(t, "the dialog is open after Go back", open(), false)

		// With the keyboard, a second Enter is on the safe answer, and Escape closes it too.
		b.do(chromedp.Focus(chromedp.CSS(test.opener)), chromedp.KeyEvent(kb.Enter))
		assert.Equal(t, "the focus", evaluate[string](b, "document.activeElement.textContent"), "Go back")
		b.do(chromedp.KeyEvent(kb.Escape))
		assert.Equal(t, "the dialog is open after Escape", open(), false)
	}
	b.visit("/console")
	assert.Equal(t, "forms sent, with the sign-in", front.forms.Load(), 1)
}

func TestAnAgentIsCreatedAndRemovedByKeyboard(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	b := openBrowser(t, p.AdminURL)
	b.signIn()
	tabTo := func(text string) {
		t.Helper()
		for range 40 {
			if strings.TrimSpace(evaluate[string](b, "document.activeElement.textContent")) == text {
				return
			}
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		t.Fatalf("Tab does not reach %q", text)
	}
	focusIs := func(id string) {
		t.Helper()
		servertest.Eventually(t, "the focus is on #"+id, func() bool { return evaluate[string](b, "document.activeElement.id") == id })
	}
	b.visit("/console/agents")
	tabTo("New agent")
	b.load(http.StatusOK, chromedp.KeyEvent(kb.Enter))
	focusIs("name")
	b.load(http.StatusBadRequest, chromedp.KeyEvent("Ada"+kb.Tab+"ftp://a"+kb.Enter))
	b.sees("must be an http or https URL")
	focusIs("name")
	b.load(http.StatusOK, chromedp.KeyEvent(kb.Tab+kb.Backspace+kb.Enter))
	b.sees("You created Ada (ada.")

	focusIs("copy")
	evaluate[bool](b, `!addEventListener("copy", ({target}) => window.copied = target.value.slice(target.selectionStart, target.selectionEnd))`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("Copied")
	token := evaluate[string](b, "window.copied")
	id := p.Do(http.MethodGet, "/v1/identity", token, "").Must().Get("agent_id").String()

	b.load(http.StatusOK, chromedp.Reload())
	if html := evaluate[string](b, "location.href + document.body.innerHTML"); strings.Contains(html, token) || strings.Count(html, `/revoke"`) != 1 {
		t.Errorf("reloading should neither show the token nor issue another:\n%s", b.text())
	}

	b.do(chromedp.Focus(chromedp.CSS("main")))
	tabTo("Remove")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("Remove Ada?")
	b.load(http.StatusOK, chromedp.KeyEvent(kb.Tab+kb.Enter))
	b.sees("You removed Ada", "No agents yet")
	assert.Equal(t, "the removed agent's status", p.Admin(http.MethodGet, "/admin/v1/agents/"+id, "").Status, http.StatusNotFound)
}

func TestSigningOutOfOneTabEndsTheOther(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	agent := p.register("Waiting", hosts[0])
	first := openBrowser(t, p.AdminURL)
	second := first.anotherTab()
	var cookies []string
	for _, tab := range []*browser{first, second} {
		tab.visit("/console/registrations")
	}
	for _, tab := range []*browser{first, second} {
		tab.load(http.StatusOK, chromedp.SendKeys(chromedp.CSS("#token"), servertest.AdminToken+kb.Enter))
		cookies = append(cookies, tab.cookies()[0].Value)
	}
	first.follow(`button[formaction$="/approve"]`)
	first.sees("You approved Waiting")
	second.visit(agent.page())

	first.follow("#act button")
	first.sees("Admin token")
	second.awaits("Admin token")
	if slices.ContainsFunc(cookies, func(cookie string) bool {
		return !newOperator(t, p.Server).send(http.MethodGet, "/console", nil, "Cookie", "a2apush_session="+cookie).asksToSignIn()
	}) {
		t.Error("a cookie of one of the tabs still works")
	}
}
