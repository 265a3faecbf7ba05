package deliverylog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

const (
	// never is later than any entry, and still within a block's id.
	never = 1 << (endBits + tickShift - 1)

	// Reading starts in small steps, which double up to longestStep.
	firstStep, longestStep = 4, 256
	maxListed              = 1000
)

// Query selects attempts. The zero value, with a limit, selects all agents'.
type Query struct {
	Agent string
	// Trails, if not nil, keeps only the attempts of these webhooks of Agent. One that has been
	// removed has the zero trail.
	Trails map[string]Trail
	// TaskID and EventID narrow Trails further.
	TaskID, EventID string
	// Kinds is Delivered, Failed or, if empty, both.
	Kinds []Kind
	// Since is included and Until is not. The zero time is no bound.
	Since, Until time.Time
	// After is the last entry of the page before.
	After *Entry
	Limit int
}

func (q *Query) keeps(e *Entry) bool {
	_, listed := q.Trails[e.WebhookID]
	return (listed || q.Trails == nil) && (q.TaskID == "" || e.TaskID == q.TaskID) &&
		(q.EventID == "" || e.EventID == q.EventID) && (q.After == nil || compare(e, q.After) < 0)
}

// between returns the part of an index with the blocks that overlap the times from since to before until.
func between(owner, index string, kind Kind, s span, since, until int64) store.Range {
	return store.Range{
		Owner: owner,
		From:  index + firstBlock(kind, s, s.endAfter(since)).String(),
		To:    index + firstBlock(kind, s, s.endAfter(until-1)+s.millis()).String(),
	}
}

// source is a range of an index that is being read from its newest block.
type source struct {
	store.Range
	index string
	// bound is the latest end that a block can have which the source has yet to name.
	bound int64
}

// reader merges blocks into a page. It reads them from the one that ends last, and stops once no
// block that is left can hold an entry of the page.
type reader struct {
	*Log
	Query
	since, until int64
	sources      []*source
	named        []block // They have no data yet.
	found        []*Entry
}

