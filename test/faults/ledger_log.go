package faults

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/a2apush/a2apush/test/kit/servertest"
)

// logged is an attempt that the delivery log calls delivered.
type logged struct {
	id       string
	sequence int
}

// auditLog compares a node's delivery log with what receivers saw. It first waits until nothing is
// left to send: a push that was accepted just before a crash is logged when it has been repeated.
func (l *load) auditLog(ctx context.Context, n *node) error {
	ask := func(path string) request {
		return request{method: http.MethodGet, url: n.AdminURL + "/admin/v1" + path, token: servertest.AdminToken}
	}
	if err := await("the last pushes to be settled", func() bool {
		overview, err := l.call(ctx, ask("/overview"))
		return err == nil && overview.Get("waiting").Raw == "0"
	}); err != nil {
		return err
	}
	var deliveries []logged
	for token := ""; ; {
		page, err := l.insist(ctx, ask("/deliveries?outcome=delivered&pageSize=1000&pageToken="+token))
		if err != nil {
			return err
		}
		for _, delivery := range page.Get("deliveries").Array() {
			deliveries = append(deliveries, logged{delivery.Get("eventId").Str, int(delivery.Get("sequence").Int())})
		}
		token = page.Get("nextPageToken").Str
		if token == "" {
			l.ledger.compareLog(n.name, deliveries)
			return nil
		}
	}
}

// compareLog requires each accepted push to be logged as delivered, and no more often than it was accepted.
func (l *ledger) compareLog(node string, deliveries []logged) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := Tally{}
	for _, d := range deliveries {
		counts[d.id]++
		if seen := l.places[d.id]; counts[d.id] > l.acceptances[d.id] || seen.sequence != d.sequence {
			l.report.found(finding(Mislogged, seen.webhook, "%s has delivery %d of %s as push %d, but it was accepted %d times as push %d",
				node, counts[d.id], d.id, d.sequence, l.acceptances[d.id], seen.sequence))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.acceptances)) {
		if seen := l.places[id]; counts[id] == 0 {
			l.report.found(finding(Unlogged, seen.webhook, "%s has no delivery of push %d (%s)", node, seen.sequence, id))
		}
	}
	l.report.Logged = len(deliveries)
}
