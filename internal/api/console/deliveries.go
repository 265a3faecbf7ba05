package console

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
)

// deliveryList is a page of the delivery log.
type deliveryList struct {
	list[admin.Delivery]
	// RecordedSince is where the log starts. It is zero if all that the filter selects came later.
	RecordedSince time.Time
	// All leads to the whole list, and Replay to a dry run with the same filter.
	All, Replay string
}

func (c *Console) listDeliveries(ctx context.Context, f filter, page admin.Page) (l deliveryList, next string, err error) {
	found, err := c.admin.Deliveries(ctx, admin.DeliveryFilter{Filter: f.Filter, Outcome: f.Outcome}, page)
	if err != nil {
		return l, "", err
	}
	since, _ := time.Parse(admin.FilterTime, f.Since)
	made, _ := db.MadeAt(cmp.Or(f.Task, f.Webhook))
	if since.Before(found.RecordedSince) && made.Before(found.RecordedSince) {
		l.RecordedSince = found.RecordedSince
	}
	l.All, l.Replay = f.At("/deliveries"), filter{Filter: f.Filter, Delivered: f.Outcome == admin.OutcomeDelivered}.At("/replay")
	l.list, err = listOf(ctx, c, found.AgentID, found.Deliveries, func(d admin.Delivery) string { return d.AgentID })
	return l, found.NextPageToken, err
}

func (c *Console) glimpseDeliveries(ctx context.Context, selected admin.Filter) (deliveryList, error) {
	f := filter{Filter: selected}
	l, next, err := c.listDeliveries(ctx, f, admin.Page{Size: glimpseSize})
	l.pager = moreAt("/deliveries", f.query(), next)
	return l, err
}

func (c *Console) deliveries(r *request, f filter) (deliveryList, error) {
	l, next, err := c.listDeliveries(r.Context(), f, r.page())
	if err != nil {
		return l, err
	}
	l.pager, err = r.pager(len(l.Rows), next)
	return l, err
}

// outcome says in a few words how an attempt ended.
func outcome(d admin.Delivery) badge {
	if d.Outcome == admin.OutcomeDelivered {
		return badge{good, "Delivered: " + statusLine(d.Status)}
	}
	label := explain(d.Reason).Label
	if d.Status != 0 && d.Reason != delivery.StatusReason(d.Status) {
		label += " (" + strconv.Itoa(d.Status) + ")"
	}
	return badge{bad, label}
}

// answerOf returns what the receiver said, with its line ends as a page has them.
func answerOf(d admin.Delivery) string {
	return strings.TrimSpace(strings.ReplaceAll(d.Answer, "\r\n", "\n"))
}
