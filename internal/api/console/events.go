package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/delivery"
)

type eventPage struct {
	Event admin.Event
	Agent agentName
	// Webhook is nil if it has been removed.
	Webhook  *webhook
	Findings []finding
}

func (c *Console) event(w http.ResponseWriter, r *request) error {
	event, err := c.admin.Event(r.Context(), r.PathValue("id"))
	if admin.IsNotFound(err) {
		// Other pages add that retention may have removed the thing. For an event we know better.
		refusal, _ := apierr.Of(err)
		return render(c, w, r, refusal.Status, "refusal", refusalPage{"No such event", sentence(refusal.Message), Root})
	} else if err != nil {
		return err
	}
	page, err := c.describe(r.Context(), event)
	if err != nil {
		return err
	}
	return render(c, w, r, http.StatusOK, "event", page)
}

// deadLetter is the page of a dead letter's event. It starts from the letter, because the log may
// know nothing of one from before the upgrade.
func (c *Console) deadLetter(r *request) (eventPage, error) {
	letter, err := c.admin.DeadLetter(r.Context(), r.PathValue("id"))
	if err != nil {
		return eventPage{}, err
	}
	logged, err := c.admin.Event(r.Context(), letter.EventID)
	if err != nil && !admin.IsNotFound(err) {
		return eventPage{}, err
	}
	return c.describe(r.Context(), admin.Event{
		EventID: letter.EventID, State: delivery.EventDead, AgentID: letter.AgentID, TaskID: letter.TaskID, WebhookID: letter.WebhookID,
		Sequence: letter.Sequence, Reason: letter.Reason, DeadLetterID: letter.ID, Body: letter.Body, Attempts: logged.Attempts,
	})
}

func (c *Console) describe(ctx context.Context, event admin.Event) (page eventPage, err error) {
	page.Event = event
	if page.Agent, err = c.nameOf(ctx, event.AgentID); err != nil {
		return page, err
	}
	if page.Webhook, err = c.webhookIfAny(ctx, event.WebhookID); err != nil {
		return page, err
	}
	page.Findings = []finding{page.fate()}
	if event.State != delivery.EventWaiting || page.Webhook == nil || page.Webhook.Problem() == "" {
		return page, nil
	}
	agent, err := c.admin.Agent(ctx, event.AgentID)
	if err != nil && !admin.IsNotFound(err) {
		return page, err
	}
	page.Findings = append(page.Findings, page.Webhook.diagnose(agent, nil).about(*page.Webhook))
	return page, nil
}

// fate says whether the event arrived, and if not, why.
func (p eventPage) fate() (f finding) {
	event, why := p.Event, explain(p.Event.Reason)
	accepted := slices.IndexFunc(event.Attempts, func(d admin.Delivery) bool { return d.Outcome == admin.OutcomeDelivered })
	switch event.State {
	case delivery.EventNotRecorded:
		return finding{
			Tone: plain, Title: "Not recorded",
			Meaning: "Its id is older than the delivery log, which starts with the upgrade that brought it and reaches back as far as --retention. It may well have been delivered.",
		}
	case delivery.EventDelivered:
		last := event.Attempts[accepted]
		f = finding{Tone: good, Title: "Delivered", Meaning: "The receiver " + acceptance(last)}
		if p.Webhook != nil {
			again := filter{Filter: admin.Filter{Webhook: event.WebhookID, Since: last.At.Format(admin.FilterTime)}, Delivered: true}
			f.Link = link{Label: "Replay from here…", Address: again.At("/replay")}
		}
		return f
	case delivery.EventWaiting:
		return finding{Tone: info, Title: "Not delivered yet", Meaning: "It is stored, and waits in its webhook's queue."}
	case delivery.EventDiscarded:
		f = finding{Tone: bad, Title: "Never delivered: " + why.Label, Meaning: why.Meaning + " It has been discarded, and cannot be replayed."}
	case delivery.EventDead:
		f = finding{Tone: bad, Title: "Given up on: " + why.Label, Meaning: why.Meaning, Fix: why.Fix}
		if p.Webhook == nil {
			f.Meaning, f.Fix = f.Meaning+" Its webhook has been removed, so it cannot be replayed.", "Hand its body to the agent if that is needed, and discard it."
		} else {
			f.Buttons = []button{{"Replay", Root + "/dead-letters/" + event.DeadLetterID + "/replay"}}
		}
	}
	if accepted >= 0 {
		f.Meaning += " That was a replay: the receiver had " + acceptance(event.Attempts[accepted])
	}
	return f
}

func acceptance(d admin.Delivery) string {
	return fmt.Sprintf("accepted it with %s on %s, at attempt %d.", statusLine(d.Status), d.At.UTC().Format("2 Jan 2006, 15:04:05.000 MST"), d.Attempt)
}
