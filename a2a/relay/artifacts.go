package relay

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/wire"
)

// heldArtifact is an artifact as far as it has been emitted. With no parts, it has only been
// described by the upstream, and nothing has been emitted.
type heldArtifact struct {
	sdk.Artifact
	// streamed is set if its parts came in the upstream's own events, not from a snapshot.
	streamed bool
	// inherited is set until this invocation has written the artifact. An earlier one may have
	// appended to it since it was read, so only replacing it is safe.
	inherited bool
}

func (m *mirror) hold(artifact *sdk.Artifact) *heldArtifact {
	held := &heldArtifact{Artifact: *artifact}
	held.Parts = slices.Clip(m.remember(held.Parts)) // Emitted events are shared, so appending must copy.
	m.artifacts[artifact.ID], m.latest = held, artifact.ID
	return held
}

// remember returns what the mirror keeps of parts: past its first megabyte, only their digests.
func (m *mirror) remember(parts sdk.ContentParts) sdk.ContentParts {
	m.remembered += wire.Size(&sdk.Message{Parts: parts})
	if m.remembered <= 1<<20 {
		return parts
	}
	return wire.Digests(parts)
}

// identify gives an update our task's ids and, if it has none, an artifact's id.
func (m *mirror) identify(update *sdk.TaskArtifactUpdateEvent) {
	update.TaskID, update.ContextID = m.ids.TaskID, m.ids.ContextID
	artifact := update.Artifact
	if artifact.ID == "" && (update.Append || len(artifact.Parts) == 0 && update.LastChunk) {
		artifact.ID = m.latest
	}
	if artifact.ID == "" {
		artifact.ID = positionalID(len(m.artifacts))
	}
}

// artifactEvent takes an update that has parts.
func (m *mirror) artifactEvent(update sdk.TaskArtifactUpdateEvent) sdk.Event {
	m.identify(&update)
	artifact := update.Artifact
	switch held := m.artifacts[artifact.ID]; {
	case held != nil && len(held.Parts) == 0:
		artifact.Name, artifact.Description = cmp.Or(artifact.Name, held.Name), cmp.Or(artifact.Description, held.Description)
		artifact.Metadata = merged(held.Metadata, artifact.Metadata)
	case held != nil && update.Append:
		held.Parts, held.Metadata = append(held.Parts, m.remember(artifact.Parts)...), merged(held.Metadata, artifact.Metadata)
		return &update
	}
	update.Append = false
	m.hold(artifact)
	return &update
}

// streamedChunk is artifactEvent for an update that the upstream sent as such.
func (m *mirror) streamedChunk(update sdk.TaskArtifactUpdateEvent) sdk.Event {
	// A last chunk of empty text closes its artifact. Taken at its word, it would erase it.
	if update.LastChunk && !slices.ContainsFunc(update.Artifact.Parts, hasContent) {
		update.Append = true
	}
	event := m.artifactEvent(update)
	m.artifacts[update.Artifact.ID].streamed = true
	return event
}

// emptyChunk says in valid events what an update with no parts says, which official clients
// would refuse. Such an update describes an artifact that is to come, or closes one.
func (m *mirror) emptyChunk(update sdk.TaskArtifactUpdateEvent) (events []sdk.Event) {
	m.identify(&update)
	held := m.artifacts[update.Artifact.ID]
	if held == nil {
		m.hold(update.Artifact)
		return nil
	}
	if len(held.Parts) == 0 || !update.LastChunk && update.Artifact.Metadata == nil && update.Metadata == nil {
		return nil
	}
	if _, isText := held.Parts[len(held.Parts)-1].Content.(sdk.Text); isText || slices.ContainsFunc(held.Parts, wire.IsDigest) {
		update.Append, update.Artifact.Parts = true, sdk.ContentParts{sdk.NewTextPart("")}
		return []sdk.Event{m.streamedChunk(update)}
	}
	// Empty text would be a stray part among files or data, so those are sent again if they are at hand.
	whole := held.Artifact
	whole.Metadata = merged(whole.Metadata, update.Artifact.Metadata)
	update.Append, update.Artifact = false, &whole
	for _, chunk := range chunked(update) {
		events = append(events, m.streamedChunk(chunk))
	}
	return events
}

// positionalID names an artifact that the upstream gave no id of its own.
func positionalID(index int) sdk.ArtifactID {
	return sdk.ArtifactID("artifact-" + strconv.Itoa(index+1))
}

func (m *mirror) changedArtifacts(task *sdk.Task) []sdk.Event {
	var events []sdk.Event
	listed := make(map[sdk.ArtifactID]bool, len(task.Artifacts))
	for i, artifact := range task.Artifacts {
		if artifact.ID == "" || listed[artifact.ID] {
			artifact.ID += positionalID(i)
		}
		listed[artifact.ID] = true
		update := sdk.TaskArtifactUpdateEvent{Artifact: artifact, LastChunk: task.Status.State == sdk.TaskStateCompleted}
		held := m.artifacts[artifact.ID]
		if held != nil && held.streamed && held.hasMoreThan(artifact) {
			continue
		}
		if held != nil && len(held.Parts) > 0 && held.agreesWith(artifact) {
			switch have := len(held.Parts); {
			case len(artifact.Parts) == have, len(artifact.Parts) < have && !task.Status.State.Terminal():
				continue
			case len(artifact.Parts) > have && !held.inherited:
				update.Append, update.Artifact = true, &sdk.Artifact{ID: artifact.ID, Parts: artifact.Parts[have:]}
			}
		}
		for _, chunk := range chunked(update) {
			events = append(events, m.artifactEvent(chunk))
		}
	}
	return events
}

// chunked cuts an update between its parts, so that an artifact which the upstream built up
// in chunks does not become one event that is too large to store.
func chunked(update sdk.TaskArtifactUpdateEvent) []sdk.TaskArtifactUpdateEvent {
	const chunkBytes, partOverhead = 4 << 20, 64
	var chunks []sdk.TaskArtifactUpdateEvent
	artifact := *update.Artifact
	for rest := artifact.Parts; len(rest) > 0; {
		count, size := 0, 0
		for _, part := range rest {
			size += int(wire.Size(&sdk.Message{Parts: sdk.ContentParts{part}})) + partOverhead
			if size > chunkBytes && count > 0 {
				break
			}
			count++
		}
		chunk := update
		artifact.Parts, rest = rest[:count], rest[count:]
		chunk.Artifact, chunk.LastChunk = new(artifact), update.LastChunk && len(rest) == 0
		chunks = append(chunks, chunk)
		update.Append, artifact = true, sdk.Artifact{ID: artifact.ID}
	}
	return chunks
}

// hasMoreThan reports whether other is only the start or the end of the artifact. Some agents
// store only the first or the last of the chunks that they stream.
func (h *heldArtifact) hasMoreThan(other *sdk.Artifact) bool {
	count, extra := len(other.Parts), len(h.Parts)-len(other.Parts)
	return extra > 0 && (sameParts(h.Parts[:count], other.Parts) || sameParts(h.Parts[extra:], other.Parts))
}

// agreesWith reports whether the two differ at most in that one has more parts.
func (h *heldArtifact) agreesWith(other *sdk.Artifact) bool {
	common := min(len(h.Parts), len(other.Parts))
	return h.Name == other.Name && h.Description == other.Description && slices.Equal(h.Extensions, other.Extensions) &&
		reflect.DeepEqual(h.Metadata, other.Metadata) && sameParts(h.Parts[:common], other.Parts[:common])
}

func sameParts(a, b sdk.ContentParts) bool {
	return slices.EqualFunc(a, b, wire.SamePart)
}
