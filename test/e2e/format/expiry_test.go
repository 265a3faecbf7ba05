package format

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/sample"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestATaskThatWaitedBeforeTheUpgradeExpires(t *testing.T) {
	f := readFixture(t, sample.StartHost(t).Origin("127.0.0.1"))
	empty := servertest.Start(t, a2apush.Options{})
	empty.Stop()
	empty.Options.Data = t.TempDir()
	// Taking over a working task would have its agent's other tasks looked at too.
	load(t, empty.Options, slices.DeleteFunc(f.Writes, func(w store.Write) bool {
		return strings.HasPrefix(w.Key.Name, "job:run:") || strings.HasPrefix(w.Key.Name, "due:") && strings.Contains(w.Key.Name, " run ")
	}))
	empty.Clock.Advance(time.Until(f.At))
	s := empty.Another()
	var waiting string
	servertest.Eventually(t, "the waiting task is listed", func() bool {
		listed := s.Admin(http.MethodGet, "/admin/v1/tasks?state=input-required", "").Must()
		waiting = listed.Get("tasks.0.id").Str
		return !listed.Get("incomplete").Bool()
	})
	s.Clock.Advance(db.DefaultRetention + time.Hour)
	s.Settle(t)
	assert.Contains(t, "the task", s.Admin(http.MethodGet, "/admin/v1/tasks/"+waiting, "").Must().Body, "--retention")
}
