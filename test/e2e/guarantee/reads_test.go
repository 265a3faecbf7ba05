package guarantee

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// counting is a store that counts the reads of one owner's records. On Redis each is a round trip.
type counting struct {
	store.Backend
	owner atomic.Value
	reads atomic.Int64
}

func (c *counting) Get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	if len(keys) > 0 && c.owner.Load() == keys[0].Owner {
		c.reads.Add(1)
	}
	return c.Backend.Get(ctx, keys)
}

func TestAPublishToAnUncachedInboxReadsTwice(t *testing.T) {
	t.Parallel()
	backend, hook := &counting{Backend: openStore(t)}, servertest.NewWebhook(t)
	first := servertest.Start(t, a2apush.Options{Backend: backend})
	agent := first.NewAgent("Quiet")
	first.Do(http.MethodPut, "/v1/runtime", agent.Token, `{"deliveryModes":["push"]}`).Must()
	first.Do(http.MethodPut, "/v1/runtime/callback", agent.Token, fmt.Sprintf(`{"url":%q,"secret":%q}`, hook.URL, secret)).Must()
	first.Settle(t)
	first.Stop()

	readsAtPush := make(chan int64, 1)
	hook.OnPush(func(http.ResponseWriter, servertest.Push) { readsAtPush <- backend.reads.Load() })
	server := first.Another()
	backend.owner.Store(agent.ID)
	server.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/changes", `{"type":"news"}`).Must()
	hook.Next()
	assert.Equal(t, "the reads before the push", <-readsAtPush, 2)
}
