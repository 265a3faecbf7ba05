package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
)

// Reason says why a request got no answer.
type Reason string

// The reasons of an [Error].
const (
	RefusedURL Reason = "refused_url" // the URL, or an address it resolves to, breaks the rules
	DeniedHost Reason = "denied_host" // the host, or an address it resolves to, is denied
	Timeout    Reason = "timeout"     // no answer came in time
	Network    Reason = "network"     // DNS, the connection, TLS or HTTP failed
	BadHeader  Reason = "bad_header"  // a header of the request cannot be sent
	Overloaded Reason = "overloaded"  // this machine ran out of something, which says nothing of the receiver
)

// Error is the type of every error that a [Client] returns. It holds no path, query, header
// value, resolved address or text from the other side, so it can be logged and shown.
type Error struct {
	Reason Reason
	Detail string

	// cause is context.Canceled or nil, so that callers can tell a shutdown from a failure.
	cause error
}

func (e *Error) Error() string { return string(e.Reason) + ": " + e.Detail }

// Unwrap returns [context.Canceled] if the caller gave up or the client was closed.
func (e *Error) Unwrap() error { return e.cause }

func refused(detail string) *Error { return &Error{Reason: RefusedURL, Detail: detail} }

func canceled() *Error {
	return &Error{Reason: Network, Detail: "the request was canceled", cause: context.Canceled}
}

// failure turns what went wrong during a step, such as "connecting", into an Error.
func (c *Client) failure(ctx context.Context, step string, err error) *Error {
	if _, proxied := errors.AsType[*proxyError](err); proxied {
		step += " through the egress proxy"
	}
	switch shortage := overloaded(err, step); {
	case c.life.Err() != nil, errors.Is(ctx.Err(), context.Canceled):
		return canceled()
	case shortage != nil:
		return shortage
	case ctx.Err() != nil, isTimeout(err):
		return &Error{Reason: Timeout, Detail: "timed out while " + step}
	case errors.As(err, new(certificateError)):
		return &Error{Reason: Network, Detail: err.Error()}
	}
	return &Error{Reason: Network, Detail: describe(err) + " while " + step}
}

// alertOf returns the name of the TLS alert that the server sent, or "". The names are
// crypto/tls's own, which does not export their type.
func alertOf(err error) string {
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "remote error" {
		return strings.TrimPrefix(operation.Err.Error(), "tls: ")
	}
	return ""
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// describe names the kind of an error. The error's own text may quote addresses and answers.
func describe(err error) string {
	var (
		errno     syscall.Errno
		wrongName x509.HostnameError
		invalid   x509.CertificateInvalidError
		untrusted *tls.CertificateVerificationError
		notTLS    tls.RecordHeaderError
		operation *net.OpError
		unknownCA x509.UnknownAuthorityError
		lookup    *net.DNSError
		refusal   proxyRefusal
	)
	for _, own := range []error{errLongHead, errInterimFlood, errTwoAnswers, errSpeaksHTTP2} {
		if errors.Is(err, own) {
			return own.Error()
		}
	}
	switch {
	case errors.As(err, &refusal):
		return refusal.Error()
	case errors.As(err, &lookup):
		return "the DNS lookup failed"
	case alertOf(err) != "":
		return "the server sent the TLS alert \"" + alertOf(err) + "\""
	case errors.As(err, &errno):
		return errno.Error()
	case errors.As(err, &wrongName):
		return "the certificate is for another host"
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		return "the certificate has expired or is not yet valid"
	case errors.As(err, &unknownCA):
		return "the certificate is not trusted, because its authority is unknown (see --ca-file),"
	case errors.As(err, &untrusted):
		return "the certificate is not trusted"
	case errors.As(err, &notTLS):
		return "the server does not speak TLS"
	case isHangUp(err):
		return "the server closed the connection"
	case errors.As(err, &operation):
		return "the connection failed"
	}
	return "the server broke the HTTP or TLS protocol"
}
