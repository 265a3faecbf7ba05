package relay

import (
	"maps"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// outgoing builds the call that carries the caller's message, and the note to store before
// making it. Every id in it is the upstream's own or made here.
func (r *run) outgoing(known *discovered) (call, note, error) {
	var caller string
	if r.task.User != nil {
		caller = r.task.User.Name
	}
	next := note{
		Task: r.note.Task, Context: r.note.Context, References: maps.Clone(r.note.References),
		Message: upstreamMessageID(caller, r.task.Message.ID), Unconfirmed: true,
	}
	if next.Task == "" {
		conversation, err := r.notes.Conversation(r.ctx)
		if err != nil {
			return call{}, next, err
		}
		next.Context = string(conversation)
	}
	message := *r.task.Message
	message.ID, message.TaskID, message.ContextID = next.Message, next.Task, next.Context
	var err error
	if message.ReferenceTasks, err = r.references(&next); err != nil {
		return call{}, next, err
	}

	request := &sdk.SendMessageRequest{Tenant: known.endpoint.tenant, Message: &message, Metadata: r.task.Metadata}
	request.Config = &sdk.SendMessageConfig{AcceptedOutputModes: r.notes.Config().AcceptedOutputModes}
	c := call{to: known.endpoint, method: streamMethod, extensions: r.extensions(known.card)}
	if !known.card.Capabilities.Streaming {
		c.method, request.Config.ReturnImmediately = sendMethod, true
	}
	c.params, err = known.endpoint.dialect.AppendSendRequest(nil, request)
	return c, next, err
}

// references returns the upstream's ids of the caller's own tasks among those that the message
// refers to, and adds them to the note.
func (r *run) references(next *note) ([]sdk.TaskID, error) {
	var ids []sdk.TaskID
	for _, related := range r.task.RelatedTasks {
		theirs, _, err := r.storedNote(r.ctx, related.ID)
		if err != nil {
			return nil, err
		}
		if theirs.Task == "" {
			continue
		}
		if next.References == nil {
			next.References = map[sdk.TaskID]sdk.TaskID{}
		}
		next.References[theirs.Task] = related.ID
		ids = append(ids, theirs.Task)
	}
	return ids, nil
}

// extensions are those that the caller asks for and the upstream declares.
func (r *run) extensions(card *card) []string {
	var asked []string
	for _, name := range extensionsHeader {
		values, _ := r.task.ServiceParams.Get(name)
		for _, value := range values {
			for uri := range strings.SplitSeq(value, ",") {
				asked = append(asked, strings.TrimSpace(uri))
			}
		}
	}
	var both []string
	for _, declared := range card.Capabilities.Extensions {
		if declared.URI != "" && slices.Contains(asked, declared.URI) {
			both = append(both, declared.URI)
		}
	}
	return both
}
