package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/httpapi"
)

// ProgressType is the media type in which a bulk route answers, if asked to, with a JSON line for
// each step. The last line is the usual answer, or an error.
const ProgressType = "application/x-ndjson"

const progressEvery = 250 * time.Millisecond

// Bulk selects events to replay or discard. Its times are when an event was given up on or delivered.
type Bulk struct {
	Filter
	// Host is that of the webhooks' URLs, with or without a port.
	Host string `json:"host,omitempty"`
	// Delivered makes a replay take delivered events as well as dead letters.
	Delivered bool `json:"delivered,omitempty"`
	// DryRun only counts.
	DryRun bool `json:"dryRun,omitempty"`
	// Progress, if set, is called after each commit, and never concurrently.
	Progress func(Progress) `json:"-"`
}

// Progress is how far a bulk action has come.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Replayed counts the events that were queued again.
type Replayed struct {
	Replayed int `json:"replayed"`
	// Skipped counts, by reason, the selected events that were passed over.
	Skipped map[delivery.Reason]int `json:"skipped,omitempty"`
}

// Discarded counts the dead letters that were removed.
type Discarded struct {
	Discarded int `json:"discarded"`
}

// Replay queues events again with their ids and bytes, each webhook's in their first order.
func (s *Service) Replay(ctx context.Context, bulk Bulk) (Replayed, error) {
	tally, err := s.inBulk(ctx, bulk, s.options.Pusher.ReplaySelected)
	return Replayed{tally.Done, tally.Skipped}, err
}

// Discard removes dead letters, also those of webhooks that have been removed.
func (s *Service) Discard(ctx context.Context, bulk Bulk) (Discarded, error) {
	if bulk.Delivered {
		return Discarded{}, apierr.Invalid("delivered", "does not apply: only dead letters can be discarded")
	}
	tally, err := s.inBulk(ctx, bulk, s.options.Pusher.Discard)
	return Discarded{tally.Done}, err
}

// DiscardDeadLetter removes one dead letter.
func (s *Service) DiscardDeadLetter(ctx context.Context, id string) (Discarded, error) {
	if cleanID(id) == "" {
		return Discarded{}, apierr.NotFound("dead letter")
	}
	tally, err := s.options.Pusher.Discard(ctx, delivery.Bulk{Selection: delivery.Selection{DeadLetter: cleanID(id)}})
	return Discarded{tally.Done}, refusalOf(err, "dead letter")
}

func (s *Service) inBulk(ctx context.Context, bulk Bulk, act func(context.Context, delivery.Bulk) (delivery.Tally, error)) (tally delivery.Tally, err error) {
	asked := delivery.Bulk{Delivered: bulk.Delivered, DryRun: bulk.DryRun}
	asked.Selection, err = s.selection(ctx, bulk.Filter)
	if err != nil {
		return tally, err
	}
	host, ok := delivery.ParseHost(bulk.Host)
	if !ok {
		return tally, apierr.Invalid("host", "must be a host name or address, with or without a port")
	}
	asked.Host = host
	if bulk.Progress != nil {
		asked.Progress = func(done, total int) { bulk.Progress(Progress{done, total}) }
	}
	tally, err = act(ctx, asked)
	if errors.Is(err, delivery.ErrTooMany) {
		err = apierr.New(http.StatusBadRequest, "too_many", "%s", err)
	}
	return tally, err
}

// Skip makes a dead letter of the event that a webhook is to get next, and returns it. If eventID
// is set, it skips only that event, so asking twice skips once.
func (s *Service) Skip(ctx context.Context, webhookID, eventID string) (DeadLetter, error) {
	if db.AgentOf(cleanID(webhookID)) == "" {
		return DeadLetter{}, apierr.NotFound("webhook")
	}
	letter, err := s.options.Pusher.Skip(ctx, cleanID(webhookID), cleanID(eventID))
	if err != nil {
		return DeadLetter{}, refusalOf(err, "webhook")
	}
	return deadLetterView(letter), nil
}

// Skipping is the body of a request to skip.
type Skipping struct {
	EventID string `json:"eventId,omitempty"`
}

func (s *Service) skip(w http.ResponseWriter, r *http.Request) (DeadLetter, error) {
	body, err := httpapi.Read[Skipping](w, r)
	if err != nil {
		return DeadLetter{}, err
	}
	return s.Skip(r.Context(), r.PathValue("id"), body.EventID)
}

var bulkMembers = []string{"agent", "task", "webhook", "host", "since", "until", "delivered", "dryrun"}

// readBulk refuses what it does not know, because a filter that was ignored would select everything.
func readBulk(w http.ResponseWriter, r *http.Request) (Bulk, error) {
	if r.URL.RawQuery != "" {
		return Bulk{}, apierr.Invalid("query", "is not read: put the filters in the JSON body")
	}
	body, err := httpapi.Body(w, r, httpapi.MaxBody)
	if err != nil {
		return Bulk{}, err
	}
	members, err := httpapi.Decode[map[string]json.RawMessage](body)
	if err != nil {
		return Bulk{}, err
	}
	for name := range members {
		if !slices.Contains(bulkMembers, strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))) {
			return Bulk{}, apierr.Invalid(name, "is not known: use agent, task, webhook, host, since, until, delivered and dryRun")
		}
	}
	return httpapi.Decode[Bulk](body)
}

// serveBulk serves a bulk action, with its progress if the client accepts that.
func serveBulk[View any](act func(context.Context, Bulk) (View, error)) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		bulk, err := readBulk(w, r)
		if err != nil {
			return err
		}
		lines := json.NewEncoder(w)
		var told time.Time
		if strings.Contains(r.Header.Get("Accept"), ProgressType) {
			bulk.Progress = func(progress Progress) {
				if time.Since(told) >= progressEvery {
					told = time.Now()
					w.Header().Set("Content-Type", ProgressType)
					_ = lines.Encode(progress) // A client that has gone ends the context.
					_ = http.NewResponseController(w).Flush()
				}
			}
		}
		view, err := act(r.Context(), bulk)
		switch {
		case told.IsZero():
			return httpapi.AnswerOr(w, http.StatusOK, view, err)
		case err != nil:
			refusal, _ := apierr.Of(err)
			_ = lines.Encode(map[string]*apierr.Error{"error": refusal})
		default:
			_ = lines.Encode(view)
		}
		return nil
	}
}
