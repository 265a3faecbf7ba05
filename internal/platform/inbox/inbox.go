// Package inbox keeps each agent's changes, numbered from 1 with no gap but after a restore, and the
// one callback that is told of them. A change and its notification are one commit.
//
// An agent learns of changes in four ways. It pulls them ([Inbox]). It holds a stream of
// server-sent events ([Listeners]), which while idle costs no connection to the store and no
// goroutine besides those of its request. It sets a plain callback. Or it starts a watch task,
// which works until it is canceled and whose push config is the callback.
// [Facts] works out from all this how the agent can be reached; [Reachability] stores its inputs.
package inbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/idempotency"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/push"
)

// Limits of one change, in bytes.
const (
	MaxType = 128
	MaxData = 64 << 10
)

const (
	heads   = db.Table[head]("inbox")
	entries = db.Table[entry]("change")
)

// publications hold the cursor that each idempotency key made, for as long as its change is kept.
var publications = idempotency.Keys[uint64]{
	Table: "published", Reused: idempotency.ErrReused,
	ContentOf: func(tx *db.Tx, cursor *uint64) string {
		return db.Digest(entries.GetOrZero(tx, entryID(*cursor)).content())
	},
}

type head struct {
	Cursor uint64 `cbor:"1,keyasint,omitempty"`
	// Removed is the newest change that retention has taken.
	Removed uint64 `cbor:"2,keyasint,omitempty"`
	Slot    slot   `cbor:"3,keyasint,omitzero"`
	Gaps    []gap  `cbor:"4,keyasint,omitempty"`
}

type entry struct {
	Type string `cbor:"1,keyasint"`
	Data []byte `cbor:"2,keyasint,omitempty"`
	At   int64  `cbor:"3,keyasint"`
	// Key is the digest of its idempotency key, which goes when the change does.
	Key string `cbor:"4,keyasint,omitempty"`
}

func (e *entry) content() string { return e.Type + "\n" + string(e.Data) }

// Change is something that an agent should know of.
type Change struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// Options are what an [Inbox] works with.
type Options struct {
	DB       *db.DB
	Jobs     *jobs.Scheduler
	Pusher   *push.Pusher
	Limiter  *limits.Limiter
	Tasks    *a2a.Service
	Registry *registry.Registry
}

// Inbox is the inboxes of all agents.
type Inbox struct {
	Options
	Reach     *Reachability
	Listeners *Listeners
	profile   *push.Profile // of callbacks
}

// New returns the inboxes, and adds watch tasks to the task service.
func New(options Options) *Inbox {
	in := &Inbox{Options: options, Reach: NewReachability(options.DB, options.Registry, options.Pusher), profile: push.WatchProfile()}
	in.Listeners = &Listeners{in: in, node: rand.Text(), byAgent: map[string]int{}, beats: map[chan struct{}]time.Time{}}
	in.profile.Gate = in.Reach.Gate
	in.Tasks.Register(watchKind{in})
	in.Jobs.OnRetired(string(entries), removeRetired)
	in.Jobs.OnRetired(string(openings.Table), review)
	return in
}

// Topic is notified when an agent's inbox has a new change.
func Topic(agentID string) string { return "inbox:" + agentID }

// Publication is a change and its idempotency key, which may be empty.
type Publication struct {
	Change
	IdempotencyKey string
}

// Outcome is a publication's cursor, or why it was not stored.
type Outcome struct {
	Cursor uint64
	Err    error
}

