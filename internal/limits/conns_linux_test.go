package limits

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestAFullListenerDropsWhatWasSilentInItsQueue(t *testing.T) {
	t.Parallel()
	listener := LimitConns(assert.Must(net.Listen("tcp", "127.0.0.1:0")), 1)
	defer listener.Close()
	send := func(text string) {
		client := assert.Must(net.Dial("tcp", listener.Addr().String()))
		t.Cleanup(func() { client.Close() })
		assert.Must(io.WriteString(client, text))
	}
	send("first")
	send("")
	send("")
	send("spoke")
	defer assert.Must(listener.Accept()).Close()
	time.Sleep(unprovenGrace + 50*time.Millisecond) // The kernel's clock cannot be faked.

	next := assert.Must(listener.Accept())
	defer next.Close()
	assert.NoError(t, next.SetDeadline(time.Now().Add(10*time.Second)))
	assert.Equal(t, "what the next connection sent", string(assert.Must(io.ReadAll(io.LimitReader(next, 5)))), "spoke")
}
