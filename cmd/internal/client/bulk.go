package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
)

// Bulk calls a route that acts on many events, and passes on its progress. It waits for as long
// as the server works.
func Bulk[Answer any](ctx context.Context, c Client, path string, bulk admin.Bulk, report func(admin.Progress)) (Answer, error) {
	c.HTTP = &http.Client{Transport: progressReader{c.HTTP.Transport, report}, CheckRedirect: c.HTTP.CheckRedirect}
	return Call[Answer](ctx, c, http.MethodPost, path, bulk)
}

// progressReader asks for progress, and takes its lines off the front of the answer.
type progressReader struct {
	http.RoundTripper
	report func(admin.Progress)
}

func (p progressReader) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept", admin.ProgressType)
	response, err := p.RoundTripper.RoundTrip(request)
	if err != nil || response.Header.Get("Content-Type") != admin.ProgressType {
		return response, err
	}
	defer response.Body.Close()
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return nil, err
		}
		var progress admin.Progress
		if json.Unmarshal([]byte(line), &progress) != nil || progress.Total == 0 {
			response.Body = io.NopCloser(strings.NewReader(line))
			return response, nil
		}
		p.report(progress)
	}
}

// IsNotFound reports whether the server answered that something does not exist.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Status == http.StatusNotFound
}
