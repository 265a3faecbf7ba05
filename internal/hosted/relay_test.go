package hosted_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/embedded"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// conversationCounter counts the commits that store a conversation, with a task and without.
type conversationCounter struct {
	store.Backend
	shared, alone atomic.Int64
}

func (c *conversationCounter) Commit(ctx context.Context, batch []store.Commit) []error {
	for _, commit := range batch {
		puts := func(prefix string) bool {
			return slices.ContainsFunc(commit.Writes, func(w store.Write) bool { return w.Op == store.OpPut && strings.HasPrefix(w.Key.Name, prefix) })
		}
		if puts("conversation:") && puts("task:") {
			c.shared.Add(1)
		} else if puts("conversation:") {
			c.alone.Add(1)
		}
	}
	return c.Backend.Commit(ctx, batch)
}

func TestARelayedTasksConversationNeedsNoCommitOfItsOwn(t *testing.T) {
	t.Parallel()
	memory := assert.Must(embedded.OpenMemory())
	t.Cleanup(func() { memory.Close() })
	backend := &conversationCounter{Backend: memory}
	server := servertest.Start(t, a2apush.Options{
		Backend: backend, Upstream: agents.Start(t, agents.Options{Streaming: true}).URL,
		Authenticate: func(*http.Request) (*a2asrv.User, error) { return &a2asrv.User{Name: "ada"}, nil },
	})
	server.A2A(t, "ada", servertest.V1).Send(servertest.Saying{Text: "hello"}).Must()
	assert.Equal(t, "commits with the task", backend.shared.Load(), 1)
	assert.Equal(t, "commits of its own", backend.alone.Load(), 0)
}
