package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
)

// asymmetric leaves out "none" and the HMACs, for which a public key would serve as the secret.
var asymmetric = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// OIDCOptions say whose JWTs are accepted.
type OIDCOptions struct {
	Issuer, Audience string
	// Claim names the caller. It defaults to sub.
	Claim  string
	Client *http.Client
	Now    func() time.Time
	Logger *slog.Logger
}

// OIDC is the [Authenticator] of JWTs from one issuer.
type OIDC struct {
	options  OIDCOptions
	keys     *issuerKeys
	verifier *oidc.IDTokenVerifier
	// accepted is by the token's hash. A caller sends one token many times, and checking it costs
	// more than a small request does.
	accepted *lru.Cache[[sha256.Size]byte, acceptance]
}

// acceptance holds until its token expires, or the issuer's keys are read again.
type acceptance struct {
	agentID, name string
	expires       time.Time
	keys          *fetchedKeys
}

// NewOIDC checks the options. It does not contact the issuer, so a server can start while that is down.
func NewOIDC(options OIDCOptions) (*OIDC, error) {
	options.Issuer = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(options.Issuer), "/"), discoveryPath)
	options.Audience, options.Claim = strings.TrimSpace(options.Audience), cmp.Or(strings.TrimSpace(options.Claim), "sub")
	if issuer, err := url.Parse(options.Issuer); err != nil || issuer.Scheme != "https" && issuer.Scheme != "http" || issuer.Host == "" {
		return nil, errors.New("--auth oidc needs --oidc-issuer, a URL such as https://id.example.com")
	}
	if options.Audience == "" {
		return nil, errors.New("--auth oidc needs --oidc-audience, or it would accept tokens that were issued for other services")
	}
	keys := &issuerKeys{options: options}
	// The issuer is compared in Authenticate, where a trailing slash makes no difference.
	config := &oidc.Config{ClientID: options.Audience, SupportedSigningAlgs: asymmetric, SkipIssuerCheck: true, Now: options.Now}
	return &OIDC{
		options: options, keys: keys, verifier: oidc.NewVerifier(options.Issuer, keys, config),
		accepted: limits.NewCache[[sha256.Size]byte, acceptance](10_000),
	}, nil
}

// Scheme describes the authenticator on a card.
func (o *OIDC) Scheme() sdk.SecurityScheme {
	return sdk.OpenIDConnectSecurityScheme{OpenIDConnectURL: o.options.Issuer + discoveryPath}
}

// Authenticate implements [Authenticator]. It leaves a JWT from another issuer to the next one.
func (o *OIDC) Authenticate(r *http.Request) (Caller, error) {
	token := httpapi.BearerToken(r)
	hash := sha256.Sum256([]byte(token))
	known, ok := o.accepted.Get(hash)
	if !ok || o.keys.load(r.Context()) != nil || known.keys != o.keys.known.Load() || !o.options.Now().Before(known.expires) {
		var err error
		if known, err = o.verify(r.Context(), token); err != nil {
			return Caller{}, err
		}
		o.accepted.Add(hash, known)
	}
	return Caller{AgentID: known.agentID, Name: known.name, User: a2asrv.NewAuthenticatedUser(known.name, nil)}, nil
}

func (o *OIDC) verify(ctx context.Context, token string) (acceptance, error) {
	claims := UnverifiedClaims(token)
	if strings.TrimRight(claims.Text("iss"), "/") != o.options.Issuer {
		return acceptance{}, ErrNoCredential
	}
	if err := o.keys.load(ctx); err != nil {
		return acceptance{}, apierr.Unavailable("the token cannot be checked, because its issuer does not answer")
	}
	keys := o.keys.known.Load()
	verified, err := o.verifier.Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return acceptance{}, apierr.Unauthenticated("the token has expired")
	} else if err != nil {
		o.options.Logger.Debug("refused a JWT", "error", err)
		return acceptance{}, apierr.Unauthenticated("the token's signature, audience or time is not valid")
	}
	name := claims.Text(o.options.Claim)
	if name == "" {
		return acceptance{}, apierr.Unauthenticated(fmt.Sprintf("the token has no %s claim", o.options.Claim))
	}
	if o.options.Claim == "email" && claims.Text("email_verified") == "false" {
		return acceptance{}, apierr.Unauthenticated("the token's email has not been verified")
	}
	id := db.AgentIDFor(strings.Join([]string{"oidc", o.options.Issuer, o.options.Claim, name}, "\x00"))
	return acceptance{id, name, verified.Expiry, keys}, nil
}

// Claims are the members of a JWT's payload.
type Claims map[string]json.RawMessage

// Text returns a claim that is a string, a number or a boolean, and otherwise "".
func (c Claims) Text(name string) (text string) {
	if raw := c[name]; json.Unmarshal(raw, &text) != nil && !strings.ContainsAny(string(raw), "{[") {
		return string(raw)
	}
	return text
}

// UnverifiedClaims returns what a JWT says of itself, or nil if the token is not a JWT. Only the
// compact form counts: in any other, the text between two dots need not be what a verifier checks.
func UnverifiedClaims(token string) (claims Claims) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 || strings.ContainsFunc(token, foreignToJWTs) {
		return nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return nil
	}
	return claims
}

func foreignToJWTs(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-' && c != '_' && c != '.'
}
