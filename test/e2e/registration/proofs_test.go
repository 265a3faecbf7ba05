package registration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/prooftest"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

type started struct{ id, secret, nonce string }

func (a agent) start(method, target string) started {
	a.t.Helper()
	answer := a.tool("start_verification", `{"method":%q,"target":%q}`, method, target).Must()
	p := started{answer.Get("proof_id").String(), answer.Get("secret").String(), answer.Get("nonce").String()}
	if !strings.Contains(answer.Get("instructions").String(), p.id) {
		a.t.Errorf("got %s", answer.Body)
	}
	return p
}

func (a agent) check(proofID string) gjson.Result {
	a.t.Helper()
	return a.tool("check_verification", `{"proof_id":%q}`, proofID).Must().Result
}

func (w world) publish(domain string, p started) {
	w.dns.SetTXT("_doubleagent."+domain, "da-verify="+p.secret)
}

func (a agent) proveDNS(domain string) (proofID string) {
	a.t.Helper()
	p := a.start("dns", domain)
	a.publish(domain, p)
	expect(a.t, a.check(p.id), "status", "verified")
	return p.id
}

// nextDay moves the clock on by a day, and returns the agent's proofs once all have been checked.
func (a agent) nextDay() (proofs gjson.Result) {
	a.t.Helper()
	before := a.Clock.Now()
	a.Clock.Advance(day)
	servertest.Eventually(a.t, "the daily checks have run", func() bool {
		proofs = a.tool("list_verifications", "").Must().Get("verifications")
		for _, p := range proofs.Array() {
			if !p.Get("checked_at").Time().After(before.Add(time.Hour)) {
				return false
			}
		}
		return true
	})
	return proofs
}

func TestEachProofPassesCoversAndIsCheckedDaily(t *testing.T) {
	t.Parallel()
	for method, c := range map[string]struct {
		path, missing string
		ofDomain      bool
	}{
		"dns":              {"", "not_found", true},
		"mcp_registry_key": {"", "not_found", true},
		"well_known":       {"", "not_found", false},
		"a2a_callback":     {prooftest.CardPath, "no_answer", false},
		"mcp_callback":     {prooftest.MCPPath, "no_answer", false},
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			const name = "agent.example.test"
			w, hook, host, key := newWorld(t, a2apush.Options{}), servertest.NewWebhook(t), prooftest.Start(t), prooftest.NewRegistryKey(t)
			a, target := w.register(""), "Agent.Example.test."
			if !c.ofDomain {
				target = host.Origin(target) + c.path
			}
			p := a.start(method, target)
			refused(t, a.set(w.at(name, hook.URL)), invalidParams, notOwned)
			expect(t, a.check(p.id), "proof_id", p.id, "method", method, "subject", name, "status", "pending", "reason", c.missing)
			refused(t, a.set(w.at(name, hook.URL)), invalidParams, notOwned)

			w.publish(name, p)
			w.dns.SetTXT(name, key.Record)
			host.Learn(p.id, p.secret)
			passed := a.tool("check_verification", `{"proofId":%q,"signature":%q}`, p.id, key.Sign(p.id, p.nonce)).Must()
			expect(t, passed.Result, "status", "verified", "subject", name, "reason", "", "secret", "")
			a.mustVerify(w.at(name, hook.URL))
			for other, covered := range map[string]bool{"a.b." + name: c.ofDomain, "evil-" + name: false, "example.test": false, name + ".evil.test": false} {
				if answer := a.set(w.at(other, hook.URL)); answer.Get("result.verified").Bool() != covered {
					t.Errorf("a webhook on %s: %s", other, answer.Body)
				}
			}
			expect(t, a.nextDay(), "0.status", "verified", "0.reason", "")

			w.dns.SetTXT("_doubleagent." + name)
			w.dns.SetTXT(name, prooftest.NewRegistryKey(t).Record)
			host.Forget(p.id)
			expect(t, a.nextDay(), "0.status", "verified", "0.reason", c.missing)
			hook.ExpectNoMore(a.Server)
		})
	}
}

func TestACallbackProofCoversTheHostThatAnswered(t *testing.T) {
	t.Parallel()
	w, hook, host := newWorld(t, a2apush.Options{}), servertest.NewWebhook(t), prooftest.Start(t)
	host.Mux.HandleFunc("GET /hosted-card", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"supportedInterfaces":[{"url":"%s/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, host.Origin("agent.test"))
	})
	onCardHost, onAgentHost := w.at("cards.test", hook.URL), w.at("agent.test", hook.URL)
	a := w.register("")
	p := a.start("a2a_callback", host.Origin("cards.test")+"/hosted-card")
	host.Learn(p.id, p.secret)
	expect(t, a.check(p.id), "status", "verified", "subject", "agent.test")
	refused(t, a.set(onCardHost), invalidParams, notOwned)
	a.mustVerify(onAgentHost)
}

func TestAProofLapsesAfterSevenDaysOfFailedChecks(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		options.AutoApprove = true
		w, hook := newWorld(t, options), servertest.NewWebhook(t)
		a := w.register("")
		p := a.start("dns", "example.test")
		w.publish("example.test", p)
		a.check(p.id)
		url := w.at("hooks.example.test", hook.URL)
		a.mustVerify(url)
		next(t, hook, "registration.approved")
		a.drained()

		w.dns.SetFailing("_doubleagent.example.test", true)
		for range 3 {
			expect(t, a.nextDay(), "0.status", "verified", "0.reason", "network", "0.temporary", "true")
		}
		w.dns.SetFailing("_doubleagent.example.test", false)
		expect(t, a.nextDay(), "0.reason", "", "0.lapses_at", "")

		w.Stop()
		a = a.on(w.another())
		w.dns.SetTXT("_doubleagent.example.test")
		for range 7 { // the first failure, and six days after it
			expect(t, a.nextDay(), "0.status", "verified", "0.reason", "not_found")
		}
		expect(t, a.nextDay(), "0.status", "lapsed")
		a.buried(1, "not_owned")
		expect(t, a.check(p.id), "status", "lapsed", "reason", "not_found")
		refused(t, a.set(url), invalidParams, notOwned)

		asked := w.dns.Queries("_doubleagent.example.test")
		a.Clock.Advance(2 * day)
		hook.ExpectNoMore(a.Server)
		if w.dns.Queries("_doubleagent.example.test") != asked {
			t.Error("a lapsed proof is still checked daily")
		}
		w.publish("example.test", p)
		expect(t, a.check(p.id), "status", "verified")
		next(t, hook, "proof.verified")
		a.drained()
		expect(t, a.nextDay(), "0.status", "verified")
	})
}

func TestBadProofRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{DenyHosts: []string{"ours.test"}})
	a := w.register("")
	for arguments, says := range map[string]string{
		`{"target":"example.test"}`:                            "method: must be one of [dns mcp_registry_key",
		`{"method":"dns"}`:                                     "target: is required",
		`{"method":"dns","target":"co.uk"}`:                    "target: co.uk is a public suffix",
		`{"method":"mcp_registry_key","target":"github.io"}`:   "public suffix",
		`{"method":"dns","target":"127.0.0.1"}`:                "target: must be a domain, not an address",
		`{"method":"dns","target":"app.ours.test"}`:            "denied_host",
		`{"method":"well_known","target":"https://127.0.0.2"}`: "refused_url",
	} {
		refused(t, a.tool("start_verification", "%s", arguments), http.StatusBadRequest, says)
	}
	theirs := w.register("").proveDNS("example.test")
	for _, tool := range []string{"check_verification", "revoke_verification"} {
		refused(t, a.tool(tool, `{"proof_id":%q}`, theirs), http.StatusNotFound, "no such proof")
	}
	expect(t, a.tool("list_verifications", "").Must().Result, "verifications", "[]")
	expect(t, a.check(a.start("dns", "example.test").id), "status", "pending", "reason", "not_found")
}

func TestAnAgentHasTwentyProofs(t *testing.T) {
	t.Parallel()
	a, hook := newWorld(t, a2apush.Options{}).hooked(false)
	var last started
	for range 20 {
		last = a.start("dns", "example.test")
	}
	refused(t, a.tool("start_verification", `{"method":"dns","target":"example.test"}`), http.StatusTooManyRequests, "20 proofs")
	for range 2 {
		expect(t, a.tool("revoke_verification", `{"proof_id":%q}`, last.id).Must().Result, "status", "lapsed")
	}
	a.publish("example.test", last)
	expect(t, a.check(last.id), "status", "lapsed", "reason", "revoked")
	a.start("dns", "example.test")
	expect(t, a.tool("list_verifications", "").Must().Result, "verifications.#", "20", `verifications.#(status=="lapsed")`, "")
	hook.ExpectNoMore(a.Server)
}

func TestARevocationDuringACheckStands(t *testing.T) {
	t.Parallel()
	a, host := newWorld(t, a2apush.Options{}).register(""), prooftest.Start(t)
	p := a.start("a2a_callback", host.Origin("127.0.0.1")+"/slow-card")
	host.Learn(p.id, p.secret)
	host.Mux.HandleFunc("GET /slow-card", func(w http.ResponseWriter, _ *http.Request) {
		a.tool("revoke_verification", `{"proof_id":%q}`, p.id)
		fmt.Fprint(w, `{"supportedInterfaces":[{"url":"/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`)
	})
	expect(t, a.check(p.id), "status", "lapsed", "reason", "revoked")
	refused(t, a.set(host.Origin("127.0.0.1")), invalidParams, notOwned)
}

func TestProofLimitsAreSharedByNodes(t *testing.T) {
	t.Parallel()
	first := newWorld(t, a2apush.Options{Redis: redistest.New(t).URL()})
	nodes := []world{first, first.another()}
	overLimit := func(a agent, p started, domain, limit string) {
		t.Helper()
		asked := first.dns.Queries("_doubleagent." + domain)
		refused(t, a.tool("check_verification", `{"proof_id":%q}`, p.id), http.StatusTooManyRequests, limit)
		if first.dns.Queries("_doubleagent."+domain) != asked {
			t.Error("a check over the limit was made")
		}
	}
	first.register("").proveDNS("owner.example.test") // a pass is not counted
	for _, domain := range []string{"a.example.test", "b.example.test"} {
		a := first.register("")
		p := a.start("dns", domain)
		for i := range 60 {
			if domain == "b.example.test" && i == 20 { // The rest is kept for approved agents.
				stranger := first.register("")
				overLimit(stranger, stranger.start("dns", domain), domain, "of which agents that are not approved may have 80")
				a.owner("approve").Must()
			}
			a.on(nodes[i%2]).check(p.id)
		}
		overLimit(a, p, domain, "60 proof checks an hour for one agent")
	}
	a := first.register("")
	p := a.start("dns", "c.example.test")
	overLimit(a, p, "c.example.test", "120 failed proof checks an hour for one site")
	a.proveDNS("another.test")
	first.Clock.Advance(time.Hour)
	a.check(p.id)
}
