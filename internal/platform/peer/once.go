package peer

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/idempotency"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// claim is an idempotency key in use: the nonce of its ids and, once it has succeeded, its answer.
type claim = idempotency.Use[[]byte]

var claims = idempotency.Uses[[]byte]("claim", idempotency.ErrReused)

// Once runs an agent's request, whose content is given, and returns its answer. With a key it
// acts once however often it comes: the key is stored with a nonce first, so that a retry after
// a crash makes the same ids, and with the answer afterwards.
func (e *Exchange) Once(ctx context.Context, agent *registry.Agent, givenKey, content string, act func(Request) (json.RawMessage, error)) (json.RawMessage, error) {
	nonce := strings.TrimPrefix(db.NewID("", agent.ID, e.db.Now()), db.IDPrefix("", agent.ID))
	key := idempotency.KeyOf(givenKey, content)
	if key == nil {
		return act(Request{Agent: agent, Nonce: nonce})
	}
	var held claim
	err := e.registry.Update(ctx, agent.ID, func(tx *db.Tx, _ *registry.Agent) error {
		first, err := claims.First(tx, key)
		if first == nil {
			first = &claim{Content: key.Content, Made: nonce}
			claims.Claim(tx, key, first)
			// The request may only end a call, so its key gets the grace of work under way.
			err = e.inbox.Limiter.AdmitBytesIn(tx, limits.Work{AgentID: agent.ID, Limits: agent.Limits, UnderWay: true})
		}
		held = *first
		return err
	})
	if err != nil || held.Result != nil {
		return held.Result, err
	}

	answer, err := act(Request{Agent: agent, Nonce: held.Made})
	if err != nil {
		// A refusal frees the key, unless an earlier try holds it, which may have acted.
		if refusal, _ := apierr.Of(err); refusal.Status >= http.StatusInternalServerError || held.Made != nonce {
			return nil, err
		}
	}
	// If this fails, the nonce alone still keeps a retry from acting twice.
	_ = e.registry.Update(context.WithoutCancel(ctx), agent.ID, func(tx *db.Tx, _ *registry.Agent) error {
		switch current := claims.Get(tx, key.ID); {
		case current != nil && current.Result != nil:
		case err != nil:
			claims.Delete(tx, key.ID)
		default:
			claims.Put(tx, key.ID, &claim{Content: key.Content, Made: held.Made, Result: answer})
		}
		return nil
	})
	return answer, err
}
