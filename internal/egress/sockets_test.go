package egress_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/shares"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestThisMachinesShortageIsNotTheReceiversFailure(t *testing.T) {
	for _, c := range []struct {
		addresses []string
		// errnos are how the dial of each address fails.
		errnos []syscall.Errno
		want   egress.Reason
	}{
		{[]string{publicA}, []syscall.Errno{syscall.EMFILE}, egress.Overloaded},
		{[]string{publicA}, []syscall.Errno{syscall.ENFILE}, egress.Overloaded},
		{[]string{publicA}, []syscall.Errno{syscall.ENOBUFS}, egress.Overloaded},
		{[]string{publicA}, []syscall.Errno{syscall.EADDRNOTAVAIL}, egress.Overloaded},
		{[]string{publicV6}, []syscall.Errno{syscall.EADDRNOTAVAIL}, egress.Network},
		{[]string{publicA}, []syscall.Errno{syscall.ECONNREFUSED}, egress.Network},
		{[]string{publicA, publicB}, []syscall.Errno{syscall.ECONNREFUSED, syscall.EMFILE}, egress.Overloaded},
		{[]string{publicA, publicB}, []syscall.Errno{syscall.EADDRNOTAVAIL, syscall.ECONNREFUSED}, egress.Overloaded},
	} {
		client, n := newClient(t, egress.Options{})
		n.set("hook.example.com", c.addresses...)
		n.accept = func(_ context.Context, address string) (net.Conn, error) {
			to, errno := netip.MustParseAddrPort(address), c.errnos[0]
			if to.Addr().String() == publicB {
				errno = c.errnos[1]
			}
			return nil, &net.OpError{Op: "dial", Addr: net.TCPAddrFromAddrPort(to), Err: os.NewSyscallError("socket", errno)}
		}
		_, err := post(t.Context(), client, hookURL)
		assert.Equal(t, fmt.Sprint(c.addresses, c.errnos), reasonOf(t, err), c.want)
	}
}

func TestALookupWithNoDescriptorIsNotTheReceiversFailure(t *testing.T) {
	noSocket := func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "udp", Err: os.NewSyscallError("socket", syscall.EMFILE)}
	}
	client := assert.Must(egress.New(egress.Options{AllowPrivate: []string{"10.0.0.0/8"}, Resolver: &net.Resolver{PreferGo: true, Dial: noSocket}, Dial: noSocket}))
	defer client.Close()
	for _, url := range []string{hookURL, "http://hook.example.com"} {
		_, err := post(t.Context(), client, url)
		assert.Equal(t, "Do of "+url, reasonOf(t, err), egress.Overloaded)
		_, err = client.Vet(t.Context(), egress.Target{URL: url})
		assert.Equal(t, "Vet of "+url, reasonOf(t, err), egress.Overloaded)
	}
}

func TestIdleConnectionsMakeWayAndBusyOnesStayWithinTheShare(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			arrived <- struct{}{}
			<-release
		}
	}))
	defer server.Close()
	defer close(release)
	client, n := newClient(t, egress.Options{AllowPrivate: []string{"10.0.0.0/8"}, Sockets: shares.NewSockets(6)})
	n.accept = dialerOf(server)
	for i := range 3 {
		assert.Must(post(t.Context(), client, fmt.Sprintf("http://10.0.1.%d", i)))
	}
	failed := make(chan error, client.Capacity())
	for range client.Capacity() {
		go func() {
			_, err := post(t.Context(), client, "http://10.0.0.1/hang")
			failed <- err
		}()
		select {
		case <-arrived:
		case err := <-failed:
			t.Fatalf("a request within the capacity ended: %v", err)
		}
	}
	_, err := post(t.Context(), client, "http://10.0.0.2")
	assert.Equal(t, "one more", reasonOf(t, err), egress.Overloaded)
	assert.Equal(t, "dials", len(n.dials()), 3+6)
}

func TestManyHostsKeepTheirConnectionsAndTLSSessions(t *testing.T) {
	const hosts = 100
	var resumed atomic.Int32
	client, n, server := newTLSClient(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.TLS.DidResume {
			resumed.Add(1)
		}
	})
	round := func() {
		for i := range hosts {
			name := fmt.Sprintf("h%d.example.com", i)
			n.set(name, publicA)
			assert.Must(post(t.Context(), client, "https://"+name))
		}
	}
	round()
	round()
	assert.Equal(t, "connections after two rounds", len(n.dials()), hosts)
	server.CloseClientConnections()
	round()
	assert.Equal(t, "sessions that were resumed", resumed.Load(), hosts)
}
