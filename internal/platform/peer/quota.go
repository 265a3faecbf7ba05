package peer

import (
	"context"
	"errors"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// errRecipientFull leaves out the recipient's usage, which is not for the sender to know.
var errRecipientFull = &limits.Error{Quota: true, What: "stored bytes for the recipient (" + limits.StoredBytes.Flag() + ")"}

// overQuota returns the refusal of a new item that either of its agents has no room for. A request
// that turns out to be a repeat, or to change an item that exists, ignores it.
func (e *Exchange) overQuota(ctx context.Context, text string, from, to *registry.Agent) error {
	for _, agent := range []*registry.Agent{from, to} {
		stored, err := e.inbox.Limiter.AdmitBytes(ctx, e.db, limits.Work{AgentID: agent.ID, Limits: agent.Limits, Bytes: int64(len(text)) + db.RecordOverhead})
		if _, limited := errors.AsType[*limits.Error](err); limited && agent != from {
			return errRecipientFull
		}
		if err != nil {
			return err
		}
		stored()
	}
	return nil
}
