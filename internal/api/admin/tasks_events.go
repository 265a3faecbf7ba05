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
)

// TaskEvent is an entry of a task's timeline.
type TaskEvent struct {
	// Kind is "task", "status", "artifact", "chunk" or "message".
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
	// last of them. The pushes of a registration or a watch task are not made from its events.
	Pushes []Delivery `json:"pushes,omitempty"`
}

// TaskEventPage is a page of a task's timeline, oldest first.
type TaskEventPage struct {
	Events        []TaskEvent `json:"events"`
	NextPageToken string      `json:"nextPageToken"`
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
	pushes, err := s.pushesOf(ctx, task)
	if err != nil {
		return TaskEventPage{}, err
	}
	listed, bytes := TaskEventPage{Events: []TaskEvent{}}, 0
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
		event.Pushes = pushes[line.At]
		listed.Events, bytes = append(listed.Events, event), bytes+len(line.Text)
		if line.At < task.End && (len(listed.Events) == size || bytes > eventPageBytes) {
			listed.NextPageToken = pageToken(strconv.FormatUint(uint64(line.At), 10))
			break
		}
	}
	return listed, nil
}

// pushesOf returns a task's latest attempts, by the event that each sent.
func (s *Service) pushesOf(ctx context.Context, task *tasklog.Task) (map[tasklog.Position][]Delivery, error) {
	selection := delivery.Selection{Agent: task.AgentID(), Task: task.ID, TaskWebhooks: webhookIDs(task)}
	entries, _, err := s.options.Pusher.Deliveries(ctx, selection, deliverylog.Query{Limit: timelinePushes})
	pushes := map[tasklog.Position][]Delivery{}
	for _, e := range slices.Backward(entries) {
		at := hosted.PositionOf(cmp.Or(e.Through, e.Ref))
		pushes[at] = append(pushes[at], deliveryView(e))
	}
	return pushes, err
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
