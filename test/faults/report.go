package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Breach is a way to break the guarantee.
type Breach string

// The breaches.
const (
	// Lost is something that a client was shown and that no push held, or that the store no longer has.
	Lost Breach = "lost"
	// OutOfOrder is a push that first came before the one ahead of it was accepted. A gap in
	// the sequence is one too.
	OutOfOrder Breach = "out of order"
	// Altered is a push whose id, sequence number and bytes did not stay together.
	Altered Breach = "altered"
	// Oversized is a push that merging made larger than it may.
	Oversized Breach = "oversized"
	// Disagreed is a node whose last word on a task is not what the task's pushes add up to.
	Disagreed Breach = "disagreed"
	// Unfinished is a webhook that never heard of its task's end, or of its inbox's last change.
	Unfinished Breach = "unfinished"
	// Unlogged is a push that a receiver accepted, and that the delivery log does not have as delivered.
	Unlogged Breach = "unlogged"
	// Mislogged is a delivery in the log that no receiver accepted.
	Mislogged Breach = "mislogged"
	// Crashed is a node that ended unasked, or would not start and had no good cause.
	Crashed Breach = "crashed"
)

// Finding is one breach.
type Finding struct {
	Breach Breach
	Detail string
}

// Error lets a fault return a finding after which the run cannot go on.
func (f Finding) Error() string { return string(f.Breach) + ": " + f.Detail }

func finding(breach Breach, subject, format string, values ...any) Finding {
	return Finding{breach, subject + ": " + fmt.Sprintf(format, values...)}
}

// Tally counts things by name.
type Tally map[string]int

// Total is the sum of the counts.
func (t Tally) Total() (sum int) {
	for _, count := range t {
		sum += count
	}
	return sum
}

func (t Tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(name, " ", t[name]))
	}
	if len(parts) == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%s)", t.Total(), strings.Join(parts, ", "))
}

// Report is what a run found.
type Report struct {
	// Events of hosted tasks and Changes to inboxes were acknowledged to their senders.
	Events, Changes int
	// Snapshots were shown by GetTask and SubscribeToTask, and Refused requests failed or broke off.
	Snapshots, Refused int
	// Webhooks got Pushes, of which Merged held several events, and accepted Duplicates once more.
	Webhooks, Pushes, Merged, Duplicates int
	// Logged counts the deliveries in the log.
	Logged int
	// LateOpenings counts, by state, the senders' streams that opened after their task's first event.
	LateOpenings Tally
	// Faults are those of nodes, networks, clocks and stores.
	Faults, ReceiverFaults Tally
	// Damage counts how nodes met a damaged file.
	Damage Tally
	// Findings are the breaches of the guarantee.
	Findings []Finding
	Took     time.Duration
}

// Breaches counts the findings by their kind.
func (r Report) Breaches() Tally {
	breaches := Tally{}
	for _, f := range r.Findings {
		breaches[string(f.Breach)]++
	}
	return breaches
}

func (r Report) String() string {
	return fmt.Sprintf(`took %v; findings %v
acknowledged: %d events, %d changes, %d snapshots; %d requests failed; streams that opened late %v
pushes: %d to %d webhooks, %d merged, %d duplicates; %d deliveries logged
faults %v
receiver faults %v; damaged files %v`,
		r.Took.Round(time.Second), r.Breaches(), r.Events, r.Changes, r.Snapshots, r.Refused, r.LateOpenings,
		r.Pushes, r.Webhooks, r.Merged, r.Duplicates, r.Logged, r.Faults, r.ReceiverFaults, r.Damage)
}
