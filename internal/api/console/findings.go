package console

import (
	"slices"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/platform/inbox"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// finding is one answer to "why did the push not arrive?", and the way to its fix.
type finding struct {
	Tone                tone
	Title, Meaning, Fix string
	// Cause is the detail of the latest attempt, if that got no answer.
	Cause string
	// Subject names the webhook, on a page that has several.
	Subject string
	Link    link
	Buttons []button
}

type button struct{ Label, Action string }

// about names the webhook that the finding is about, for a page that is not its own.
func (f finding) about(w webhook) finding {
	f.Subject, f.Link = w.Purpose()+" to "+place(w.URL), link{Label: "See the timeline", Address: Root + "/webhooks/" + w.ID}
	return f
}

func pausedFinding(agentID string) finding {
	return finding{
		Tone: warn, Title: "The agent is paused", Meaning: "All its pushes wait, in order, and its streams tell of no change in its inbox, until it is resumed. None is lost. It can still read its inbox and tasks.",
		Buttons: []button{{"Resume", Root + "/agents/" + agentID + "/resume"}},
	}
}

var noCallback = finding{
	Tone: warn, Title: "Changes in its inbox are not pushed",
	Meaning: "The agent has declared push, but has no callback. It never set one, removed it, or lost it when the token that set it was revoked. Its inbox still has every change.",
	Fix:     "Have the agent set its callback again with a working token: PUT /v1/runtime/callback, or a watch task.",
}

// holds say why an inbox's callback is not in use.
var holds = map[inbox.Hold]finding{
	inbox.HoldUndeclared: {
		Tone: warn, Title: "The agent has not declared push",
		Meaning: "It has set a callback, but its delivery modes leave that kind of push out, so notifications wait.",
		Fix:     "Have the agent add push (a2a_push for a watch task) to deliveryModes with PUT /v1/runtime, and prefer it.",
	},
	inbox.HoldNotPreferred: {
		Tone: warn, Title: "The agent prefers another way of delivery",
		Meaning: "A callback is used only when it is preferred, or is the fallback to always_on, so notifications wait.",
		Fix:     "Have the agent change preferredDelivery with PUT /v1/runtime.",
	},
	inbox.HoldListener: {
		Tone: info, Title: "The agent is listening live",
		Meaning: "Its changes go over its open event stream. The callback takes over when that stream ends.",
	},
}

// diagnose says what stands between a webhook and its pushes. letters are its latest dead letters.
func (w webhook) diagnose(agent admin.AgentDetail, letters []row[deadLetter]) finding {
	why := explain(w.FailureReason)
	f := finding{Tone: bad, Meaning: why.Meaning, Fix: why.Fix}
	restart := "Try again now"
	switch condition := w.Condition(); {
	case condition == "unverified":
		f.Title, f.Fix = "The handshake failed, so nothing is sent", why.Fix+" The agent then has to set the webhook again, which repeats the handshake."
		return f
	case condition == "held" && agent.Paused:
		return pausedFinding(w.AgentID)
	case condition == "held":
		if hold, ok := holds[agent.Runtime.CallbackHold]; ok {
			return hold
		}
		return finding{Tone: info, Title: "About to resume", Meaning: "What held its events has ended."}
	case condition == "suspended":
		f.Title, f.Fix, restart = "Suspended: its retries ran out", why.Fix+" Then reactivate it.", "Reactivate"
	case condition == "retrying" && !w.lastFailed():
		return finding{
			Tone: warn, Title: "Put off by a limit",
			Meaning: "Too many attempts are under way at its host, or the host has never accepted a push and has used up this hour's attempts. Its events wait and are tried again.",
		}
	case condition == "retrying":
		f.Tone, f.Title = warn, "Failing, and being retried"
	case condition == "failing" && w.DeadLetters == 0 && w.Waiting > 0:
		return finding{Tone: info, Title: "Being tried now", Meaning: "The attempt before this one failed. " + why.Meaning}
	case condition == "behind":
		return finding{
			Tone: warn, Title: "Behind: " + count(int64(w.Waiting), "event") + " wait",
			Meaning: "The receiver gets one push at a time, and answers more slowly than events arrive. None is lost.",
			Fix:     "Have the receiver answer as soon as it has stored a push, and do its work afterwards.",
		}
	case condition == "failing" && w.DeadLetters == 0:
		return finding{Tone: warn, Title: "Its last attempt failed", Meaning: why.Meaning + " Nothing has been accepted since.", Fix: why.Fix}
	case w.DeadLetters > 0:
		if len(letters) > 0 {
			why = explain(letters[0].Record.Reason)
		}
		f.Title, f.Meaning, f.Fix = count(w.DeadLetters, "event")+" did not arrive", why.Meaning, why.Fix+" Then replay."
		if len(letters) > 0 && !w.lastFailed() && w.LastSuccess != nil && w.LastSuccess.After(letters[0].Record.At) {
			f.Tone, f.Meaning, f.Fix = warn, why.Meaning+" The webhook has taken pushes again since.", "Replay."
		}
	case w.LastSuccess == nil:
		return finding{Tone: info, Title: "Nothing has been delivered yet", Meaning: "The webhook is ready, and no attempt has failed since it was set."}
	default:
		return finding{
			Tone: good, Title: "Pushes are arriving",
			Meaning: "The receiver accepted the latest one with a 2xx answer. If the agent did not act on a push, look at what the receiver does next.",
		}
	}
	if w.DeadLetters > 0 {
		restart = "Replay " + count(w.DeadLetters, "dead letter")
	}
	f.Buttons = []button{{restart, Root + "/webhooks/" + w.ID + "/replay"}}
	return f
}

// diagnose lists all that stands between an agent and its pushes, or says that nothing does.
func (p *agentPage) diagnose(troubled []row[webhook]) (findings []finding) {
	agent := p.Agent
	switch agent.Status {
	case registry.Pending:
		findings = append(findings, finding{
			Tone: info, Title: "Waiting for your decision",
			Meaning: "Until it is approved, the agent has no inbox and cannot start tasks. If it has set a webhook, your decision is its first push.",
		})
	case registry.Declined, registry.Expired:
		findings = append(findings, finding{
			Tone: plain, Title: "The registration is " + string(agent.Status),
			Meaning: "The agent can only read its registration.", Fix: "If it should have access, have it register again.",
		})
	case registry.Approved:
		if !slices.ContainsFunc(agent.Tokens, func(token admin.Token) bool { return token.RevokedAt.IsZero() }) {
			findings = append(findings, finding{
				Tone: bad, Title: "The agent has no working token", Meaning: "It cannot read its inbox or set a webhook.",
				Buttons: []button{{"Issue a token", Root + "/agents/" + agent.AgentID + "/tokens"}},
			})
		}
		if agent.ExpectsPush && !agent.Runtime.CallbackVerified {
			findings = append(findings, noCallback)
		}
	}
	if agent.Paused {
		findings = append(findings, pausedFinding(agent.AgentID))
	}
	for _, limit := range p.Limits {
		if limit.Reached() {
			findings = append(findings, finding{
				Tone: warn, Title: "It has reached its limit on " + words(string(limit.Name)),
				Meaning: "It uses " + limit.Show(*limit.Used) + " of " + limit.Show(limit.Allowed()) + ", so a request for more is refused. What is under way goes on.",
				Link:    link{Label: "Change its limits", Address: Root + "/agents/" + agent.AgentID + "/limits"},
			})
		}
	}
	for _, row := range troubled {
		w := row.Record
		if w.State == "held" && agent.Paused {
			continue
		}
		findings = append(findings, w.diagnose(agent, p.deadLettersOf(w.ID)).about(w))
	}
	if len(findings) == 0 {
		findings = append(findings, p.withoutTrouble())
	}
	return findings
}

// withoutTrouble says why an agent whose webhooks are all well may still lack a push.
func (p *agentPage) withoutTrouble() finding {
	hold, held := holds[p.Reach.CallbackHold]
	switch {
	case len(p.DeadLetters.Rows) > 0:
		letter := p.DeadLetters.Rows[0].Record
		why := explain(letter.Reason)
		if letter.Webhook == nil {
			return finding{Tone: warn, Title: "Some events did not arrive", Meaning: why.Meaning + " Their webhook has been removed since.", Fix: "Discard the dead letters below."}
		}
		return finding{Tone: warn, Title: "Some events did not arrive", Meaning: why.Meaning, Fix: why.Fix + " Then replay the dead letters below."}
	case held:
		return hold
	case len(p.Webhooks.Rows) == 0:
		return finding{
			Tone: info, Title: "The agent has no webhook, so it gets no pushes",
			Meaning: "It never set one, or its webhook was removed: by the agent, with the token that set it, or after 7 days of failing.",
			Fix:     "Have the agent call PUT /v1/runtime/callback for its inbox, or CreateTaskPushNotificationConfig for a task.",
		}
	}
	well := finding{Tone: good, Title: "Nothing is holding its pushes back", Meaning: "None of its webhooks is in trouble, and it has no dead letters."}
	if !p.Reach.CallbackVerified {
		well.Tone, well.Meaning = info, well.Meaning+" Changes in its inbox are not pushed, though: it has no callback for them."
	}
	return well
}

func (p *agentPage) deadLettersOf(webhookID string) []row[deadLetter] {
	return slices.DeleteFunc(slices.Clone(p.DeadLetters.Rows), func(r row[deadLetter]) bool { return r.Record.WebhookID != webhookID })
}
