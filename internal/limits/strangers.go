package limits

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
)

// What the requests of a connection cost until a credential is accepted on it.
const (
	// strangersBytes is the most for all such connections of the process together.
	strangersBytes = 12 << 20
	// A connection whose requests cost no more than lightBytes is never closed for them.
	lightBytes = 24 << 10
	// http2Bytes is what an HTTP/2 connection costs with no request.
	http2Bytes = 24 << 10
	// leavingBytes is how much closed connections may still hold before the others stop being read.
	leavingBytes = 1 << 20

	// A header with more fields than this is not parsed.
	maxFields = 500

	socketBytes, requestBytes, fieldBytes = 12 << 10, 12 << 10, 160
	// A byte of a header costs most if each field has only a few. One of a body costs the slack of its buffer too.
	headerByte, bodyByte = 24, 3
)

var errManyFields = errors.New("the header has too many fields")

// strangers weighs the connections on which no credential has been accepted. Each of their requests is
// small, but one connection may carry hundreds, and a header takes many times its size once it is parsed.
var strangers = scale{loads: map[*conn]*load{}, turn: make(chan struct{}, 1), lighter: make(chan struct{}, 1)}

type scale struct {
	mu    sync.Mutex
	total int
	loads map[*conn]*load
	// leaving is the weight of closed connections whose requests have not ended yet.
	leaving int
	// garbage is the weight of what has been answered or closed since [scale.collect] last collected it.
	garbage    atomic.Int64
	collecting sync.Mutex

	// turn is held in [scale.pace], where its holder hears on lighter that leaving has shrunk.
	turn, lighter chan struct{}
}

type load struct {
	// weighed ends when the connection is proven or closed.
	weighed context.Context
	end     context.CancelFunc
	// leaving is its part of the scale's.
	leaving int

	protocol protocol
	phase    phase
	fields   int
	// header is the cost of a header that may still be arriving, and bodies that of what came while
	// requests were served. parsed is that of those requests themselves.
	header, bodies, parsed int
}

type protocol uint8

const (
	unknownProtocol protocol = iota
	http1
	http2
)

// phase says what becomes of the bytes that a connection reads.
type phase uint8

const (
	readingHeader phase = iota
	serving
	// discarding lasts from the end of an HTTP/1 request until net/http has skipped the rest of its body.
	discarding
)

func (l *load) requests() int { return l.header + l.bodies + l.parsed }

func (l *load) bytes() int {
	if l.protocol == http2 {
		return http2Bytes + l.requests()
	}
	return l.requests()
}

// weigh changes a connection's load. If all weigh too much then, it closes the heaviest. It
// returns nil for a connection that is proven or closed.
func (s *scale) weigh(c *conn, change func(*load)) *load {
	s.mu.Lock()
	l := s.loads[c]
	if l == nil {
		s.mu.Unlock()
		return nil
	}
	s.total -= l.bytes()
	change(l)
	s.total += l.bytes()
	var heaviest *conn
	if s.total > strangersBytes {
		most := lightBytes
		for other, l := range s.loads {
			if l.requests() > most {
				heaviest, most = other, l.requests()
			}
		}
	}
	s.mu.Unlock()
	if heaviest != nil {
		_ = heaviest.Close() // Its client may have closed it first.
	}
	return l
}

// pace holds back a connection that may be about to cost much more. A few bytes of HTTP/2 start hundreds
// of requests, which are weighed only once their goroutines run. So such connections go on one at a
// time, each after the goroutines that are waiting to run, and after closed ones have freed their memory.
func (s *scale) pace(l *load) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-l.weighed.Done():
		return
	}
	runtime.Gosched()
	for s.isLeavingMuch() {
		select {
		case <-s.lighter:
		case <-l.weighed.Done():
			return
		}
	}
	s.collect()
}

// collect has the garbage of strangers collected once there is much, and holds its callers back meanwhile.
func (s *scale) collect() {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	if s.garbage.Load() > strangersBytes {
		s.garbage.Store(0)
		collectSmallHeap()
	}
}

func (s *scale) isLeavingMuch() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leaving > leavingBytes
}

