package limits

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// Name names a limit that the operator can set for one agent. Names are stored.
type Name string

// The limits of an agent.
const (
	StoredBytes       Name = "stored_bytes"
	OpenTasks         Name = "open_tasks"
	RequestsPerSecond Name = "requests_per_second"
	Streams           Name = "streams"
	WaitingEvents     Name = "waiting_events"
)

// Names lists every [Name].
var Names = []Name{StoredBytes, OpenTasks, RequestsPerSecond, Streams, WaitingEvents}

const (
	// FewestWaitingEvents is the lowest override of [WaitingEvents]. A shorter queue is spared looking it up.
	FewestWaitingEvents = 100
	mostBytes           = 1 << 50
)

// Overrides are the limits that the operator has set for one agent, in place of the flags'.
type Overrides map[Name]int64

// Flag returns the flag that sets the limit for all other agents.
func (n Name) Flag() string {
	if n == StoredBytes {
		return "--max-stored-per-agent"
	}
	return "--max-" + strings.ReplaceAll(string(n), "_", "-")
}

// ParseName reads a limit's name or its flag, in any case and with any separators.
func ParseName(text string) (Name, error) {
	bare := strings.NewReplacer("-", "", "_", "", " ", "", "max", "")
	for _, name := range Names {
		if given := bare.Replace(strings.ToLower(text)); given == bare.Replace(string(name)) || given == bare.Replace(name.Flag()) {
			return name, nil
		}
	}
	return "", fmt.Errorf("is not one of the limits %v", Names)
}

// Check refuses a value that the limit cannot have.
func (n Name) Check(value int64) error {
	least, most := int64(1), int64(math.MaxInt32)
	switch n {
	case StoredBytes:
		most = mostBytes
	case WaitingEvents:
		least = FewestWaitingEvents
	}
	if value < least || value > most {
		return fmt.Errorf("must be from %d to %d", least, most)
	}
	return nil
}

// Of returns an agent's limit. For [StoredBytes] it may be zero; see [Config.StoredLimit].
func (c *Config) Of(name Name, own Overrides) int64 {
	if value, ok := own[name]; ok {
		return value
	}
	switch name {
	case OpenTasks:
		return int64(c.OpenTasks)
	case RequestsPerSecond:
		return int64(c.RequestsPerSecond)
	case Streams:
		return int64(c.Streams)
	case WaitingEvents:
		return int64(c.WaitingEvents)
	}
	return c.StoredBytes
}

// StoredLimit returns how much an agent may store while the store has so much free.
func (c *Config) StoredLimit(own Overrides, free int64) int64 {
	return min(cmp.Or(c.Of(StoredBytes, own), free), mostBytes)
}

// Source says where an agent's limit comes from, for a refusal.
func (o Overrides) Source(name Name) string {
	if _, ok := o[name]; ok {
		return "(set for this agent in place of " + name.Flag() + ")"
	}
	return "(" + name.Flag() + ")"
}
