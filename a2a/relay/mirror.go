package relay

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// mirror is our task as far as events have been emitted for it. It turns what the upstream
// says into the events, under our ids, that bring the task up to date.
type mirror struct {
	ids sdk.TaskInfo
	// references maps the upstream's task ids to ours. A caller sees no others.
	references map[sdk.TaskID]sdk.TaskID

	status    sdk.TaskStatus
	metadata  map[string]any
	artifacts map[sdk.ArtifactID]*heldArtifact
	latest    sdk.ArtifactID
	// remembered counts the bytes of the artifacts' parts.
	remembered int64
	// seen holds the ids of the messages that the task has.
	seen map[string]bool
	// lastMessage is the agent's latest message.
	lastMessage *sdk.Message
}

func newMirror(ids sdk.TaskInfo, stored *sdk.Task) *mirror {
	m := &mirror{
		ids: ids, status: sdk.TaskStatus{State: sdk.TaskStateSubmitted},
		references: map[sdk.TaskID]sdk.TaskID{}, metadata: map[string]any{},
		artifacts: map[sdk.ArtifactID]*heldArtifact{}, seen: map[string]bool{},
	}
	if stored == nil {
		return m
	}
	m.status = stored.Status
	maps.Copy(m.metadata, stored.Metadata)
	for _, artifact := range stored.Artifacts {
		m.hold(artifact).inherited = true
	}
	for _, message := range stored.History {
		m.seen[message.ID] = true
	}
	if message := stored.Status.Message; message != nil {
		m.seen[message.ID] = true
	}
	return m
}

// submitted is the task as it begins. first is the upstream's first answer.
func (m *mirror) submitted(message *sdk.Message, first sdk.Event) *sdk.Task {
	task := sdk.NewSubmittedTask(m.ids, message)
	if theirs, ok := first.(*sdk.Task); ok {
		task.Metadata = theirs.Metadata
		maps.Copy(m.metadata, theirs.Metadata)
	}
	return task
}

// message returns an agent's message under our ids.
func (m *mirror) message(theirs *sdk.Message) *sdk.Message {
	if theirs == nil {
		return nil
	}
	ours := *theirs
	ours.TaskID, ours.ContextID, ours.ReferenceTasks = m.ids.TaskID, m.ids.ContextID, nil
	ours.Role = cmp.Or(ours.Role, sdk.MessageRoleAgent)
	ours.ID = m.messageID(theirs)
	if len(ours.Parts) == 0 {
		ours.Parts = sdk.ContentParts{sdk.NewTextPart("")} // A2A requires a part.
	}
	for _, id := range theirs.ReferenceTasks {
		if known, ok := m.references[id]; ok {
			ours.ReferenceTasks = append(ours.ReferenceTasks, known)
		}
	}
	return &ours
}

// messageID derives an id for a message that has none, so that it is known when it is seen again.
func (m *mirror) messageID(theirs *sdk.Message) string {
	if theirs.ID != "" {
		return theirs.ID
	}
	return fingerprint(sdk.TaskStatus{Message: &sdk.Message{ID: string(m.ids.TaskID), Parts: theirs.Parts}})
}

// notice is a working status in the relay's own words. The mirror goes on showing the upstream's.
func (m *mirror) notice(text string) sdk.Event {
	return sdk.NewStatusUpdateEvent(m.ids, sdk.TaskStateWorking, sdk.NewMessageForTask(sdk.MessageRoleAgent, m.ids, sdk.NewTextPart(text)))
}

// state reads the upstream's state. Our task never goes back to submitted, and is never unknown.
func (m *mirror) state(theirs sdk.TaskState) sdk.TaskState {
	if theirs == sdk.TaskStateUnspecified || theirs == sdk.TaskStateSubmitted && m.status.State != theirs {
		return sdk.TaskStateWorking
	}
	return theirs
}

