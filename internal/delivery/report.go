package delivery

import "time"

// Attempt is one request to a webhook. It has no Reason if it was acknowledged.
type Attempt struct {
	// Index counts the webhook's failures from 1.
	Index uint64    `json:"index"`
	At    time.Time `json:"at"`
	// EventID and Number, which counts that event's attempts, are empty for a handshake.
	EventID   string `json:"eventId,omitempty"`
	Number    int    `json:"attempt,omitempty"`
	Reason    Reason `json:"reason"`
	Detail    string `json:"detail,omitempty"`
	Status    int    `json:"status,omitempty"`
	LatencyMS int64  `json:"latencyMs"`
	// Answer is the start of a failed attempt's answer, without secrets. Only the delivery log keeps it.
	Answer string `json:"-"`
	// Took is the latency at full precision. It is not stored.
	Took time.Duration `json:"-"`
}

// Health is how deliveries to a webhook are going.
type Health struct {
	// State is "active", "retrying", "held", "unverified" or "suspended".
	State         string     `json:"state"`
	Waiting       int        `json:"waiting"`
	DeadLetters   int64      `json:"deadLetters"`
	LastSuccess   *time.Time `json:"lastSuccess,omitempty"`
	LastFailure   *time.Time `json:"lastFailure,omitempty"`
	FailureReason Reason     `json:"lastFailureReason,omitempty"`
	NextTry       *time.Time `json:"nextTry,omitempty"`
}

// Backlog is what waits across all webhooks.
type Backlog struct {
	Waiting, DeadLetters int64
	// Troubled counts the webhooks that are failing, unverified, suspended, or held other
	// than on standby. Oldest is when the oldest event that waits for one of them was stored.
	Troubled int64
	Oldest   time.Time
}

// Query selects a page of webhooks or dead letters.
type Query struct {
	// Agent, if set, keeps only that agent's.
	Agent string
	// After is the token that the last page gave.
	After string
	Limit int
}

// Observation is one attempt, for metrics.
type Observation struct {
	Profile string
	// Reason is empty if the event was delivered.
	Reason Reason
	// Took is how long the attempt lasted, and Lag how long ago its event was stored.
	Took, Lag time.Duration
}
