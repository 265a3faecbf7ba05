package relay

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	callTimeout = 30 * time.Second
	// historyAsked is stated because some agents give no history unless asked.
	historyAsked = 1000
)

// binding carries requests to the upstream in one of A2A's protocols. Everything above it is
// the same for all of them.
type binding interface {
	// call sends the request at most once, and yields at least one answer. Only an error that
	// the agent itself put in a stream can have more after it.
	call(ctx context.Context, to *endpoint, req request) iter.Seq[answer]
}

// protocol names a binding. An earlier one is preferred.
type protocol uint8

const (
	overJSONRPC protocol = iota
	overREST
	overGRPC
)

func (p protocol) String() string { return [...]string{"JSON-RPC", "HTTP+JSON", "gRPC"}[p] }

// endpoint is one place where the upstream may take requests, and how it takes them there.
type endpoint struct {
	binding  binding
	protocol protocol
	dialect  wire.Dialect
	url      *url.URL
	tenant   string
	// required are the extensions without which some agents refuse even to show a task.
	required []string
}

func (e *endpoint) String() string { return e.protocol.String() + " " + e.dialect.String() }

func (e *endpoint) equal(other *endpoint) bool {
	return e.protocol == other.protocol && e.dialect == other.dialect && e.tenant == other.tenant && e.url.String() == other.url.String()
}

type operation uint8

const (
	opSend operation = iota
	opStream
	opGet
	// opGetInContext names the task's context and leaves out the history's length. LangGraph
	// refuses any other GetTask, and a strict agent refuses this one.
	opGetInContext
	opCancel
	opSubscribe
)

func (op operation) streams() bool { return op == opStream || op == opSubscribe }

// request is a call to the upstream, under its own ids.
type request struct {
	op operation
	// message and outputModes are for opSend and opStream, task and context for the others.
	message     *sdk.Message
	outputModes []string
	task        sdk.TaskID
	context     string

	metadata   map[string]any
	extensions []string
	// credential is filled in by [presenting].
	credential http.Header
	// trace is filled in by [traced].
	trace tracing.Trace
}

// sendRequest never asks the upstream to wait: the sooner its task's id is stored, the less a crash costs.
func (r request) sendRequest(to *endpoint) *sdk.SendMessageRequest {
	return &sdk.SendMessageRequest{
		Tenant: to.tenant, Message: r.message, Metadata: r.metadata,
		Config: &sdk.SendMessageConfig{AcceptedOutputModes: r.outputModes, ReturnImmediately: r.op == opSend},
	}
}

var extensionsHeader = [2]string{wire.V1: sdk.SvcParamExtensions, wire.V03: "X-A2A-Extensions"}

// serviceParams are the headers that A2A defines for every binding.
func (r request) serviceParams(to *endpoint) http.Header {
	header := http.Header{}
	header.Set(sdk.SvcParamVersion, to.dialect.String())
	r.trace.Inject(header.Set)
	extensions := r.extensions
	if r.message == nil {
		extensions = to.required
	}
	for _, uri := range extensions { // A line each, as not every SDK splits on commas.
		header.Add(extensionsHeader[to.dialect], uri)
	}
	return header
}

// answer is an event from the upstream, or why there are no more.
type answer struct {
	event sdk.Event
	// final is 0.3's flag that the upstream has no more to say.
	final bool
	// afterGap is set if something that could not be read came before the event.
	afterGap bool
	// handled is set for a large event. A feed reads on only after [answer.done].
	handled chan struct{}
	err     error
}

func failure(err error) iter.Seq[answer] {
	return func(yield func(answer) bool) { yield(answer{err: err}) }
}

// taskFrom returns the result of a call that is answered with the task that it names.
func taskFrom(answers iter.Seq[answer], id sdk.TaskID) (*sdk.Task, error) {
	for next := range answers {
		switch event := next.event.(type) {
		case nil:
			return nil, next.err
		case *sdk.Task:
			if event.ID == id || event.ID == "" {
				return event, nil
			}
		case *sdk.TaskStatusUpdateEvent: // It is a task whose id is called taskId.
			if event.TaskID == id {
				return &sdk.Task{ID: id, ContextID: event.ContextID, Status: event.Status, Metadata: event.Metadata}, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: the result is not the task that was asked for", errMalformed)
}
