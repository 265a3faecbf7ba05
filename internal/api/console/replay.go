package console

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/delivery"
)

// selection is the events that a bulk action is about.
type selection struct {
	Filter filter
	Agent  agentName
}

func (c *Console) selectionOf(ctx context.Context, f filter) (selection, error) {
	agent, err := c.nameOf(ctx, f.agentID())
	return selection{f, agent}, err
}

func (f filter) bulk() admin.Bulk {
	return admin.Bulk{Filter: f.Filter, Host: f.Host, Delivered: f.Delivered}
}

// refused is the events that their webhooks cannot take for one reason.
type refused struct {
	explanation
	Count int64
}

func refusals(skipped map[delivery.Reason]int) (all []refused) {
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		all = append(all, refused{explain(reason), int64(skipped[reason])})
	}
	return all
}

// dryRun is what a replay would do.
type dryRun struct {
	selection
	Selected, Replayable int64
	Refused              []refused
}

// dryRun ends the selection now, so that its buttons act on no event that was not counted.
func (c *Console) dryRun(r *request, f filter) (run dryRun, err error) {
	now := c.options.DB.Now().UTC().Add(time.Millisecond).Format(admin.FilterTime)
	if f.Until == "" || f.Until > now { // The layout sorts as time does.
		f.Until = max(now, f.Since)
	}
	bulk := f.bulk()
	bulk.DryRun = true
	counted, err := c.admin.Replay(r.Context(), bulk)
	if err != nil {
		return run, err
	}
	run = dryRun{Selected: int64(counted.Replayed), Replayable: int64(counted.Replayed), Refused: refusals(counted.Skipped)}
	for _, refused := range run.Refused {
		run.Selected += refused.Count
	}
	run.selection, err = c.selectionOf(r.Context(), f)
	return run, err
}

func (c *Console) replayAll(ctx context.Context, bulk admin.Bulk) (delivery.Tally, error) {
	result, err := c.admin.Replay(ctx, bulk)
	return delivery.Tally{Done: result.Replayed, Skipped: result.Skipped}, err
}

func (c *Console) discardAll(ctx context.Context, bulk admin.Bulk) (delivery.Tally, error) {
	result, err := c.admin.Discard(ctx, bulk)
	return delivery.Tally{Done: result.Discarded}, err
}
