// Package sink is the benchmark's webhook receiver. It notes when each push arrives, checks that
// none is lost, repeated or out of order, and keeps samples whose signatures are verified later.
package sink

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/a2apush/a2apush/push/signature"
	"github.com/a2apush/a2apush/test/bench/child"
)

const (
	// Role names the process.
	Role = "receiver"
	// MarkKey is the metadata of an event that begins "POSITION UNIX_NANOSECONDS ".
	MarkKey = "mark"

	sampleEvery = 97
	maxSamples  = 32
	maxStreams  = 4096
)

// Kind says how a webhook's position, which starts at 0, must advance.
type Kind string

// The kinds.
const (
	// Each wants every mark, one after the other.
	Each Kind = "each"
	// Merged wants rising marks or cursors, and allows gaps.
	Merged Kind = "merged"
	// Counted takes any push as the next.
	Counted Kind = "counted"
	// Chunks wants a whole task in order: its states, and as many chunks as the URL's "chunks" says, merged or not.
	Chunks Kind = "chunks"
	// Slow takes tokens, and advances with a task's end.
	Slow Kind = "slow"
)

// Path returns the path of a webhook. No two may have the same number.
func Path(kind Kind, webhook int) string { return "/" + string(kind) + "/" + strconv.Itoa(webhook) }

// Arrival is an event that advanced its webhook. Times are Unix nanoseconds; only a mark or a chunk has Sent.
type Arrival struct {
	Webhook, Position int
	Sent, At          int64
}

// Sample is a whole push.
type Sample struct {
	URL    string
	Header http.Header
	Body   []byte
	At     time.Time
}

// Tally is what arrived since the last one.
type Tally struct {
	Arrivals []Arrival
	Samples  []Sample
	// Pushes counts the requests, Bytes sums their bodies, and Unsigned counts those with no signature.
	Pushes, Bytes, Unsigned int
}

// Lags returns how long each event that carries a time took to arrive.
func (t Tally) Lags() (lags []time.Duration) {
	for _, arrival := range t.Arrivals {
		if arrival.Sent != 0 {
			lags = append(lags, time.Duration(arrival.At-arrival.Sent))
		}
	}
	return lags
}

// Expectation is what to wait for.
type Expectation struct {
	// Advance is how far the positions of all webhooks together must have moved since the last tally.
	Advance int
	// Patience is how long nothing may arrive before the rest counts as lost.
	Patience time.Duration
}

// Service is the receiver.
type Service struct {
	issuer issuer

	mu        sync.Mutex
	positions map[int]int
	tokens    map[tokenStream]int
	tally     Tally
	advanced  int
	fault     error
	wanted    int
	reached   chan struct{}
}

// New returns a receiver that has seen nothing.
func New() *Service {
	return &Service{positions: map[int]int{}, tokens: map[tokenStream]int{}, reached: make(chan struct{}, 1)}
}

// Start serves HTTP/1.1 and HTTP/2 over TLS, on each of the identity's hosts.
func (s *Service) Start(identity child.Identity, urls *[]string) error {
	secure, err := identity.TLS()
	if err != nil {
		return err
	}
	for number := range identity.Hosts {
		listener, err := child.Listen(number, secure)
		if err != nil {
			return err
		}
		listener.Serve(&http.Server{Handler: s, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams}})
		*urls = append(*urls, listener.URL)
	}
	s.issuer.start((*urls)[0], secure.Certificates[0].PrivateKey.(*ecdsa.PrivateKey))
	return nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// ServeHTTP takes a push, and answers after the URL's "delay", or answers a challenge.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		s.issuer.ServeHTTP(w, r)
		return
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	body := buffer.Bytes()
	if bytes.HasPrefix(body, []byte(`{"type":"`+signature.TypeDigitChallenge)) {
		var echo struct {
			Challenge string `json:"challenge"`
		}
		_ = json.Unmarshal(body, &echo) // the server reports a wrong echo
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(echo)
		return
	}
	kind, number, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	arrival := Arrival{Position: 1, At: time.Now().UnixNano()}
	arrival.Webhook, _ = strconv.Atoi(number)
	query := r.URL.Query()
	switch Kind(kind) {
	case Slow:
		s.takeTokens(arrival, r, body)
	case Chunks:
		chunks, _ := strconv.Atoi(query.Get("chunks"))
		s.record(Chunks, r, body, eventsOf(arrival, body, chunks)...)
	case Counted:
		s.record(Counted, r, body, arrival)
	case Each, Merged:
		arrival.Position, arrival.Sent = positionOf(body)
		if arrival.Position > 0 { // not a task's first snapshot
			s.record(Kind(kind), r, body, arrival)
		}
	}
	delay, _ := time.ParseDuration(query.Get("delay")) // with none it answers at once
	time.Sleep(delay)
	w.WriteHeader(http.StatusNoContent)
}

