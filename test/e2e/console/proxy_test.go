package console

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// proxy ends TLS in front of the console, and takes its nodes in turn.
type proxy struct {
	URL string
	// latency delays the answer to each form, and forms counts them.
	latency, forms atomic.Int64
}

func startProxy(t *testing.T, nodes ...*servertest.Server) *proxy {
	p := &proxy{}
	var turn atomic.Int64
	front := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(assert.Must(url.Parse(nodes[int(turn.Add(1))%len(nodes)].AdminURL)))
			r.Out.Host = r.In.Host
			if r.In.Method == http.MethodPost {
				p.forms.Add(1)
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			if answer.Request.Method == http.MethodPost {
				time.Sleep(time.Duration(p.latency.Load()))
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(front.Close)
	p.URL = front.URL
	return p
}

// sendsOneForm checks that press leads to a page with a notice, and that it sent one form on the way.
func (p *proxy) sendsOneForm(b *browser, press func(), notice string) {
	b.t.Helper()
	before := p.forms.Load()
	press()
	b.awaits(notice)
	assert.Equal(b.t, "forms sent for "+notice, p.forms.Load()-before, 1)
}

func TestTwoNodesOnRedisBehindTLSAreOneConsole(t *testing.T) {
	t.Parallel()
	one := servertest.Start(t, a2apush.Options{Redis: redistest.New(t).URL(), Executor: agents.NewExecutor(0)})
	other := one.Another()
	b := openBrowser(t, startProxy(t, one, other).URL)
	b.signIn()

	b.visit("/console/agents/new")
	b.load(http.StatusOK, chromedp.SendKeys(chromedp.CSS("#name"), "Shared\r"))
	b.sees("You created Shared")
	token := evaluate[string](b, `document.querySelector("#token").value`)
	if cookies := b.cookies(); len(cookies) != 1 || !cookies[0].Secure || !cookies[0].HTTPOnly {
		t.Errorf("the browser should hold only the session, as a secure cookie: %v", cookies)
	}

	hook, delivered := servertest.NewWebhook(t), int64(0)
	var tasks []string
	for _, node := range []*servertest.Server{one, other} {
		tasks = append(tasks, node.A2A(t, token, servertest.V1).Send(servertest.Saying{Text: "hello", Webhook: hook.URL}).Must().TaskID())
		node.Settle(t)
	}
	for _, node := range []*servertest.Server{one, other} {
		own := node.Admin(http.MethodGet, "/admin/v1/overview", "").Must().Get("node.delivered").Int()
		if own == 0 {
			t.Fatal("each node should have delivered its own task's events")
		}
		delivered += own
	}
	one.Clock.Advance(10 * time.Second)
	for _, node := range []*servertest.Server{one, other} {
		o := signIn(t, node)
		servertest.Eventually(t, "the node's overview counts both nodes' deliveries", func() bool {
			return o.find(o.get("/console"), `id="delivered">(\d+)`) == strconv.FormatInt(delivered, 10)
		})
	}
	b.visit("/console/tasks")
	b.sees(tasks...)

	// The same form reaches both nodes, as when a browser without JavaScript sends it twice.
	o := signIn(t, one)
	page := "/console/agents/" + one.Do(http.MethodGet, "/v1/identity", token, "").Must().Get("agent_id").String()
	form := o.form(o.get(page))
	mustHold(t, o.post(page+"/tokens", form).text, "You issued")
	o.base = other.AdminURL
	if again := o.post(page+"/tokens", form); !strings.Contains(again.text, "sent already") || strings.Count(again.html, "/revoke\"") != 2 {
		t.Errorf("the form should have issued one token beside the first:\n%s", again.text)
	}

	b.follow("#act button")
	for range 2 {
		b.visit("/console/tasks")
		b.sees("Admin token")
	}
}
