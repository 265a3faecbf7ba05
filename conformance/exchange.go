package conformance

import (
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
)

// httpMessage is a request or an answer, as it was on the wire.
type httpMessage struct {
	line   string
	header http.Header
	body   value
}

func (m httpMessage) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(m.header.Get("Content-Type"))
	return mediaType
}

// carries reports whether text is anywhere in the headers or the body.
func (m httpMessage) carries(text string) bool {
	for _, values := range m.header {
		if strings.Contains(strings.Join(values, "\n"), text) {
			return true
		}
	}
	return strings.Contains(string(m.body), text)
}

// show writes the message for a person. Only headers that a check may judge are shown: any
// other could be a proxy's or a session's secret.
func (m httpMessage) show(r *redactor) string {
	lines := []string{r.clean(m.line)}
	for _, name := range slices.Sorted(maps.Keys(m.header)) {
		text := m.header.Get(name)
		switch {
		case name == "Authorization":
			if scheme, _, ok := strings.Cut(text, " "); ok {
				text = scheme + " " + redacted
			} else {
				text = redacted
			}
		case strings.HasSuffix(name, "-Token"), strings.HasSuffix(name, "-Signature"):
			text = redacted
		case !strings.HasPrefix(name, "A2a-") && !strings.HasPrefix(name, "X-Push-") && !slices.Contains(shownHeaders, name):
			continue
		}
		lines = append(lines, r.clean(name+": "+text))
	}
	if len(m.body) > 0 {
		lines = append(lines, r.clean(string(m.body)))
	}
	return strings.Join(lines, "\n")
}

var shownHeaders = []string{"Cache-Control", "Content-Type", "Etag", "Location", "Retry-After", "Www-Authenticate"}

// exchange is a request and its answer, in either direction.
type exchange struct{ request, answer httpMessage }

// evidence is what a failure shows: a reply to the suite or a delivery to its receiver.
type evidence interface{ show(r *redactor) Exchange }

func (e exchange) show(r *redactor) Exchange {
	return Exchange{Request: e.request.show(r), Answer: e.answer.show(r)}
}