// positionOf does not parse the JSON, because the receiver shares the machine with the server.
func positionOf(body []byte) (position int, sent int64) {
	_, rest, found := bytes.Cut(body, []byte(`"`+MarkKey+`":"`))
	if !found {
		_, rest, _ = bytes.Cut(body, []byte(`"cursor":`))
	}
	first, rest := leadingNumber(rest)
	if found && len(rest) > 0 {
		sent, _ = leadingNumber(rest[1:])
	}
	return int(first), sent
}

func leadingNumber(text []byte) (number int64, rest []byte) {
	for ; len(text) > 0 && '0' <= text[0] && text[0] <= '9'; text = text[1:] {
		number = number*10 + int64(text[0]-'0')
	}
	return number, text
}

var (
	jwtHeader  = http.CanonicalHeaderKey(signature.HeaderJWT)
	hmacHeader = http.CanonicalHeaderKey(signature.HeaderHMAC)
)

func (s *Service) record(kind Kind, r *http.Request, body []byte, events ...Arrival) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tally := &s.tally
	for _, arrival := range events {
		last := s.positions[arrival.Webhook]
		if kind == Counted {
			arrival.Position = last + 1
		}
		if arrival.Position <= last || kind != Merged && arrival.Position != last+1 {
			s.fault = cmp.Or(s.fault, fmt.Errorf("webhook %d got event %d after event %d", arrival.Webhook, arrival.Position, last))
		}
		s.positions[arrival.Webhook] = arrival.Position
		s.advanced += arrival.Position - last
	}
	if tally.Pushes%sampleEvery == 0 && len(tally.Samples) < maxSamples {
		tally.Samples = append(tally.Samples, Sample{"https://" + r.Host + r.URL.RequestURI(), r.Header.Clone(), bytes.Clone(body), time.Now()})
	}
	if r.Header[jwtHeader] == nil && r.Header[hmacHeader] == nil {
		tally.Unsigned++
	}
	tally.Arrivals, tally.Pushes, tally.Bytes = append(tally.Arrivals, events...), tally.Pushes+1, tally.Bytes+len(body)
	if s.fault != nil || s.advanced == s.wanted {
		select {
		case s.reached <- struct{}{}:
		default:
		}
	}
}

// Await returns once the expected pushes have arrived.
func (s *Service) Await(expected Expectation, _ *child.None) error {
	for before, stalled := -1, false; ; {
		s.mu.Lock()
		s.wanted = expected.Advance
		advanced, fault := s.advanced, s.fault
		s.mu.Unlock()
		switch {
		case fault != nil || advanced >= expected.Advance:
			return fault
		case stalled && advanced == before:
			return miscount(advanced, expected)
		}
		before = advanced
		select {
		case <-s.reached:
			stalled = false
		case <-time.After(expected.Patience):
			stalled = true
		}
	}
}

// Take returns the tally and begins the next. It fails unless exactly what was expected has arrived.
func (s *Service) Take(expected Expectation, tally *Tally) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil && s.advanced != expected.Advance {
		return miscount(s.advanced, expected)
	}
	*tally, s.tally, s.advanced, s.wanted = s.tally, Tally{}, 0, 0
	return s.fault
}

func miscount(advanced int, expected Expectation) error {
	return fmt.Errorf("%d events arrived, not %d", advanced, expected.Advance)
}
