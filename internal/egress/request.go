package egress

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	defaultTimeout = 10 * time.Second
	defaultMaxBody = 4 << 10
	userAgent      = "a2apush"
)

// framingHeaders decide where a request goes and ends, so only this package writes them.
var framingHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Expect"}

// defaultHeaders ask for no compression, since with no Accept-Encoding a server may use any.
var defaultHeaders = []Header{{"User-Agent", userAgent}, {"Accept-Encoding", "identity"}}

// Header is one header line. Its name goes out in the letter case given.
type Header struct {
	Name, Value string
}

// Request is what [Client.Do] sends.
type Request struct {
	Target Target
	// AgentID is whom it is sent for. Requests that wait for a connection take turns by agent.
	AgentID string
	// Method defaults to POST.
	Method string
	Header []Header
	Body   []byte
	// Timeout covers DNS, connecting, TLS and the answer. It defaults to 10 seconds.
	Timeout time.Duration
	// MaxBody is the most bytes of the answer's body to read. It defaults to 4 KiB.
	MaxBody int
	// Resend, if set, returns the headers for a second sending, which [Client.Do] makes at once
	// if a kept-alive connection dies under the first. The server may have seen the first, so
	// this is the place to count another attempt and to sign again. Do returns its error as it is.
	Resend func() ([]Header, error)
}

// renew replaces the headers before the request is sent a second time.
func (r *Request) renew() (err error) {
	if r.Resend != nil {
		if r.Header, err = r.Resend(); err != nil {
			return err
		}
	}
	return r.checkHeaders()
}

func (r *Request) checkHeaders() error {
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return &Error{Reason: BadHeader, Detail: "the method is not an HTTP token"}
	}
	for _, header := range r.Header {
		if !httpguts.ValidHeaderFieldName(header.Name) {
			return &Error{Reason: BadHeader, Detail: "a header's name is not an HTTP token"}
		}
		if !httpguts.ValidHeaderFieldValue(header.Value) {
			return &Error{Reason: BadHeader, Detail: "the " + header.Name + " header holds a control character"}
		}
		for _, name := range framingHeaders {
			if header.is(name) {
				return &Error{Reason: BadHeader, Detail: "the " + name + " header cannot be set"}
			}
		}
	}
	return nil
}

func (h Header) is(name string) bool {
	return len(h.Name) == len(name) && strings.EqualFold(h.Name, name)
}

// allHeaders yields the request's headers, and then the defaults that it does not replace.
func (r *Request) allHeaders(yield func(Header) bool) {
	for _, header := range r.Header {
		if !yield(header) {
			return
		}
	}
	for _, header := range defaultHeaders {
		replaced := slices.ContainsFunc(r.Header, func(given Header) bool { return given.is(header.Name) })
		if !replaced && !yield(header) {
			return
		}
	}
}
