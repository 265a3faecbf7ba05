package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/test/kit/servertest"
)

// Each case brings about a reason for a push not to arrive, reads it on the agent's page, and mends it.
func TestTheAgentsPageSaysWhyAndMendsIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *tenant, *operator){
		"no webhook": func(_ *testing.T, a *tenant, o *operator) {
			o.sees(a.page(), "has no webhook")
			a.setCallback(prefersPush)
			o.sees(a.page(), "Nothing is holding its pushes back", "Callback")
			o.sees(a.webhookPage(`state=="active"`), "Nothing has been delivered yet")
		},
		"paused": func(t *testing.T, a *tenant, o *operator) {
			a.setCallback(prefersPush)
			mustHold(t, o.press(a.page(), "Pause its pushes").text, "The agent is paused")
			a.publish()
			mustHold(t, o.press(a.webhookPage(`state=="held"`), "Resume").text, "You resumed paused")
			a.hook.Next()
		},
		"push is not preferred": func(_ *testing.T, a *tenant, o *operator) {
			a.setCallback(`{"deliveryModes":["pull","push"],"preferredDelivery":"pull"}`)
			o.sees(a.page(), "prefers another way of delivery")
			a.publish()
			a.await(`state=="held"`)
			o.sees(a.page(), "prefers another way of delivery", "preferredDelivery")
		},
		"suspended": func(_ *testing.T, a *tenant, o *operator) {
			a.setCallback(prefersPush)
			a.hook.AnswerWith(http.StatusFound)
			a.publish()
			a.await(`state=="suspended"`)
			o.sees(a.page(), "its retries ran out", "redirects are never followed")
			a.hook.OnPush(nil)
			o.press(a.page(), "Reactivate")
			o.sees(a.webhookPage(`lastSuccess!=""`), "Pushes are arriving")
		},
		"a failed handshake": func(_ *testing.T, a *tenant, o *operator) {
			a.hook.OnChallenge(func(w http.ResponseWriter, _ servertest.Push) { w.WriteHeader(http.StatusNotFound) })
			a.setRegistrationWebhook()
			o.sees(a.page(), "The handshake failed", "404 Not Found", "set the webhook again")
			o.sees(a.webhookPage(`state=="unverified"`), "Handshake: 404 Not Found")
		},
		"a host that is no longer owned": func(t *testing.T, a *tenant, o *operator) {
			a.setRegistrationWebhook()
			a.await(`lastSuccess!=""`)
			moveTo := func(host string) {
				a.Do(http.MethodPost, "/v1/tools/update_profile", a.Token, fmt.Sprintf(`{"card_url":"https://%s/"}`, host)).Must()
			}
			moveTo(hosts[1])
			spare := a.Admin(http.MethodPost, "/admin/v1/agents/"+a.ID+"/tokens", "").Must().Get("token_id").String()
			a.owner("tokens/" + spare + "/revoke")
			letter := "/console/dead-letters/" + a.deadLetter().Get("id").String()
			o.sees(a.page(), "no verified proof covers it")
			mustHold(t, o.press(letter, "Replay").text, "That did not work", "prove the host again")
			moveTo(hosts[0])
			mustHold(t, o.press(letter, "Replay").text, "You replayed", "Attempts")
		},
		"no token": func(t *testing.T, a *tenant, o *operator) {
			s := o.get(a.page())
			mustHold(t, o.post(o.find(s, `action="([^"]*/revoke)"`), o.form(s)).text, "You revoked "+a.TokenID, "has no working token")
			token := o.find(o.press(a.page(), "Issue a token"), `id="token" value="([^"]*)"`)
			a.Do(http.MethodGet, "/v1/identity", token, "").Must()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPlatform(t, fast)
			test(t, p.register(name, hosts[0]).owner("approve"), signIn(t, p.Server))
		})
	}
}

func TestSearchTakesAnyIDAndNoPageHoldsASecret(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, fast)
	a, o := p.register("Sought", hosts[0]), signIn(t, p.Server)
	a.hookURL += "?key=in-the-query"
	a.setRegistrationWebhook()
	a.hook.AnswerWith(http.StatusInternalServerError)
	letter := a.owner("approve").deadLetter()
	letterPage := "/console/dead-letters/" + letter.Get("id").String()
	for query, want := range map[string]string{
		a.ID: a.page(), " @" + strings.ToUpper(a.Address): a.page(), `"` + a.TokenID + `",`: a.page(),
		"<" + a.Address + ">": a.page(), "level=WARN agent=" + a.ID + " attempt=3": a.page(), "Bearer " + a.Token: a.page(), servertest.AdminToken: "/console",
		a.RegistrationID:                 "/console/tasks/" + a.RegistrationID,
		letter.Get("id").String():        letterPage,
		letter.Get("eventId").String():   "/console/events/" + letter.Get("eventId").String(),
		letter.Get("webhookId").String(): a.webhookPage("deadLetters==1"),
	} {
		s := o.get("/console/search?q=" + url.QueryEscape(query))
		if s.address != want || s.status != http.StatusOK {
			t.Errorf("%q led to %s (%d), want %s", query, s.address, s.status, want)
		}
		for _, secret := range []string{a.Token, servertest.AdminToken, servertest.WebhookToken, "in-the-query"} {
			if strings.Contains(s.html+s.text, secret) {
				t.Errorf("%s shows %s", s.address, secret)
			}
		}
	}
	o.sees("/console/search?q="+letter.Get("id").String()+"x", "Nothing found", "one of Sought's")
	if s := o.get("/console/search?q=" + url.QueryEscape(`a">`+scriptName+"a")); strings.Contains(s.html, "<script>") || !strings.Contains(s.text, scriptName) {
		t.Errorf("a query became markup:\n%s", s.html)
	}
}

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	p := startPlatform(t, 1)
	const agents = 27
	for i := range agents {
		p.NewAgent(fmt.Sprintf("Agent no. %d.", i))
	}
	o := signIn(t, p.Server)
	first := o.get("/console/agents?status=approved")
	second := o.get(o.find(first, `href="([^"]*)" rel="next"`))
	for i := range agents {
		if n := strings.Count(first.text+second.text, fmt.Sprintf("Agent no. %d.", i)); n != 1 {
			t.Errorf("agent %d is listed %d times", i, n)
		}
	}
	mustHold(t, second.address, "status=approved")
	o.sees("/console/agents?status=declined", "No agent is declined")
	if s := o.get("/console/agents?page=%21"); s.status != http.StatusBadRequest {
		t.Errorf("a bad page token gave %d", s.status)
	}
}
