package admin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/fxamacker/cbor/v2"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestADeliveryTakesAbout64Bytes(t *testing.T) {
	t.Parallel()
	for name, load := range map[string]struct {
		tasks, chunks int
		// alone has each event wait for the push before it and then for gap.
		alone bool
		gap   time.Duration
	}{"bursts": {2, 200, false, 0}, "four events alone": {30, 1, true, 0}, "four events a second apart": {30, 1, true, time.Second}} {
		hook, pushed := servertest.NewWebhook(t), make(chan struct{}, 1)
		var f fixture
		var stored func() []store.Write
		f, stored = recording(t, a2apush.Options{PushEvents: "each", Executor: agents.Plays{OnExecute: func(turn agents.Turn) {
			yield := turn.Yield
			turn.Yield = func(event sdk.Event, err error) bool {
				more := yield(event, err)
				if load.alone {
					<-pushed
					f.Clock.Advance(load.gap)
				}
				return more
			}
			turn.Yield(sdk.NewSubmittedTask(turn, turn.Message), nil)
			chunks(turn)
		}}})
		if load.alone {
			hook.OnPush(func(http.ResponseWriter, servertest.Push) { pushed <- struct{}{} })
		}
		agent := f.NewAgent("one")
		for range load.tasks {
			f.run(agent, servertest.V1, strings.Repeat("x", load.chunks), hook)
		}
		f.expectAbout64Bytes(name, load.tasks*(load.chunks+3), stored)
	}
}

func TestAQuietInboxsDeliveryTakesAbout64Bytes(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string]func(fixture, servertest.Agent, *servertest.Webhook){
		"a watch task": func(f fixture, a servertest.Agent, hook *servertest.Webhook) { f.watch(a.ID, a.Token, "m", hook) },
		"a watch task in 0.3": func(f fixture, a servertest.Agent, hook *servertest.Webhook) {
			f.Do(http.MethodPut, "/v1/runtime", a.Token, `{"deliveryModes":["a2a_push"],"activity":"background"}`).Must()
			f.RPC("/a2a/"+a.ID, a.Token, "message/send", fmt.Sprintf(`{
				"message":{"kind":"message","messageId":"m","role":"user","metadata":{"digit.watch":true},"parts":[{"kind":"text","text":"watch"}]},
				"configuration":{"blocking":false,"pushNotificationConfig":{"url":%q,"authentication":{"schemes":["Bearer"],"credentials":%q}}}}`,
				hook.URL, callbackSecret)).Must()
		},
		"a plain callback": func(f fixture, a servertest.Agent, hook *servertest.Webhook) {
			f.Do(http.MethodPut, "/v1/runtime", a.Token, `{"deliveryModes":["push"],"activity":"background"}`).Must()
			f.Do(http.MethodPut, "/v1/runtime/callback", a.Token, fmt.Sprintf(`{"url":%q,"secret":%q,"after":0}`, hook.URL, callbackSecret)).Must()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const deliveries = 60
			f, stored := recording(t, a2apush.Options{})
			agent, hook := f.NewAgent("one"), servertest.NewWebhook(t)
			listen(f, agent, hook)
			for i := range deliveries {
				f.post("/agents/"+agent.ID+"/changes", `{"type":"note"}`).Must()
				hook.Next()
				f.await("/deliveries?pageSize=1000", "deliveries.#", fmt.Sprint(i+1))
				f.Clock.Advance(time.Hour)
			}
			f.expectAbout64Bytes(name, deliveries, stored)
		})
	}
}

// expectAbout64Bytes counts the log's keys and values, and the trails in the webhooks' records.
func (f fixture) expectAbout64Bytes(name string, deliveries int, stored func() []store.Write) {
	t := f.t
	f.await("/deliveries?pageSize=1000", "deliveries.#", fmt.Sprint(deliveries))
	size := 0
	for _, write := range stored() {
		if strings.HasPrefix(write.Key.Name, "webhook:") {
			var fields map[int]cbor.RawMessage
			assert.NoError(t, cbor.Unmarshal(write.Value, &fields))
			size += 2 + len(fields[61])
		} else {
			size += len(write.Key.Owner) + len(write.Key.Name) + len(write.Value)
		}
	}
	t.Logf("%s: %d bytes a delivery", name, size/deliveries)
	if size/deliveries > 64 {
		t.Errorf("%s: a delivery takes %d bytes", name, size/deliveries)
	}
}
