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
	firstStep, longestStep = 2, 256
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

// source is a range of an index that is being read from its newest block.
type source struct {
	store.Range
	index string
	// bound is the latest end that a block can have which the source has yet to name.
	bound int64
}

// unread is a block that may have entries from before bound.
type unread struct {
	address
	bound int64
}

// reader merges blocks into a page. It reads them from the one with the latest bound, and stops once no
// block that is left can hold an entry of the page.
type reader struct {
	*Log
	Query
	since, until int64
	sources      []*source
	named        []unread
	// done has the blocks that have been read, since many pointers may name one.
	done  map[address]bool
	found []*Entry
	// Directories are counted apart, or reading every partition's would make the first step of blocks a long one.
	blockStep, directoryStep int
}

// List returns up to q.Limit attempts, newest first. Its cost depends on how busy the server was
// at the time of the page, and not on the size of the log.
func (l *Log) List(ctx context.Context, q Query) ([]*Entry, error) {
	r := l.newReader(q)
	switch {
	case r.since >= r.until:
	case q.Trails != nil:
		for webhookID, trail := range q.Trails {
			r.addIndex(q.Agent, webhookIndex(webhookID))
			for _, id := range trail.Blocks {
				if slices.Contains(r.Kinds, id.kind()) && id.overlaps(r.since, r.until) {
					r.add(q.Agent, id, id.end())
				}
			}
		}
	case q.Agent != "":
		r.addIndex(q.Agent, ownerIndex)
	default:
		for partition := range store.Partitions {
			r.addIndex(store.SharedOwner(partition), sharedIndex)
		}
	}
	return r.page(ctx)
}

func (r *reader) page(ctx context.Context) ([]*Entry, error) {
	for {
		var unnamed, next int64
		for _, s := range r.sources {
			unnamed = max(unnamed, s.bound)
		}
		slices.SortFunc(r.named, func(a, b unread) int { return cmp.Compare(b.bound, a.bound) })
		if len(r.named) > 0 {
			next = r.named[0].bound
		}
		var err error
		switch {
		case max(unnamed, next) <= r.since:
			return r.found, nil
		case unnamed > next:
			err = r.name(ctx, max(next, r.since))
		default:
			err = r.read(ctx, r.step())
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *Log) newReader(q Query) *reader {
	r := &reader{
		Log: l, Query: q, since: max(q.Since.UnixMilli(), l.KeptSince().UnixMilli(), 0), until: never,
		done: map[address]bool{}, blockStep: firstStep, directoryStep: firstStep,
	}
	if !q.Until.IsZero() {
		r.until = min(r.until, q.Until.UnixMilli())
	}
	if q.After != nil {
		r.until = min(r.until, q.After.At+1)
	}
	if len(q.Kinds) == 0 {
		r.Kinds = []Kind{Delivered, Failed}
	}
	return r
}

func (r *reader) add(owner string, id blockID, bound int64) {
	r.named = append(r.named, unread{address{id, owner}, bound})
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
			r.add(cmp.Or(name[len(s.index)+nameLength:], s.Owner), id, id.end())
			s.To, s.bound = name, id.end()
		}
		if len(names) < s.Limit {
			s.bound = 0
		}
		s.Limit = min(2*s.Limit, longestStep)
	}
	return err
}

// step takes the next few blocks to read off those that are named.
func (r *reader) step() (blocks []block) {
	blocksLeft, directoriesLeft := r.blockStep, r.directoryStep
	for ; len(r.named) > 0 && r.named[0].bound > r.since; r.named = r.named[1:] {
		b := r.named[0].address
		step, left := &r.blockStep, &blocksLeft
		if b.isDirectory() {
			step, left = &r.directoryStep, &directoriesLeft
		}
		if *left == 0 {
			*step = min(2**step, longestStep)
			break
		}
		if !r.done[b] {
			blocks, r.done[b] = append(blocks, block{address: b}), true
			*left--
		}
	}
	return blocks
}

// read takes in the entries of blocks, and names what directories point to. Once the page is full,
// only later entries than its last can change it.
func (r *reader) read(ctx context.Context, blocks []block) error {
	blocks, err := r.fetchWhole(ctx, blocks)
	if err != nil {
		return err
	}
	for _, b := range blocks {
		if b.isDirectory() {
			err = b.pointers(func(p pointer, _ []byte) {
				if p.stretch.overlaps(r.since, r.until) {
					r.add(p.agent, p.block, p.stretch.end())
				}
			})
		} else {
			err = b.entries(r.since, r.until, func(e *Entry, _ marks) {
				if r.keeps(e) {
					r.found = append(r.found, e)
				}
			})
		}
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

// fetch fills in the data of blocks.
func (l *Log) fetch(ctx context.Context, blocks []block) ([]block, error) {
	keys := make([]store.Key, len(blocks))
	for i := range blocks {
		keys[i] = blocks[i].key()
	}
	records, err := l.db.Get(ctx, keys...)
	for i, record := range records {
		blocks[i] = parseBlock(blocks[i].id, blocks[i].owner, record.Value)
	}
	return blocks, err
}

// Event returns what has happened to an event, newest first. trail is that of [WebhookOf] the event.
func (l *Log) Event(ctx context.Context, eventID string, trail Trail) ([]*Entry, error) {
	q := Query{Agent: db.AgentOf(eventID), EventID: eventID, Limit: maxListed}
	r, indexes := l.newReader(q), []string{grain(0).index(eventID)}
	if made, ok := db.MadeAt(eventID); ok && WebhookOf(eventID) != "" {
		q.Trails, q.Kinds = map[string]Trail{WebhookOf(eventID): trail}, []Kind{Delivered}
		q.Since, q.Until = made.Add(-promptMillis*time.Millisecond), made.Add(promptMillis*time.Millisecond)
		var err error
		if r.found, err = l.List(ctx, q); err != nil {
			return nil, err
		}
		for g := grain(1); g <= coarsest; g++ {
			indexes = append(indexes, g.index(eventID))
		}
	}
	ranges := make([]store.Range, len(indexes))
	for i, index := range indexes {
		ranges[i] = store.Range{Owner: q.Agent, From: index, To: index + "~", Limit: maxListed, Reverse: true}
	}
	lists, err := l.db.Scan(ctx, ranges...)
	if err != nil {
		return nil, err
	}
	for i, names := range lists {
		for _, name := range names {
			id := blockAt(name[len(indexes[i]):])
			r.add(q.Agent, id, id.end())
		}
	}
	return r.page(ctx)
}

// Removed returns the webhooks that made attempts for a task and have since been removed.
func (l *Log) Removed(ctx context.Context, taskID string) ([]string, error) {
	return l.db.List(ctx, db.AgentOf(taskID), db.Page{Prefix: removedIndex(taskID), Limit: maxListed, Reverse: true})
}

// KeptSince returns the time before which retention has removed everything.
func (l *Log) KeptSince() time.Time { return l.db.Now().Add(-l.db.Options().Retention) }
