package console

import (
	"context"
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
)

// deadLetter is a dead letter as lists show it.
type deadLetter struct {
	admin.DeadLetter
	// Webhook is nil if it has been removed.
	Webhook *webhook
}

func (c *Console) listDeadLetters(ctx context.Context, filter admin.DeadLetterFilter, page admin.Page) (l list[deadLetter], next string, err error) {
	found, err := c.admin.DeadLetters(ctx, filter, page)
	if err != nil {
		return l, "", err
	}
	letters, webhooks := make([]deadLetter, len(found.DeadLetters)), map[string]*webhook{}
	for i, letter := range found.DeadLetters {
		if _, known := webhooks[letter.WebhookID]; !known {
			if webhooks[letter.WebhookID], err = c.webhookIfAny(ctx, letter.WebhookID); err != nil {
				return l, "", err
			}
		}
		letters[i] = deadLetter{letter, webhooks[letter.WebhookID]}
	}
	l, err = listOf(ctx, c, filter.Agent, letters, func(letter deadLetter) string { return letter.AgentID })
	return l, found.NextPageToken, err
}

func (c *Console) glimpseDeadLetters(ctx context.Context, of admin.DeadLetterFilter) (list[deadLetter], error) {
	l, next, err := c.listDeadLetters(ctx, of, admin.Page{Size: glimpseSize})
	l.pager = moreAt("/dead-letters", filter{Filter: admin.Filter{Agent: of.Agent, Webhook: of.Webhook}}.query(), next)
	return l, err
}

type deadLettersPage struct {
	List   list[deadLetter]
	Filter filter
}

func (c *Console) deadLetters(r *request) (page deadLettersPage, err error) {
	page.Filter.Agent, page.Filter.Webhook = r.FormValue("agent"), r.FormValue("webhook")
	l, next, err := c.listDeadLetters(r.Context(), admin.DeadLetterFilter{Agent: page.Filter.Agent, Webhook: page.Filter.Webhook}, r.page())
	if err != nil {
		return page, err
	}
	page.List = l
	page.List.pager, err = r.pager(len(l.Rows), next)
	return page, err
}

// onDeadLetter is an action that ends a dead letter. It leads from the letter's own page to its event's.
func onDeadLetter[Result any](c *Console, verb, effect string, do func(context.Context, string) (Result, error)) action {
	return func(r *request) (notice, error) {
		done := notice{Tone: info, Before: "That dead letter has been replayed or discarded already.", At: r.back()}
		onItsPage := strings.HasPrefix(done.At, Root+"/dead-letters/")
		letter, err := c.admin.DeadLetter(r.Context(), r.PathValue("id"))
		if err == nil {
			_, err = do(r.Context(), letter.ID)
		}
		if admin.IsNotFound(err) {
			if onItsPage {
				done.At = Root + "/dead-letters"
			}
			return done, nil
		}
		done.Tone, done.Before, done.Subject, done.After = good, "You "+verb, letter.EventID, effect
		if onItsPage {
			done.At = Root + "/events/" + letter.EventID
		}
		return done, err
	}
}
