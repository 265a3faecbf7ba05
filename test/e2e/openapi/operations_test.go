package openapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/dnstest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

const (
	owner       = servertest.AdminToken
	declaration = `{"deliveryModes":["pull","push","poll"],"preferredDelivery":"push","pollIntervalSeconds":60,"activity":"background","calls":"background","apps":["app:notes"]}`
	application = `{"name":"Described","card_url":"http://127.0.0.1/card.json","mcp_url":"http://127.0.0.1/mcp","runtimeCapabilities":` + declaration + `}`
)

func TestEveryOperationConforms(t *testing.T) {
	t.Parallel()
	dns := dnstest.Start(t)
	server := servertest.Start(t, a2apush.Options{DNSServer: dns.Addr, RetryScale: 1e-7})
	c := newChecker(t, server)
	ada, bob := servertest.AgentOf(c.call("createAgent", owner, application)), servertest.AgentOf(c.call("createAgent", owner, application))

	for _, id := range strings.Fields("getHealth getReadiness getOpenAPI getJWKS getServerCard getServerCardByOldName getEndpointCard getEndpointCardByOldName") {
		c.call(id, "", "")
	}
	for _, id := range strings.Fields("getAgentCard getAgentCardByOldName resolve") {
		c.call(id, "", "", ada.ID)
	}
	c.useTools(ada, dns)
	c.useInbox(ada)
	c.useEndpoints(ada, servertest.NewWebhook(t).URL)
	c.useREST("rest", ada)
	c.useUpstream(server, bob)
	c.reachPeers(ada, bob, server.Clock)
	c.operate(ada)
	for id := range c.routes {
		if !c.succeeded[id] {
			t.Errorf("%s was not tried", id)
		}
	}

	server.Clock.Advance(31 * 24 * time.Hour)
	servertest.Eventually(t, "an old cursor is gone", func() bool {
		status, _ := c.try("listChanges", bob.Token, "", "?after=0")
		return status == http.StatusGone
	})
}

func (c *checker) useTools(agent servertest.Agent, dns *dnstest.Server) {
	c.call("registerAgent", "", application)
	c.call("mcp", agent.Token, `{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"whoami"}}`)
	c.call("updateProfile", agent.Token, `{"name":"Ada"}`)
	spare := c.call("rotateToken", c.call("createToken", agent.Token, "").Get("token").Str, "{}")
	c.call("revokeToken", agent.Token, fmt.Sprintf(`{"token_id":%q}`, spare.Get("token_id").Str))

	start := func(method string) (secret, proof string) {
		started := c.call("startVerification", agent.Token, fmt.Sprintf(`{"method":%q,"target":"described.example"}`, method))
		return started.Get("secret").Str, fmt.Sprintf(`{"proof_id":%q}`, started.Get("proof_id").Str)
	}
	secret, proof := start("dns")
	c.call("checkVerification", agent.Token, proof)
	dns.SetTXT("_doubleagent.described.example", "da-verify="+secret)
	c.call("checkVerification", agent.Token, proof)
	_, proof = start("mcp_registry_key")
	c.call("revokeVerification", agent.Token, proof)
	for _, id := range strings.Fields("getRegistration whoami listTokens listVerifications") {
		c.call(id, agent.Token, "")
	}
}

func (c *checker) useEndpoints(agent servertest.Agent, url string) {
	use := func(kind, token string, whose ...string) {
		named := slices.Concat(whose, []string{"main"})
		c.call("set"+kind, token, fmt.Sprintf(`{"url":%q,"signature":"both"}`, url), named...)
		c.call("list"+kind+"s", token, "", whose...)
		for _, id := range []string{"test" + kind, "rotate" + kind + "Secret", "get" + kind, "delete" + kind} {
			c.call(id, token, "", named...)
		}
	}
	use("Endpoint", agent.Token)
	use("AgentEndpoint", owner, agent.ID)
}

