package format

import (
	"net/http"
	"testing"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/sample"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestEventsFromBeforeTheLogAreNeverCalledUnsent(t *testing.T) {
	host := sample.StartHost(t)
	f := readFixture(t, host.Origin("127.0.0.1"))
	empty := servertest.Start(t, a2apush.Options{})
	empty.Stop()
	empty.Options.Data = t.TempDir()
	load(t, empty.Options, f.Writes)
	empty.Clock.Advance(time.Until(f.At))
	s := empty.Another()
	event := func(id string) servertest.Answer { return s.Admin(http.MethodGet, "/admin/v1/deliveries/"+id, "") }

	letter := s.Admin(http.MethodGet, "/admin/v1/dead-letters", "").Must().Get("deadLetters.0")
	assert.Equal(t, "an old dead letter", event(letter.Get("eventId").Str).Get("deadLetterId").Str, letter.Get("id").Str)
	// Format 1 kept nothing of a delivered event, so any id of its time stands for one.
	agent := letter.Get("agentId").Str
	assert.Equal(t, "an old delivery", event(db.NewID("evt", agent, letter.Get("storedAt").Time())).Get("state").Str, "not_recorded")
	assert.Equal(t, "a made-up id from after the upgrade", event(db.NewID("evt", agent, s.Clock.Now())).Status, http.StatusNotFound)

	for _, deliveries := range deliverAll(t, s, host) {
		for _, delivery := range deliveries {
			assert.Equal(t, "an old event that was delivered since", event(delivery.ID).Get("state").Str, "delivered")
		}
	}
}
