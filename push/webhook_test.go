package push

import (
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
)

// A transaction that is given up would otherwise leave its changes in the cache.
func TestAWebhooksCopySharesOnlyWhatIsNeverChanged(t *testing.T) {
	t.Parallel()
	assert.SharesOnly(t, &Webhook{}, func(w *Webhook) *Webhook { return w.Copy().(*Webhook) },
		"Sealed", "Queue.Front.Body", "Queue.Front.Run", "Queue.Back.Body", "Queue.Back.Run", "Trail.Blocks", "Trail.Tail.Data")
}
