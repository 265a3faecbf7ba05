package console

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/a2apush/a2apush/test/kit/needs"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// browser is a Chromium tab. Whatever a page writes to the browser's console, such as a
// script's error or a violation of its policy, fails the test, and so does a dialog.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

// chromium is the one browser process, which starts with the first test that needs it.
var chromium struct {
	sync.Once
	ctx  context.Context
	err  error
	stop func()
	// idle holds the tabs of tests that have passed. Opening one costs more than most tests do.
	idle chan tab
}

type tab struct {
	ctx   context.Context
	close func()
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

func startChromium(program string) {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.WindowSize(1280, 800), chromedp.StartTimeout(2 * time.Minute),
		chromedp.IgnoreCertErrors, // The tests' own proxy has a self-signed certificate.
		// Chromium would otherwise start processes that no test uses, for each window and each page.
		chromedp.Flag("disable-features", "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,RenderDocument"),
	}
	for _, flag := range strings.Fields("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-site-isolation-trials") {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...) // It makes and removes a fresh user data folder.
	ctx, cancel := chromedp.NewContext(allocator)
	chromium.ctx, chromium.stop = ctx, func() { cancel(); release() }
	chromium.idle, chromium.err = make(chan tab, 64), chromedp.Do(ctx)
}

// openBrowser opens a tab that has cookies of its own.
func openBrowser(t *testing.T, base string) *browser {
	t.Helper()
	program := needs.Program(t, "chromium", "chromium-browser", "google-chrome")
	chromium.Do(func() { startChromium(program) })
	if chromium.err != nil {
		t.Fatal(chromium.err)
	}
	var own tab
	select {
	case own = <-chromium.idle:
	default:
		own = openTab(t, chromium.ctx, chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
	}
	t.Cleanup(func() {
		if t.Failed() {
			own.close()
			return
		}
		(&browser{t, own.ctx, ""}).reset()
		chromium.idle <- own
	})
	return watch(t, base, own)
}

// reset undoes what a test may have done to its tab.
func (b *browser) reset() {
	b.t.Helper()
	command(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{})
	command(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{})
	command(b, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: 1})
	b.do(chromedp.Navigate("about:blank"))
	command(b, network.ClearBrowserCookies, cdp.Empty{})
}

// anotherTab opens a tab that shares this one's cookies.
func (b *browser) anotherTab() *browser {
	b.t.Helper()
	another := openTab(b.t, b.ctx, chromedp.WithNewWindow(true))
	b.t.Cleanup(another.close)
	return watch(b.t, b.base, another)
}

func openTab(t *testing.T, parent context.Context, options ...chromedp.ContextOption) tab { //nolint:revive // The context is the browser, not the call's.
	t.Helper()
	ctx, closeTab := chromedp.NewContext(parent, options...)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return tab{ctx, closeTab}
}

func watch(t *testing.T, base string, own tab) *browser {
	t.Helper()
	ctx, cancel := context.WithTimeout(own.ctx, 5*time.Minute)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		watchers.Wait()
	})
	b := &browser{t, ctx, base}
	command(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	command(b, emulation.SetScrollbarsHidden, emulation.SetScrollbarsHiddenParams{Hidden: true})
	messages, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	watchers.Go(func() {
		for message, err := range messages {
			// A page's own status, such as a 404, is logged too; the tests check that themselves.
			if err == nil && (message.Source != "network" || strings.Contains(message.URL, "/static/")) {
				t.Errorf("the browser's console has %s (%s)", message, message.URL)
			}
		}
	})
	watchers.Go(func() {
		for dialog, err := range dialogs {
			if err == nil {
				t.Errorf("a script opened a dialog: %s", dialog.Message)
				cancel()
			}
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// load does steps that lead to another page, which must come with the given status.
func (b *browser) load(status int, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, steps...)
	if err != nil {
		b.t.Fatal(err)
	}
	if int(response.Status) != status {
		b.t.Fatalf("%s came with %d, want %d:\n%s", response.URL, response.Status, status, b.text())
	}
}

func (b *browser) visit(path string) {
	b.t.Helper()
	b.load(http.StatusOK, chromedp.Navigate(b.base+path))
}

func (b *browser) follow(selector string) {
	b.t.Helper()
	b.load(http.StatusOK, b.at(selector).click(1))
}

func (b *browser) doubleClick(selector string) {
	b.t.Helper()
	at := b.at(selector)
	b.do(at.click(1), at.click(2))
}

// point is a place in the window.
type point struct{ X, Y float64 }

// click is the first or second click of a double click.
func (p point) click(count int) chromedp.Action[chromedp.Void] {
	return chromedp.MouseClickXY(p.X, p.Y, chromedp.ClickCount(count))
}

// at returns the middle of an element, after skipping the moment in which a page takes no press.
func (b *browser) at(selector string) point {
	b.t.Helper()
	evaluate[int](b, "document.getAnimations().map(animation => animation.finish()).length")
	return b.whereIs(selector)
}

func (b *browser) whereIs(selector string) point {
	b.t.Helper()
	return evaluate[point](b, fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: "nearest"});
		const box = element.getClientRects()[0];
		({X: box.x + box.width / 2, Y: box.y + box.height / 2});
	}`, selector))
}

func (b *browser) cookies() []*network.Cookie {
	b.t.Helper()
	held, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	if err != nil {
		b.t.Fatal(err)
	}
	return held.Cookies
}

// confirm presses a button that asks first, and answers yes.
func (b *browser) confirm(label string) {
	b.t.Helper()
	b.do(b.at(fmt.Sprintf(`button[aria-label^=%q]`, label)).click(1))
	b.follow("dialog[open] .danger")
}

func (b *browser) search(text string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf(`document.querySelector("[type=search]").value = %q`, text))
	b.load(http.StatusOK, chromedp.SendKeys(chromedp.CSS("[type=search]"), kb.Enter))
}

func command[Params, Result any](b *browser, name cdp.Command[Params, Result], params Params) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, name, params); err != nil {
		b.t.Fatal(err)
	}
}

// signIn uses the keyboard alone.
func (b *browser) signIn() {
	b.t.Helper()
	b.visit("/")
	b.load(http.StatusOK, chromedp.SendKeys(chromedp.CSS("#token"), servertest.AdminToken+kb.Enter))
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// pageText is what the page shows, on one line.
const pageText = `document.body.innerText.replace(/\s+/g, " ")`

func (b *browser) text() string { return evaluate[string](b, pageText) }

func (b *browser) sees(texts ...string) {
	b.t.Helper()
	mustHold(b.t, b.text(), texts...)
}

// awaits waits until the page holds texts, without loading it again.
func (b *browser) awaits(texts ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(servertest.Patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](pageText)) // It fails while a page loads.
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) }) {
			return
		}
	}
	b.sees(texts...)
}

func (b *browser) lacks(texts ...string) {
	b.t.Helper()
	mustLack(b.t, b.text(), texts...)
}

func mustLack(t *testing.T, page string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(page, text) {
			t.Fatalf("the page has %q:\n%s", text, page)
		}
	}
}

func mustHold(t *testing.T, page string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(page, text) {
			t.Fatalf("the page lacks %q:\n%s", text, page)
		}
	}
}
