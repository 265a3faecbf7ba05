package push

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/egress"
)

const (
	maxURL    = egress.MaxURLLength
	maxSecret = 8192
	vetWithin = 2 * time.Second
)

// Config is a webhook as its agent asks for it.
type Config struct {
	AgentID string
	TaskID  string
	// Alias is the id by which the receiver knows the task, if that is not TaskID.
	Alias    string
	ConfigID string
	// SetBy is the id of the token that asks.
	SetBy  string
	Legacy bool

	URL   string
	Token string
	// Scheme and Credentials make the Authorization header. Credentials is also the key
	// of an HMAC; with no Scheme it is only that.
	Scheme, Credentials string
}

// Draft is a config that has passed every check that comes before saving it.
type Draft struct {
	config   Config
	profile  *Profile
	target   egress.Target
	endpoint *delivery.Endpoint // signs the challenge
	sealed   []byte
	revision uint64
	made     time.Time
	counted  challengeLimits
}

// Check applies the rules that need neither the network nor the store, and returns the
// config's normalized host or a [*delivery.ConfigError].
func (p *Pusher) Check(profile *Profile, config Config) (host string, err error) {
	target, err := p.check(profile, &config)
	return target.Host, err
}

func (p *Pusher) check(profile *Profile, config *Config) (egress.Target, error) {
	for _, field := range []struct {
		name  string
		value *string
	}{{"token", &config.Token}, {"authentication.scheme", &config.Scheme}, {"authentication.credentials", &config.Credentials}} {
		if !httpguts.ValidHeaderFieldValue(*field.value) {
			return egress.Target{}, &delivery.ConfigError{Field: field.name, Problem: "must not hold line breaks or other control characters"}
		}
		if len(*field.value) > maxSecret {
			return egress.Target{}, &delivery.ConfigError{Field: field.name, Problem: fmt.Sprintf("is longer than %d bytes", maxSecret)}
		}
		*field.value = strings.TrimSpace(*field.value)
	}
	if config.Scheme != "" && !httpguts.ValidHeaderFieldName(config.Scheme) {
		return egress.Target{}, &delivery.ConfigError{Field: "authentication.scheme", Problem: "must be one word, such as Bearer"}
	}
	if len(config.URL) > maxURL {
		return egress.Target{}, &delivery.ConfigError{Field: "url", Problem: fmt.Sprintf("is longer than %d bytes", maxURL)}
	}
	target, err := p.options.Egress.Check(config.URL)
	if err != nil {
		return target, urlError(err)
	}
	if profile.RefuseQuery && target.HasQuery {
		return target, &delivery.ConfigError{Field: "url", Problem: "must not have a query"}
	}
	if _, err := netip.ParseAddr(target.Host); err == nil && profile.needsHostname && !target.Allowed {
		return target, &delivery.ConfigError{Field: "url", Problem: "must have a host name, not an IP address"}
	}
	config.URL = target.URL
	return target, nil
}

func urlError(err error) error {
	reason, detail := delivery.ReasonOf(err)
	return &delivery.ConfigError{Field: "url", Problem: fmt.Sprintf("cannot be used: %s (%s)", detail, reason)}
}

// Prepare checks a config and does what has to precede saving it. It fails with a
// [*delivery.ConfigError], a [*limits.Error] or, for an [Echo], a [*delivery.ChallengeError].
// [Pusher.Install] and [Pusher.Confirm] follow.
func (p *Pusher) Prepare(ctx context.Context, profile *Profile, config Config) (*Draft, error) {
	target, err := p.check(profile, &config)
	if err != nil {
		return nil, err
	}
	draft := &Draft{config: config, profile: profile, target: target, revision: rand.Uint64(), made: p.db.Now()}
	if config.Token != "" || config.Credentials != "" {
		draft.sealed = p.options.Keys.Seal([]byte(config.Token+"\n"+config.Credentials), config.AgentID)
	}
	switch profile.Challenge {
	case NoChallenge:
		err = p.refusePrivate(ctx, target)
	case Handshake:
		if profile.adapts {
			set, err := delivery.EndpointSets.Read(ctx, p.db, config.AgentID, "")
			if err != nil {
				return nil, err
			}
			draft.endpoint = set.Covering(config.URL)
		}
		if target.Provisional() { // refused as on a server that allows no private range
			err = p.refusePrivate(ctx, target)
		}
		if err == nil {
			err = p.admitChallenge(ctx, draft)
		}
	case Echo:
		err = p.echo(ctx, draft)
	}
	if err != nil {
		return nil, err
	}
	return draft, nil
}

// refusePrivate refuses a URL that every attempt would refuse. A name that does not resolve
// yet is accepted, because attempts are retried.
func (p *Pusher) refusePrivate(ctx context.Context, target egress.Target) error {
	if target.Allowed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, vetWithin)
	defer cancel()
	if _, err := p.options.Egress.Vet(ctx, target); err != nil {
		if reason, _ := delivery.ReasonOf(err); reason == delivery.RefusedURL || reason == delivery.DeniedHost {
			return urlError(err)
		}
	}
	return nil
}

// Install saves a draft as a new webhook, or over the one named by id, whose waiting events it
// keeps and tries at once. fresh reports that the URL was not getting events until now, so the
// caller should queue the task's present state.
func (p *Pusher) Install(tx *db.Tx, draft *Draft, id string) (w *Webhook, fresh bool) {
	config := draft.config
	w = Get(tx, id)
	if w != nil && w.Closing {
		Remove(tx, id) // It takes no more events, and its final one would remove the new config.
		w, id = nil, ""
	}
	if w == nil {
		w = newWebhook(tx, id)
	}
	fresh = w.URL != config.URL || w.Legacy != config.Legacy || w.Suspended()
	w.PlainJSON, w.MadeBy = w.PlainJSON && w.URL == config.URL, ""
	w.Profile, w.TaskID, w.ConfigID, w.SetBy = draft.profile.Name, config.TaskID, config.ConfigID, config.SetBy
	// These may have been trimmed from far longer texts, which the cache must not keep alive.
	w.URL, w.Scheme = strings.Clone(config.URL), strings.Clone(config.Scheme)
	w.Legacy, w.Sealed = config.Legacy, draft.sealed
	w.SetAt, w.Revision, w.Verification = tx.Now().UnixMilli(), draft.revision, ""
	w.Alias = config.Alias
	w.reactivate()
	w.FailingSince = 0
	if draft.profile.Challenge == Handshake {
		w.move(challenged)
		w.Verification, w.FailingSince = delivery.NotConfirmed, w.SetAt
	}
	if w.leased() {
		invalidate(tx, w.ID)
	}
	p.restart(tx, w)
	return w, fresh
}

func (w *Webhook) reactivate() {
	w.move(activated)
	w.backoff = backoff{}
}
