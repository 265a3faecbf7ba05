package delivery

import (
	"errors"
	"fmt"
)

// Why a replay is refused.
var (
	ErrNotFound    = errors.New("there is no such webhook or dead letter")
	ErrWebhookGone = errors.New("the dead letter's webhook has been removed")
	ErrUnverified  = errors.New("the webhook has not passed its handshake: its agent has to set it again")
	ErrTooMany     = fmt.Errorf("more than %d delivered events are selected: narrow the filters, and replay the earlier ones first", MaxReplayed)
)

// Why a skip is refused.
var (
	ErrNothingWaits = errors.New("no event waits for the webhook")
	ErrNotHead      = errors.New("that event is not the webhook's next")
)

// RefusedError is a replay that the webhook's gate would refuse again.
type RefusedError struct{ Reason Reason }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the webhook may not be delivered to (%s)", e.Reason)
}

// ConfigError refuses a webhook's config. It never holds a secret.
type ConfigError struct{ Field, Problem string }

func (e *ConfigError) Error() string { return e.Field + ": " + e.Problem }

// ChallengeError says why an endpoint failed the challenge that precedes saving it.
type ChallengeError struct {
	Reason Reason
	Detail string
}

func (e *ChallengeError) Error() string {
	return fmt.Sprintf("the endpoint failed the challenge (%s): %s", e.Reason, e.Detail)
}

// ErrUnrenderable is what a profile's Render wraps when trying again cannot help.
var ErrUnrenderable = errors.New("the event can no longer be rendered")
