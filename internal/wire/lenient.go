package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-faster/jx"
)

// Deviation is a way in which an agent departs from the specification, worded to follow "the
// agent". Each is a constant, so none holds a user's data and there are few enough to remember.
type Deviation string

// The deviations that [Lenient] reports.
const (
	NotJSON      Deviation = "sends NaN, an infinity or a raw control character in its JSON"
	UnknownKind  Deviation = "sends an event whose kind is empty or unknown"
	WrongType    Deviation = "sends a member of the wrong type"
	UnknownState Deviation = "sends a task state that A2A does not have"
	UnknownRole  Deviation = "sends a role other than user and agent"
	BadTimestamp Deviation = "sends a timestamp that is not RFC 3339"
	BadPart      Deviation = "sends a part that does not hold exactly one of text, data and a file"
	BadBase64    Deviation = "sends file bytes that are not base64"
	TooDeep      Deviation = "nests data so deeply that its innermost levels are passed on as JSON text"
)

func (r *reader) isLenient() bool { return r.lenient.Report != nil }

func (r *reader) deviate(how Deviation) { r.lenient.Report(how) }

// tolerates reports whether the next value is not of the wanted type, and is to be read anyway.
func (r *reader) tolerates(want jx.Type) bool {
	if !r.isLenient() {
		return false
	}
	next := r.json.Next()
	if next == want || next == jx.Invalid {
		return false
	}
	r.deviate(WrongType)
	return true
}

// stateSynonyms are the states that agents borrow from job queues and model APIs.
var stateSynonyms = map[string]sdk.TaskState{
	"PENDING": sdk.TaskStateSubmitted, "QUEUED": sdk.TaskStateSubmitted,
	"RUNNING": sdk.TaskStateWorking, "INPROGRESS": sdk.TaskStateWorking, "PROCESSING": sdk.TaskStateWorking,
	"COMPLETE": sdk.TaskStateCompleted, "DONE": sdk.TaskStateCompleted, "FINISHED": sdk.TaskStateCompleted,
	"SUCCESS": sdk.TaskStateCompleted, "SUCCEEDED": sdk.TaskStateCompleted,
	"ERROR": sdk.TaskStateFailed, "ERRORED": sdk.TaskStateFailed, "FAILURE": sdk.TaskStateFailed,
	"TIMEOUT": sdk.TaskStateFailed, "TIMEDOUT": sdk.TaskStateFailed, "EXPIRED": sdk.TaskStateFailed, "ABORTED": sdk.TaskStateCanceled,
	"REQUIRESINPUT": sdk.TaskStateInputRequired, "NEEDSINPUT": sdk.TaskStateInputRequired, "WAITINGFORINPUT": sdk.TaskStateInputRequired,
	"INPUTREQUIRED": sdk.TaskStateInputRequired, "AUTHREQUIRED": sdk.TaskStateAuthRequired,
}

var withoutSeparators = strings.NewReplacer("TASK_STATE_", "", "_", "", "-", "", " ", "")

func (r *reader) state() sdk.TaskState {
	if !r.isLenient() {
		return readEnum(r, &states)
	}
	state, standard := stateNamed(r.scalar())
	if !standard {
		r.deviate(UnknownState)
	}
	return state
}

// stateNamed gives the unspecified state for a name that it cannot place.
func stateNamed(name []byte) (state sdk.TaskState, standard bool) {
	state, standard = states.lookup(name)
	if !standard {
		state = stateSynonyms[withoutSeparators.Replace(strings.ToUpper(string(name)))]
	}
	return state, standard
}

// role takes "assistant", "model", "tool" and any other unknown role for the agent.
func (r *reader) role() sdk.MessageRole {
	if !r.isLenient() {
		return readEnum(r, &roles)
	}
	name := r.scalar()
	role, known := roles.lookup(name)
	if known {
		return role
	}
	r.deviate(UnknownRole)
	if bytes.EqualFold(name, []byte("human")) {
		return sdk.MessageRoleUser
	}
	return sdk.MessageRoleAgent
}

// lookup finds a value by its name or its number.
func (e *enum[T]) lookup(name []byte) (value T, known bool) {
	n := e.number(string(name))
	if len(name) == 1 && isDigit(name[0]) {
		n = int(name[0] - '0')
	}
	if n < 0 || n >= len(e.values) {
		return "", false
	}
	return e.values[n].value, true
}

// unixTime reads seconds or milliseconds since 1970, and gives nil for anything else.
func unixTime(text string) *time.Time {
	const firstMilliseconds = 1e11 // As seconds, this is in the year 5138.
	n, err := strconv.ParseFloat(text, 64)
	if n < firstMilliseconds {
		n *= 1000
	}
	if err == nil && n >= 0 && n < firstMilliseconds*1000 {
		return new(time.UnixMilli(int64(n)).UTC())
	}
	return nil
}

// notBase64 makes a file's bytes of a data URL, or else of the text as it is.
func notBase64(text []byte) []byte {
	if _, encoded, found := bytes.Cut(text, []byte(";base64,")); found && bytes.HasPrefix(text, []byte("data:")) {
		if decoded, err := base64.StdEncoding.AppendDecode([]byte{}, encoded); err == nil {
			return decoded
		}
	}
	return bytes.Clone(text)
}

// onceMore undoes the second base64 encoding that the Go and Python SDKs give a file in 0.3's
// protobuf. The JavaScript SDK encodes once, and what it sends is seldom valid base64 again.
func onceMore(file []byte) []byte {
	if decoded, err := base64.StdEncoding.Strict().AppendDecode([]byte{}, file); err == nil && !bytes.ContainsAny(file, "\r\n") {
		return decoded
	}
	return file
}

// strayMetadata keeps metadata that is not an object under the key "value".
func (r *reader) strayMetadata() map[string]any {
	value := r.free(r.maxDepth() - 1)
	if list, isList := value.([]any); isList && len(list) == 0 || value == "" {
		return nil // PHP and Lua write an empty object as [].
	}
	return map[string]any{"value": value}
}

// content reads a member that some agents use in place of parts, and that 0.3's protobuf calls so.
func (r *reader) content(parts *sdk.ContentParts) {
	if !r.isLenient() || len(*parts) > 0 {
		r.skip()
		return
	}
	*parts = r.parts()
}

// strayArtifactMember reads a member that A2A does not define for an artifact.
func (r *reader) strayArtifactMember(name []byte, a *sdk.Artifact, flags *chunkFlags) {
	if !r.isLenient() {
		name = nil
	}
	switch string(name) {
	case "id":
		a.ID = cmp.Or(a.ID, sdk.ArtifactID(r.id()))
	case "content", "text":
		r.content(&a.Parts)
	case "append":
		flags.append = r.bool() || flags.append
	case "lastchunk":
		flags.last = r.bool() || flags.last
	default:
		r.skip()
	}
}

func textMessage(text string) *sdk.Message {
	return &sdk.Message{Parts: sdk.ContentParts{sdk.NewTextPart(text)}}
}
