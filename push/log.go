package push

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/store"
)

// logStart holds when a build with a delivery log first ran on the store, in Unix milliseconds.
const logStart = db.Table[int64]("log-start")

// entries returns a batch's attempts as the log keeps them.
func (o *outcome) entries() []deliverylog.Entry {
	const twoBytes = 1 << 14 // As a varint.
	entries := make([]deliverylog.Entry, len(o.attempts))
	for i, attempt := range o.attempts {
		e, event := &entries[i], &o.batch.events[i]
		*e = deliverylog.Entry{
			At: attempt.At.UnixMilli(), EventID: event.ID, WebhookID: o.batch.webhook.ID, TaskID: o.batch.webhook.TaskID,
			Sequence: event.Sequence, Content: event.content(), Batch: uint16(o.batch.planned.UnixNano() % twoBytes),
			Attempt: attempt.Number, Status: attempt.Status, LatencyMS: attempt.LatencyMS,
		}
		if attempt.Reason != "" {
			e.Kind, e.Reason, e.Detail, e.Answer = deliverylog.Failed, attempt.Reason, attempt.Detail, attempt.Answer
		}
	}
	return entries
}

func (e *Event) content() deliverylog.Content {
	content := deliverylog.Content{Body: e.Body, Template: e.Template, Ref: e.Ref, Legacy: e.Legacy, Trace: e.Trace}
	if e.Run != nil && e.Run.Through != 0 {
		content.Through, content.Lane = e.Run.Through, e.Run.Lane
	}
	return content
}

// eventOf returns the event that an entry is about, ready to be sent again.
func eventOf(e *deliverylog.Entry) Event {
	event := Event{ID: e.EventID, Body: e.Body, Template: e.Template, Ref: e.Ref, Legacy: e.Legacy, Sequence: e.Sequence, Steady: true, Trace: e.Trace}
	if e.Through != 0 {
		event.Run = &delivery.Run{Through: e.Through, Lane: e.Lane}
	}
	return event
}

// logLetter notes that a dead letter was made or discarded, so that its event's id leads to it.
func (p *Pusher) logLetter(tx *db.Tx, kind deliverylog.Kind, letter *DeadLetter) {
	p.log.Add(tx, nil, deliverylog.Entry{
		Kind: kind, At: tx.Now().UnixMilli(), EventID: letter.Event.ID, WebhookID: letter.WebhookID, TaskID: letter.TaskID,
		Sequence: letter.Event.Sequence, Content: letter.Event.content(), Batch: uint16(time.Now().UnixNano()),
		Reason: letter.Reason, Detail: letter.ID,
	})
}

// logUnsettled logs the attempts of a batch that could not be settled, because its webhook was
// removed or another node took it over. The receiver has seen them all the same.
func (p *Pusher) logUnsettled(ctx context.Context, done *outcome) {
	if len(done.attempts) == 0 {
		return
	}
	w := &done.batch.webhook
	err := p.db.Update(context.WithoutCancel(ctx), w.AgentID(), func(tx *db.Tx) error {
		if p.options.Deleted == nil || !p.options.Deleted(tx) {
			tx.AllowWhenFull()
			var trail deliverylog.Trail
			p.log.Add(tx, &trail, done.entries()...)
			trail.Leave(tx, w.ID, w.TaskID)
		}
		return nil
	})
	if err != nil {
		p.db.Logger().Warn("attempts are missing from the delivery log", "webhook", w.ID, "attempts", len(done.attempts), "error", err)
	}
}

// Upgrade notes when the delivery log began, and puts the dead letters of format 1 in order. Call
// it while the node starts.
func (p *Pusher) Upgrade(ctx context.Context) error {
	return p.db.Migrate(ctx, "delivery-log", func(ctx context.Context) error {
		if err := p.reindexDeadLetters(ctx); err != nil {
			return err
		}
		return p.db.Update(ctx, store.System, func(tx *db.Tx) error {
			tx.AllowWhenFull()
			if logStart.Get(tx, "") == nil {
				logStart.Put(tx, "", new(tx.Now().UnixMilli()))
			}
			return nil
		})
	})
}

// recordedSince returns the time from which the log has every attempt.
func (p *Pusher) recordedSince(ctx context.Context) (time.Time, error) {
	since := p.log.KeptSince().UnixMilli()
	start, err := logStart.Read(ctx, p.db, store.System, "")
	if start != nil {
		since = max(since, *start)
	}
	return db.TimeOf(since), err
}

// Deliveries returns the attempts that both a selection and a query ask for, newest first, and
// the time before which none are recorded. It pays no heed to the selection's host.
func (p *Pusher) Deliveries(ctx context.Context, selection delivery.Selection, query deliverylog.Query) ([]*deliverylog.Entry, time.Time, error) {
	query, err := p.narrow(ctx, query, selection)
	if err != nil {
		return nil, time.Time{}, err
	}
	since, err := p.recordedSince(ctx)
	if err != nil {
		return nil, since, err
	}
	entries, err := p.log.List(ctx, query)
	return entries, since, err
}

func (p *Pusher) narrow(ctx context.Context, query deliverylog.Query, s delivery.Selection) (deliverylog.Query, error) {
	query.Agent, query.TaskID, query.Since, query.Until = s.Agent, s.Task, s.Since, s.Until
	ids := s.TaskWebhooks
	if s.Webhook != "" {
		ids = []string{s.Webhook}
	} else if s.Task == "" {
		return query, nil
	}
	// A trail only ever moves from a webhook to the indexes, so the webhooks are read first.
	present, err := p.Read(ctx, s.Agent, ids...)
	if err != nil {
		return query, err
	}
	if s.Webhook == "" {
		if ids, err = p.log.Removed(ctx, s.Task); err != nil {
			return query, err
		}
	}
	query.Trails = map[string]deliverylog.Trail{}
	for _, id := range ids {
		query.Trails[id] = deliverylog.Trail{}
	}
	for _, w := range present {
		query.Trails[w.ID] = w.Trail
	}
	return query, nil
}

// trails implements [deliverylog.Webhooks].
type trails struct{ db *db.DB }

func (t trails) ReadTrails(ctx context.Context, ids []string) (map[string]deliverylog.Trail, error) {
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = store.Key{Owner: db.AgentOf(id), Name: webhooks.Name(id)}
	}
	present, err := webhooks.ReadKeys(ctx, t.db, keys)
	found := map[string]deliverylog.Trail{}
	for _, w := range present {
		found[w.ID] = w.Trail
	}
	return found, err
}

func (trails) ChangeTrail(tx *db.Tx, id string, change func(*deliverylog.Trail)) {
	if w := Get(tx, id); w != nil {
		change(&w.Trail)
		webhooks.Put(tx, id, w)
	}
}
