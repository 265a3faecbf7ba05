package delivery

import (
	"net/url"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/egress"
)

// MaxReplayed is how many delivered events one replay takes, since it holds them all in memory.
const MaxReplayed = 100_000

// Selection picks attempts, dead letters or delivered events. The zero value picks all.
type Selection struct {
	// Agent is set whenever Task or Webhook is.
	Agent, Task, Webhook string
	// Host comes from [ParseHost].
	Host string
	// DeadLetter, if set, picks that one alone.
	DeadLetter string
	// Since is included and Until is not. The zero time is no bound.
	Since, Until time.Time
	// TaskWebhooks are the webhooks that Task has now.
	TaskWebhooks []string
}

// ParseHost reads a host with or without a port, or the URL that holds one. No text is no host.
func ParseHost(text string) (host string, ok bool) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", true
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return "", false
	}
	host, err = egress.NormalizeHost(parsed.Hostname())
	return host + ":" + parsed.Port(), err == nil
}

// HostOf returns the host and port of a webhook's URL.
func HostOf(webhookURL string) string {
	_, place, _ := strings.Cut(PlaceOf(webhookURL), "://")
	hostPort, _, _ := strings.Cut(place, "/")
	return hostPort
}

// AtHost reports whether a result of [HostOf] is at a host from [ParseHost].
func AtHost(hostPort, host string) bool {
	return hostPort == host || hostPort[:strings.LastIndexByte(hostPort, ':')+1] == host
}

// Bulk is an action on many events.
type Bulk struct {
	Selection
	// Delivered makes a replay take delivered events as well as dead letters.
	Delivered bool
	DryRun    bool
	// Progress, if set, is told how many of the selected events have been dealt with.
	Progress func(done, total int)
}

// Tally is what a [Bulk] did, or would do.
type Tally struct {
	Done int
	// Skipped counts the events that were passed over, by the reason.
	Skipped map[Reason]int
}

// EventState is how far an event has come.
type EventState string

// The states of an event.
const (
	EventWaiting   EventState = "waiting"
	EventDelivered EventState = "delivered"
	EventDead      EventState = "dead"
	// EventDiscarded was a dead letter, or waited for a webhook that has been removed.
	EventDiscarded EventState = "discarded"
	// EventNotRecorded is from before the log began, so it may well have been delivered.
	EventNotRecorded EventState = "not_recorded"
)