// statusEvent leaves the timestamp to the task service: by two clocks, a later status could look older.
func (m *mirror) statusEvent(status sdk.TaskStatus, metadata map[string]any) sdk.Event {
	if message := status.Message; message != nil && len(message.Parts) == 0 && message.Metadata == nil {
		status.Message = nil
	}
	event := &sdk.TaskStatusUpdateEvent{
		TaskID: m.ids.TaskID, ContextID: m.ids.ContextID, Metadata: metadata,
		Status: sdk.TaskStatus{State: m.state(status.State), Message: m.message(status.Message)},
	}
	m.status = event.Status
	maps.Copy(m.metadata, metadata)
	if message := event.Status.Message; message != nil {
		m.seen[message.ID], m.lastMessage = true, message
	}
	return event
}

// catchUp returns the events that a snapshot of the upstream's task implies: missed
// messages, artifacts and last the status. sent is the upstream's id of the caller's latest message.
func (m *mirror) catchUp(task *sdk.Task, sent string) []sdk.Event {
	var events []sdk.Event
	for _, message := range m.missedMessages(task, sent) {
		events = append(events, m.statusEvent(sdk.TaskStatus{State: sdk.TaskStateWorking, Message: message}, nil))
	}
	changedMetadata := maps.Clone(task.Metadata)
	maps.DeleteFunc(changedMetadata, func(key string, value any) bool {
		held, ok := m.metadata[key]
		return ok && reflect.DeepEqual(held, value)
	})
	artifacts := m.changedArtifacts(task)
	if isEcho(task.Status.Message, sent) {
		task.Status.Message = nil
	}
	status, changed := task.Status, m.statusDiffers(task.Status)
	if !changed {
		status = sdk.TaskStatus{State: m.status.State}
	}
	switch {
	case !changed && len(changedMetadata) == 0:
		return append(events, artifacts...)
	case m.state(status.State) == sdk.TaskStateWorking: // Work begins before it has results.
		return append(append(events, m.statusEvent(status, changedMetadata)), artifacts...)
	default:
		return append(append(events, artifacts...), m.statusEvent(task.Status, changedMetadata))
	}
}

// isEcho reports whether message is the caller's own, which ADK for one shows and the task has.
// The id does not tell, since some agents give their answer the id of what it answers.
func isEcho(message *sdk.Message, sent string) bool {
	return message != nil && sent != "" && message.ID == sent && message.Role != sdk.MessageRoleAgent
}

// missedMessages are the agent's messages in the history, after the last one that is known.
func (m *mirror) missedMessages(task *sdk.Task, sent string) []*sdk.Message {
	var missed []*sdk.Message
	for _, message := range slices.Backward(task.History) {
		id := m.messageID(message)
		if current := task.Status.Message; current != nil && m.messageID(current) == id && (message.Role != sdk.MessageRoleUser || id != sent) {
			continue
		}
		// Agno streams a message in pieces, and then shows it whole under the same id.
		rewritten := task.Status.State.Terminal() && m.lastMessage != nil && m.lastMessage.ID == id && !sameParts(m.lastMessage.Parts, message.Parts)
		if rewritten {
			missed = append(missed, message)
		}
		if isEcho(message, sent) || m.seen[id] {
			break
		}
		if message.Role != sdk.MessageRoleUser && len(message.Parts) > 0 {
			missed = append(missed, message)
		}
	}
	slices.Reverse(missed)
	return missed
}

// statusDiffers leaves timestamps and message ids aside, which some agents make anew for every answer.
func (m *mirror) statusDiffers(status sdk.TaskStatus) bool {
	if m.state(status.State) != m.status.State {
		return true
	}
	theirs, ours := status.Message, m.status.Message
	switch {
	case theirs == nil || len(theirs.Parts) == 0:
		return false
	case ours != nil && sameParts(ours.Parts, theirs.Parts):
		m.seen[m.messageID(theirs)] = true
		return false
	case ours != nil && ours.ID == theirs.ID:
		return true
	}
	return !m.seen[m.messageID(theirs)] // An earlier message means that the upstream's store is behind its stream.
}
