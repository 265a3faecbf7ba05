package limits

import (
	"bytes"
	"errors"
	"net/http"
	"sync"
)

// What the requests of a connection cost until a credential is accepted on it.
const (
	// strangersBytes is the most for all such connections of the process together.
	strangersBytes = 12 << 20
	// A connection that costs no more than lightBytes is never closed for it.
	lightBytes = 24 << 10

	// A header with more fields than this is not parsed.
	maxFields = 500

	requestBytes, fieldBytes = 12 << 10, 160
	// A byte of a header costs most if each field has only a few. One of a body costs the slack of its buffer too.
	headerByte, bodyByte = 24, 3
)

var errManyFields = errors.New("the header has too many fields")

// strangers weighs the connections on which no credential has been accepted. Each of their requests is
// small, but one connection may carry hundreds, and a header takes many times its size once it is parsed.
var strangers = scale{loads: map[*conn]*load{}}

type scale struct {
	mu    sync.Mutex
	total int
	loads map[*conn]*load
}

type load struct {
	// serving is set from the end of a header until the connection is idle again.
	serving bool
	fields  int
	// header is the cost of a header that may still be arriving, and bodies that of what came while
	// requests were served. parsed is that of those requests themselves.
	header, bodies, parsed int
}

func (l *load) bytes() int { return l.header + l.bodies + l.parsed }

// weigh changes a connection's load. If all weigh too much then, it closes the heaviest.
func (s *scale) weigh(c *conn, change func(*load)) {
	s.mu.Lock()
	l := s.loads[c]
	if l == nil {
		s.mu.Unlock()
		return
	}
	s.total -= l.bytes()
	change(l)
	s.total += l.bytes()
	var heaviest *conn
	if s.total > strangersBytes {
		most := lightBytes
		for other, l := range s.loads {
			if l.bytes() > most {
				heaviest, most = other, l.bytes()
			}
		}
	}
	s.mu.Unlock()
	if heaviest != nil {
		_ = heaviest.Close() // Its client may have closed it first.
	}
}

func (s *scale) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loads[c] = &load{}
}

func (s *scale) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.loads[c]; l != nil {
		s.total -= l.bytes()
		delete(s.loads, c)
	}
}

func (c *conn) Read(into []byte) (n int, err error) {
	n, err = c.Conn.Read(into)
	if c.proven.Load() {
		return n, err
	}
	strangers.weigh(c, func(l *load) {
		if l.serving {
			l.bodies += bodyByte * n
			return
		}
		// The latest read may be mostly the start of a body, so only its fields count in full.
		header, _, _ := bytes.Cut(into[:n], []byte("\r\n\r\n"))
		fields := bytes.Count(header, []byte{'\n'})
		l.header += l.bodies/bodyByte*headerByte + fieldBytes*fields
		l.bodies, l.fields = bodyByte*n, l.fields+fields
		if l.fields > maxFields {
			n, err = 0, errManyFields
		}
	})
	return n, err
}

// idle notes that a connection has answered all its requests.
func (s *scale) idle(c *conn) {
	s.weigh(c, func(l *load) { *l = load{parsed: l.parsed} })
}

// weighRequests counts each request of a stranger for as long as it is served.
func weighRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c, ok := r.Context().Value(connKey{}).(*conn); ok && !c.proven.Load() {
			cost := costOf(r)
			strangers.weigh(c, func(l *load) { l.serving, l.header, l.parsed = true, 0, l.parsed+cost })
			defer strangers.weigh(c, func(l *load) { l.parsed -= cost })
		}
		next.ServeHTTP(w, r)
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
