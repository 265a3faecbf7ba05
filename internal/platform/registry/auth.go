package registry

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
)

// Identity is an agent, and the token that it came with.
type Identity struct {
	*Agent
	TokenID string
}

var errBadToken = apierr.Unauthenticated("the token is not valid, or has been revoked")

// identify returns whose token it is. It reads the store each time, so a revocation
// holds on every node at once.
func (r *Registry) identify(ctx context.Context, token string) (Identity, error) {
	id := db.AgentOf(token)
	if id == "" {
		return Identity{}, errBadToken
	}
	agent, err := current.Read(ctx, r.db, id)
	if err != nil {
		return Identity{}, err
	}
	if present(agent) == nil {
		return Identity{}, errBadToken
	}
	hash := sha256.Sum256([]byte(token))
	for _, known := range agent.Tokens {
		if subtle.ConstantTimeCompare(known.Hash, hash[:]) == 1 {
			identity := Identity{agent, known.ID}
			return identity, r.admit(ctx, identity)
		}
	}
	return Identity{}, errBadToken
}

func (r *Registry) admit(ctx context.Context, identity Identity) error {
	if err := r.options.Limiter.AdmitRequest(identity.TokenID, identity.Limits, identity.Status == Approved); err != nil {
		return err
	}
	if identity.Status == Approved {
		if err := limits.Occupy(ctx, identity.ID); err != nil {
			return err
		}
	}
	if r.Hooks.Active != nil {
		r.Hooks.Active(ctx, identity.Agent)
	}
	return nil
}

// Identify authenticates a request, whose agent must have at least the given standing.
func (r *Registry) Identify(request *http.Request, standing auth.Standing) (Identity, error) {
	token := httpapi.BearerToken(request)
	if token == "" {
		return Identity{}, (&auth.Caller{}).Require(standing)
	}
	identity, err := r.identify(request.Context(), token)
	if err != nil {
		return Identity{}, err
	}
	return identity, (&auth.Caller{AgentID: identity.ID, Standing: identity.Standing()}).Require(standing)
}

// Recheck returns the agent as it is now, or an error if the token no longer works. It is
// for long requests, and does not count as activity.
func (r *Registry) Recheck(ctx context.Context, agentID, tokenID string) (*Agent, error) {
	agent, err := agents.Read(ctx, r.db, agentID, "")
	if err == nil && (present(agent) == nil || !agent.HasToken(tokenID)) {
		return nil, errBadToken
	}
	return agent, err
}

// Authenticate implements [auth.Authenticator] for the registry's own tokens.
func (r *Registry) Authenticate(request *http.Request) (auth.Caller, error) {
	token := httpapi.BearerToken(request)
	if token == "" {
		return auth.Caller{}, auth.ErrNoCredential
	}
	identity, err := r.identify(request.Context(), token)
	if err != nil {
		return auth.Caller{}, err
	}
	return auth.Caller{AgentID: identity.ID, TokenID: identity.TokenID, Name: identity.Name, Standing: identity.Standing(), Limits: identity.Limits, Guard: notDeleted, Recheck: func(ctx context.Context) error {
		_, err := r.Recheck(ctx, identity.ID, identity.TokenID)
		return err
	}}, nil
}

func notDeleted(tx *db.Tx) error {
	if !Exists(tx) {
		return errBadToken
	}
	return nil
}

// EnterEndpoint narrows a caller to the tasks of its token, at the endpoint of the given agent.
func EnterEndpoint(caller *auth.Caller, idOrAddress string) error {
	if err := caller.Require(auth.ReadOnly); err != nil {
		return err
	}
	if caller.TokenID == "" {
		return auth.ErrRefused() // only the registry's agents have such an endpoint
	}
	if AgentID(idOrAddress) != caller.AgentID {
		// Not 401, which tells a client that its token has been revoked.
		return sdk.NewError(sdk.ErrTaskNotFound, "this token has no tasks here: the endpoint is for the agent that its path names")
	}
	caller.Scope = caller.TokenID
	return nil
}
