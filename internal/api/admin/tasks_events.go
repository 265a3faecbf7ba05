package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/hosted"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	// eventPageBytes ends a page of events early, because one event can have many megabytes.
	eventPageBytes = 4 << 20
	longestSummary = 200
	// timelinePushes is how many of a task's attempts its timeline shows.
	timelinePushes = 10_000
	// timelineOthers is how many pushes with a body of their own it shows.
	timelineOthers = 100
)

// TaskEvent is an entry of a task's timeline.
type TaskEvent struct {
	// Kind is "task", "status", "artifact", "chunk" or "message". It is "push" for a push that was not
	// made from one of the task's events, such as a registration's or a watch task's. Those come last.
	Kind string `json:"kind"`
	// State and At are set for an event that has a status. A2A gives the others no time.
	State string    `json:"state,omitempty"`
	At    time.Time `json:"at,omitzero"`
	// Artifact is the name, or else the id, of the artifact that the event makes or adds to.
	Artifact string `json:"artifact,omitempty"`
	// Role is "user" or "agent": who wrote the message that Summary is taken from.
	Role string `json:"role,omitempty"`
	// Summary is the start of the event's text.
	Summary string `json:"summary,omitempty"`
	// JSON is the event as an A2A 1.0 stream has it.
	JSON json.RawMessage `json:"event"`
	// Pushes are the attempts to deliver it, oldest first. A push of merged events stands with the
	// last of them.
	Pushes []Delivery `json:"pushes,omitempty"`
	// NotRecorded is set if it has none and may be older than the delivery log.
	NotRecorded bool `json:"notRecorded,omitempty"`
}

// TaskEventPage is a page of a task's timeline, oldest first.
type TaskEventPage struct {
	Events        []TaskEvent `json:"events"`
	NextPageToken string      `json:"nextPageToken"`
	// RecordedSince is as [DeliveryPage.RecordedSince], if an event of the page may be older.
	RecordedSince time.Time `json:"recordedSince,omitzero"`
}

// TaskEvents lists what has happened to a task.
func (s *Service) TaskEvents(ctx context.Context, id string, page Page) (TaskEventPage, error) {
	place, size, err := page.open()
	if err != nil {
		return TaskEventPage{}, err
	}
	after, err := strconv.ParseUint("0"+place, 10, 64)
	if err != nil {
		return TaskEventPage{}, errPageToken()
	}
	task, err := s.taskHead(ctx, id)
	if err != nil {
		return TaskEventPage{}, err
	}
	selection := delivery.Selection{Agent: task.AgentID(), Task: task.ID, TaskWebhooks: webhookIDs(task)}
	entries, since, err := s.options.Pusher.Deliveries(ctx, selection, deliverylog.Query{Limit: timelinePushes})
	if err != nil {
		return TaskEventPage{}, err
	}
	pushes, others := pushesAmong(entries)
	listed, bytes := TaskEventPage{Events: []TaskEvent{}}, 0
	earliest, _ := db.MadeAt(task.ID) // that the next event can be from, since only a status has a time
	for line, err := range tasklog.Lines(ctx, s.options.DB, task.ID, tasklog.Position(after), task.End) {
		if errors.Is(err, tasklog.ErrLogGone) {
			return listed, apierr.NotFound("task")
		} else if err != nil {
			return listed, err
		}
		event, err := eventView(line.Text)
		if err != nil {
			return listed, err
		}
		if event.At.After(earliest) {
			earliest = event.At
		}
		event.Pushes = pushes[line.At]
		if earliest.Before(since) {
			event.NotRecorded, listed.RecordedSince = len(event.Pushes) == 0, since
		}
		listed.Events, bytes = append(listed.Events, event), bytes+len(line.Text)
		if line.At < task.End && (len(listed.Events) == size || bytes > eventPageBytes) {
			listed.NextPageToken = pageToken(strconv.FormatUint(uint64(line.At), 10))
			return listed, nil
		}
	}
	listed.Events = append(listed.Events, others...)
	return listed, nil
}

// pushesAmong returns a task's attempts by the event that each sent, and as entries of their own
// those that sent none of its events.
func pushesAmong(entries []*deliverylog.Entry) (pushes map[tasklog.Position][]Delivery, others []TaskEvent) {
	pushes = map[tasklog.Position][]Delivery{}
	var firsts []*deliverylog.Entry
	byEvent := map[string][]Delivery{}
	for _, e := range slices.Backward(entries) {
		if len(e.Body) == 0 {
			at := hosted.PositionOf(cmp.Or(e.Through, e.Ref))
			pushes[at] = append(pushes[at], deliveryView(e))
			continue
		}
		if byEvent[e.EventID] == nil {
			firsts = append(firsts, e)
		}
		byEvent[e.EventID] = append(byEvent[e.EventID], deliveryView(e))
	}
	for _, e := range firsts[max(len(firsts)-timelineOthers, 0):] {
		body := e.BodyOf(e.EventID)
		others = append(others, TaskEvent{Kind: "push", At: db.TimeOf(e.At), Summary: subjectOf(body), JSON: body, Pushes: byEvent[e.EventID]})
	}
	return pushes, others
}

// subjectOf returns what a registration's or a watch task's push is about, in either version of A2A.
func subjectOf(body []byte) string {
	type about struct {
		Metadata struct {
			Event  string
			Cursor *uint64
		}
	}
	var push struct {
		about
		Task, StatusUpdate *about
	}
	_ = json.Unmarshal(body, &push) // Another body has no subject.
	metadata := cmp.Or(push.Task, push.StatusUpdate, &push.about).Metadata
	if metadata.Cursor != nil {
		return "cursor " + strconv.FormatUint(*metadata.Cursor, 10)
	}
	return metadata.Event
}

func eventView(line []byte) (TaskEvent, error) {
	view := TaskEvent{JSON: line}
	event, err := wire.V1.DecodeEvent(line)
	if err != nil {
		return view, errors.New("a task's log is damaged: " + err.Error()) // Wrapped, it would pass for a bad request.
	}
	var message *sdk.Message
	switch e := event.(type) {
	case *sdk.Task:
		view.Kind, message = "task", e.Status.Message
		if len(e.History) > 0 {
			message = e.History[len(e.History)-1]
		}
	case *sdk.TaskStatusUpdateEvent:
		view.Kind, message = "status", e.Status.Message
	case *sdk.Message:
		view.Kind, message = "message", e
	case *sdk.TaskArtifactUpdateEvent:
		view.Kind, view.Artifact, view.Summary = "artifact", cmp.Or(e.Artifact.Name, string(e.Artifact.ID)), summaryOf(e.Artifact.Parts)
		if e.Append {
			view.Kind = "chunk"
		}
	}
	if message != nil {
		view.Role, view.Summary = "agent", summaryOf(message.Parts)
		if message.Role == sdk.MessageRoleUser {
			view.Role = "user"
		}
	}
	if status := tasklog.StatusOf(event); status != nil && status.Timestamp != nil {
		view.State, view.At = stateName(status.State), status.Timestamp.UTC()
	}
	return view, nil
}

func summaryOf(parts sdk.ContentParts) string {
	var summary []rune
	for _, part := range parts {
		for _, c := range part.Text() + " " {
			if len(summary) > longestSummary {
				return string(summary[:longestSummary]) + "…"
			}
			summary = append(summary, c)
		}
	}
	return strings.TrimSpace(string(summary))
}

func (s *Service) listTaskEvents(r *http.Request, page Page) (TaskEventPage, error) {
	return s.TaskEvents(r.Context(), r.PathValue("id"), page)
}
