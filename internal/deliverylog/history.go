package deliverylog

import (
	"time"

	"github.com/a2apush/a2apush/internal/delivery"
)

// History is what has become of one event.
type History struct {
	State             delivery.EventState
	WebhookID, TaskID string
	Sequence          uint64
	// Reason is why it was given up on.
	Reason       delivery.Reason
	DeadLetterID string
	// Body is nil if it is made from a task that is no longer stored.
	Body []byte
	// Attempts come newest first.
	Attempts []*Entry
	// RecordedSince is set if the event is older than the log, and so may have had earlier attempts.
	RecordedSince time.Time
}
