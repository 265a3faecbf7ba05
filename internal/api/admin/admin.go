// Package admin is what the operator can see and do. [Service] knows no transport,
// and [Service.Routes] serves it as the admin API. Its views hold no secret, except for a
// token in the one answer that issues it.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/a2apush/a2apush/a2a"

	"github.com/a2apush/a2apush/a2a/relay"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/keyring"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/migrate"
	"github.com/a2apush/a2apush/internal/platform/inbox"
	"github.com/a2apush/a2apush/internal/platform/proof"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/push"
)

// Options are what a [Service] works with.
type Options struct {
	// Token is the admin token.
	Token   string
	Version string
	// Proxies are trusted to say which address a wrong token came from.
	Proxies httpapi.Proxies
	// Backup is the store, as a backup reads it.
	Backup migrate.Source
	// Attempts counts this node's delivery attempts.
	Attempts func() (delivered, failed uint64)

	DB       *db.DB
	Inbox    *inbox.Inbox
	Reach    *inbox.Reachability
	Proofs   *proof.Verifier
	Registry *registry.Registry
	Pusher   *push.Pusher
	Tasks    *a2a.Service
	Keys     *keyring.Keyring
	Limiter  *limits.Limiter
	// Upstreams are the agents that this node fronts.
	Upstreams func() []*relay.Relay
}

// Service does the operator's work. Its refusals are those that [apierr.Of] knows. It takes ids
// in any letter case and with spaces around them, and an agent's address in place of its id.
type Service struct {
	options     Options
	tokenHash   [sha256.Size]byte
	startedAt   time.Time
	wrongTokens *rate.Limiter
}

// New returns a service.
func New(options Options) *Service {
	s := &Service{options: options, tokenHash: sha256.Sum256([]byte(options.Token)), wrongTokens: rate.NewLimiter(1, 100)}
	s.startedAt = s.now()
	return s
}

// Authorized reports whether token, which came with r, is the admin token. The comparison's time
// tells nothing of it. Wrong tokens are logged and, after the first few, answered slowly; the right
// one always passes at once, so guessing cannot shut the operator out.
func (s *Service) Authorized(r *http.Request, token string) bool {
	token = strings.TrimSpace(token)
	if token == "" {
		return false
	}
	if hash := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(hash[:], s.tokenHash[:]) == 1 {
		limits.Prove(r.Context())
		return true
	}
	s.options.DB.Logger().Warn("wrong admin token", "address", s.options.Proxies.ClientAddress(r), "route", r.Pattern)
	if !s.wrongTokens.Allow() {
		select {
		case <-time.After(time.Second):
		case <-r.Context().Done():
		}
	}
	return false
}

func cleanID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

// maskURL hides the parts of a URL where people put secrets.
func maskURL(raw string) string {
	const mask = "***"
	parsed, err := url.Parse(raw)
	if err != nil {
		return mask
	}
	parsed.User, parsed.Fragment = nil, ""
	if parsed.RawQuery != "" {
		parsed.RawQuery = mask
	}
	return parsed.String()
}

// viewsOf is never nil, so that an empty list is [] in JSON.
func viewsOf[Record, View any](records []Record, view func(Record) View) []View {
	views := make([]View, len(records))
	for i, record := range records {
		views[i] = view(record)
	}
	return views
}