func (c *checker) useInbox(agent servertest.Agent) {
	hook := servertest.NewWebhook(c.t)
	callback := fmt.Sprintf(`{"url":%q,"secret":%q,"after":0}`, hook.URL, strings.Repeat("a1", 32))
	c.call("declareRuntime", agent.Token, declaration)
	c.call("setPresence", agent.Token, `{"presence":"available","reachability":"balanced","accepting":{"calls":true}}`)
	c.call("setCallback", agent.Token, callback)
	c.call("publishChange", owner, `{"type":"note","data":[1]}`, agent.ID)
	c.call("publishChanges", owner, fmt.Sprintf(`{"changes":[{"agent_id":%q,"type":"note","idempotency_key":"k"},{"agent_id":"nobody","type":"note"}]}`, agent.ID))
	c.call("listChanges", agent.Token, "", "?after=0&limit=5")
	c.call("a2aOfAgent", agent.Token, `{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{}}`, agent.ID)
	for _, id := range strings.Fields("getIdentity getRuntime heartbeat listen getCallback removeCallback") {
		c.call(id, agent.Token, "")
	}
	hook.OnChallenge(func(http.ResponseWriter, servertest.Push) {})
	if status, answer := c.try("setCallback", agent.Token, callback); status != http.StatusUnprocessableEntity {
		c.t.Errorf("a failed challenge gave %d %s", status, answer.Raw)
	}
}

func (c *checker) reachPeers(ada, bob servertest.Agent, clock *servertest.Clock) {
	toBob := fmt.Sprintf(`{"to":%q}`, bob.Address)
	// exchange has Ada start something, and Bob do the rest to it.
	exchange := func(start, body, rest string) string {
		id := c.call(start, ada.Token, body).Get("id").Str
		for _, operation := range strings.Fields(rest) {
			c.call(operation, bob.Token, "", id)
		}
		return id
	}
	request := exchange("requestContact", toBob, "getContactRequest")
	c.call("listContactRequests", bob.Token, "")
	c.call("acceptContact", bob.Token, "", request)
	c.call("resolve", ada.Token, "", bob.Address)
	exchange("sendMessage", fmt.Sprintf(`{"to":%q,"text":"hello"}`, bob.ID), "getMessage")
	exchange("placeCall", toBob, "getCall answerCall endCall")
	exchange("placeCall", toBob, "declineCall")
	missed := exchange("placeCall", toBob, "")
	clock.Advance(6 * time.Minute)
	c.call("leaveVoicemail", ada.Token, `{"text":"call me"}`, missed)
	exchange("testCall", "", "")
	invitation := fmt.Sprintf(`{"to":%q,"app":"app:notes"}`, bob.ID)
	exchange("inviteToSession", invitation, "getSession acceptSession endSession")
	exchange("inviteToSession", invitation, "declineSession")
	for _, id := range strings.Fields("listContacts listMessages listCalls listSessions listChanges") {
		c.call(id, bob.Token, "", "?limit=10")
	}
	c.call("removeContact", ada.Token, "", bob.ID)
	exchange("requestContact", toBob, "declineContact")
}

