package shares_test

import (
	"errors"
	"net"
	"testing"

	"github.com/a2apush/a2apush/internal/shares"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestEachAgentLeavesRoomForTheNext(t *testing.T) {
	var agents shares.Agents
	takeAll := func(agentID string) (taken int) {
		for ; ; taken++ {
			if _, ok := agents.Take(agentID, 64); !ok {
				return taken
			}
		}
	}
	assert.Equal(t, "the shares", []int{takeAll("a"), takeAll("b"), takeAll("c"), takeAll("d"), takeAll("e")}, []int{48, 12, 3, 1, 0})
	for range 8 {
		agents.Release("a")
	}
	assert.Equal(t, "what the agent that holds most gets back", takeAll("a"), 0)
	assert.Equal(t, "what the agent that holds nothing gets", takeAll("e"), 6)
}

func TestASocketGoesBackOnce(t *testing.T) {
	sockets := shares.NewSockets(8)
	use, other := sockets.NewUse(), sockets.NewUse()
	assert.Equal(t, "takes", []bool{use.Take(9), use.Take(4), use.Take(5)}, []bool{false, true, false})
	assert.Equal(t, "the other use's limit", other.Limit(), 4)

	use.Release(2)
	_, err := use.Open(func() (net.Conn, error) { return nil, net.ErrClosed })
	assert.Equal(t, "the dial's error is returned", errors.Is(err, net.ErrClosed), true)
	pipe, _ := net.Pipe()
	conn := assert.Must(use.Open(func() (net.Conn, error) { return pipe, nil }))
	for range 3 {
		assert.NoError(t, conn.Close())
	}
	assert.Equal(t, "the other use's limit in the end", other.Limit(), 8)
}
