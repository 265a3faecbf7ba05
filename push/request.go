package push

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/egress"
)

const (
	// maxAnswer is how many bytes of an endpoint's answer are read.
	maxAnswer = 4096

	a2aJSON       = "application/a2a+json"
	plainJSON     = "application/json"
	maxRetryAfter = time.Hour
)

// recipient is a webhook with its URL checked and its secrets opened.
type recipient struct {
	profile *Profile
	target  egress.Target
	// endpoint is nil unless one of the agent's covers the URL.
	endpoint *delivery.Endpoint

	agentID, taskID, token, scheme, credentials string
	// proven is set once the host is known to accept pushes, and so has no budget.
	proven          bool
	plainJSON, test bool
	// sent is the headers of the latest attempt, which its answer may repeat.
	sent headers
}

func (to *recipient) contentType(event Event) string {
	if event.Legacy || to.plainJSON {
		return plainJSON
	}
	return to.profile.ContentType
}

func (p *Pusher) open(w *Webhook, endpoint *delivery.Endpoint) (to *recipient, reason delivery.Reason, detail string) {
	target, err := p.options.Egress.Check(w.URL)
	if err != nil {
		reason, detail = delivery.ReasonOf(err)
		return nil, reason, detail
	}
	to = &recipient{profile: p.profiles[w.Profile], target: target, endpoint: endpoint, agentID: w.AgentID(), taskID: cmp.Or(w.Alias, w.TaskID), scheme: w.Scheme}
	at := agentURL{to.agentID, w.URL}
	if w.PlainJSON {
		p.plainURLs.Add(at, struct{}{})
	}
	to.plainJSON = p.plainURLs.Contains(at)
	if w.Sealed != nil {
		secrets, err := p.options.Keys.Unseal(w.Sealed, to.agentID)
		if err != nil {
			return nil, delivery.Unsigned, "the webhook's secrets cannot be opened"
		}
		to.token, to.credentials, _ = strings.Cut(string(secrets), "\n")
	}
	return to, "", ""
}

// send makes one attempt, and says how it went.
func (p *Pusher) send(ctx context.Context, to *recipient, event Event, body []byte, number int) (delivery.Attempt, egress.Response) {
	at, began := p.db.Now(), time.Now()
	response, reason, detail := p.post(ctx, to, event, body, &number)
	if reason == "" {
		reason, detail = judgeAnswer(response, to.profile.ShortAnswer)
	}
	took := time.Since(began)
	if reason == "" && !to.proven {
		p.markAccepted(ctx, to.target.Host, nil)
	}
	attempt := delivery.Attempt{
		At: at, EventID: event.ID, Number: number, Reason: reason, Detail: detail, Status: response.Status, LatencyMS: took.Milliseconds(), Took: took,
	}
	if reason != "" && len(response.Body) > 0 {
		attempt.Answer = redact(response.Body, to.secrets())
	}
	return attempt, response
}

// post signs and sends one request. A reason means that no answer came.
//
// attempt is zero for a challenge. Otherwise it goes up by one if a kept-alive connection dies
// under the request, which is then signed again and sent at once.
func (p *Pusher) post(ctx context.Context, to *recipient, event Event, body []byte, attempt *int) (response egress.Response, reason delivery.Reason, detail string) {
	header, err := p.sign(to, event, body, *attempt)
	if err != nil {
		return response, delivery.Unsigned, "no signing key is at hand"
	}
	to.sent = header
	response, err = p.options.Egress.Do(ctx, egress.Request{
		Target: to.target, AgentID: to.agentID, Method: http.MethodPost, Header: header, Body: body, Timeout: to.profile.Timeout, MaxBody: maxAnswer + 1,
		Resend: func() ([]egress.Header, error) {
			if *attempt > 0 {
				*attempt++
			}
			again, err := p.sign(to, event, body, *attempt)
			to.sent = slices.Concat(to.sent, again)
			return again, err
		},
	})
	if err != nil {
		reason, detail = delivery.ReasonOf(err)
	}
	return response, reason, detail
}

// judgeAnswer returns no reason if the answer acknowledges the request.
func judgeAnswer(response egress.Response, mustBeShort bool) (delivery.Reason, string) {
	if response.Status < 200 || response.Status > 299 {
		return delivery.StatusReason(response.Status), "the answer must have a 2xx status"
	}
	if mustBeShort {
		return cutOff(response, maxAnswer-1)
	}
	return "", ""
}

func cutOff(response egress.Response, longest int) (delivery.Reason, string) {
	switch {
	case len(response.Body) > longest:
		return delivery.TooLarge, "the answer is longer than " + strconv.Itoa(longest) + " bytes"
	case response.Truncated:
		return delivery.Timeout, "the answer did not end in time"
	}
	return "", ""
}

// retryAfter returns how long a 429 or 503 asks to be left alone, up to the cap.
func retryAfter(response egress.Response, now time.Time) time.Duration {
	if response.Status != http.StatusTooManyRequests && response.Status != http.StatusServiceUnavailable {
		return 0
	}
	value := strings.TrimSpace(response.RetryAfter)
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}
