// Package auth says who calls. Every transport asks one [Chain] of authenticators for a [Caller],
// and the rest of the product sees only that.
package auth

import (
	"context"
	"net/http"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// Standing is how much a caller may do.
type Standing uint8

// The standings.
const (
	// Approved may do everything.
	Approved Standing = iota
	// Pending may read its tasks and set their push configs.
	Pending
	// ReadOnly may only read.
	ReadOnly
)

// Caller is who makes a request, and how. Authentication fills in the first group of fields
// and the transport the second.
type Caller struct {
	// AgentID is empty for a caller without a token.
	AgentID string
	TokenID string
	// Name is what people, and an upstream, know the caller by.
	Name     string
	Standing Standing
	// Limits are those that the operator has set for the agent.
	Limits limits.Overrides
	// Scope keeps an agent's tasks apart: a caller sees only those made in its scope. It is
	// empty at the server's endpoint, [UpstreamScope] at a named upstream's, and the token id at an
	// agent's own.
	Scope string
	// User is what an executor is told. Nil stands for a user named AgentID.
	User *a2asrv.User
	// Address is the client's network address, for rate limits.
	Address string
	// Recheck, if set, is asked while a stream is open, which ends when it fails.
	Recheck func(ctx context.Context) error
	// Guard, if set, fails a transaction once the agent has been deleted. Call [Caller.Exists].
	Guard func(tx *db.Tx) error
	// Credential is what is passed on to the upstream, and nil if nothing is.
	Credential http.Header
	// Routed is set if a request's tenant, if it has one, must be the name of the scope's upstream.
	Routed bool
	// Anonymous is set if the upstream admits callers with no credential, who all share this agent.
	Anonymous bool
	// Lookup, if set, returns our id of a task that the caller names by its upstream's.
	Lookup    func(ctx context.Context, theirs sdk.TaskID) (ours string, err error)
	Activated *Activated

	Dialect wire.Dialect
	// Extensions are the URIs that the request activates.
	Extensions []string
	Header     http.Header
	// RequestBytes is the size of the request, which stands for what it would store.
	RequestBytes int64
	// Streaming is set while the call is SendStreamingMessage.
	Streaming bool
	// Memory is what a large request holds of the budget, and Lasting how much of that a task needs
	// for as long as it keeps the message.
	Memory  *limits.Grant
	Lasting int64
	// Spill, if set, sends the start of a large answer, and returns the buffer for the rest.
	Spill func(answer []byte) ([]byte, error)
}

// Require refuses a caller that has no token, or a standing below the given one.
func (c *Caller) Require(standing Standing) error {
	switch {
	case c.AgentID == "":
		return errNeedsToken
	case c.Standing <= standing:
		return nil
	case c.Standing == Pending:
		return sdk.NewError(sdk.ErrUnauthorized, "the registration has not been approved yet")
	}
	return sdk.NewError(sdk.ErrUnauthorized, "the registration was declined or has expired, so this token can only read it")
}

// Exists guards a transaction that makes something new for the caller. Its agent may have been
// deleted since the request was authenticated, and must then stay gone.
func (c *Caller) Exists(tx *db.Tx) error {
	if c.Guard == nil {
		return nil
	}
	return c.Guard(tx)
}

// CallerFor returns the caller that stands for a user whom other code has authenticated.
// Users are told apart by name.
func CallerFor(user *a2asrv.User) Caller {
	if user == nil || user.Name == "" {
		return Caller{}
	}
	authenticated := *user
	authenticated.Authenticated = true
	return Caller{AgentID: db.AgentIDFor(user.Name), Name: user.Name, User: &authenticated}
}

var errNeedsToken = sdk.NewError(sdk.ErrUnauthenticated, "this needs a token: send Authorization: Bearer TOKEN (the register_agent skill gives one)")