// PublishAll stores changes, in order and in one commit, and returns their cursors. One that is
// refused does not stop the others. With an idempotency key that has been used, a change is not
// stored: it gets the first cursor, or is refused if it differs.
func (in *Inbox) PublishAll(ctx context.Context, agentIDOrAddress string, all []Publication) []Outcome {
	outcomes, stored := make([]Outcome, len(all)), make([]entry, len(all))
	var valid []int
	reads := []string{heads.Name(""), jobs.RetentionRecord}
	var bytes int64
	keys := make([]*idempotency.Key, len(all))
	for i, publication := range all {
		stored[i], outcomes[i].Err = entryOf(publication.Change)
		if outcomes[i].Err != nil {
			continue
		}
		valid, bytes = append(valid, i), bytes+int64(len(stored[i].Data))+db.RecordOverhead
		if publication.IdempotencyKey != "" {
			keys[i] = idempotency.KeyOf(publication.IdempotencyKey, stored[i].content())
		}
		if keys[i] != nil {
			stored[i].Key = keys[i].ID
			reads = append(reads, publications.Name(keys[i].ID))
		}
	}
	err := in.Registry.Update(ctx, agentIDOrAddress, func(tx *db.Tx, agent *registry.Agent) error {
		overQuota := in.Limiter.AdmitBytesIn(tx, limits.Work{AgentID: agent.ID, Limits: agent.Limits, Bytes: bytes})
		for _, i := range valid {
			switch first, err := publications.First(tx, keys[i]); {
			case err != nil:
				outcomes[i] = Outcome{Err: err}
			case first != nil:
				outcomes[i] = Outcome{Cursor: *first}
			case overQuota != nil:
				outcomes[i] = Outcome{Err: overQuota}
			default:
				outcomes[i] = Outcome{Cursor: in.append(tx, stored[i])}
			}
		}
		return nil
	}, reads...)
	if err != nil {
		for _, i := range valid {
			outcomes[i] = Outcome{Err: err}
		}
	}
	return outcomes
}

func entryOf(change Change) (entry, error) {
	stored := entry{Type: strings.TrimSpace(change.Type)}
	switch {
	case stored.Type == "":
		return stored, apierr.Invalid("type", "is required")
	case len(stored.Type) > MaxType:
		return stored, apierr.Invalid("type", "is longer than %d bytes", MaxType)
	case !utf8.ValidString(stored.Type) || strings.ContainsFunc(stored.Type, unicode.IsControl):
		return stored, apierr.Invalid("type", "must be text without control characters")
	case len(change.Data) == 0:
		return stored, nil
	}
	var compact bytes.Buffer
	if json.Compact(&compact, change.Data) != nil || !utf8.Valid(change.Data) {
		return stored, apierr.Invalid("data", "is not valid JSON in UTF-8")
	}
	if compact.Len() > MaxData {
		return stored, apierr.Invalid("data", "is larger than %d bytes", MaxData)
	}
	if data := compact.Bytes(); string(data) != "null" {
		stored.Data = data
	}
	return stored, nil
}

// Append adds a change of the server's own making to the inbox of the transaction's agent.
func (in *Inbox) Append(tx *db.Tx, change Change) {
	in.append(tx, entry{Type: change.Type, Data: change.Data})
}

func (in *Inbox) append(tx *db.Tx, stored entry) uint64 {
	h := heads.GetOrZero(tx, "")
	h.advance(tx)
	heads.Put(tx, "", h)
	id := entryID(h.Cursor)
	stored.At = tx.Now().UnixMilli()
	entries.Add(tx, id, &stored)
	if stored.Key != "" {
		publications.Put(tx, stored.Key, new(h.Cursor))
	}
	jobs.Retire(tx, string(entries), id)
	tx.Notify(Topic(tx.Owner()))
	in.notify(tx, h, false)
	return h.Cursor
}

func entryID(cursor uint64) string { return strconv.FormatUint(cursor, 10) }

func removeRetired(tx *db.Tx, id string) {
	stored := entries.Get(tx, id)
	if stored == nil {
		return
	}
	entries.Delete(tx, id)
	if stored.Key != "" {
		publications.Delete(tx, stored.Key)
	}
	cursor, _ := strconv.ParseUint(id, 10, 64) // entryID wrote it
	h := heads.GetOrZero(tx, "")
	h.Removed = max(h.Removed, cursor)
	heads.Put(tx, "", h)
}
