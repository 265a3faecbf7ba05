package upstreams

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/credentials"
	"github.com/a2apush/a2apush/internal/limits"
)

const (
	// An acceptance and the next probe together stay within the 30 s in which a refusal takes effect.
	acceptedFor  = 20 * time.Second
	probeTimeout = 8 * time.Second
	refusedFor   = time.Second
	// outageGrace is how long a caller can still read its tasks while the upstream does not answer.
	outageGrace = 15 * time.Minute
	// maxUnproven bounds the probes under way for credentials that were never accepted.
	maxUnproven = 64
	// queueBytes bounds the credentials that wait for such a probe. Each counts as a goroutine, and twice its text.
	queueBytes, goroutineBytes = 4 << 20, 8 << 10
)

// door is the [auth.Authenticator] that lets an upstream decide, by asking it for a task that does not exist.
type door struct {
	upstream *Upstream
	// Refusals are kept apart, so that wrong credentials cannot push out the callers that are known.
	accepted, refused *lru.Cache[[sha256.Size]byte, verdict]
	flights           singleflight.Group
	unproven, queue   *semaphore.Weighted
}

var errBusy = &limits.Error{What: "64 new credentials being checked at once", RetryAfter: time.Second}

// verdict is what the upstream made of a credential.
type verdict struct {
	caller auth.Caller
	// refusal is nil if the upstream accepted it.
	refusal          error
	answered, stands time.Time
}

func newDoor(u *Upstream) *door {
	return &door{
		upstream: u, accepted: limits.NewCache[[sha256.Size]byte, verdict](50_000), refused: limits.NewCache[[sha256.Size]byte, verdict](1000),
		unproven: semaphore.NewWeighted(maxUnproven), queue: semaphore.NewWeighted(queueBytes),
	}
}

// Authenticate implements [auth.Authenticator].
func (d *door) Authenticate(r *http.Request) (auth.Caller, error) {
	schemes, _, err := d.upstream.Security(r.Context())
	if err != nil {
		return auth.Caller{}, undecided(err)
	}
	credential, address := credentialIn(r, schemes), d.upstream.Chain.Proxies.ClientAddress(r)
	if err := d.checkOwnAccess(r.Context(), schemes, address); err != nil {
		return auth.Caller{}, err
	}
	caller, err := d.judge(r.Context(), credential, address)
	if len(credential) == 0 && isRefusal(err) {
		return auth.Caller{}, auth.ErrNoCredential
	}
	caller.Credential = credential
	caller.Recheck = func(ctx context.Context) error {
		_, err := d.judge(ctx, credential, address)
		return err
	}
	return caller, err
}

// keyName matches the query parameters in which services take a key.
var keyName = regexp.MustCompile(`(?i)key|token|secret|password|auth|^(code|sig|signature)$`)

// checkOwnAccess refuses everyone if the upstream's answers would be about this server and not about
// its caller. Unlike the server's own headers, a client certificate or a key in the URL goes with
// every request.
func (d *door) checkOwnAccess(ctx context.Context, schemes sdk.NamedSecuritySchemes, address string) error {
	if !d.showsOwnAccess(schemes) {
		return nil
	}
	if _, err := d.judge(ctx, http.Header{}, address); isRefusal(err) {
		return nil
	} else if err != nil {
		return err
	}
	return errOwnAccess
}

var errOwnAccess = undecided(errors.New("this server's client certificate, or a key in the upstream's URL, would let anyone in"))

func (d *door) showsOwnAccess(schemes sdk.NamedSecuritySchemes) bool {
	if secure := d.upstream.TLS; secure != nil && (len(secure.Certificates) > 0 || secure.GetClientCertificate != nil) {
		return true
	}
	_, text, found := strings.Cut(d.upstream.URL, "?")
	if !found {
		return false
	}
	query, _ := url.ParseQuery(text) // It returns the parameters that it can read.
	for _, scheme := range schemes {
		if key, ok := scheme.(sdk.APIKeySecurityScheme); ok && query.Has(key.Name) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(query)), keyName.MatchString)
}

