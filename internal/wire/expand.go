package wire

import sdk "github.com/a2aproject/a2a-go/v2/a2a"

// ExpandedBytes is the most that [Expanded] allocates for Go values. It is zero if there are none to make.
func ExpandedBytes(event sdk.Event) (size int64) {
	eachContent(event, func(content any) {
		if v, isVerbatim := content.(verbatim); isVerbatim {
			size += int64(len(v.text)) + BytesPerValue*AllValues(v.text)
		}
	})
	return size
}

// Expanded returns a decoded event with all of its data and metadata as maps and slices, for code that
// is not ours. It does not change the event.
func Expanded[E sdk.Event](event E) E {
	if ExpandedBytes(event) == 0 {
		return event
	}
	text, err := V1.AppendEvent(nil, event)
	if err != nil {
		return event // It was not decoded, and fails again where it is used.
	}
	r := V1.reader(text)
	r.sparing = false
	return r.streamResponse().(E)
}

// ExpandedMetadata is [Expanded] for a request's metadata.
func ExpandedMetadata(metadata map[string]any) map[string]any {
	if len(metadata) == 0 {
		return metadata
	}
	return Expanded(&sdk.Task{Metadata: metadata}).Metadata
}
