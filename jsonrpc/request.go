package jsonrpc

import (
	"net/http"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a"
)

var (
	errNotPost = &statusError{http.StatusMethodNotAllowed,
		sdk.NewError(sdk.ErrInvalidRequest, "this is a JSON-RPC endpoint: send a POST (its card is at /.well-known/agent-card.json)")}
	errUnreadable  = sdk.NewError(sdk.ErrParseError, "the body did not arrive whole")
	errContentType = sdk.NewError(sdk.ErrUnsupportedContentType, "send Content-Type: application/json")
	errCompressed  = sdk.NewError(sdk.ErrUnsupportedContentType, "send the body without a Content-Encoding")
)

// extensionHeaders are the 1.0 and 0.3 spellings, as net/http keys them.
var extensionHeaders = [...]string{"A2a-Extensions", "X-A2a-Extensions"}

// readBody fills the envelope. If it fails after parsing, the answer can still echo the id.
func (x *exchange) readBody() error {
	x.envelope.calls = x.envelope.calls[:0]
	if x.r.Method != http.MethodPost {
		x.w.Header().Set("Allow", http.MethodPost)
		return errNotPost
	}
	if err := x.receive(); err != nil {
		return err
	}
	if err := x.coverValues(x.body.Bytes()); err != nil {
		return err
	}
	parseErr := x.envelope.parse(x.body.Bytes())
	if parseErr != nil {
		x.envelope.calls = x.envelope.calls[:0]
	}
	if !isJSON(x.r.Header.Get("Content-Type")) {
		return errContentType
	}
	if encoding := x.r.Header.Get("Content-Encoding"); parseErr != nil && encoding != "" && !strings.EqualFold(encoding, "identity") {
		return errCompressed
	}
	return parseErr
}

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "application/json", "application/a2a+json", "application/json-rpc", "":
		return true
	}
	return false
}

// authenticate finds the caller, the first time that a call needs one.
func (x *exchange) authenticate() error {
	if x.caller != nil || x.unknownCaller != nil {
		return x.unknownCaller
	}
	caller, err := x.options.Authenticate(x.r)
	if err != nil {
		x.unknownCaller = err
		return err
	}
	caller.Dialect, caller.Header, caller.Extensions = x.dialect, x.r.Header, requestedExtensions(x.r.Header)
	caller.RequestBytes = int64(x.body.Len())
	x.caller, x.ctx = &caller, x.options.Limiter.BeginRequest(x.r.Context(), caller.AgentID)
	x.echoExtensions()
	return nil
}

func requestedExtensions(header http.Header) []string {
	var uris []string
	for _, name := range extensionHeaders {
		for _, line := range header[name] {
			for uri := range strings.SplitSeq(line, ",") {
				uri = strings.TrimSpace(uri)
				if uri != "" {
					uris = append(uris, uri)
				}
			}
		}
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}

func (x *exchange) echoExtensions() {
	var active []string
	for _, uri := range x.caller.Extensions {
		if uri == a2a.VerifyExtension || uri == a2a.HealthExtension || x.caller.Activated.Has(uri) {
			active = append(active, uri)
		}
	}
	if len(active) == 0 {
		return
	}
	for _, name := range extensionHeaders {
		x.w.Header().Set(name, strings.Join(active, ", "))
	}
}
