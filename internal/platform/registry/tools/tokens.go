package tools

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

func (b *Box) tokenTools() []tool {
	return []tool{{
		name: "list_tokens", title: "List tokens", standing: auth.Approved, run: typed(b.listTokens),
		about: "Lists the ids of your working tokens, and of those revoked last.",
	}, {
		name: "create_token", title: "Create a token", standing: auth.Approved, effect: adds, run: typed(b.createToken),
		about: "Gives you another token, which is shown once.",
	}, {
		name: "rotate_token", title: "Rotate a token", standing: auth.Approved, effect: destroys, run: typed(b.rotateToken),
		about:     "Revokes a token and gives you a new one in its place, which is shown once.",
		arguments: []argument{{name: "token_id", about: "The token to replace; the one in use if left out."}},
	}, {
		name: "revoke_token", title: "Revoke a token", standing: auth.Approved, effect: destroys, run: typed(b.revokeToken),
		about:     "Ends a token at once. If it was your last, only the owner can give you another.",
		arguments: []argument{{name: "token_id", about: "An id from list_tokens.", required: true}},
	}}
}

type tokenArguments struct {
	TokenID string `json:"token_id"`
}

func (t tokenArguments) id() string { return strings.ToLower(strings.TrimSpace(t.TokenID)) }

type listedToken struct {
	ID        string    `json:"token_id"`
	Current   bool      `json:"current"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

type tokenList struct {
	Tokens []listedToken `json:"tokens"`
}

type rotation struct {
	registry.IssuedToken
	RevokedID string `json:"revoked_token_id"`
}

type revocation struct {
	TokenID string `json:"token_id"`
	Revoked bool   `json:"revoked"`
}

func (b *Box) listTokens(ctx context.Context, caller *auth.Caller, _ struct{}) (list tokenList, err error) {
	agent, err := b.registry.Recheck(ctx, caller.AgentID, caller.TokenID)
	if err != nil {
		return list, err
	}
	tokens, err := b.registry.Tokens(ctx, agent)
	for _, token := range tokens {
		list.Tokens = append(list.Tokens, listedToken{token.ID, token.ID == caller.TokenID, db.TimeOf(token.CreatedAt), db.TimeOf(token.RevokedAt)})
	}
	return list, err
}

func (b *Box) createToken(ctx context.Context, caller *auth.Caller, _ struct{}) (issued registry.IssuedToken, err error) {
	err = b.change(ctx, caller, func(tx *db.Tx, agent *registry.Agent) (err error) {
		issued, err = b.registry.IssueOwnToken(tx, agent)
		return err
	})
	return issued, err
}

func (b *Box) rotateToken(ctx context.Context, caller *auth.Caller, old tokenArguments) (rotation, error) {
	rotated := rotation{RevokedID: cmp.Or(old.id(), caller.TokenID)}
	err := b.change(ctx, caller, func(tx *db.Tx, agent *registry.Agent) (err error) {
		if !agent.HasToken(rotated.RevokedID) {
			return apierr.NotFound("working token")
		}
		err = b.registry.RevokeToken(tx, agent, rotated.RevokedID)
		if err == nil {
			rotated.IssuedToken, err = b.registry.IssueOwnToken(tx, agent)
		}
		return err
	})
	return rotated, err
}

func (b *Box) revokeToken(ctx context.Context, caller *auth.Caller, token tokenArguments) (revocation, error) {
	if err := required("token_id", token.TokenID); err != nil {
		return revocation{}, err
	}
	return revocation{token.id(), true}, b.change(ctx, caller, func(tx *db.Tx, agent *registry.Agent) error {
		return b.registry.RevokeToken(tx, agent, token.id())
	})
}
