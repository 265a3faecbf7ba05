// Package signature defines how a push is signed, for the sender and the receiver alike: the
// header names, the timestamped HMAC, and the ES256 JWT with its key set. Both signatures cover
// the exact bytes of the body and are good for five minutes.
package signature

import (
	"errors"
	"time"
)

// The headers of a push.
const (
	HeaderJWT      = "X-DoubleAgent-Signature"
	HeaderHMAC     = "X-Digit-Signature"
	HeaderToken    = "X-A2A-Notification-Token"
	HeaderTokenSDK = "A2A-Notification-Token" // the same token, as the A2A Go SDK spells it
	HeaderEventID  = "X-Push-Event-Id"
	HeaderAttempt  = "X-Push-Attempt"
	HeaderSequence = "X-Push-Sequence"
)

// The "type" members of the two challenges.
const (
	TypeWebhookVerify  = "doubleagent.webhook.verify" // signed with a JWT
	TypeDigitChallenge = "digit.challenge"            // signed with an HMAC
)

// Lifetime is how long a signature is good for.
const Lifetime = 5 * time.Minute

// The ways in which a signature fails.
var (
	ErrMalformed = errors.New("the signature header is malformed")
	ErrMismatch  = errors.New("the signature does not match")
	ErrStale     = errors.New("the signature is outside its five-minute window")
)
