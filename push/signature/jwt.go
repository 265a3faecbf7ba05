package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// ClockSkew is how far in a receiver's future a JWT may have been issued.
const ClockSkew = time.Minute

const (
	algorithm = "ES256"
	// scalarSize is the length of each half of an ES256 signature.
	scalarSize = 32
)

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
	// header is the encoded JOSE header and the dot after it.
	header string
}

// NewSigner returns a signer for a P-256 key.
func NewSigner(key *ecdsa.PrivateKey) (*Signer, error) {
	keyID, err := KeyID(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	header := `{"alg":"` + algorithm + `","kid":"` + keyID + `","typ":"JWT"}`
	return &Signer{key: key, keyID: keyID, header: base64url.EncodeToString([]byte(header)) + "."}, nil
}

// Key returns the signer's key and its id.
func (s *Signer) Key() (kid string, key *ecdsa.PrivateKey) { return s.keyID, s.key }

// Sign returns the value of [HeaderJWT] for a body.
func (s *Signer) Sign(claims Claims, body []byte) (string, error) {
	w := jx.GetWriter()
	defer jx.PutWriter(w)
	claims.write(w, body)

	token := append(make([]byte, 0, 1024), s.header...)
	token = base64url.AppendEncode(token, w.Buf)
	digest := sha256.Sum256(token)
	// With no source of randomness this is RFC 6979, which is the cheapest that crypto/ecdsa offers.
	der, err := s.key.Sign(nil, digest[:], crypto.SHA256)
	if err != nil {
		return "", fmt.Errorf("signing a JWT: %w", err)
	}
	raw, ok := fixedWidth(der)
	if !ok {
		return "", errors.New("signing a JWT: the key is not on P-256")
	}
	return string(base64url.AppendEncode(append(token, '.'), raw[:])), nil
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

// fixedWidth turns an ASN.1 signature into the two padded integers that JWS wants (RFC 7518).
func fixedWidth(der cryptobyte.String) (raw [2 * scalarSize]byte, ok bool) {
	var pair cryptobyte.String
	var r, s []byte
	if !der.ReadASN1(&pair, asn1.SEQUENCE) || !pair.ReadASN1Integer(&r) || !pair.ReadASN1Integer(&s) ||
		len(r) > scalarSize || len(s) > scalarSize {
		return raw, false
	}
	copy(raw[scalarSize-len(r):], r)
	copy(raw[2*scalarSize-len(s):], s)
	return raw, true
}

// JWT is a token that has been split into its parts and not yet verified.
type JWT struct {
	// KeyID names the key to verify it with.
	KeyID string

	signed             string
	payload, signature []byte
}

// ParseJWT splits a [HeaderJWT] value. Any algorithm but ES256 is malformed.
func ParseJWT(token string) (JWT, error) {
	parts := strings.SplitN(strings.TrimSpace(token), ".", 4)
	if len(parts) != 3 {
		return JWT{}, ErrMalformed
	}
	var decoded [3][]byte
	for i, part := range parts {
		var err error
		if decoded[i], err = base64url.DecodeString(part); err != nil {
			return JWT{}, ErrMalformed
		}
	}
	var header struct {
		Algorithm string          `json:"alg"`
		KeyID     string          `json:"kid"`
		Critical  json.RawMessage `json:"crit"`
	}
	if json.Unmarshal(decoded[0], &header) != nil || header.Algorithm != algorithm || header.KeyID == "" ||
		header.Critical != nil || len(decoded[2]) != 2*scalarSize {
		return JWT{}, ErrMalformed
	}
	return JWT{KeyID: header.KeyID, signed: parts[0] + "." + parts[1], payload: decoded[1], signature: decoded[2]}, nil
}

// Verify checks the signature, the hash of the body and the window. Whether the issuer, the
// audience and the task are the expected ones is for the caller to check.
func (t JWT) Verify(key *ecdsa.PublicKey, now time.Time, body []byte) (Claims, error) {
	if !verifyES256(key, t.signed, t.signature) {
		return Claims{}, ErrMismatch
	}
	var payload struct {
		Issuer   string `json:"iss"`
		Audience string `json:"aud"`
		IssuedAt int64  `json:"iat"`
		Expires  int64  `json:"exp"`
		EventID  string `json:"jti"`
		TaskID   string `json:"task_id"`
		Sequence uint64 `json:"seq"`
		BodyHash string `json:"sha256"`
	}
	if json.Unmarshal(t.payload, &payload) != nil || payload.EventID == "" {
		return Claims{}, ErrMalformed
	}
	if payload.BodyHash != string(appendBodyHash(nil, body)) {
		return Claims{}, ErrMismatch
	}
	issued := time.Unix(payload.IssuedAt, 0)
	if age := now.Sub(issued); age < -ClockSkew || age >= Lifetime || now.Unix() >= payload.Expires {
		return Claims{}, ErrStale
	}
	return Claims{
		Issuer: payload.Issuer, Audience: payload.Audience, EventID: payload.EventID,
		TaskID: payload.TaskID, Sequence: payload.Sequence, IssuedAt: issued,
	}, nil
}
