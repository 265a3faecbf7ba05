package relay

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2apb/v0/pbjson"

	"github.com/a2apush/a2apush/internal/wire"
)

// restPrefix03 begins every path of HTTP+JSON in 0.3.
const restPrefix03 = "/v1"

// restBinding is HTTP+JSON. a2a-go's client for it would give up on an odd member, and cannot
// say whether a failed request was sent.
type restBinding struct{ *upstream }

func (b restBinding) call(ctx context.Context, to *endpoint, req request) iter.Seq[answer] {
	method, path := restRoute(to, req)
	target := withPath(to.url, path)
	if req.op == opGet {
		target.RawQuery = strings.TrimPrefix(target.RawQuery+"&historyLength="+strconv.Itoa(historyAsked), "&")
	}
	var body []byte
	var err error
	switch {
	case method == http.MethodGet:
	case to.dialect == wire.V1:
		body, err = appendParams(nil, to, req)
	case req.message != nil:
		req, err = req.expanded(ctx)
		if err == nil {
			body, err = pbjson.ToProtoSendMessageRequest(req.sendRequest(to))
		}
	default:
		body = []byte("{}")
	}
	if err != nil {
		return failure(unsendable(err))
	}
	return b.exchange(ctx, to, req, method, target, body)
}

func restRoute(to *endpoint, req request) (method, path string) {
	path = trimmedPath(to.url)
	if to.dialect == wire.V03 {
		path += restPrefix03
	} else if to.tenant != "" {
		path += "/" + url.PathEscape(to.tenant)
	}
	task := path + "/tasks/" + url.PathEscape(string(req.task))
	switch {
	case req.op == opSend:
		return http.MethodPost, path + "/message:send"
	case req.op == opStream:
		return http.MethodPost, path + "/message:stream"
	case req.op == opCancel:
		return http.MethodPost, task + ":cancel"
	case req.op == opSubscribe && to.dialect == wire.V1:
		return http.MethodPost, task + ":subscribe"
	case req.op == opSubscribe:
		return http.MethodGet, task + ":subscribe"
	}
	return http.MethodGet, task
}
