package format

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// checkConsole reads what the console and the commands say of events from before the delivery log began.
func checkConsole(t *testing.T, s *servertest.Server, dumped time.Time) {
	t.Helper()
	browser := &http.Client{Jar: assert.Must(cookiejar.New(nil))}
	signedIn, err := browser.PostForm(s.AdminURL+"/console/sign-in", url.Values{"token": {servertest.AdminToken}})
	assert.NoError(t, err)
	defer signedIn.Body.Close()
	page := func(path string) string {
		response, err := browser.Get(s.AdminURL + "/console" + path)
		assert.NoError(t, err)
		defer response.Body.Close()
		return string(assert.Must(io.ReadAll(response.Body)))
	}
	letter := s.Admin(http.MethodGet, "/admin/v1/dead-letters", "").Must().Get("deadLetters.0")
	assert.Contains(t, "an old dead letter", page("/events/"+letter.Get("eventId").String()), "Given up on", `id="body"`, "are not recorded")
	assert.Contains(t, "an old event", page("/events/"+db.NewID("evt", letter.Get("agentId").String(), dumped.Add(-time.Millisecond))), "Not recorded")
	assert.Contains(t, "an old task", page("/tasks/"+letter.Get("taskId").String()), "Pushes not recorded", "are not recorded")
	printed := func(args ...string) string {
		return binarytest.Run(t, append(args, "--admin-url", s.AdminURL, "--admin-token", servertest.AdminToken)...).Must().Stdout
	}
	assert.Contains(t, "its timeline in a terminal", printed("tasks", "events", letter.Get("taskId").String()), "  not recorded", "are not recorded")
	assert.Contains(t, "the dead letter in a terminal", printed("deliveries", letter.Get("eventId").String()), "dead", "are not recorded")
}
