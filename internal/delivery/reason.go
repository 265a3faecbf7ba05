// Package delivery holds the words in which package push reports to the rest of the server: why
// a delivery failed, why a request was refused, and how webhooks are doing.
package delivery

import (
	"errors"
	"strconv"

	"github.com/a2apush/a2apush/internal/egress"
)

// Reason says why a challenge or an attempt failed, or why an event became a dead letter.
// Besides the constants there is "http_" followed by a status code.
type Reason string

// Why a request failed.
const (
	RefusedURL          = Reason(egress.RefusedURL)
	DeniedHost          = Reason(egress.DeniedHost)
	Timeout             = Reason(egress.Timeout)
	Network             = Reason(egress.Network)
	BadHeader           = Reason(egress.BadHeader)
	Overloaded          = Reason(egress.Overloaded)
	NoEcho       Reason = "no_echo"
	TooLarge     Reason = "too_large"
	NotConfirmed Reason = "not_confirmed"
	Unsigned     Reason = "unsigned"
)

// Why an event became a dead letter without failing itself.
const (
	NotOwned     Reason = "not_owned"
	WasSuspended Reason = "suspended"
	Overflow     Reason = "overflow"
	Dropped      Reason = "dropped"
	Unrenderable Reason = "unrenderable"
	Skipped      Reason = "skipped"
	// WebhookRemoved is why an event that waited was never delivered, or cannot be replayed.
	WebhookRemoved Reason = "webhook_removed"
)

// Why else a replay passes over an event.
const (
	AlreadyWaiting Reason = "already_waiting"
	OtherReplay    Reason = "other_replay"
)

// StatusReason is the reason for an answer with this status.
func StatusReason(status int) Reason { return Reason("http_" + strconv.Itoa(status)) }

// ReasonOf returns the reason and the detail, which holds no secret, of an egress error.
func ReasonOf(err error) (Reason, string) {
	if refusal, ok := errors.AsType[*egress.Error](err); ok {
		return Reason(refusal.Reason), refusal.Detail
	}
	return Network, ""
}
