package push

import (
	"context"
	"slices"
	"strconv"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
)

const (
	pages = db.Table[[]Event]("queue")

	pageEvents = 32
	pageBytes  = 8 << 10
)

// queue is a webhook's waiting events. Both ends live in the webhook's own record, so a
// short queue costs no other write, and a long one a record for each page between them.
type queue struct {
	// Front is what has been dequeued. Only the webhook's worker reorders or merges it.
	Front     []Event `cbor:"1,keyasint,omitempty"`
	FirstPage uint64  `cbor:"2,keyasint,omitempty"`
	NextPage  uint64  `cbor:"3,keyasint,omitempty"`
	Back      []Event `cbor:"4,keyasint,omitempty"`
	Length    int     `cbor:"5,keyasint,omitempty"`
	Sequence  uint64  `cbor:"6,keyasint,omitempty"`
	// Resent counts the picks of all replays, so that one notices another.
	Resent int `cbor:"7,keyasint,omitempty"`
}

func pageID(webhookID string, page uint64) string {
	return webhookID + ":" + strconv.FormatUint(page, 10)
}

// add queues a new event, or lets it take the place of the last one.
func (q *queue) add(tx *db.Tx, webhookID string, event Event) {
	if event.ID == "" {
		event.ID = NewEventID(tx, webhookID)
	}
	if event.Trace == "" {
		event.Trace = tx.Trace()
	}
	if n := len(q.Back); n > 0 && event.MergeKey != "" {
		if last := &q.Back[n-1]; last.MergeKey == event.MergeKey && last.Legacy == event.Legacy && !last.fixed() {
			event.At, event.Steady, event.Paced = last.At, last.Steady && event.Steady, last.Paced && event.Paced
			*last = event
			return
		}
	}
	event.At = tx.Now().UnixMilli()
	q.append(tx, webhookID, event)
}

func (q *queue) append(tx *db.Tx, webhookID string, event Event) {
	size := 0
	for i := range q.Back {
		size += len(q.Back[i].Body)
	}
	if len(q.Back) >= pageEvents || size >= pageBytes {
		pages.Add(tx, pageID(webhookID, q.NextPage), new(q.Back))
		q.NextPage++
		q.Back = nil
	}
	q.Back = append(q.Back, event)
	q.Length++
}

// dequeue returns the events at the front, after filling it if it is empty.
func (q *queue) dequeue(tx *db.Tx, webhookID string) []Event {
	if len(q.Front) == 0 {
		q.Front = q.nextPage(tx, webhookID)
	}
	return q.Front
}

// nextPage takes out the events that follow the front. The caller puts them there.
func (q *queue) nextPage(tx *db.Tx, webhookID string) (events []Event) {
	if q.FirstPage == q.NextPage {
		events, q.Back = q.Back, nil
		return events
	}
	id := pageID(webhookID, q.FirstPage)
	events = *pages.GetOrZero(tx, id)
	pages.Delete(tx, id)
	q.FirstPage++
	return events
}

// fix gives an event its sequence number, unless it has one. Numbering pushes as they leave, not
// events as they arrive, is what keeps the numbers free of gaps when events merge.
func (q *queue) fix(tx *db.Tx, webhookID string, event *Event) {
	if event.fixed() {
		return
	}
	// The floor lies past every number that may have been used between a backup and its restore.
	q.Sequence = max(q.Sequence, tx.Floor(webhookID)) + 1
	event.Sequence = q.Sequence
	if event.Run != nil && event.Run.Through != 0 {
		event.ID = NewEventID(tx, webhookID) // One id never stands for two bodies, even in a restored store.
	}
}

// unfix takes back the numbers of events that were never sent, so that they can still merge.
func (q *queue) unfix(untried []Event) {
	for _, event := range slices.Backward(untried) {
		i := slices.IndexFunc(q.Front, func(e Event) bool { return e.ID == event.ID })
		if i < 0 || q.Front[i].Sequence != event.Sequence || event.Sequence != q.Sequence {
			return
		}
		q.Front[i].Sequence = 0
		q.Sequence--
	}
}

// pop removes the head if it is the given event. The event may be gone already: the queue has
// overflowed, or this commit is being repeated because its outcome was unknown.
func (q *queue) pop(eventID string) bool {
	if len(q.Front) == 0 || q.Front[0].ID != eventID {
		return false
	}
	q.Front = q.Front[1:]
	q.Length--
	return true
}

// find returns an event that waits at either end of the queue.
func (q *queue) find(eventID string) (event Event, ok bool) {
	for _, end := range [...][]Event{q.Front, q.Back} {
		if i := slices.IndexFunc(end, func(e Event) bool { return e.ID == eventID }); i >= 0 {
			return end[i], true
		}
	}
	return event, false
}

// ids reads the ids of all that wait. It misses a page that moves to the front meanwhile.
func (q *queue) ids(ctx context.Context, database *db.DB, webhookID string) (map[string]bool, error) {
	const pagesInARead = 16
	ids := map[string]bool{}
	note := func(events []Event) {
		for i := range events {
			ids[events[i].ID] = true
		}
	}
	note(q.Front)
	note(q.Back)
	var stored []string
	for page := q.FirstPage; page < q.NextPage; page++ {
		stored = append(stored, pageID(webhookID, page))
	}
	for some := range slices.Chunk(stored, pagesInARead) {
		found, err := pages.ReadAll(ctx, database, db.AgentOf(webhookID), some)
		if err != nil {
			return nil, err
		}
		for _, page := range found {
			note(*page)
		}
	}
	return ids, nil
}

// oldest returns when the head was queued.
func (q *queue) oldest(tx *db.Tx, webhookID string) int64 {
	head := q.Front
	if len(head) == 0 {
		head = q.Back
		if q.FirstPage < q.NextPage {
			head = *pages.GetOrZero(tx, pageID(webhookID, q.FirstPage))
		}
	}
	if len(head) == 0 {
		return 0
	}
	return head[0].At
}

// Holds reports whether an event with this merge key waits at either end of the queue.
func (w *Webhook) Holds(mergeKey string) bool {
	keyed := func(event Event) bool { return event.MergeKey == mergeKey }
	return slices.ContainsFunc(w.Queue.Front, keyed) || slices.ContainsFunc(w.Queue.Back, keyed)
}

// Enqueue queues events for a webhook, as part of tx. It does nothing if the webhook is
// gone or closing.
func (p *Pusher) Enqueue(tx *db.Tx, webhookID string, events ...Event) {
	w := Get(tx, webhookID)
	if w == nil || w.Closing || len(events) == 0 {
		return
	}
	urgent := false
	for _, event := range events {
		w.Queue.add(tx, w.ID, event)
		w.Closing, urgent = w.Closing || event.Final, urgent || !event.Paced
	}
	if excess := w.Queue.Length - p.maxWaiting(tx, w.Queue.Length); excess > 0 {
		p.deadLetter(tx, w, min(excess, len(events)+pageEvents), delivery.Overflow) // A lowered limit is reached over many commits.
	}
	if w.holdsOthers() || urgent && w.Queue.pacing() {
		p.restart(tx, w) // The new events end what the worker is waiting for.
	} else {
		p.start(tx, w)
	}
}
