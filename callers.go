package a2apush

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// The modes of authentication.
const (
	authToken    = "token"
	authOIDC     = "oidc"
	authUpstream = "upstream"
)

var authModes = []string{authToken, authOIDC, authUpstream}

// Callers say who may call, for a server without [Options.Authenticate].
type Callers struct {
	// Auth lists the ways in, of which any one is enough: "token" for the tokens that registration
	// gives, "oidc" for JWTs, and "upstream" for whatever the upstream accepts. It defaults to "token".
	Auth []string
	// OIDCIssuer and OIDCAudience are what a JWT must have, and OIDCClaim names its caller: "sub" if empty.
	OIDCIssuer, OIDCAudience, OIDCClaim string
	// ForwardCredentials passes a caller's JWT on to the upstream.
	ForwardCredentials bool
	// Registration is "open" or "closed". By default it is open if Auth has "token".
	Registration string
}

// prepareCallers fills in the defaults, and refuses what makes no sense.
func (o *Options) prepareCallers() (err error) {
	c := &o.Callers
	if o.Authenticate != nil && len(c.Auth) > 0 {
		return errors.New("give Authenticate or Callers.Auth, not both")
	}
	if c.Auth, err = parseModes(c.Auth); err != nil {
		return err
	}
	if c.Auth == nil && o.Authenticate == nil {
		c.Auth = []string{authToken}
	}
	tokens := c.takeTokens()
	c.Registration = strings.ToLower(strings.TrimSpace(c.Registration))
	switch {
	case c.Registration == "" && tokens:
		c.Registration = "open"
	case c.Registration == "":
		c.Registration = "closed"
	case c.Registration != "open" && c.Registration != "closed":
		return errors.New("--registration must be open or closed")
	case c.Registration == "open" && !tokens:
		return errors.New("--registration open needs --auth token, or the tokens that it gives would not work")
	}
	if c.OIDCIssuer != "" && !o.anyoneUses(authOIDC) {
		return errors.New("--oidc-issuer has no effect without --auth oidc")
	}
	if c.ForwardCredentials && !o.anyoneUses(authOIDC) && !o.anyoneUses(authUpstream) {
		return errors.New("--forward-credentials needs --auth oidc: this server's own tokens are never passed on")
	}
	return nil
}

// anyoneUses reports whether the server or one of its upstreams has a mode.
func (o *Options) anyoneUses(mode string) bool {
	return slices.Contains(o.Callers.Auth, mode) || slices.ContainsFunc(o.Upstreams, func(u Upstream) bool {
		modes, _ := parseModes(u.Auth) // SetUpstreams reports the error.
		return slices.Contains(modes, mode)
	})
}

func parseModes(given []string) (modes []string, err error) {
	for _, mode := range given {
		mode = strings.ToLower(strings.TrimSpace(mode))
		if !slices.Contains(authModes, mode) {
			return nil, fmt.Errorf("--auth is %q, but must be one of %s", mode, strings.Join(authModes, ", "))
		}
		modes = append(modes, mode)
	}
	return modes, nil
}

func (c Callers) closed() bool { return c.Registration == "closed" }

// wireCallers completes s.callers, the chain of the server's own endpoint.
func (s *Server) wireCallers() (err error) {
	o, c := s.options, s.options.Callers
	if c.OIDCIssuer != "" || slices.Contains(c.Auth, authOIDC) {
		transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: o.RootCAs}, DisableKeepAlives: true}
		s.oidc, err = auth.NewOIDC(auth.OIDCOptions{
			Issuer: c.OIDCIssuer, Audience: c.OIDCAudience, Claim: c.OIDCClaim,
			Client: &http.Client{Transport: transport}, Now: s.db.Now, Logger: o.Logger,
		})
	}
	s.callers.Authenticators, s.callers.Enroll, s.callers.Closed = s.authenticators(c.Auth), s.registry.Enroll, c.closed()
	return err
}

// tokenCallers is the chain of the registry's tools. No other caller may use them: one that made
// itself a token would outlast its own credential.
func (s *Server) tokenCallers() auth.Chain {
	return auth.Chain{Authenticators: []auth.Authenticator{s.registry}, Proxies: s.callers.Proxies}
}

// guardOrigins leaves a public front door to its agents' own rules, because their browser apps may be on any site.
func (s *Server) guardOrigins(next http.Handler) http.Handler {
	public, _ := url.Parse(s.url) // New has checked it.
	switch {
	case httpapi.IsLocal(public) && s.options.anyoneUses(authUpstream):
		// An agent with no authentication accepts a made-up credential too.
		return httpapi.RefuseForeignOrigins(next, public, func(*http.Request) bool { return true })
	case s.options.Callers.takeTokens():
		return httpapi.RefuseForeignOrigins(next, public, httpapi.NeedsNoCredential)
	}
	return next
}

func (c Callers) takeTokens() bool { return slices.Contains(c.Auth, authToken) }

// authenticators are in a fixed order, so that one of our own tokens is never shown to anyone else.
func (s *Server) authenticators(modes []string) (all []auth.Authenticator) {
	if s.options.Authenticate != nil {
		return []auth.Authenticator{auth.Users(s.options.Authenticate)}
	}
	if slices.Contains(modes, authToken) {
		all = append(all, registry.OwnTokens{Registry: s.registry})
	}
	if slices.Contains(modes, authOIDC) {
		all = append(all, s.oidc)
	}
	return all
}

// schemes describes modes on a card.
func (s *Server) schemes(modes []string) sdk.NamedSecuritySchemes {
	if len(s.options.Security) > 0 {
		return maps.Clone(s.options.Security)
	}
	schemes := sdk.NamedSecuritySchemes{}
	if s.options.Authenticate != nil {
		schemes["bearer"] = sdk.HTTPAuthSecurityScheme{Scheme: "Bearer"}
	}
	if slices.Contains(modes, authToken) {
		schemes["bearer"] = sdk.HTTPAuthSecurityScheme{Scheme: "Bearer", Description: "The token that registration or the operator gave."}
	}
	if slices.Contains(modes, authOIDC) {
		schemes["oidc"] = s.oidc.Scheme()
	}
	return schemes
}
