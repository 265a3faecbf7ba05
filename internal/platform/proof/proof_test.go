package proof_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/proof"
	"github.com/a2apush/a2apush/test/kit/dnstest"
	"github.com/a2apush/a2apush/test/kit/prooftest"
)

type world struct {
	*testing.T
	dns     *dnstest.Server
	host    *prooftest.Host
	checker *proof.Checker
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, dns: dnstest.Start(t), host: prooftest.Start(t)}
	w.dns.SetA("agent.example.test", "127.0.0.1")
	w.dns.SetA("cards.example.test", "127.0.0.1")
	w.use(egress.Options{AllowPrivate: []string{"127.0.0.1"}, DenyHosts: []string{"push.example.test"}})
	return w
}

// use gives the checker a guard whose dialer reaches loopback alone.
func (w *world) use(options egress.Options) {
	options.DNSServer = w.dns.Addr
	if options.Dial == nil {
		options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if !netip.MustParseAddrPort(address).Addr().IsLoopback() {
				w.Errorf("dialled %s", address)
				return nil, errors.New("not loopback")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
	client, err := egress.New(options)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(client.Close)
	w.checker = proof.NewChecker(client)
}

func (w *world) start(method proof.Method, target string) proof.Proof {
	w.Helper()
	p, err := w.checker.Start("prf_1", method, target)
	if err != nil {
		w.Fatal(err)
	}
	return p
}

func (w *world) passes(p proof.Proof, signature string) proof.Proof {
	w.Helper()
	p, err := w.checker.Check(w.Context(), p, proof.Attempt{Signature: signature})
	if err != nil {
		w.Fatalf("%s of %s: %v", p.Method, p.Target, err)
	}
	return p
}

func (w *world) fails(p proof.Proof, signature string, reason proof.Reason, temporary bool) {
	w.Helper()
	_, err := w.checker.Check(w.Context(), p, proof.Attempt{Signature: signature})
	var failure *proof.Failure
	if !errors.As(err, &failure) || failure.Reason != reason || failure.Temporary != temporary {
		w.Fatalf("%s of %s: got %#v, want %s with temporary %t", p.Method, p.Target, err, reason, temporary)
	}
	if strings.Contains(err.Error(), p.Secret) {
		w.Errorf("the failure shows the secret: %v", err)
	}
}

// serve adds a route to the host and returns its URL.
func (w *world) serve(path string, handler http.HandlerFunc) string {
	w.host.Mux.Handle(path, handler)
	return w.host.Origin("agent.example.test") + path
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}
}

func TestTargetsAreNormalized(t *testing.T) {
	w := newWorld(t)
	w.use(egress.Options{DenyHosts: []string{"push.example.com"}})
	for _, c := range []struct {
		method                 proof.Method
		given, target, subject string
	}{
		{" DNS ", " Example.COM. ", "example.com", "example.com"},
		{proof.DNS, "https://bücher.example/", "xn--bcher-kva.example", "xn--bcher-kva.example"},
		{proof.DNS, "_doubleagent.example.com", "example.com", "example.com"},
		{"mcp-registry-key", "*.me.github.io", "me.github.io", "me.github.io"},
		{proof.WellKnown, "a.example.com", "https://a.example.com" + proof.FilePath, "a.example.com"},
		{proof.WellKnown, "https://a.example.com/users/me?x", "https://a.example.com" + proof.FilePath, "a.example.com"},
		{proof.A2ACallback, "https://a.example.com/", "https://a.example.com" + prooftest.CardPath, "a.example.com"},
		{proof.MCPCallback, "https://A.example.com./mcp", "https://A.example.com./mcp", "a.example.com"},
	} {
		p := w.start(c.method, c.given)
		if p.Target != c.target || p.Subject != c.subject || len(p.Secret) != 43 || (p.Nonce != "") != (p.Method == proof.MCPRegistryKey) {
			t.Errorf("%s %q gave %+v", c.method, c.given, p)
		}
		says := p.Instructions()
		publishes := p.Method == proof.DNS || p.Method == proof.WellKnown
		if !strings.Contains(says, p.Target) || !strings.Contains(says, p.ID) || !strings.Contains(says, p.Nonce) ||
			strings.Contains(says, "%!") || strings.Contains(says, "da-verify="+p.Secret+" ") != publishes {
			t.Errorf("instructions for %s: %s", p.Method, says)
		}
	}
	for method, targets := range map[proof.Method][]string{
		"email":              {"example.com"},
		proof.DNS:            {"", "com", "CO.UK.", "github.io", "_doubleagent.com", "localhost", "192.0.2.1", "a b.com", "me@example.com", "x.push.example.com"},
		proof.MCPRegistryKey: {"org", "*.co.uk"},
		proof.WellKnown:      {"http://example.com", "https://example.com:8443", "https://10.0.0.1", "push.example.com"},
		proof.A2ACallback:    {"https://u:p@example.com/card", "ftp://example.com"},
		proof.MCPCallback:    {"https://localhost/mcp"},
	} {
		for _, target := range targets {
			if p, err := w.checker.Start("prf_1", method, target); err == nil {
				t.Errorf("%s %q was accepted as %+v", method, target, p)
			}
		}
	}
}

func TestDNS(t *testing.T) {
	w := newWorld(t)
	p := w.start(proof.DNS, "example.test")
	const name = "_doubleagent.example.test"
	w.dns.SetTXT("example.test", "da-verify="+p.Secret)
	w.fails(p, "", proof.NotFound, false)
	w.dns.SetTXT(name, "da-verify="+p.Secret+"x", "da-verify="+w.start(proof.DNS, "example.test").Secret)
	w.fails(p, "", proof.NotFound, false)

	w.dns.SetTXT(name, strings.Repeat("an answer too long for UDP ", 100), `"da-verify=`+p.Secret+`"`)
	w.passes(p, "")
	w.dns.SetFailing(name, true)
	w.fails(p, "", "network", true)
}

func TestRegistryKey(t *testing.T) {
	w := newWorld(t)
	p := w.start(proof.MCPRegistryKey, "example.test")
	key, other := prooftest.NewRegistryKey(t), prooftest.NewRegistryKey(t)
	signature := key.Sign(p.ID, p.Nonce)
	w.dns.SetTXT("example.test", "v=spf1 -all", "v=MCPv1; k=ed25519; p=c2hvcnQ=", strings.Replace(key.Record, "ed25519", "rsa", 1))
	w.fails(p, signature, proof.NotFound, false)

	w.dns.SetTXT("example.test", other.Record, strings.ReplaceAll(key.Record, " ", ""))
	for _, wrong := range []string{"", "!", key.Sign(p.ID, "another nonce"), key.Sign("prf_2", p.Nonce), prooftest.NewRegistryKey(t).Sign(p.ID, p.Nonce)} {
		w.fails(p, wrong, proof.BadSignature, false)
	}
	verified := w.passes(p, signature+"==")
	w.passes(verified, "")

	w.dns.SetTXT("example.test", other.Record)
	w.fails(verified, "", proof.NotFound, false)
	w.passes(w.passes(verified, other.Sign(p.ID, p.Nonce)), "")
}

func TestEndpointProofsPassOnlyWithTheSecret(t *testing.T) {
	for _, c := range []struct {
		method        proof.Method
		path          string
		absent, wrong proof.Reason
	}{
		{proof.WellKnown, "/", proof.NotFound, proof.NotFound},
		{proof.A2ACallback, prooftest.CardPath, proof.NoAnswer, proof.WrongAnswer},
		{proof.A2ACallback, prooftest.LegacyCardPath, proof.NoAnswer, proof.WrongAnswer},
		{proof.A2ACallback, prooftest.RESTCardPath, proof.NoAnswer, proof.WrongAnswer},
		{proof.MCPCallback, prooftest.MCPPath, proof.NoAnswer, proof.WrongAnswer},
	} {
		t.Run(string(c.method)+c.path, func(t *testing.T) {
			w := newWorld(t)
			p := w.start(c.method, w.host.Origin("Agent.Example.Test")+c.path)
			w.fails(p, "", c.absent, false)
			w.host.Learn(p.ID, w.start(proof.DNS, "example.test").Secret)
			w.fails(p, "", c.wrong, false)
			w.host.Learn(p.ID, p.Secret)
			p = w.passes(w.passes(p, ""), "")
			if p.Subject != "agent.example.test" {
				t.Errorf("subject = %q", p.Subject)
			}
			w.host.Forget(p.ID)
			w.fails(p, "", c.absent, false)

			before := w.host.Requests()
			w.use(egress.Options{AllowPrivate: []string{"127.0.0.2"}})
			w.fails(p, "", "refused_url", false)
			if w.host.Requests() != before {
				t.Error("a host that is no longer allowed was asked")
			}
		})
	}
}

func TestWellKnownFileAsEditorsSaveIt(t *testing.T) {
	w := newWorld(t)
	p := w.start(proof.WellKnown, w.host.Origin("agent.example.test"))
	p.Target = w.serve("/windows", text("\uFEFFda-verify="+p.Secret+" \r\n# note"))
	w.passes(p, "")
	p.Target = w.serve("/quoted", text("<p>not found: da-verify="+p.Secret+"</p>"))
	w.fails(p, "", proof.NotFound, false)
}

func TestHTTPFailures(t *testing.T) {
	for _, method := range []proof.Method{proof.WellKnown, proof.A2ACallback, proof.MCPCallback} {
		t.Run(string(method), func(t *testing.T) {
			w := newWorld(t)
			p := w.start(method, w.host.Origin("agent.example.test")+map[proof.Method]string{proof.MCPCallback: prooftest.MCPPath}[method])
			w.host.Learn(p.ID, p.Secret)
			w.passes(p, "")

			p.Target = w.serve("/redirect", http.RedirectHandler(p.Target, http.StatusTemporaryRedirect).ServeHTTP)
			w.fails(p, "", "http_307", false)
			p.Target = w.serve("/missing", http.NotFound)
			w.fails(p, "", "http_404", false)
			p.Target = w.serve("/busy", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
			w.fails(p, "", "http_503", true)
			p.Target = w.serve("/huge", text(strings.Repeat(" ", 1<<20+1)))
			w.fails(p, "", proof.TooLarge, false)
			p.Target = w.serve("/reset", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			w.fails(p, "", "network", true)
			p.Target = w.host.Origin("gone.example.test")
			w.fails(p, "", "network", true)
		})
	}
}

func TestCallbackCoversOnlyTheHostThatAnswered(t *testing.T) {
	w := newWorld(t)
	endpoints := make(chan string, 1)
	w.serve("/card", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprintf(rw, `{"url":%q}`, <-endpoints) })
	p := w.start(proof.A2ACallback, w.host.Origin("cards.example.test")+"/card")
	w.host.Learn(p.ID, p.Secret)

	endpoints <- w.host.Origin("push.example.test") + "/legacy/rpc"
	w.fails(p, "", "denied_host", false)
	w.dns.SetA("inside.example.test", "10.0.0.1")
	endpoints <- "https://inside.example.test/rpc"
	w.fails(p, "", "refused_url", false)

	endpoints <- w.host.Origin("agent.example.test") + "/legacy/rpc"
	p = w.passes(p, "")
	if p.Subject != "agent.example.test" || p.Method.OfDomain() {
		t.Errorf("subject = %q", p.Subject)
	}
	endpoints <- "/legacy/rpc"
	w.fails(p, "", proof.Moved, false)
}

func TestMalformedCardsAndReplies(t *testing.T) {
	w := newWorld(t)
	for i, card := range []string{`<html>`, `{}`, `{"supportedInterfaces":[null]}`, `{"url":"/rpc","preferredTransport":"GRPC"}`} {
		w.fails(w.start(proof.A2ACallback, w.serve(fmt.Sprint("/bad", i), text(card))), "", proof.BadCard, false)
	}
	replies := []http.HandlerFunc{
		text(`[`), text(`null`), text(`{"result":{"kind":"message","parts":[null]}}`), text(`{"error":{"code":-32601}}`),
		text(`{"result":{"artifacts":[null,{"parts":[{"data":{"doubleagent_verify":7}}]}]}}`),
		func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) },
	}
	for i, reply := range replies {
		endpoint := w.serve(fmt.Sprint("/reply", i), reply)
		w.fails(w.start(proof.A2ACallback, w.serve(fmt.Sprint("/card", i), text(`{"url":"`+endpoint+`"}`))), "", proof.NoAnswer, false)
	}
	w.fails(w.start(proof.MCPCallback, w.serve("/not-mcp", text(`{"hello":1}`))), "", proof.NoAnswer, false)
}

