package conformance

import (
	"net/http"
	"net/url"
)

// agentName marks the suite's agents, should one outlive its run.
const agentName = "conformance suite"

// agent is an agent that the suite registered with an a2apush server.
type agent struct {
	id, registrationID string
	token, tokenID     string
}

// rest calls a route that has to succeed.
func (t *trial) rest(method, url, token string, body object) reply {
	req := request{method: method, url: url, token: token}
	if body != nil {
		req.body = body.encode()
	}
	r := t.do(req)
	if r.status/100 != 2 {
		t.fail(r, "%s %s got %s", method, url, r)
	}
	return r
}

func (t *trial) needAdmin() {
	if t.admin == nil {
		t.skip("the registration and watch checks need an a2apush server's admin URL and token")
	}
	t.user()
}

// manage posts to an admin route of a. The owner's acts set the scene: they are not what is checked.
func (t *trial) manage(a agent, route string, body object) (r reply) {
	t.prepare(func(t *trial) { r = t.rest(http.MethodPost, t.agentURL(a)+route, t.AdminToken, body) })
	return r
}

func (t *trial) agentURL(a agent) string {
	return t.admin.String() + "/admin/v1/agents/" + url.PathEscape(a.id)
}

// enterAdmin tries the admin token, and makes agents in place of the tokens that the run lacks.
func (t *trial) enterAdmin() {
	t.rest(http.MethodGet, t.admin.String()+"/admin/v1/agents", t.AdminToken, nil)
	for _, token := range []*string{&t.Token, &t.SecondToken} {
		if *token == "" {
			*token = t.addAgent(object{}).token
		}
	}
}

// addAgent makes an approved agent with the given profile.
func (t *trial) addAgent(profile object) (a agent) {
	profile["name"] = agentName
	t.prepare(func(t *trial) {
		a = t.adoptAgent(t.rest(http.MethodPost, t.admin.String()+"/admin/v1/agents", t.AdminToken, profile).answer.body)
	})
	return a
}

// adoptAgent reads the answer to a registration, and arranges to delete the agent.
func (t *trial) adoptAgent(answer value) agent {
	a := agent{answer.text("agent_id"), answer.text("registration_id"), answer.text("token"), answer.text("token_id")}
	t.secrets.hide(a.token)
	if a.id != "" {
		t.afterwards(func(t *trial) { t.rest(http.MethodDelete, t.agentURL(a), t.AdminToken, nil) })
	}
	return a
}

// addToken returns a with another of its tokens.
func (t *trial) addToken(a agent) agent {
	answer := t.manage(a, "/tokens", object{}).answer.body
	a.token, a.tokenID = answer.text("token"), answer.text("token_id")
	t.secrets.hide(a.token)
	return a
}

func (t *trial) revokeToken(a agent) reply {
	return t.manage(a, "/tokens/"+url.PathEscape(a.tokenID)+"/revoke", object{})
}

// expectSilence fails if hook gets a notification beyond the number it has had.
func (t *trial) expectSilence(hook *webhook, had []delivery, cause reply) {
	isNew := func(d delivery) bool { return len(had) == 0 || d.arrived.After(had[len(had)-1].arrived) }
	if d, ok := hook.notifications.await(t.ctx, t.Quiet, isNew); ok {
		t.failAll([]evidence{cause, d}, "a notification came")
	}
}
