package egress

import (
	"net"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
)

func TestIdleConnectionsAreBounded(t *testing.T) {
	for limit, hostOf := range map[int]func(int) string{maxIdle: strconv.Itoa, maxIdlePerRoute: func(int) string { return "one" }} {
		synctest.Test(t, func(t *testing.T) {
			p := pool{byRoute: map[route][]*conn{}}
			all, closed := make([]*conn, limit+10), make([]bool, limit+10)
			for i := range all {
				socket, _ := net.Pipe()
				all[i] = &conn{Conn: socket, route: route{origin: origin{host: hostOf(i)}}, forget: func() bool { closed[i] = true; return true }}
				p.release(all[i], maxIdle)
			}
			synctest.Wait()
			if slices.Contains(closed[:10], false) || slices.Contains(closed[10:], true) {
				t.Errorf("the oldest 10 of %d connections, and no others, should have been closed", len(all))
			}
			if newest := all[len(all)-1]; p.take(newest.route) != newest {
				t.Error("the newest connection was not the first to be reused")
			}
		})
	}
}
