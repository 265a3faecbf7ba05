package tasklog

import (
	"bytes"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/wire"
)

// bundle is messages or parts as A2A 1.0 JSON, each on a line. An answer copies them and does not
// decode them, which is most of what makes a long task cheap to read.
type bundle struct {
	Count  int    `cbor:"1,keyasint,omitempty"`
	Length uint   `cbor:"2,keyasint,omitempty"` // of Items
	Items  []byte `cbor:"-"`
}

// bundled stands for a bundle in a folded task, as the data of one part.
type bundled struct {
	bundle
	// skip is how many messages at its start the caller has not asked for.
	skip int
	// reload is set in place of Items, where an answer is too large to hold.
	reload func() (bundle, error)
}

func (b *bundled) parts() sdk.ContentParts { return sdk.ContentParts{sdk.NewDataPart(b)} }

func (b *bundled) message() *sdk.Message { return &sdk.Message{Parts: b.parts()} }

func bundleInPart(part *sdk.Part) *bundled {
	b, _ := part.Data().(*bundled)
	return b
}

func bundleInMessage(message *sdk.Message) *bundled {
	if message == nil || len(message.Parts) != 1 {
		return nil
	}
	return bundleInPart(message.Parts[0])
}

// bundleOf packs messages or parts, some of which may be bundles already.
func bundleOf[T any](items []T, inner func(T) *bundled, appendItem func([]byte, T) ([]byte, error)) (all bundle, err error) {
	for _, item := range items {
		if b := inner(item); b != nil {
			all.Items, all.Count = append(all.Items, b.Items...), all.Count+b.Count
			continue
		}
		if all.Items, err = appendItem(all.Items, item); err != nil {
			return all, err
		}
		all.Items, all.Count = append(all.Items, '\n'), all.Count+1
	}
	all.Length = uint(len(all.Items))
	return all, nil
}

// appendTo appends the items with commas between them, each as appendItem converts it.
func (b *bundled) appendTo(dst []byte, appendItem func(dst, stored []byte) ([]byte, error)) (_ []byte, err error) {
	loaded := b.bundle
	if b.reload != nil {
		if loaded, err = b.reload(); err != nil {
			return dst, err
		}
	}
	dst, skip := slices.Grow(dst, len(loaded.Items)), b.skip
	for item := range bytes.Lines(loaded.Items) {
		if skip > 0 {
			skip--
			continue
		}
		if dst, err = appendItem(dst, item[:len(item)-1]); err != nil {
			return dst, err
		}
		dst = append(dst, ',')
	}
	return dst[:len(dst)-1], nil
}

// unbundle returns messages or parts with each bundle among them decoded.
func unbundle[S ~[]T, T any](items S, inner func(T) *bundled, decode func([]byte) (S, error)) (all S, err error) {
	var array []byte
	for _, item := range items {
		b := inner(item)
		if b == nil {
			all = append(all, item)
			continue
		}
		if array, err = b.appendTo(append(array[:0], '['), wire.V1.AppendStoredPart); err != nil {
			return nil, err
		}
		decoded, err := decode(append(array, ']'))
		if err != nil {
			return nil, err
		}
		all = append(all, decoded...)
	}
	return all, nil
}

// unbundleTask returns a copy of a folded task that has no bundles.
func unbundleTask(task sdk.Task) (_ *sdk.Task, err error) {
	if task.Status.Message, err = unbundleMessage(task.Status.Message); err != nil {
		return nil, err
	}
	if task.History, err = unbundle(task.History, bundleInMessage, wire.V1.DecodeMessages); err != nil {
		return nil, err
	}
	task.Artifacts = slices.Clone(task.Artifacts)
	for i, artifact := range task.Artifacts {
		task.Artifacts[i] = new(*artifact)
		if task.Artifacts[i].Parts, err = unbundle(artifact.Parts, bundleInPart, wire.V1.DecodeParts); err != nil {
			return nil, err
		}
	}
	return &task, nil
}

// unbundleMessage is for a status's message, whose bundle holds only that one.
func unbundleMessage(message *sdk.Message) (*sdk.Message, error) {
	messages, err := unbundle([]*sdk.Message{message}, bundleInMessage, wire.V1.DecodeMessages)
	if err != nil {
		return nil, err
	}
	return messages[0], nil
}

// bundlesAsIDs returns a history in which each bundled message has only its id.
func bundlesAsIDs(history []*sdk.Message) (all []*sdk.Message, err error) {
	for _, message := range history {
		b := bundleInMessage(message)
		if b == nil {
			all = append(all, message)
			continue
		}
		bare := make([]sdk.Message, 0, b.Count)
		for item := range bytes.Lines(b.Items) {
			id, err := wire.StoredMessageID(item)
			if err != nil {
				return nil, err
			}
			bare = append(bare, sdk.Message{ID: id})
			all = append(all, &bare[len(bare)-1])
		}
	}
	return all, nil
}

// lastMessages returns the end of a history, counting the messages in its bundles.
func lastMessages(history []*sdk.Message, length int) []*sdk.Message {
	for i, message := range slices.Backward(history) {
		switch b := bundleInMessage(message); {
		case length <= 0:
			return history[i+1:]
		case b == nil:
			length--
		case b.Count <= length:
			length -= b.Count
		default:
			end := *b
			end.skip = b.Count - length
			return append([]*sdk.Message{end.message()}, history[i+1:]...)
		}
	}
	return history
}