func (c *checker) operate(known servertest.Agent) {
	agent, hook := servertest.AgentOf(c.call("register", "", application)), servertest.NewWebhook(c.t)
	hook.AnswerWith(http.StatusBadGateway)
	c.call("a2a", agent.Token, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"CreateTaskPushNotificationConfig","params":{"taskId":%q,"url":%q}}`, agent.RegistrationID, hook.URL))
	c.call("listAgents", owner, "", "?status=pending&pageSize=1")
	c.call("approveAgent", owner, "", agent.ID)
	var letter, webhook string
	servertest.Eventually(c.t, "there is a dead letter", func() bool {
		first := c.call("listDeadLetters", owner, "", "?agent="+agent.ID).Get("deadLetters.0")
		letter, webhook = first.Get("id").Str, first.Get("webhookId").Str
		return first.Exists()
	})
	c.call("getDeadLetter", owner, "", letter)
	c.call("getWebhook", owner, "", webhook, "?pageSize=2")
	c.call("getTask", owner, "", agent.RegistrationID)
	c.call("listTasks", owner, "", "?state=completed&pageSize=1")
	c.call("listTaskEvents", owner, "", agent.RegistrationID, "?pageSize=2")
	c.call("setAgentLimits", owner, `{"stored_bytes":1000000000}`, agent.ID)
	c.call("getAgentLimits", owner, "", agent.ID)
	c.call("pauseAgent", owner, "", agent.ID)
	c.call("replayDeadLetter", owner, "", letter)
	c.call("replayWebhook", owner, "", webhook)
	event := c.call("listDeliveries", owner, "", "?outcome=failed&since=1h&webhook="+webhook).Get("deliveries.0.eventId").Str
	c.call("getEvent", owner, "", event)
	c.call("listOwnDeliveries", agent.Token, "")
	c.call("getOwnEvent", agent.Token, "", event)
	c.call("replayOwn", agent.Token, `{"dryRun":true}`)
	c.call("discardDeadLetter", owner, "", c.call("skipEvent", owner, "{}", webhook).Get("id").Str)
	c.call("replay", owner, `{"delivered":true,"dryRun":true}`)
	c.call("discardDeadLetters", owner, fmt.Sprintf(`{"agent":%q}`, agent.ID))
	c.call("listWebhooks", owner, "", "?troubled=true")
	for _, id := range strings.Fields("getOverview rotateKey listKeys getBackup getMetrics") {
		c.call(id, owner, "")
	}
	c.call("revokeAgentToken", owner, "", agent.ID, c.call("issueAgentToken", owner, "", agent.ID).Get("token_id").Str)
	c.call("getAgent", owner, "", known.ID)
	for _, id := range strings.Fields("getAgent lookUp listAgentTasks resumeAgent deleteAgent") {
		c.call(id, owner, "", agent.Address)
	}
	declined := servertest.AgentOf(c.call("register", "", application))
	c.call("declineAgent", owner, "", declined.ID)
	c.call("declareRuntime", known.Token, `{"deliveryModes":["a2a_push"]}`)
	watch := c.call("a2aOfAgent", known.Token, `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"configuration":{"returnImmediately":true},
		"message":{"messageId":"m","role":"ROLE_USER","metadata":{"digit.watch":true},"parts":[{"text":"watch"}]}}}`, known.ID)
	c.call("cancelTask", owner, "", watch.Get("result.task.id").Str)
}

// Every operation is called without a token, so the refusals are checked too.
func TestTheFileSaysWhichOperationsNeedAToken(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, a2apush.Options{})
	c := newChecker(t, server)
	agent := server.NewAgent("Named in paths")
	front(t, server, agent.ID)
	// One body has what any operation but A2A's requires.
	anything := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"dns","name":"n","to":"t","text":"t","app":"a","type":"t","changes":[],`+
		`"token_id":"t","proof_id":"p","target":"t","url":"u","secret":%q}`, strings.Repeat("a1", 32))
	for id, route := range c.routes {
		security := c.doc.Security
		if route.Operation.Security != nil {
			security = *route.Operation.Security
		}
		open := len(security) == 0 || slices.ContainsFunc(security, func(way openapi3.SecurityRequirement) bool { return len(way) == 0 })
		body := anything
		if strings.HasPrefix(id, "a2a") {
			body = `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"data":{"skill":"register_agent","name":"n"}}]}}}`
		}
		if strings.HasSuffix(id, "Message") && strings.Contains(route.Path, "/rest/") {
			body = registerOverREST
		}
		status, _ := c.try(id, "", body, slices.Repeat([]string{agent.ID}, strings.Count(route.Path, "{"))...)
		if (status == http.StatusUnauthorized) == open {
			t.Errorf("%s gave %d without a token, but its security is %v", id, status, security)
		}
	}
}
