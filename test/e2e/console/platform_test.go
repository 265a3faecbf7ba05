package console

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/dnstest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

const (
	scriptName     = "<script>alert(1)</script>"
	callbackSecret = "5ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2"
	// fast makes all of a webhook's retries pass in a moment.
	fast = 1e-7
)

// platform is a server whose agents have host names, all of which resolve to loopback.
type platform struct {
	*servertest.Server
	t   *testing.T
	dns *dnstest.Server
}

var hosts = []string{"hooks.atlas.example", "ledger.example", "api.scout.example", "concierge.example", "quill.example"}

type options = a2apush.Options

var quiet = log.New(io.Discard, "", 0)

// roomy lets many agents register from one address, and makes retries pass in a moment.
func roomy(o *options) { o.RetryScale, o.Limits.RegistrationsPerHour = fast, 1000 }

// eachEvent is roomy, and merges no events.
func eachEvent(o *options) {
	roomy(o)
	o.PushEvents = "each"
}

func startPlatform(t *testing.T, retryScale float64) *platform {
	return startPlatformWith(t, func(o *options) { o.RetryScale = retryScale })
}

func startPlatformWith(t *testing.T, change func(*options)) *platform {
	dns := dnstest.Start(t)
	for _, host := range hosts {
		dns.SetA(host, "127.0.0.1")
	}
	o := options{DNSServer: dns.Addr, AllowPrivate: slices.Clone(hosts), Executor: agents.NewExecutor(0)}
	change(&o)
	return &platform{servertest.Start(t, o), t, dns}
}

// tenant is an agent with a receiver on its own host.
type tenant struct {
	servertest.Agent
	*platform
	hook    *servertest.Webhook
	hookURL string
}

func (p *platform) register(name, host string) *tenant {
	p.t.Helper()
	answer := p.Do(http.MethodPost, "/v1/agents/register", "", fmt.Sprintf(`{"name":%q,"card_url":"https://%s/card.json"}`, name, host)).Must()
	hook := servertest.NewWebhook(p.t)
	return &tenant{servertest.AgentOf(answer.Result), p, hook, strings.Replace(hook.URL, "127.0.0.1", host, 1)}
}

// owner does something to the agent through the admin API, such as "approve".
func (a *tenant) owner(act string) *tenant {
	a.t.Helper()
	a.Admin(http.MethodPost, "/admin/v1/agents/"+a.ID+"/"+act, "").Must()
	return a
}

func (a *tenant) client() servertest.A2AClient { return a.A2A(a.t, a.Token, servertest.V1) }

func (a *tenant) setRegistrationWebhook() {
	a.t.Helper()
	a.client().SetConfig(a.RegistrationID, fmt.Sprintf(`"url":%q,"token":%q`, a.hookURL, servertest.WebhookToken)).Must()
}

func (a *tenant) setCallback(declaration string) {
	a.t.Helper()
	a.Do(http.MethodPut, "/v1/runtime", a.Token, declaration).Must()
	a.Do(http.MethodPut, "/v1/runtime/callback", a.Token, fmt.Sprintf(`{"url":%q,"secret":%q}`, a.hookURL, callbackSecret)).Must()
}

const prefersPush = `{"deliveryModes":["pull","push"],"preferredDelivery":"push","activity":"background"}`

func (a *tenant) publish() {
	a.t.Helper()
	a.Admin(http.MethodPost, "/admin/v1/agents/"+a.ID+"/changes", `{"type":"note"}`).Must()
}

// await returns the agent's newest webhook once a gjson query, such as `state=="held"`, holds of it.
func (a *tenant) await(query string) (webhook gjson.Result) {
	a.t.Helper()
	servertest.Eventually(a.t, "the webhook has "+query, func() bool {
		webhook = a.Admin(http.MethodGet, "/admin/v1/webhooks?pageSize=1&agent="+a.ID, "").Must().Get("webhooks.#(" + query + ")")
		return webhook.Exists()
	})
	return webhook
}

func (a *tenant) webhookPage(query string) string {
	a.t.Helper()
	return "/console/webhooks/" + a.await(query).Get("id").String()
}

func (a *tenant) page() string { return "/console/agents/" + a.ID }

// failEvents makes so many dead letters, each of a task of its own. The receiver must be failing.
func (a *tenant) failEvents(count int) {
	a.t.Helper()
	for range count {
		a.client().SetConfig(a.client().Send(servertest.Saying{Text: agents.Ask}).Must().TaskID(), fmt.Sprintf(`"url":%q`, a.hookURL)).Must()
	}
	a.awaitDeadLetters(count)
}

func (a *tenant) awaitDeadLetters(count int) {
	a.t.Helper()
	servertest.Eventually(a.t, fmt.Sprint("the agent has ", count, " dead letters"), func() bool {
		return len(a.Admin(http.MethodGet, "/admin/v1/dead-letters?pageSize=1000&agent="+a.ID, "").Must().Get("deadLetters").Array()) == count
	})
}

func (a *tenant) limit(name string) gjson.Result {
	a.t.Helper()
	return a.Admin(http.MethodGet, "/admin/v1/agents/"+a.ID+"/limits", "").Must().Get(`limits.#(name=="` + name + `")`)
}

func (a *tenant) deadLetter() gjson.Result {
	a.t.Helper()
	a.await("deadLetters>0")
	return a.Admin(http.MethodGet, "/admin/v1/dead-letters?agent="+a.ID, "").Must().Get("deadLetters.0")
}