func TestAdmitIsAskedOnceAboutEachPublicHost(t *testing.T) {
	w := newWorld(t)
	w.serve("/card", text(`{"url":"https://b.example.com/legacy/rpc"}`))
	server := httptest.NewTLSServer(w.host.Mux)
	t.Cleanup(server.Close)
	w.dns.SetA("a.example.com", "93.184.216.34")
	w.dns.SetA("b.example.com", "93.184.216.34")
	w.use(egress.Options{
		RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs,
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	})
	for target, want := range map[string][]string{"/card": {"a.example.com", "b.example.com"}, "/mcp": {"a.example.com"}} {
		p := w.start(map[string]proof.Method{"/card": proof.A2ACallback, "/mcp": proof.MCPCallback}[target], "a.example.com"+target)
		w.host.Learn(p.ID, p.Secret)
		var asked []string
		_, err := w.checker.Check(t.Context(), p, proof.Attempt{Admit: func(_ context.Context, host string) error {
			asked = append(asked, host)
			return nil
		}})
		if err != nil || !slices.Equal(asked, want) {
			t.Errorf("%s: asked about %v, error %v", target, asked, err)
		}
		overLimit := errors.New("over the limit")
		_, err = w.checker.Check(t.Context(), p, proof.Attempt{Admit: func(context.Context, string) error { return overLimit }})
		if !errors.Is(err, overLimit) {
			t.Errorf("%s: error = %v", target, err)
		}
	}
}

func TestThisNodesShortageIsNoFailure(t *testing.T) {
	w := newWorld(t)
	w.use(egress.Options{AllowPrivate: []string{"127.0.0.1"}, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, syscall.EMFILE }})
	for _, method := range []proof.Method{proof.WellKnown, proof.MCPCallback} {
		_, err := w.checker.Check(t.Context(), w.start(method, w.host.Origin("agent.example.test")), proof.Attempt{})
		if _, limited := errors.AsType[*limits.Error](err); !limited {
			t.Errorf("%s: got %v, want to be told to retry", method, err)
		}
	}
}

func TestAbandonedCheckIsNoFailure(t *testing.T) {
	for _, method := range []proof.Method{proof.A2ACallback, proof.MCPCallback} {
		t.Run(string(method), func(t *testing.T) {
			w := newWorld(t)
			ctx, cancel := context.WithCancel(t.Context())
			p := w.start(method, w.serve("/hang", func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				cancel()
				<-r.Context().Done()
			}))
			if _, err := w.checker.Check(ctx, p, proof.Attempt{}); !errors.Is(err, context.Canceled) {
				t.Errorf("error = %v", err)
			}
		})
	}
}
