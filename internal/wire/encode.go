package wire

import (
	"encoding/base64"
	"maps"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// wrappedData is the metadata key with which the official SDKs mark a 0.3 data part that
// holds {"value": X} in place of an X that is not an object.
const wrappedData = "data_part_compat"

// AppendTask appends a Task.
func (d Dialect) AppendTask(dst []byte, task *sdk.Task) ([]byte, error) {
	e := d.encoder(dst)
	e.task(task)
	return e.result(dst)
}

// AppendMessage appends a Message.
func (d Dialect) AppendMessage(dst []byte, message *sdk.Message) ([]byte, error) {
	e := d.encoder(dst)
	e.message(message)
	return e.result(dst)
}

// AppendEvent appends an event as streams, pushes and SendMessage carry it: in 1.0 inside a
// StreamResponse, in 0.3 bare. A 0.3 status update is final when the task has ended or
// waits for input.
func (d Dialect) AppendEvent(dst []byte, event sdk.Event) ([]byte, error) {
	return d.AppendStreamEvent(dst, event, false)
}

// AppendStreamEvent is [Dialect.AppendEvent] for a stream. If staysOpen, the stream goes on
// while the task waits for input, so only the task's end is final.
func (d Dialect) AppendStreamEvent(dst []byte, event sdk.Event, staysOpen bool) ([]byte, error) {
	return d.appendEvent(dst, event, func(state sdk.TaskState) bool {
		return state.Terminal() || state == sdk.TaskStateInputRequired && !staysOpen
	})
}

// AppendLastEvent is [Dialect.AppendEvent] for the event that ends a stream, which is final
// whatever its state.
func (d Dialect) AppendLastEvent(dst []byte, event sdk.Event) ([]byte, error) {
	return d.appendEvent(dst, event, func(sdk.TaskState) bool { return true })
}

func (d Dialect) appendEvent(dst []byte, event sdk.Event, final func(sdk.TaskState) bool) ([]byte, error) {
	e := d.encoder(dst)
	switch event := event.(type) {
	case *sdk.Task:
		e.inV1(`{"task":`)
		e.task(event)
	case *sdk.Message:
		e.inV1(`{"message":`)
		e.message(event)
	case *sdk.TaskStatusUpdateEvent:
		e.inV1(`{"statusUpdate":`)
		e.statusUpdate(event, final)
	case *sdk.TaskArtifactUpdateEvent:
		e.inV1(`{"artifactUpdate":`)
		e.artifactUpdate(event)
	default:
		e.fail("an event is nil or of an unknown type")
	}
	e.inV1("}")
	return e.result(dst)
}

// AppendStatus appends a TaskStatus.
func (d Dialect) AppendStatus(dst []byte, status sdk.TaskStatus) ([]byte, error) {
	e := d.encoder(dst)
	e.status(status)
	return e.result(dst)
}

// AppendMessages appends an array of messages.
func (d Dialect) AppendMessages(dst []byte, messages []*sdk.Message) ([]byte, error) {
	e := d.encoder(dst)
	e.messages(messages)
	return e.result(dst)
}

// AppendArtifacts appends an array of artifacts.
func (d Dialect) AppendArtifacts(dst []byte, artifacts []*sdk.Artifact) ([]byte, error) {
	e := d.encoder(dst)
	e.artifacts(artifacts)
	return e.result(dst)
}

// AppendMetadata appends a free-form object, which is the same in both dialects. A nil map is {}.
func AppendMetadata(dst []byte, metadata map[string]any) ([]byte, error) {
	e := V1.encoder(dst)
	e.value(metadata, 0)
	return e.result(dst)
}

func (e *encoder) inV1(text string) {
	if e.dialect == V1 {
		e.raw(text)
	}
}

func (e *encoder) task(t *sdk.Task) {
	if t == nil {
		e.fail("a task is nil")
		return
	}
	e.open("task")
	e.member(`"id":`, string(t.ID))
	e.member(`,"contextId":`, t.ContextID)
	e.raw(`,"status":`)
	e.status(t.Status)
	if len(t.Artifacts) > 0 {
		e.raw(`,"artifacts":`)
		e.artifacts(t.Artifacts)
	}
	if len(t.History) > 0 {
		e.raw(`,"history":`)
		e.messages(t.History)
	}
	e.metadata(t.Metadata)
	e.raw("}")
}

func (e *encoder) status(s sdk.TaskStatus) {
	writeEnum(e, `{"state":`, &states, s.State)
	if s.Message != nil {
		e.raw(`,"message":`)
		e.message(s.Message)
	}
	if s.Timestamp != nil {
		e.raw(`,"timestamp":`)
		e.timestamp(*s.Timestamp)
	}
	e.raw("}")
}

func (e *encoder) statusUpdate(u *sdk.TaskStatusUpdateEvent, final func(sdk.TaskState) bool) {
	if u == nil {
		e.fail("a status update is nil")
		return
	}
	e.openUpdate("status-update", u.TaskInfo())
	e.raw(`,"status":`)
	e.status(u.Status)
	if e.dialect == V03 {
		e.flag(`,"final":`, final(u.Status.State))
	}
	e.metadata(u.Metadata)
	e.raw("}")
}

func (e *encoder) artifactUpdate(u *sdk.TaskArtifactUpdateEvent) {
	if u == nil {
		e.fail("an artifact update is nil")
		return
	}
	e.openUpdate("artifact-update", u.TaskInfo())
	e.raw(`,"artifact":`)
	e.artifact(u.Artifact)
	if u.Append {
		e.raw(`,"append":true`)
	}
	if u.LastChunk {
		e.raw(`,"lastChunk":true`)
	}
	e.metadata(u.Metadata)
	e.raw("}")
}

func (e *encoder) openUpdate(kind string, of sdk.TaskInfo) {
	e.open(kind)
	e.member(`"taskId":`, string(of.TaskID))
	e.member(`,"contextId":`, of.ContextID)
}

func (e *encoder) messages(messages []*sdk.Message) {
	e.raw("[")
	for _, m := range messages {
		e.message(m)
		e.raw(",")
	}
	e.close(']')
}

func (e *encoder) message(m *sdk.Message) {
	if m == nil {
		e.fail("a message is nil")
		return
	}
	e.open("message")
	e.member(`"messageId":`, m.ID)
	e.optional(`,"contextId":`, m.ContextID)
	e.optional(`,"taskId":`, string(m.TaskID))
	writeEnum(e, `,"role":`, &roles, m.Role)
	e.parts(m.Parts)
	e.metadata(m.Metadata)
	writeStrings(e, `,"extensions":`, m.Extensions)
	writeStrings(e, `,"referenceTaskIds":`, m.ReferenceTasks)
	e.raw("}")
}

func (e *encoder) artifacts(artifacts []*sdk.Artifact) {
	e.raw("[")
	for _, a := range artifacts {
		e.artifact(a)
		e.raw(",")
	}
	e.close(']')
}

func (e *encoder) artifact(a *sdk.Artifact) {
	if a == nil {
		e.fail("an artifact is nil")
		return
	}
	e.member(`{"artifactId":`, string(a.ID))
	e.optional(`,"name":`, a.Name)
	e.optional(`,"description":`, a.Description)
	e.parts(a.Parts)
	e.metadata(a.Metadata)
	writeStrings(e, `,"extensions":`, a.Extensions)
	e.raw("}")
}

func (e *encoder) parts(parts sdk.ContentParts) {
	e.raw(`,"parts":[`)
	for _, p := range parts {
		e.part(p)
		e.raw(",")
	}
	e.close(']')
}

func (e *encoder) part(p *sdk.Part) {
	if p == nil {
		e.fail("a part is nil")
		return
	}
	metadata := p.Metadata
	switch content := p.Content.(type) {
	case sdk.Text:
		e.open("text")
		e.member(`"text":`, string(content))
	case sdk.Data:
		e.open("data")
		metadata = e.data(content.Value, metadata)
	case sdk.Raw:
		e.openFile(`"raw":"`, `"file":{"bytes":"`)
		e.makeRoom(base64.StdEncoding.EncodedLen(len(content)))
		e.buf = base64.StdEncoding.AppendEncode(e.buf, content)
		e.raw(`"`)
		e.closeFile(p)
	case sdk.URL:
		if content == "" {
			e.fail("a part's URL is empty")
		}
		e.openFile(`"url":`, `"file":{"uri":`)
		e.string(string(content))
		e.closeFile(p)
	default:
		e.fail("a part has no content")
	}
	if e.dialect == V1 {
		e.optional(`,"filename":`, p.Filename)
		e.optional(`,"mediaType":`, p.MediaType)
	}
	e.metadata(metadata)
	e.raw("}")
}

func (e *encoder) openFile(v1, v03 string) {
	e.open("file")
	e.raw([...]string{V1: v1, V03: v03}[e.dialect])
}

func (e *encoder) closeFile(p *sdk.Part) {
	if e.dialect == V03 {
		e.optional(`,"name":`, p.Filename)
		e.optional(`,"mimeType":`, p.MediaType)
		e.raw("}")
	}
}

// data writes a data part's value, and returns the metadata that goes with it.
func (e *encoder) data(value any, metadata map[string]any) map[string]any {
	e.raw(`"data":`)
	start := len(e.buf)
	e.value(value, 0)
	if e.dialect == V1 || e.err != nil || e.buf[start] == '{' {
		return metadata
	}
	// 0.3 allows only objects. Whether a Go value is one shows only once it is encoded.
	e.buf = append(slices.Insert(e.buf, start, []byte(`{"value":`)...), '}')
	marked := map[string]any{}
	maps.Copy(marked, metadata)
	marked[wrappedData] = true
	return marked
}
