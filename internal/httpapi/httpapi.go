// Package httpapi is what the JSON routes share: reading a body, and answering.
package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2apush/a2apush/internal/apierr"
)

// MaxBody is the largest body that a route takes unless it says otherwise.
const MaxBody = 256 << 10

// Handler is a route. It answers by itself only when it returns nil.
type Handler func(w http.ResponseWriter, r *http.Request) error

// Router adds routes to a mux and answers their errors.
type Router struct {
	Mux    *http.ServeMux
	Logger *slog.Logger
}

// Handle adds a route, such as "GET /v1/changes".
func (router Router) Handle(pattern string, handler Handler) {
	router.Mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		err := handler(w, r)
		if err == nil {
			return
		}
		refusal, known := apierr.Of(err)
		if !known {
			router.Logger.Error("request failed", "route", pattern, "error", err)
		}
		Refuse(w, refusal)
	})
}

// Refuse answers {"error":{"code","message"}}.
func Refuse(w http.ResponseWriter, refusal *apierr.Error) {
	refusal.SetHeaders(w.Header())
	_ = Answer(w, refusal.Status, struct { // two strings always encode
		Error *apierr.Error `json:"error"`
	}{refusal})
}

// Answer writes a JSON answer.
func Answer[T any](w http.ResponseWriter, status int, body T) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // A push's body is then shown as it was signed.
	if err := encoder.Encode(body); err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Length", strconv.Itoa(encoded.Len()))
	w.WriteHeader(status)
	_, _ = w.Write(encoded.Bytes()) // a client that has gone is not the route's error
	return nil
}

// AnswerOr is [Answer] for a body that came with an error, which it returns if there is one.
func AnswerOr[T any](w http.ResponseWriter, status int, body T, err error) error {
	if err != nil {
		return err
	}
	return Answer(w, status, body)
}

// Body reads a request's body, up to limit bytes.
func Body(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, apierr.New(http.StatusRequestEntityTooLarge, "too_large", "the body is larger than this route's fixed limit of %d bytes, whatever --max-body says", limit)
	} else if err != nil {
		return nil, apierr.Invalid("body", "could not be read to its end")
	}
	return body, nil
}

// Read decodes a request's body; see [Decode].
func Read[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := Body(w, r, MaxBody)
	if err != nil {
		return value, err
	}
	return Decode[T](body)
}

// Decode reads a JSON object. Field names match in any letter case, with or without
// underscores; unknown ones are ignored; and no text at all is an empty object.
func Decode[T any](body []byte) (value T, err error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF")) // as Windows editors save it
	if len(bytes.TrimSpace(body)) == 0 {
		return value, nil
	}
	err = jsonv2.Unmarshal(body, &value, jsonv2.MatchCaseInsensitiveNames(true))
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		return value, apierr.Invalid(fieldOf(semantic.JSONPointer), "has the wrong type, or is out of range")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return value, apierr.Invalid(fieldOf(syntax.JSONPointer), "is given twice")
		}
		return value, apierr.Invalid("body", "is not valid JSON in UTF-8 (at byte %d)", syntax.ByteOffset)
	}
	return value, err
}

func fieldOf(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "body"
	}
	return strings.ReplaceAll(string(pointer[1:]), "/", ".")
}

// BearerToken returns the token of the Authorization header, or "".
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
