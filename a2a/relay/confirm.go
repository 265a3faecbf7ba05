package relay

import (
	"cmp"
	"context"
	"encoding/json"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// notesAhead is notes that can share the commit of the events that follow them.
type notesAhead interface {
	SaveAhead(ctx context.Context, task, conversation []byte) (stored func() error)
}

// confirmWithEvents is joinConversation and confirm for a new task. Nobody hears of the task before
// its first events are stored, so both can wait for that commit. stored waits for it too.
func (in *invocation) confirmWithEvents(marker note, first sdk.Event) (stored func() error, err error) {
	notes, ok := in.notes.(notesAhead)
	if !ok {
		return func() error { return nil }, cmp.Or(in.joinConversation(marker, first), in.confirm(first))
	}
	confirmed, err := in.confirmed(first)
	if err != nil {
		return nil, err
	}
	in.setNote(confirmed)
	encoded, err := json.Marshal(confirmed)
	if err != nil {
		return nil, err
	}
	return notes.SaveAhead(in.ctx, encoded, in.newConversation(marker, first)), nil
}

// joinConversation ties our contextId to the upstream's, before the caller can use it again.
func (in *invocation) joinConversation(marker note, first sdk.Event) error {
	if conversation := in.newConversation(marker, first); conversation != nil {
		return in.notes.SaveConversation(in.ctx, conversation)
	}
	return nil
}

// newConversation returns the note for a conversation that the upstream has just opened, or nil.
func (in *invocation) newConversation(marker note, first sdk.Event) []byte {
	theirs := first.TaskInfo().ContextID
	if marker.Context != "" || theirs == "" {
		return nil
	}
	return encodeConversation(in.upstream.id, theirs)
}

// confirm replaces the marker with the ids in the upstream's first answer.
func (in *invocation) confirm(first sdk.Event) error {
	confirmed, err := in.confirmed(first)
	if err != nil {
		return err
	}
	return in.save(confirmed)
}

func (in *invocation) confirmed(first sdk.Event) (note, error) {
	confirmed := in.note
	confirmed.Unconfirmed, confirmed.Upstream = false, in.upstream.id
	confirmed.Task = cmp.Or(first.TaskInfo().TaskID, confirmed.Task)
	confirmed.Context = cmp.Or(first.TaskInfo().ContextID, confirmed.Context)
	if in.visit.Began != nil && confirmed.Task != in.note.Task {
		return confirmed, in.visit.Began(in.ctx, confirmed.Task)
	}
	return confirmed, nil
}
