package a2a

import (
	"bytes"
	"context"
	"sync"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/store"
)

const conversations = store.Table[conversation]("conversation")

type conversation struct {
	Note []byte `cbor:"1,keyasint"`
	// Used is set if it was read in the present retention period.
	Used bool `cbor:"2,keyasint,omitempty"`
}

type notes struct {
	db   *store.DB
	info sdk.TaskInfo
	save func(context.Context, []byte) error

	mu   sync.Mutex
	note []byte
}

func (n *notes) owner() string { return store.AgentOf(string(n.info.TaskID)) }

func (n *notes) Task() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.note
}

func (n *notes) SaveTask(ctx context.Context, note []byte) error {
	note = bytes.Clone(note)
	if err := n.save(ctx, note); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.note = note
	return nil
}

func (n *notes) OfTask(ctx context.Context, id sdk.TaskID) ([]byte, error) {
	if store.AgentOf(string(id)) != n.owner() {
		return nil, nil
	}
	task, err := tasks.Read(ctx, n.db, n.owner(), string(id))
	if !task.visible() {
		return nil, err
	}
	return task.Execution.Note, nil
}

func (n *notes) Conversation(ctx context.Context) (note []byte, err error) {
	id := store.Digest(n.info.ContextID)
	err = n.db.Update(ctx, n.owner(), func(tx *store.Tx) error {
		stored := conversations.GetOrZero(tx, id)
		if note = stored.Note; note != nil && !stored.Used {
			stored.Used = true
			conversations.Put(tx, id, stored)
		}
		return nil
	})
	return note, err
}

func (n *notes) SaveConversation(ctx context.Context, note []byte) error {
	id := store.Digest(n.info.ContextID)
	return n.db.Update(ctx, n.owner(), func(tx *store.Tx) error {
		if conversations.Get(tx, id) == nil {
			conversations.Put(tx, id, &conversation{Note: note})
			tx.Retire(string(conversations), id)
		}
		return nil
	})
}

func removeIdleConversation(tx *store.Tx, id string) {
	if stored := conversations.GetOrZero(tx, id); stored.Used {
		stored.Used = false
		conversations.Put(tx, id, stored)
		tx.Retire(string(conversations), id)
	} else {
		conversations.Delete(tx, id)
	}
}
