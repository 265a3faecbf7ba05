package peer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/inbox"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// RequestsPerDay limits one agent's contact requests to another.
const RequestsPerDay = 5

// ContactKind is contacts as items. Two agents have one between them, whoever asked.
var ContactKind = &Kind{
	Name: "contact", Prefix: "con", States: []State{Pending, Accepted, Declined, Removed},
	Open: []State{Pending, Accepted}, Closed: Removed, Lasting: Accepted,
}

// What the recipient can do with a request.
var (
	AcceptContact  = Transition{From: []State{Pending}, To: Accepted, RecipientOnly: true}
	DeclineContact = Transition{From: []State{Pending}, To: Declined, RecipientOnly: true}
)

// idOf is the same from both sides, so requests that cross meet in one commit.
func idOf(a, b string) string {
	return db.IDPrefix(ContactKind.Prefix, min(a, b)) + strings.TrimPrefix(db.IDPrefix("", max(a, b)), "_")
}

// RequestContact asks to be an agent's contact. If that agent has asked already, it accepts.
func (e *Exchange) RequestContact(ctx context.Context, from Request) (*Item, error) {
	recipient, err := e.recipient(ctx, from)
	if err != nil {
		return nil, err
	}
	facts, err := e.reach.Read(ctx, recipient)
	if err != nil {
		return nil, err
	}
	id := idOf(from.ID, recipient.ID)
	daily := limits.Window{
		Name: "asks:" + from.ID + ":" + recipient.ID, Limit: RequestsPerDay, Per: 24 * time.Hour,
		What: fmt.Sprintf("%d contact requests a day to one agent", RequestsPerDay),
	}
	overQuota := e.overQuota(ctx, "", from.Agent, recipient)
	return e.Commit(ctx, ContactKind, id, func(tx *db.Tx, _ *registry.Agent, item *Item) error {
		switch {
		case item.State == Pending && item.To.ID == from.ID:
			return AcceptContact.Apply(item, from.ID)
		case item.State == Pending || item.State == Accepted || item.Origin == from.Nonce:
			return nil
		case facts.Policy == inbox.Private:
			return apierr.New(http.StatusForbidden, "not_permitted", "the agent takes no new contact requests")
		}
		item.Begin(tx, from, recipient)
		item.Move(Pending, from.ID)
		item.Event = "requested"
		return cmp.Or(overQuota, daily.Take(tx))
	})
}

// RemoveContact ends a contact with the agent that from.Item names, or withdraws a request.
func (e *Exchange) RemoveContact(ctx context.Context, from Request) (*Item, error) {
	from.Item = idOf(from.ID, registry.AgentID(from.Item))
	return e.Transit(ContactKind, Transition{From: ContactKind.Open, To: Removed})(ctx, from)
}

// Viewer returns what one agent is to another that it looks at.
func (e *Exchange) Viewer(ctx context.Context, viewerID, agentID string) (inbox.Viewer, error) {
	if viewerID == agentID {
		return inbox.Self, nil
	}
	item, err := items.Read(ctx, e.db, agentID, idOf(agentID, viewerID))
	if item != nil && item.State == Accepted {
		return inbox.Contact, nil
	}
	return inbox.Public, err
}

func accepted(tx *db.Tx, other string) bool {
	item := Load(tx, idOf(tx.Owner(), other))
	return item != nil && item.State == Accepted
}
