package relay

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/wire"
)

// Failures of the upstream, worded to follow "the upstream agent".
var (
	errUnreachable = errors.New("cannot be reached")
	errBroken      = errors.New("did not finish its answer")
	errSilent      = errors.New("did not answer in time")
	errEmptyStream = errors.New("answered with an empty stream")
	errMalformed   = errors.New("gave an answer that is not valid A2A")
	errNotJSON     = fmt.Errorf("%w: it is not JSON", errMalformed)
	errUnreadable  = fmt.Errorf("%w: its JSON is broken", errMalformed)
	errTooLarge    = errors.New("gave an answer that is too large")
	errNoCard      = errors.New("has no agent card at its URL")
	errNoInterface = errors.New("offers no JSON-RPC, HTTP+JSON or gRPC interface for A2A 1 or 0")
	errNoEndpoint  = errors.New("does not answer where its card says")
)

// statusError is a failure that says nothing in A2A's terms. It may be a gateway's.
type statusError struct {
	// code is an HTTP status, or the one that a gRPC status is treated as.
	code int
	name string
	// detail is for the operator's log.
	detail string
	// redirected is set for a redirect that was not followed.
	redirected bool
}

func newStatusError(response *http.Response) *statusError {
	err := &statusError{code: response.StatusCode, name: fmt.Sprint("HTTP ", response.StatusCode)}
	if location, missing := response.Location(); missing == nil {
		err.redirected = true
		err.detail = "the redirect to " + origin(location) + " is not followed; if the agent is there, make that the upstream URL"
	}
	return err
}

func (e *statusError) Error() string {
	if e.detail != "" {
		return e.name + ": " + e.detail
	}
	return e.name
}

func (e *statusError) temporary() bool {
	return e.code >= http.StatusInternalServerError && e.code != http.StatusNotImplemented || e.code == http.StatusTooManyRequests
}

func (e *statusError) unauthorized() bool {
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden
}

// noSuchEndpoint reports whether the status says that nothing at this URL takes the request.
func (e *statusError) noSuchEndpoint() bool {
	return e.code == http.StatusNotFound || e.code == http.StatusMethodNotAllowed || e.code == http.StatusNotImplemented
}

// agentError is one of A2A's errors from the upstream. Whatever the binding, code is JSON-RPC's.
type agentError struct {
	code          int
	name, message string
}

const (
	codeInvalidRequest = -32600
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeTaskNotFound   = -32001
	codeNotCancelable  = -32002
	codeUnsupported    = -32004
	codeVersion        = -32009
)

// callerFaults are the errors that are about the caller's request. Only their text reaches the caller.
var callerFaults = map[int]error{
	codeInvalidRequest: sdk.ErrInvalidRequest,
	codeInvalidParams:  sdk.ErrInvalidParams,
	codeTaskNotFound:   sdk.ErrTaskNotFound,
	codeNotCancelable:  sdk.ErrTaskNotCancelable,
	codeUnsupported:    sdk.ErrUnsupportedOperation,
	-32005:             sdk.ErrUnsupportedContentType,
	-32008:             sdk.ErrExtensionSupportRequired,
}

// upstreamFaults are the other errors that the relay knows by name.
var upstreamFaults = map[int]error{
	codeMethodNotFound: sdk.ErrMethodNotFound,
	codeVersion:        sdk.ErrVersionNotSupported,
	codeInternal:       sdk.ErrInternalError,
}

// saysNoSuchTask tells a 404 about a task from one about a path, where nothing but its text does.
var saysNoSuchTask = regexp.MustCompile(`(?i)\btask\b.*\bnot (found|exist)|(no such|unknown) task\b|task_?not_?found`)

// newAgentError classifies what the upstream said. status is nil if that came with 2xx, and code
// is the one to assume if the upstream gave neither a JSON-RPC code nor a known reason.
func newAgentError(said wire.AgentError, status *statusError, code int) error {
	if said.Code < 0 {
		code = said.Code
	}
	for _, faults := range []map[int]error{callerFaults, upstreamFaults} {
		for known, fault := range faults {
			if said.Reason == sdk.ErrorReason(fault) && said.Code >= 0 {
				code = known
			}
		}
	}
	name := fmt.Sprint("JSON-RPC error ", code)
	if status != nil && said.Code >= 0 {
		name = status.name
	}
	switch {
	case code < 0:
		return &agentError{code: code, name: name, message: said.Message}
	case status == nil: // The agent may have failed at any point, as with HTTP 500.
		return &statusError{code: http.StatusInternalServerError, name: "an error", detail: said.Message}
	case status.code == http.StatusNotFound && saysNoSuchTask.MatchString(said.Message):
		return &agentError{code: codeTaskNotFound, name: name, message: said.Message}
	}
	status.detail = cmp.Or(status.detail, said.Message)
	return status
}

// unsendable is the refusal of a request that cannot be written in the upstream's binding.
func unsendable(err error) error {
	return &agentError{code: codeInvalidParams, name: "an invalid request", message: "the request cannot be passed on: " + err.Error()}
}

func (e *agentError) Error() string { return e.name + ": " + e.message }

// Unwrap gives the SDK's error for the code, if it has one that the relay acts on.
func (e *agentError) Unwrap() error { return cmp.Or(callerFaults[e.code], upstreamFaults[e.code]) }

// declined reports whether the upstream either never got a request or said no to it.
// After any other failure it may be at work on it.
func declined(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return !status.temporary() || status.code == http.StatusServiceUnavailable || status.code == http.StatusTooManyRequests
	}
	return isAgentError(err) || errors.Is(err, errUnreachable)
}

func isAgentError(err error) bool {
	var refusal *agentError
	return errors.As(err, &refusal)
}

// isOwnWord reports whether the upstream sent err, as opposed to failing to answer.
func isOwnWord(err error) bool {
	_, isStatus := errors.AsType[*statusError](err)
	return isStatus || isAgentError(err)
}

// notServed reports whether err says that the method, version or path is not there.
func notServed(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.noSuchEndpoint() || errors.Is(err, sdk.ErrMethodNotFound) || errors.Is(err, sdk.ErrVersionNotSupported)
}

// describe says what went wrong in words fit for a caller: no address, and no text of the upstream's.
func describe(err error) string {
	const subject = "the upstream agent "
	status, _ := errors.AsType[*statusError](err)
	refusal, _ := errors.AsType[*agentError](err)
	switch {
	case status != nil && status.unauthorized():
		return subject + "refused this server's credential (" + status.name + ")"
	case errors.Is(err, errNoCard):
		return subject + errNoCard.Error()
	case status != nil:
		return subject + "answered " + status.name
	case refusal != nil:
		return subject + "answered " + refusal.name
	}
	for _, failure := range []error{errUnreachable, errSilent, errEmptyStream, errMalformed, errTooLarge, errNoInterface, errNoEndpoint, errNoCredential} {
		if errors.Is(err, failure) {
			return subject + failure.Error() + whyTooLarge(err)
		}
	}
	return subject + errBroken.Error()
}
