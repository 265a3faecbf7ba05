package limits

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestAClosedStrangerIsCanceledAndHoldsOthersBackUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(turn, lighter chan struct{}) { strangers.turn, strangers.lighter = turn, lighter }(strangers.turn, strangers.lighter)
		strangers.turn, strangers.lighter = make(chan struct{}, 1), make(chan struct{}, 1) // A test's clock needs its own channels.
		connect := func() (server *conn, client net.Conn) {
			accepted, client := net.Pipe()
			server = &conn{Conn: accepted}
			strangers.add(server)
			return server, client
		}
		heavy, _ := connect()
		canceled, end := make(chan struct{}), make(chan struct{})
		aborted := make(chan bool, 1)
		go func() {
			defer func() { aborted <- recover() == http.ErrAbortHandler }() //nolint:errorlint // net/http compares it so.
			weighRequests(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				<-r.Context().Done()
				close(canceled)
				<-end
			})).ServeHTTP(nil, httptest.NewRequestWithContext(context.WithValue(t.Context(), connKey{}, heavy), http.MethodPost, "/", nil))
		}()
		synctest.Wait()
		strangers.weigh(heavy, func(l *load) { l.bodies = 2 * leavingBytes })
		strangers.remove(heavy)
		<-canceled

		read := make(chan int, 2)
		for _, size := range []int{lightBytes, 100} {
			server, client := connect()
			defer strangers.remove(server)
			go client.Write(make([]byte, size)) //nolint:errcheck // The read shows that it arrived.
			go func() { read <- assert.Must(server.Read(make([]byte, size))) }()
		}
		synctest.Wait()
		assert.Equal(t, "the light read, and others", []int{<-read, len(read)}, []int{100, 0})
		close(end)
		assert.Equal(t, "the heavy read", <-read, lightBytes)
		assert.Equal(t, "the closed connection's request was aborted", <-aborted, true)
	})
}
