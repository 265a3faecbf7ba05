// Package pushjwt makes and checks the ES256 JWT of a push, and the key set that verifies it.
// The keyring signs with it, and package receiver verifies with it.
package pushjwt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jws"
)

// Lifetime is how long a JWT is good for.
const Lifetime = 5 * time.Minute

var base64url = base64.RawURLEncoding.Strict()

// Claims are what a JWT says about a push, besides its expiry and the hash of its body.
type Claims struct {
	Issuer   string    // iss: the sender's public URL
	Audience string    // aud: the webhook's URL, exactly as it was set
	EventID  string    // jti: the same on every retry of one event
	TaskID   string    // task_id
	Sequence uint64    // seq: the event's place on this webhook, from 1; left out when zero
	IssuedAt time.Time // iat
}

// Signer makes JWTs with one key. It is safe for concurrent use.
type Signer struct {
	key   *ecdsa.PrivateKey
	keyID string
	es256 jws.Signer
	// header is the encoded JOSE header and the dot after it. It is the same in every token.
	header string
}

// NewSigner returns a signer for a P-256 key.
func NewSigner(key *ecdsa.PrivateKey) (*Signer, error) {
	public, err := toJWK(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	es256, err := jws.NewSigner(jwa.ES256)
	if err != nil {
		return nil, err
	}
	keyID := public.KeyID()
	header := `{"alg":"ES256","kid":"` + keyID + `","typ":"JWT"}`
	return &Signer{key: key, keyID: keyID, es256: es256, header: base64url.EncodeToString([]byte(header)) + "."}, nil
}

// Key returns the signer's key and its id.
func (s *Signer) Key() (kid string, key *ecdsa.PrivateKey) { return s.keyID, s.key }

// Sign returns the JWT for a body.
func (s *Signer) Sign(claims Claims, body []byte) (string, error) {
	w := jx.GetWriter()
	defer jx.PutWriter(w)
	claims.write(w, body)

	// The token is built behind the claims, in the same pooled buffer.
	start := len(w.Buf)
	w.Buf = base64url.AppendEncode(append(w.Buf, s.header...), w.Buf[:start])
	raw, err := s.es256.Sign(w.Buf[start:], deterministic{s.key})
	if err != nil {
		return "", fmt.Errorf("signing a JWT: %w", err)
	}
	w.Buf = base64url.AppendEncode(append(w.Buf, '.'), raw)
	return string(w.Buf[start:]), nil
}

// deterministic has a key sign as RFC 6979 says, which is the cheapest way that crypto/ecdsa has.
type deterministic struct{ *ecdsa.PrivateKey }

func (d deterministic) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return d.PrivateKey.Sign(nil, digest, options)
}

func (c *Claims) write(w *jx.Writer, body []byte) {
	w.RawStr(`{"iss":`)
	w.Str(c.Issuer)
	w.RawStr(`,"aud":`)
	w.Str(c.Audience)
	w.RawStr(`,"iat":`)
	w.Int64(c.IssuedAt.Unix())
	w.RawStr(`,"exp":`)
	w.Int64(c.IssuedAt.Add(Lifetime).Unix())
	w.RawStr(`,"jti":`)
	w.Str(c.EventID)
	w.RawStr(`,"task_id":`)
	w.Str(c.TaskID)
	if c.Sequence != 0 {
		w.RawStr(`,"seq":`)
		w.UInt64(c.Sequence)
	}
	// Signing is deterministic, so only this makes a retry within the same second a fresh token.
	w.RawStr(`,"nonce":"`)
	w.Buf = strconv.AppendUint(w.Buf, rand.Uint64(), 36)
	w.RawStr(`","sha256":"`)
	w.Buf = appendBodyHash(w.Buf, body)
	w.RawStr(`"}`)
}

func appendBodyHash(to, body []byte) []byte {
	sum := sha256.Sum256(body)
	return base64url.AppendEncode(to, sum[:])
}