func isRefusal(err error) bool {
	return errors.Is(err, sdk.ErrUnauthenticated) || errors.Is(err, sdk.ErrUnauthorized)
}

func undecided(cause error) error {
	return apierr.Unavailable("the credential cannot be checked, because " + cause.Error())
}

// credentialIn returns a request's Authorization, and the API keys that the upstream's card names.
func credentialIn(r *http.Request, schemes sdk.NamedSecuritySchemes) http.Header {
	credential := http.Header{}
	take := func(name, value string) {
		if value := strings.TrimSpace(value); value != "" {
			credential[name] = []string{value}
		}
	}
	take("Authorization", r.Header.Get("Authorization"))
	var cookies []string
	for _, scheme := range schemes {
		key, _ := scheme.(sdk.APIKeySecurityScheme)
		switch name := http.CanonicalHeaderKey(key.Name); strings.ToLower(string(key.Location)) {
		case "header":
			if name != userHeader && name != assertionHeader {
				take(name, r.Header.Get(name))
			}
		case "query":
			take(credentials.QueryMark+key.Name, r.URL.Query().Get(key.Name))
		case "cookie":
			if cookie, err := r.Cookie(key.Name); err == nil {
				cookies = append(cookies, cookie.String())
			}
		}
	}
	slices.Sort(cookies)
	take("Cookie", strings.Join(cookies, "; "))
	return credential
}

// judge returns the caller of a credential, which came from address.
func (d *door) judge(ctx context.Context, credential http.Header, address string) (auth.Caller, error) {
	text, _ := json.Marshal(credential) // Strings always encode, and keys are sorted.
	key, now := sha256.Sum256(text), d.upstream.set.options.DB.Now
	last, proven := d.accepted.Get(key)
	if !proven {
		last, _ = d.refused.Get(key)
	}
	if now().Before(last.stands) && !now().Before(last.answered) {
		return last.caller, last.refusal
	}
	flight := d.flights.DoChan(string(key[:]), func() (any, error) {
		if weight := int64(2*len(text) + goroutineBytes); !proven {
			if !d.queue.TryAcquire(weight) {
				return verdict{}, errBusy
			}
			defer d.queue.Release(weight)
		}
		next, err := d.probe(credential, address, last, proven)
		if err != nil && proven && now().Sub(last.answered) < outageGrace {
			next, err = last, nil
			next.stands = now().Add(acceptedFor)
		}
		if err == nil && next.refusal == nil {
			d.accepted.Add(key, next)
		} else if err == nil {
			d.accepted.Remove(key)
			d.refused.Add(key, next)
		}
		return next, err
	})
	select {
	case <-ctx.Done():
		return auth.Caller{}, ctx.Err()
	case result := <-flight:
		next := result.Val.(verdict)
		return next.caller, cmp.Or(result.Err, next.refusal)
	}
}

// probe returns an error if the upstream gave no verdict.
func (d *door) probe(credential http.Header, address string, last verdict, proven bool) (v verdict, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	if !proven {
		if d.unproven.Acquire(ctx, 1) != nil {
			return v, errBusy
		}
		defer d.unproven.Release(1)
	}
	v.answered = d.upstream.set.options.DB.Now()
	switch err := d.ask(ctx, credential); {
	case isRefusal(err):
		v.refusal, v.stands = err, v.answered.Add(refusedFor)
		return v, nil
	case err != nil:
		return v, undecided(err)
	}
	v.caller, v.stands = last.caller, v.answered.Add(acceptedFor)
	if proven {
		return v, nil
	}
	if v.caller, err = d.identify(ctx, credential); err != nil {
		return v, err
	}
	return v, d.admitNewcomer(ctx, v.caller.AgentID, credential, address)
}

func (d *door) ask(ctx context.Context, credential http.Header) error {
	visit := &credentials.Visit{Alone: true}
	visit.Use(credential)
	return d.upstream.Admits(credentials.WithVisit(ctx, visit))
}
