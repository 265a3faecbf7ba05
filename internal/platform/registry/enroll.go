package registry

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"unicode"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
)

var (
	errRemoved = apierr.Unauthenticated("the operator has removed this caller")
	errClosed  = apierr.New(http.StatusForbidden, "registration_closed", "this server takes no registrations: ask its operator for a credential")
)

// Enroll makes a caller whom an issuer, an upstream or the library's user has vouched for an agent
// like any other: listed, limited and pausable. It has no token and no registration task. One that
// was deleted comes back, empty, with its next request, since its credential is not ours to revoke.
func (r *Registry) Enroll(ctx context.Context, caller *auth.Caller) error {
	id := caller.AgentID
	agent, err := current.Read(ctx, r.db, id)
	if agent == nil && err == nil {
		err = r.db.Update(ctx, id, func(tx *db.Tx) error {
			agent = agents.Get(tx, "")
			if agent != nil {
				return nil
			}
			tx.AllowWhenFull() // A caller from before an upgrade must still be able to read its tasks.
			name, now := printable(caller.Name), tx.Now().UnixMilli()
			agent = &Agent{
				ID: id, Name: name, Address: addressWord(name) + "." + strings.TrimPrefix(id, "dgt_"),
				Status: Approved, CreatedAt: now, DecidedAt: now,
			}
			agent.Save(tx)
			agent.list(tx)
			tx.OnCommit(func() { r.db.Logger().Info("admitted a new caller", "agent", id, "name", name) })
			return r.Hooks.Registering(tx, agent, nil)
		})
	}
	if err != nil {
		return err
	}
	if agent.Deleted {
		return errRemoved
	}
	if err := r.options.Limiter.AdmitRequest(id, agent.Limits, true); err != nil {
		return err
	}
	r.Hooks.Active(ctx, agent)
	caller.Guard, caller.Limits = notDeleted, agent.Limits
	return nil
}

// printable makes another system's name for a caller fit the rules for an agent's.
func printable(name string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(name, unicode.IsControl), " "))
	return cmp.Or(strings.TrimSpace(string(runes[:min(len(runes), maxNameLength)])), "caller")
}

// OwnTokens is the registry as one [auth.Authenticator] among several. It leaves alone any bearer
// token that it did not issue.
type OwnTokens struct{ *Registry }

// Authenticate implements [auth.Authenticator].
func (o OwnTokens) Authenticate(request *http.Request) (auth.Caller, error) {
	if !strings.HasPrefix(httpapi.BearerToken(request), tokenKind+"_") {
		return auth.Caller{}, auth.ErrNoCredential
	}
	return o.Registry.Authenticate(request)
}
