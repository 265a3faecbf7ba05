// Package client calls a server's JSON routes: the admin API with the admin token, and the
// agents' listener with an agent's.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const patience = 2 * time.Minute

// ErrUnreachable means that no answer came.
var ErrUnreachable = errors.New("no answer")

// Refusal is an error that the server answered.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Client is a server's listener and a bearer token, which may be empty.
type Client struct {
	URL, Token string
	HTTP       *http.Client
}

// New returns a client of the listener at address, which is a URL or HOST:PORT. Nil roots are the system's.
func New(address, token string, roots *x509.CertPool) (Client, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil || base.RawQuery != "" {
		return Client{}, errors.New("must be like http://127.0.0.1:8080, with no credentials or query")
	}
	base.Host = strings.ToLower(base.Host)
	if scheme, rest, found := strings.Cut(strings.TrimSpace(token), " "); found && strings.EqualFold(scheme, "Bearer") {
		token = rest
	}
	return Client{base.String(), strings.TrimSpace(token), &http.Client{
		Timeout:       patience,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // it would turn a POST into a GET
	}}, nil
}

// Get reads a route.
func Get[Answer any](ctx context.Context, c Client, path string) (Answer, error) {
	return Call[Answer](ctx, c, http.MethodGet, path, struct{}{})
}

// Post calls a route that takes no body.
func Post[Answer any](ctx context.Context, c Client, path string) (Answer, error) {
	return Call[Answer](ctx, c, http.MethodPost, path, struct{}{})
}

// Call sends a JSON body, unless the method is GET, and reads the JSON answer.
func Call[Answer, Body any](ctx context.Context, c Client, method, path string, body Body) (answer Answer, err error) {
	var encoded bytes.Buffer
	if method != http.MethodGet {
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return answer, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &encoded)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("A2A-Version", "1.0")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.HTTP.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return answer, fmt.Errorf("%w from %s: %w", ErrUnreachable, c.URL, failure.Err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, fmt.Errorf("%w from %s: %w", ErrUnreachable, c.URL, err)
	}
	var failure struct{ Error struct{ Message string } } // REST and JSON-RPC alike
	if json.Unmarshal(text, &failure) == nil && failure.Error.Message != "" {
		return answer, &Refusal{response.StatusCode, failure.Error.Message}
	}
	if response.StatusCode/100 != 2 || json.Unmarshal(text, &answer) != nil {
		return answer, fmt.Errorf("%s answered %s, and not as a2apush does: check the URL and its scheme", c.URL, response.Status)
	}
	return answer, nil
}
