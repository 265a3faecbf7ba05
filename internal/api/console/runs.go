package console

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/idempotency"
	"github.com/a2apush/a2apush/store"
)

const (
	// A run stores its progress every reportEvery. After silenceLimit without, its node is taken for gone.
	reportEvery, silenceLimit = 500 * time.Millisecond, time.Minute
	// A run that ends within shortRun is answered with its result, and not with its progress.
	shortRun = time.Second
)

// A runState is stored, and templates compare it.
type runState string

const (
	running  runState = "running"
	finished runState = "finished"
	stopped  runState = "stopped"
)

// run is a bulk action. It goes on without the browser, and is stored so that every node can show it.
type run struct {
	State runState `cbor:"1,keyasint"`
	// Verb is "replay" or "discard", and Query is the filter.
	Verb  string `cbor:"2,keyasint"`
	Query string `cbor:"3,keyasint"`
	// Handled of Total events have been dealt with, as of Reported in Unix milliseconds.
	Handled  int64 `cbor:"4,keyasint"`
	Total    int64 `cbor:"5,keyasint"`
	Reported int64 `cbor:"6,keyasint"`
	// These are set at its end.
	Done    int64                   `cbor:"7,keyasint"`
	Skipped map[delivery.Reason]int `cbor:"8,keyasint"`
	Problem string                  `cbor:"9,keyasint"`
}

// runs are kept by the form that started each, so a form that is sent again leads to the same run.
var runs = idempotency.Uses[run]("console-run", idempotency.ErrReused)

type bulkAction = func(context.Context, admin.Bulk) (delivery.Tally, error)

// startRun starts a bulk action on the filter in the request's address, and leads to its page.
func (c *Console) startRun(verb string, do bulkAction) handlerFunc {
	return func(w http.ResponseWriter, r *request) error {
		started := run{State: running, Verb: verb, Query: r.URL.RawQuery, Reported: c.options.DB.Now().UnixMilli()}
		key, repeated, err := claimForm(c, r, runs, started)
		if err != nil {
			return err
		}
		if !repeated {
			ended, bulk := make(chan struct{}), filterIn(r.URL.Query()).bulk()
			if !c.options.DB.Go(func(ctx context.Context) { c.carryOut(ctx, key.ID, started, do, bulk); close(ended) }) {
				return apierr.New(http.StatusServiceUnavailable, "stopping", "the server is stopping, so nothing was done")
			}
			select {
			case <-ended:
			case <-time.After(shortRun):
			}
		}
		http.Redirect(w, r.Request, Root+"/runs/"+key.ID, http.StatusSeeOther)
		return nil
	}
}

func (c *Console) carryOut(ctx context.Context, id string, current run, do bulkAction, bulk admin.Bulk) {
	var handled, total atomic.Int64
	bulk.Progress = func(progress admin.Progress) {
		total.Store(int64(progress.Total))
		handled.Store(int64(progress.Done))
	}
	ended := make(chan run)
	go func(last run) {
		tally, err := do(ctx, bulk)
		last.State, last.Done, last.Skipped = finished, int64(tally.Done), tally.Skipped
		if err != nil {
			refusal, _ := apierr.Of(err)
			last.State, last.Problem = stopped, refusal.Message
			c.options.DB.Logger().Warn("a bulk action stopped", "action", last.Verb, "error", err)
		}
		ended <- last
	}(current)
	for ticks := time.Tick(reportEvery); current.State == running; {
		select {
		case <-ticks:
		case current = <-ended:
		}
		current.Handled, current.Total, current.Reported = handled.Load(), total.Load(), c.options.DB.Now().UnixMilli()
		c.report(ctx, id, current)
	}
}

// report stores a run, also while the node stops. If that fails, the run's page notices the silence.
func (c *Console) report(ctx context.Context, id string, current run) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = c.options.DB.Update(ctx, store.System, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		if use := runs.Get(tx, id); use != nil {
			use.Result = current
			runs.Put(tx, id, use)
		}
		return nil
	})
}

type runPage struct {
	selection
	Run     run
	Refused []refused
	// Deliveries leads to the attempts of the run's agent, task or webhook.
	Deliveries string
}

func (c *Console) run(r *request) (page runPage, err error) {
	use, err := runs.Read(r.Context(), c.options.DB, store.System, r.PathValue("id"))
	if err != nil {
		return page, err
	} else if use == nil {
		return page, apierr.NotFound("replay or discard")
	}
	page.Run, page.Refused = use.Result, refusals(use.Result.Skipped)
	if page.Run.State == running && c.options.DB.Now().Sub(db.TimeOf(page.Run.Reported)) > silenceLimit {
		page.Run.State, page.Run.Problem = stopped, "the node that ran it has not reported for a minute"
	}
	query, _ := url.ParseQuery(page.Run.Query) // The run left out the same parts, if any.
	f := filterIn(query)
	page.Deliveries = filter{Filter: admin.Filter{Agent: f.Agent, Task: f.Task, Webhook: f.Webhook}}.At("/deliveries")
	page.selection, err = c.selectionOf(r.Context(), f)
	return page, err
}
