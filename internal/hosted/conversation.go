package hosted

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
)

const (
	conversations = db.Table[conversation]("conversation")

	// openingTerm is how long other tasks wait for the one that opens a conversation.
	openingTerm = 30 * time.Second
)

type conversation struct {
	Note []byte `cbor:"1,keyasint"`
	// Used is set if it was read in the present retention period, which keeps it for another.
	Used bool `cbor:"2,keyasint,omitempty"`
	// Opener is the task that is to give the note, by the Unix millisecond Until.
	Opener string `cbor:"3,keyasint,omitempty"`
	Until  int64  `cbor:"4,keyasint,omitempty"`
}

func (n *notes) conversationID() string { return db.Digest(n.info.ContextID) + n.scope }

func (n *notes) conversationTopic() string {
	return "conversation:" + n.agentID() + ":" + n.conversationID()
}

func (n *notes) Conversation(ctx context.Context) ([]byte, error) {
	if n.newContext.Load() {
		return nil, nil
	}
	changed, stop := n.db.Signal(n.conversationTopic())
	defer stop()
	for {
		if note, wait, err := n.joinConversation(ctx); !wait || err != nil {
			return note, err
		}
		select {
		case <-changed:
		case <-time.After(tasklog.PollEvery):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// joinConversation returns the note or, without one, makes this task the opener unless another is.
func (n *notes) joinConversation(ctx context.Context) (note []byte, wait bool, err error) {
	id, self := n.conversationID(), string(n.info.TaskID)
	err = n.db.Update(ctx, n.agentID(), func(tx *db.Tx) error {
		if err := n.guard(tx); err != nil {
			return err
		}
		stored := conversations.GetOrZero(tx, id)
		note, wait = stored.Note, stored.Opener != self && stored.Until > tx.Now().UnixMilli()
		switch {
		case wait:
		case note == nil:
			n.opening.Store(true)
			putConversation(tx, id, &conversation{Opener: self, Until: tx.Now().Add(openingTerm).UnixMilli(), Used: true})
		case !stored.Used:
			stored.Used = true
			conversations.Put(tx, id, stored)
		}
		return nil
	})
	return note, wait, err
}

func (n *notes) SaveConversation(ctx context.Context, note []byte) error {
	return n.db.Update(ctx, n.agentID(), func(tx *db.Tx) error {
		if err := n.guard(tx); err != nil {
			return err
		}
		n.openConversation(tx, note)
		return nil
	})
}

// openConversation stores the context's note, unless it has one.
func (n *notes) openConversation(tx *db.Tx, note []byte) {
	id := n.conversationID()
	if n.newContext.Load() {
		tx.GuessAbsent(conversations.Name(id))
	}
	if stored := conversations.GetOrZero(tx, id); stored.Note == nil {
		if stored.Opener != "" {
			tx.Notify(n.conversationTopic())
		}
		putConversation(tx, id, &conversation{Note: note, Used: stored.Used})
	}
	tx.OnCommit(func() {
		n.newContext.Store(false)
		n.opening.Store(false)
	})
}

// leaveConversation lets another task open the conversation that this one did not.
func (n *notes) leaveConversation(ctx context.Context) {
	if !n.opening.Load() {
		return
	}
	id := n.conversationID()
	_ = n.db.Update(ctx, n.agentID(), func(tx *db.Tx) error { // failing that, the term runs out
		if conversations.GetOrZero(tx, id).Opener == string(n.info.TaskID) {
			conversations.Put(tx, id, &conversation{})
			tx.Notify(n.conversationTopic())
		}
		return nil
	})
}

func putConversation(tx *db.Tx, id string, value *conversation) {
	if conversations.Get(tx, id) == nil {
		jobs.Retire(tx, string(conversations), id)
	}
	conversations.Put(tx, id, value)
}

func removeIdleConversation(tx *db.Tx, id string) {
	if stored := conversations.GetOrZero(tx, id); stored.Used {
		stored.Used = false
		conversations.Put(tx, id, stored)
		jobs.Retire(tx, string(conversations), id)
	} else {
		conversations.Delete(tx, id)
	}
}