// List returns up to q.Limit attempts, newest first. Its cost depends on how busy the server was
// at the time of the page, and not on the size of the log.
func (l *Log) List(ctx context.Context, q Query) ([]*Entry, error) {
	r := l.newReader(q)
	for step := firstStep; ; {
		var unnamed, unread int64
		for _, s := range r.sources {
			unnamed = max(unnamed, s.bound)
		}
		slices.SortFunc(r.named, func(a, b block) int { return cmp.Compare(b.id.end(), a.id.end()) })
		if len(r.named) > 0 {
			unread = r.named[0].id.end()
		}
		var err error
		switch {
		case max(unnamed, unread) <= r.since:
			return r.found, nil
		case unnamed > unread:
			err = r.name(ctx, max(unread, r.since))
		default:
			err, step = r.read(ctx, step), min(2*step, longestStep)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *Log) newReader(q Query) *reader {
	r := &reader{Log: l, Query: q, since: max(q.Since.UnixMilli(), l.KeptSince().UnixMilli(), 0), until: never}
	if !q.Until.IsZero() {
		r.until = min(r.until, q.Until.UnixMilli())
	}
	if q.After != nil {
		r.until = min(r.until, q.After.At+1)
	}
	if len(q.Kinds) == 0 {
		r.Kinds = []Kind{Delivered, Failed}
	}
	switch {
	case r.since >= r.until:
	case q.Trails != nil:
		for webhookID, trail := range q.Trails {
			r.addIndex(q.Agent, webhookIndex(webhookID))
			for _, id := range trail.Blocks {
				if slices.Contains(r.Kinds, id.kind()) {
					r.named = append(r.named, block{id: id, agent: q.Agent})
				}
			}
		}
	case q.Agent != "":
		r.addIndex(q.Agent, agentIndex)
	default:
		for partition := range store.Partitions {
			r.addIndex(store.SharedOwner(partition), sharedIndex)
		}
	}
	return r
}

func (r *reader) addIndex(owner, index string) {
	for _, kind := range r.Kinds {
		for s := range spans {
			blocks := between(owner, index, kind, s, r.since, r.until)
			blocks.Limit, blocks.Reverse = firstStep, true
			r.sources = append(r.sources, &source{blocks, index, never})
		}
	}
}

// name reads on in the sources that may have blocks which end after a time.
func (r *reader) name(ctx context.Context, after int64) error {
	var asked []*source
	var ranges []store.Range
	for _, s := range r.sources {
		if s.bound > after {
			asked, ranges = append(asked, s), append(ranges, s.Range)
		}
	}
	lists, err := r.db.Scan(ctx, ranges...)
	for i, names := range lists {
		s := asked[i]
		for _, name := range names {
			id := blockAt(name[len(s.index):])
			r.named = append(r.named, block{id: id, agent: cmp.Or(name[len(s.index)+nameLength:], s.Owner)})
			s.To, s.bound = name, id.end()
		}
		if len(names) < s.Limit {
			s.bound = 0
		}
		s.Limit = min(2*s.Limit, longestStep)
	}
	return err
}

// read takes in the entries of the first few named blocks. Once the page is full, only later
// entries than its last can change it.
func (r *reader) read(ctx context.Context, count int) error {
	blocks := r.named[:min(count, len(r.named))]
	r.named = r.named[len(blocks):]
	keys := make([]store.Key, len(blocks))
	for i, b := range blocks {
		keys[i] = store.Key{Owner: b.agent, Name: b.id.record()}
	}
	records, err := r.db.Get(ctx, keys...)
	if err != nil {
		return err
	}
	for i, b := range blocks {
		b.data = records[i].Value
		err := b.entries(r.since, r.until, func(e *Entry) {
			if r.keeps(e) {
				r.found = append(r.found, e)
			}
		})
		if err != nil {
			return err
		}
	}
	slices.SortFunc(r.found, func(a, b *Entry) int { return compare(b, a) })
	r.found = slices.CompactFunc(r.found, func(a, b *Entry) bool { return compare(a, b) == 0 })
	if len(r.found) >= r.Limit {
		r.found, r.since = r.found[:r.Limit], r.found[r.Limit-1].At
	}
	return nil
}

// Event returns what has happened to an event, newest first. trail is that of [WebhookOf] the event.
func (l *Log) Event(ctx context.Context, eventID string, trail Trail) ([]*Entry, error) {
	q := Query{Agent: db.AgentOf(eventID), EventID: eventID, Limit: maxListed}
	var prompt []*Entry
	if made, ok := db.MadeAt(eventID); ok && WebhookOf(eventID) != "" {
		around := q
		around.Trails, around.Kinds = map[string]Trail{WebhookOf(eventID): trail}, []Kind{Delivered}
		around.Since, around.Until = made.Add(-promptMillis*time.Millisecond), made.Add(promptMillis*time.Millisecond)
		var err error
		if prompt, err = l.List(ctx, around); err != nil {
			return nil, err
		}
	}
	names, err := l.db.List(ctx, q.Agent, db.Page{Prefix: eventIndex(eventID), Limit: maxListed, Reverse: true})
	if err != nil {
		return nil, err
	}
	r := reader{Log: l, Query: q, since: l.KeptSince().UnixMilli(), until: never, found: prompt}
	for _, name := range names {
		r.named = append(r.named, block{id: blockAt(name), agent: q.Agent})
	}
	err = r.read(ctx, len(names))
	return r.found, err
}

// Removed returns the webhooks that made attempts for a task and have since been removed.
func (l *Log) Removed(ctx context.Context, taskID string) ([]string, error) {
	return l.db.List(ctx, db.AgentOf(taskID), db.Page{Prefix: removedIndex(taskID), Limit: maxListed, Reverse: true})
}

// KeptSince returns the time before which retention has removed everything.
func (l *Log) KeptSince() time.Time { return l.db.Now().Add(-l.db.Options().Retention) }
