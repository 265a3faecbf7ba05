package console

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/idempotency"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/store"
)

// An action changes something, and returns the notice that says what it did and to what.
type action = func(*request) (notice, error)

// act runs an action and leads to a page with its notice, so that reloading repeats nothing.
func (c *Console) act(do action) handlerFunc {
	return func(w http.ResponseWriter, r *request) error {
		// A browser hangs up when a form is sent again, which must not leave the action half done.
		done, err := do(&request{r.WithContext(context.WithoutCancel(r.Context())), r.session})
		if err != nil {
			return err
		}
		return c.tell(w, r, done)
	}
}

// sentForms holds the forms that have made something.
var sentForms = idempotency.Uses[bool]("console-form", idempotency.ErrReused)

// once keeps an action that makes a token from running again when its form reaches any node a
// second time. All other actions change nothing when they are repeated.
func (c *Console) once(do action) action {
	return func(r *request) (notice, error) {
		_, repeated, err := claimForm(c, r, sentForms, true)
		if err != nil || repeated {
			return notice{Tone: warn, Before: "That form had been sent already, and was not acted on again. If you never saw its token, revoke it and issue another."}, err
		}
		return do(r)
	}
}

// claimForm stores a value for the request's form, unless some node has had that form before.
func claimForm[Value any](c *Console, r *request, forms idempotency.Keys[idempotency.Use[Value]], value Value) (key *idempotency.Key, repeated bool, err error) {
	key = idempotency.KeyOf(r.PostFormValue("form"), r.URL.RequestURI())
	if key == nil {
		return nil, false, errForeignForm()
	}
	err = c.options.DB.Update(context.WithoutCancel(r.Context()), store.System, func(tx *db.Tx) error {
		tx.AllowWhenFull() // Discarding is one way to make room.
		first, err := forms.First(tx, key)
		repeated = first != nil
		if !repeated {
			forms.Claim(tx, key, &idempotency.Use[Value]{Content: key.Content, Result: value})
		}
		return err
	})
	return key, repeated, err
}

// youDid is the notice of an action on an agent. Names can be alike, so it has the address too.
func youDid(verb, name, address, effect string) notice {
	return notice{Tone: good, Before: "You " + verb, Subject: name, After: " (" + address + ")." + effect}
}

func changeAgent(verb string, change func(context.Context, string) (admin.Agent, error)) action {
	return func(r *request) (notice, error) {
		agent, err := change(r.Context(), r.PathValue("id"))
		return youDid(verb, agent.Name, agent.Address, ""), err
	}
}

func (c *Console) createAgent(r *request) (notice, error) {
	application := registry.Application{Name: r.PostFormValue("name"), CardURL: r.PostFormValue("card_url"), MCPURL: r.PostFormValue("mcp_url")}
	made, err := c.admin.CreateAgent(r.Context(), application)
	done := youDid("created", application.Name, made.Address, "")
	done.Token, done.At = made.Token, Root+"/agents/"+made.AgentID
	return done, err
}

func (c *Console) removeAgent(r *request) (notice, error) {
	agent, err := c.admin.Agent(r.Context(), r.PathValue("id"))
	if admin.IsNotFound(err) {
		return notice{Tone: info, Before: "That agent has been removed already.", At: Root + "/agents"}, nil
	} else if err != nil {
		return notice{}, err
	}
	_, err = c.admin.DeleteAgent(r.Context(), agent.AgentID)
	done := youDid("removed", agent.Name, agent.Address, "")
	done.At = Root + "/agents"
	return done, err
}

func (c *Console) issueToken(r *request) (notice, error) {
	agent, err := c.admin.Agent(r.Context(), r.PathValue("id"))
	if err != nil {
		return notice{}, err
	}
	issued, err := c.admin.IssueToken(r.Context(), agent.AgentID)
	done := youDid("issued "+issued.ID+" to", agent.Name, agent.Address, "")
	done.Token = issued.Token
	return done, err
}

func (c *Console) revokeToken(r *request) (notice, error) {
	before, err := c.admin.Agent(r.Context(), r.PathValue("id"))
	if err != nil {
		return notice{}, err
	}
	revoked, err := c.admin.RevokeToken(r.Context(), before.AgentID, r.PathValue("token"))
	if err != nil {
		return notice{}, err
	}
	done := youDid("revoked "+revoked.ID+" of", before.Name, before.Address, "")
	if after, err := c.admin.Agent(r.Context(), before.AgentID); err == nil && before.Runtime.CallbackVerified && !after.Runtime.CallbackVerified {
		done.Tone, done.After = warn, done.After+" That token had set its inbox callback, which went with it."
	}
	return done, nil
}

func (c *Console) cancelTask(r *request) (notice, error) {
	task, err := c.admin.CancelTask(r.Context(), r.PathValue("id"))
	if task.State != "canceled" {
		return notice{Tone: warn, Before: "You asked to cancel", Subject: task.ID, After: ", and its agent left it " + words(task.State) + "."}, err
	}
	return notice{Tone: good, Before: "You canceled", Subject: task.ID, After: "."}, err
}

func (c *Console) restartWebhook(r *request) (notice, error) {
	replayed, err := c.admin.ReplayWebhook(r.Context(), r.PathValue("id"))
	if err != nil {
		return notice{}, err
	}
	done := notice{Tone: good, Before: "You restarted", Subject: r.PathValue("id"), After: "."}
	if detail, err := c.admin.Webhook(r.Context(), done.Subject, admin.Page{Size: 1}); err == nil { // It may have delivered its last push and gone.
		done.Subject = place(detail.URL)
	}
	if replayed.Replayed > 0 {
		done.After = " and replayed " + count(int64(replayed.Replayed), "dead letter") + "."
	}
	return done, nil
}

// skipEvent names its event, so a form that comes late or twice skips no other.
func (c *Console) skipEvent(r *request) (notice, error) {
	event := strings.TrimSpace(r.PathValue("event"))
	if event == "" {
		return notice{}, errNoSuchPage
	}
	letter, err := c.admin.Skip(r.Context(), r.PathValue("id"), event)
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && refusal.Status == http.StatusConflict {
		return notice{Tone: info, Before: "Nothing was skipped:", Subject: event, After: " is no longer the webhook's next event."}, nil
	}
	return notice{Tone: good, Before: "You skipped", Subject: letter.EventID, After: ". It is now a dead letter."}, err
}