func (s *scale) add(c *conn) {
	s.collect()
	l := &load{}
	l.weighed, l.end = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loads[c] = l
}

func (s *scale) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.loads[c]
	if l == nil {
		return
	}
	s.total -= l.bytes()
	delete(s.loads, c)
	l.end()
	if c.proven.Load() {
		return
	}
	s.garbage.Add(int64(socketBytes + l.bytes()))
	if l.parsed > 0 {
		l.leaving = l.bytes()
		s.leaving += l.leaving
	}
}

// served notes the end of a request that cost so much.
func (s *scale) served(c *conn, l *load, cost int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.parsed -= cost
	if s.loads[c] != nil {
		s.total -= cost
		if l.protocol == http1 {
			s.total -= l.bodies
			s.garbage.Add(int64(l.bodies))
			l.phase, l.bodies = discarding, 0
		}
	} else if l.parsed == 0 && l.leaving > 0 {
		s.leaving -= l.leaving
		select {
		case s.lighter <- struct{}{}:
		default:
		}
	}
}

func (c *conn) Read(into []byte) (n int, err error) {
	n, err = c.Conn.Read(into)
	if n == 0 || c.proven.Load() {
		return n, err
	}
	var costly bool
	l := strangers.weigh(c, func(l *load) {
		l.read(into[:n])
		if l.fields > maxFields {
			n, err = 0, errManyFields
		}
		costly = l.protocol == http2 || l.bytes() > lightBytes
	})
	if costly && n > 0 {
		strangers.pace(l)
	}
	return n, err
}

func (l *load) read(received []byte) {
	if l.phase == serving {
		l.bodies += bodyByte * len(received)
	}
	if l.phase != readingHeader {
		return
	}
	// The latest read may be mostly the start of a body, so only its fields count in full.
	header, _, _ := bytes.Cut(received, []byte("\r\n\r\n"))
	fields := bytes.Count(header, []byte{'\n'})
	l.header += l.bodies/bodyByte*headerByte + fieldBytes*fields
	l.bodies, l.fields = bodyByte*len(received), l.fields+fields
}

// idle notes that a connection has answered all its requests.
func (s *scale) idle(c *conn) {
	var fresh bool
	l := s.weigh(c, func(l *load) {
		l.phase, l.fields, l.header, l.bodies = readingHeader, 0, 0, 0
		fresh = l.protocol == unknownProtocol
		if fresh { // Only HTTP/2 is idle before its first request.
			l.protocol = http2
		}
	})
	if fresh {
		s.pace(l) // TLS may have read its first requests already.
	}
}

// weighRequests counts each request of a stranger for as long as it is served, and cancels it if its
// connection is closed. net/http does not notice that while a body is unread, as it is during the
// check of a credential.
func weighRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, ok := r.Context().Value(connKey{}).(*conn)
		if !ok || c.proven.Load() {
			next.ServeHTTP(w, r)
			return
		}
		cost := costOf(r)
		l := strangers.weigh(c, func(l *load) {
			l.phase, l.header, l.parsed, l.protocol = serving, 0, l.parsed+cost, max(l.protocol, http1)
			if l.protocol == http1 {
				// What came with the header is in a buffer that cost counts. So a new caller stays
				// light while its credential is checked, however large its body.
				l.bodies = 0
			}
		})
		if l == nil && c.proven.Load() {
			next.ServeHTTP(w, r)
			return
		}
		if l != nil {
			defer strangers.served(c, l, cost)
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(l.weighed, func() {
				if !c.proven.Load() {
					cancel()
				}
			})()
			next.ServeHTTP(w, r.WithContext(ctx))
		}
		// net/http would keep a closed connection for half a second more, to let its client read the answer.
		if l == nil || l.weighed.Err() != nil && !c.proven.Load() {
			panic(http.ErrAbortHandler)
		}
	})
}

func costOf(r *http.Request) int {
	cost := requestBytes + headerByte*len(r.URL.RawQuery) + bodyByte*len(r.URL.Path)
	for name, values := range r.Header {
		for _, value := range values {
			cost += fieldBytes + len(name) + len(value)
		}
	}
	return cost
}
