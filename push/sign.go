package push

import (
	"cmp"
	"strconv"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/pushjwt"
	"github.com/a2apush/a2apush/push/signature"
)

// signer adds the headers by which a receiver knows that a request is ours.
type signer interface {
	sign(p *Pusher, header *headers, to *recipient, event Event, body []byte) error
}

// headerTest marks a push that an agent has asked for, to try its endpoint.
const headerTest = "X-Push-Test"

type headers []egress.Header

func (h *headers) add(name, value string) { *h = append(*h, egress.Header{Name: name, Value: value}) }

// sign returns a request's headers. attempt is zero for a challenge.
func (p *Pusher) sign(to *recipient, event Event, body []byte, attempt int) (headers, error) {
	header := make(headers, 0, 8)
	header.add("Content-Type", to.contentType(event))
	if to.test {
		header.add(headerTest, "true")
	}
	err := to.profile.signer.sign(p, &header, to, event, body)
	if to.token != "" {
		header.add(signature.HeaderToken, to.token)
		header.add(signature.HeaderTokenSDK, to.token)
	}
	if attempt > 0 {
		header.add(signature.HeaderEventID, event.ID)
		header.add(signature.HeaderAttempt, strconv.Itoa(attempt))
		header.add(signature.HeaderSequence, strconv.FormatUint(event.Sequence, 10))
	}
	event.Trace.Inject(header.add)
	return header, err
}

// jwtSigner signs an ES256 token over the body's hash.
type jwtSigner struct{}

func (jwtSigner) sign(p *Pusher, header *headers, to *recipient, event Event, body []byte) error {
	claims := pushjwt.Claims{Audience: to.target.URL, EventID: event.ID, TaskID: to.taskID, Sequence: event.Sequence, IssuedAt: p.db.Now()}
	jwt, err := p.options.Keys.SignJWT(claims, body)
	header.add(signature.HeaderJWT, jwt)
	if to.credentials == "" && (to.endpoint == nil || !to.endpoint.NoBearer) {
		header.add("Authorization", "Bearer "+jwt)
	}
	header.authorize(to)
	return err
}

// authorize adds the config's own credentials, if it has any.
func (h *headers) authorize(to *recipient) {
	if to.credentials != "" {
		h.add("Authorization", cmp.Or(to.scheme, "Bearer")+" "+to.credentials)
	}
}

// endpointSigner signs as the webhook's endpoint says: with a JWT, as Standard Webhooks, or both.
type endpointSigner struct{}

func (endpointSigner) sign(p *Pusher, header *headers, to *recipient, event Event, body []byte) error {
	if to.endpoint == nil || to.endpoint.Signature == delivery.JWT {
		return jwtSigner{}.sign(p, header, to, event, body)
	}
	now, sealed := p.db.Now(), [][]byte{to.endpoint.Secret}
	if now.UnixMilli() < to.endpoint.OldUntil {
		sealed = append(sealed, to.endpoint.OldSecret)
	}
	var secrets []string
	for _, one := range sealed {
		secret, err := p.options.Keys.Unseal(one, to.agentID)
		if err != nil {
			return err
		}
		secrets = append(secrets, string(secret))
	}
	if err := signature.SignStandard(header.add, event.ID, now, body, secrets...); err != nil {
		return err
	}
	if to.endpoint.Signature == delivery.Both {
		return jwtSigner{}.sign(p, header, to, event, body)
	}
	header.authorize(to)
	return nil
}

// hmacSigner signs with the webhook's credentials as the key.
type hmacSigner struct{}

func (hmacSigner) sign(p *Pusher, header *headers, to *recipient, _ Event, body []byte) error {
	header.add(signature.HeaderHMAC, signature.HMAC(to.credentials, p.db.Now(), body))
	if to.scheme != "" {
		header.add("Authorization", to.scheme+" "+to.credentials)
	}
	return nil
}
