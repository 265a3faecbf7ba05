package registry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

const (
	// MaxTokens is how many working tokens an agent can have.
	MaxTokens = 20

	tokenKind = "a2ap"
	// revokedTokens keeps the latest MaxTokens of them, for listing.
	revokedTokens = db.Table[[]Token]("revoked")
)

// Token is what is kept of a bearer token. Times are Unix milliseconds.
type Token struct {
	ID        string `cbor:"1,keyasint"`
	Hash      []byte `cbor:"2,keyasint,omitempty"`
	CreatedAt int64  `cbor:"3,keyasint"`
	RevokedAt int64  `cbor:"4,keyasint,omitempty"`
}

// IssuedToken is a new token. It is shown once, and only its hash is stored.
type IssuedToken struct {
	Token string `json:"token"`
	ID    string `json:"token_id"`
}

// HasToken reports whether a token id is one of the agent's working tokens.
func (a *Agent) HasToken(tokenID string) bool { return a.tokenIndex(tokenID) >= 0 }

func (a *Agent) tokenIndex(tokenID string) int {
	return slices.IndexFunc(a.Tokens, func(token Token) bool { return token.ID == tokenID })
}

// IssueToken gives the agent another token. The token names its agent, so that one read finds it.
func (a *Agent) IssueToken(tx *db.Tx) (IssuedToken, error) {
	if len(a.Tokens) >= MaxTokens {
		return IssuedToken{}, &limits.Error{What: fmt.Sprintf("%d tokens for one agent", MaxTokens)}
	}
	issued := IssuedToken{Token: db.IDPrefix(tokenKind, a.ID) + "_" + rand.Text() + rand.Text(), ID: tx.NewID("tok")}
	hash := sha256.Sum256([]byte(issued.Token))
	a.Tokens = append(a.Tokens, Token{ID: issued.ID, Hash: hash[:], CreatedAt: tx.Now().UnixMilli()})
	a.Save(tx)
	return issued, nil
}

// IssueOwnToken is [Agent.IssueToken] when the agent itself asks. Revoking a token queues an event, so
// an agent that is far past its quota gets no more to revoke.
func (r *Registry) IssueOwnToken(tx *db.Tx, agent *Agent) (IssuedToken, error) {
	if err := r.options.Limiter.AdmitBytesIn(tx, limits.Work{AgentID: agent.ID, Limits: agent.Limits, UnderWay: true}); err != nil {
		return IssuedToken{}, err
	}
	return agent.IssueToken(tx)
}

// RevokeToken ends one of the agent's tokens. Revoking it again changes nothing.
func (r *Registry) RevokeToken(tx *db.Tx, agent *Agent, tokenID string) error {
	tokenID = strings.ToLower(strings.TrimSpace(tokenID))
	revoked := *revokedTokens.GetOrZero(tx, "")
	i := agent.tokenIndex(tokenID)
	if i < 0 {
		if slices.ContainsFunc(revoked, func(token Token) bool { return token.ID == tokenID }) {
			return nil
		}
		return apierr.NotFound("token")
	}
	revoked = append(revoked, Token{ID: tokenID, CreatedAt: agent.Tokens[i].CreatedAt, RevokedAt: tx.Now().UnixMilli()})
	revokedTokens.Put(tx, "", new(revoked[max(len(revoked)-MaxTokens, 0):]))
	agent.Tokens = slices.Delete(agent.Tokens, i, i+1)
	agent.Save(tx)
	tx.AllowWhenFull() // a full store must not keep a leaked token alive
	tx.Notify(Topic(agent.ID))
	if r.Hooks.TokenRevoked != nil {
		r.Hooks.TokenRevoked(tx, agent, tokenID)
	}
	return r.Announce(tx, Event{Name: TokenRevoked, Data: map[string]string{"token_id": tokenID}})
}

// Tokens returns an agent's working tokens, and then its latest revoked ones.
func (r *Registry) Tokens(ctx context.Context, agent *Agent) ([]Token, error) {
	revoked, err := revokedTokens.Read(ctx, r.db, agent.ID, "")
	if revoked == nil {
		return agent.Tokens, err
	}
	return slices.Concat(agent.Tokens, *revoked), nil
}
