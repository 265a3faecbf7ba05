package auth

import (
	"context"
	"errors"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
)

// Authenticator is one way of telling who makes a request.
type Authenticator interface {
	// Authenticate returns the request's caller. It returns [ErrNoCredential] if the request has
	// no credential of its kind, and any other error to refuse the request.
	Authenticate(r *http.Request) (Caller, error)
}

// ErrNoCredential passes a request on to the next [Authenticator].
var ErrNoCredential = errors.New("the request has no credential of this kind")

// Chain asks its authenticators in turn.
type Chain struct {
	Authenticators []Authenticator
	// Proxies are trusted to say which address a request came from.
	Proxies httpapi.Proxies
	// Enroll makes an agent of a caller who has no token of ours.
	Enroll func(context.Context, *Caller) error
	// Closed refuses a request with no credential, since there is no registration to send it to.
	Closed bool
}

// Caller returns who makes a request. One with no Authorization header that no authenticator
// takes is anonymous, which is enough to register.
func (c Chain) Caller(r *http.Request) (Caller, error) {
	for _, authenticator := range c.Authenticators {
		caller, err := authenticator.Authenticate(r)
		if !errors.Is(err, ErrNoCredential) {
			if err == nil && caller.TokenID == "" {
				err = c.Enroll(r.Context(), &caller)
			}
			caller.Address = c.Proxies.ClientAddress(r)
			if err == nil && caller.Standing == Approved {
				err = limits.Occupy(r.Context(), caller.AgentID)
			}
			return caller, err
		}
	}
	if c.Closed || r.Header.Get("Authorization") != "" {
		return Caller{}, ErrRefused()
	}
	return Caller{Address: c.Proxies.ClientAddress(r)}, nil
}

// Users is the library's Authenticate option as an [Authenticator]. It admits nobody anonymously.
type Users func(*http.Request) (*a2asrv.User, error)

// Authenticate implements [Authenticator].
func (find Users) Authenticate(r *http.Request) (Caller, error) {
	user, err := find(r)
	if err != nil || user == nil || user.Name == "" {
		return Caller{}, ErrRefused()
	}
	return CallerFor(user), nil
}

// ErrRefused is the error for credentials that other code has judged, and whose details stay there.
func ErrRefused() error {
	return apierr.Unauthenticated("the request's token or other credential is missing or not valid")
}
