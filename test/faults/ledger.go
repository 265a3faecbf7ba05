package faults

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// maxMergedBytes is the most that merging may put in one push. The agent's own events are far smaller.
const maxMergedBytes = 64 << 10

// ledger is all that clients were shown and all that receivers got. A webhook's path names its
// task or inbox. This file has the receivers' side.
type ledger struct {
	mu      sync.Mutex
	queues  map[string]*queue
	tasks   map[string]*taskAccount
	inboxes map[string]*inboxAccount
	// places has where each event id first came.
	places map[string]place
	// acceptances counts how often a receiver took each event.
	acceptances Tally
	// latest is when a push last came.
	latest time.Time
	report Report
}

type place struct {
	webhook  string
	sequence int
}

// queue holds a webhook's pushes, each once, by sequence number.
type queue []push

type push struct {
	id, body string
	accepted bool
}

func newLedger() *ledger {
	return &ledger{
		queues: map[string]*queue{}, tasks: map[string]*taskAccount{}, inboxes: map[string]*inboxAccount{}, places: map[string]place{}, acceptances: Tally{},
		report: Report{LateOpenings: Tally{}, Faults: Tally{}, ReceiverFaults: Tally{}, Damage: Tally{}},
	}
}

// entry returns a map's value for a key, which it adds if need be.
func entry[T any](in map[string]*T, key string) *T {
	if in[key] == nil {
		in[key] = new(T)
	}
	return in[key]
}

// note reads or changes the report.
func (l *ledger) note(change func(*Report)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.report)
}

func (l *ledger) events() (count int) {
	l.note(func(r *Report) { count = r.Events })
	return count
}

func (r *Report) found(findings ...Finding) { r.Findings = append(r.Findings, findings...) }

// arrived notes an attempt, and whether the receiver took the push.
func (l *ledger) arrived(webhook string, sequence int, got push) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = time.Now()
	found := func(breach Breach, format string, values ...any) {
		l.report.found(finding(breach, webhook, "push %d (%s) "+format, append([]any{sequence, got.id}, values...)...))
	}
	if before, known := l.places[got.id]; sequence < 1 || known && before != (place{webhook, sequence}) {
		found(Altered, "came before as %v", before)
		return
	}
	l.places[got.id] = place{webhook, sequence}
	if got.accepted {
		l.acceptances[got.id]++
	}
	q := entry(l.queues, webhook)
	if sequence > len(*q) {
		*q = append(*q, make(queue, sequence-len(*q))...)
	}
	first := &(*q)[sequence-1]
	if first.id != "" {
		if first.id != got.id || first.body != got.body {
			found(Altered, "is %.400s, and was first %s with %.400s", got.body, first.id, first.body)
		}
		if got.accepted && first.accepted {
			l.report.Duplicates++
		}
		first.accepted = first.accepted || got.accepted
		return
	}
	*first = got
	if sequence > 1 && !got.mayFollow((*q)[sequence-2]) {
		found(OutOfOrder, "came before the push ahead of it was accepted, or with an older cursor")
	}
	if len(got.body) > maxMergedBytes {
		found(Oversized, "has %d bytes", len(got.body))
	}
	if got.merged() {
		l.report.Merged++
	}
}

func (p push) mayFollow(ahead push) bool { return ahead.accepted && p.cursor() >= ahead.cursor() }

// cursor is that of an inbox's notification, in either of its forms, and otherwise 0.
func (p push) cursor() int64 {
	return gjson.Get(p.body, "cursor").Int() + gjson.Get(p.body, "statusUpdate.metadata.cursor").Int()
}

// merged reports whether a push holds several events, each of which has one part at most.
func (p push) merged() bool {
	return p.cursor() == 0 && gjson.Get(p.body, "artifactUpdate.artifact.parts.#").Int()+gjson.Get(p.body, "statusUpdate.status.message.parts.#").Int() > 1
}

// accepted returns the bodies that the receiver took, in order.
func (q queue) accepted() (bodies []string) {
	for _, p := range q {
		if p.accepted {
			bodies = append(bodies, p.body)
		}
	}
	return bodies
}

func (q queue) newest() push {
	if len(q) == 0 {
		return push{}
	}
	return q[len(q)-1]
}

// settle waits until every webhook has heard the last of its task or inbox, or until nothing has
// arrived for limit. It returns the webhooks that have not.
func (l *ledger) settle(limit time.Duration) (unfinished []string) {
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		l.mu.Lock()
		unfinished = l.unfinished()
		quiet := min(time.Since(began), time.Since(l.latest))
		l.mu.Unlock()
		if len(unfinished) == 0 || quiet > limit {
			return unfinished
		}
	}
}

func (l *ledger) unfinished() (webhooks []string) {
	for webhook, a := range l.tasks {
		if q := *entry(l.queues, webhook); (len(a.views) > 0 || len(q) > 0) && !q.ended() {
			webhooks = append(webhooks, webhook)
		}
	}
	for webhook, a := range l.inboxes {
		if newest := entry(l.queues, webhook).newest(); !newest.accepted || newest.cursor() < a.cursor {
			webhooks = append(webhooks, webhook)
		}
	}
	slices.Sort(webhooks)
	return webhooks
}

// ended reports whether the receiver took a task's end.
func (q queue) ended() bool {
	newest := q.newest()
	return newest.accepted && isEnd(gjson.Get(newest.body, "*.status.state").Str)
}

// endedTasks returns the webhooks that have taken their task's end.
func (l *ledger) endedTasks() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.tasks)), func(webhook string) bool { return !entry(l.queues, webhook).ended() })
}

// audit compares what clients were shown of the ended tasks with what was pushed. The unfinished
// are only reported as such, because the rest of their pushes may yet come.
func (l *ledger) audit(ended, unfinished []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, webhook := range ended {
		l.tasks[webhook].audit(webhook, l.queues[webhook].accepted(), &l.report)
	}
	for _, webhook := range unfinished {
		q := *l.queues[webhook]
		l.report.found(finding(Unfinished, webhook, "nothing followed push %d in time: %.400s", len(q), q.newest().body))
	}
}

// close returns the report. Pushes that come later do not change it.
func (l *ledger) close() Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	report := l.report
	report.Findings, report.Pushes = slices.Clone(report.Findings), len(l.places)
	for _, q := range l.queues {
		report.Webhooks += min(len(*q), 1)
	}
	return report
}
