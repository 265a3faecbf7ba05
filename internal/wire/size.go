package wire

import (
	"bytes"
	"encoding/base64"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// BytesPerValue is what one decoded JSON value takes at most, with the map, slice or part that holds it.
const BytesPerValue = 200

// DecodedValues counts the values of a JSON text that decoding makes Go values of, apart from those
// in its first few kilobytes of data and metadata.
func DecodedValues(text []byte) int64 { return countValues(text, true) }

// AllValues counts all values of a JSON text.
func AllValues(text []byte) int64 { return countValues(text, false) }

// countValues counts commas and opening brackets. If sparing, it leaves out those in data, and
// those below the members of metadata.
func countValues(text []byte, sparing bool) (values int64) {
	const nowhere = int(^uint(0) >> 1)
	var name []byte
	depth, entered, spared := 0, nowhere, nowhere // where data or metadata began, and where counting stops in it
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end := stringEnd(text, i+1)
			name, i = text[i+1:end], end
			continue
		case '{', '[':
			depth++
			if sparing && entered == nowhere && string(name) == "data" {
				entered, spared = depth, depth
			} else if sparing && entered == nowhere && string(name) == "metadata" {
				entered, spared = depth, depth+1
			}
		case '}', ']':
			if depth == entered {
				entered, spared = nowhere, nowhere
			}
			depth, name = depth-1, nil
			continue
		case ',':
		default:
			continue
		}
		name = nil
		if depth < spared {
			values++
		}
	}
	return values
}

// stringEnd returns the index of the quote that ends the string which begins at start, or len(text).
func stringEnd(text []byte, start int) int {
	for i := start; ; i++ {
		next := bytes.IndexByte(text[i:], '"')
		if next < 0 {
			return len(text)
		}
		i += next
		if before := text[start:i]; (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 0 {
			return i
		}
	}
}

// Size is about how long an event's JSON is, found without encoding it. It leaves out what
// lies within maps and slices.
func Size(event sdk.Event) (size int64) {
	eachContent(event, func(content any) {
		const overhead = 16
		size += overhead
		switch content := content.(type) {
		case sdk.Text:
			size += int64(len(content))
		case sdk.URL:
			size += int64(len(content))
		case sdk.Raw:
			size += int64(base64.StdEncoding.EncodedLen(len(content)))
		case string:
			size += int64(len(content))
		case verbatim:
			size += int64(len(content.text))
		}
	})
	return size
}

// eachContent visits the content of an event's parts, with data unwrapped, and the members of its metadata.
func eachContent(event sdk.Event, visit func(any)) {
	w := walker(visit)
	switch e := event.(type) {
	case *sdk.Message:
		w.message(e)
	case *sdk.TaskStatusUpdateEvent:
		if e != nil {
			w.message(e.Status.Message)
			w.metadata(e.Metadata)
		}
	case *sdk.TaskArtifactUpdateEvent:
		if e != nil {
			w.artifact(e.Artifact)
			w.metadata(e.Metadata)
		}
	case *sdk.Task:
		w.task(e)
	}
}

type walker func(any)

func (w walker) task(t *sdk.Task) {
	if t == nil {
		return
	}
	w.message(t.Status.Message)
	w.metadata(t.Metadata)
	for _, m := range t.History {
		w.message(m)
	}
	for _, a := range t.Artifacts {
		w.artifact(a)
	}
}

func (w walker) message(m *sdk.Message) {
	if m != nil {
		w.parts(m.Parts)
		w.metadata(m.Metadata)
	}
}

func (w walker) artifact(a *sdk.Artifact) {
	if a != nil {
		w.parts(a.Parts)
		w.metadata(a.Metadata)
	}
}

func (w walker) parts(parts sdk.ContentParts) {
	for _, p := range parts {
		if p == nil {
			continue
		}
		if data, isData := p.Content.(sdk.Data); isData {
			w(data.Value)
		} else {
			w(p.Content)
		}
		w.metadata(p.Metadata)
	}
}

func (w walker) metadata(m map[string]any) {
	for _, value := range m {
		w(value)
	}
}
