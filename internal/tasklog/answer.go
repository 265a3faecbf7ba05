package tasklog

import (
	"bytes"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/wire"
)

// appendTask appends an outlined task, and spills the answer as it grows.
func (o *outline) appendTask(dst []byte, dialect wire.Dialect, task sdk.Task) (_ []byte, err error) {
	if err := o.reserve(); err != nil {
		return dst, err
	}
	defer o.release()
	artifacts, history, metadata := task.Artifacts, task.History, task.Metadata
	task.Artifacts, task.History, task.Metadata = nil, nil, nil
	if task.Status.Message, err = o.message(task.Status.Message); err != nil {
		return dst, err
	}
	if dst, err = dialect.AppendTask(dst, &task); err != nil {
		return dst, err
	}
	dst, err = appendMember(o, dst[:len(dst)-1], "artifacts", artifacts, func(dst []byte, artifact *sdk.Artifact) ([]byte, error) {
		return o.appendArtifact(dst, dialect, *artifact)
	})
	if err != nil {
		return dst, err
	}
	dst, err = appendMember(o, dst, "history", history, func(dst []byte, message *sdk.Message) ([]byte, error) {
		if b := bundleInMessage(message); b != nil {
			return b.appendTo(dst, dialect.AppendStoredMessage)
		}
		whole, err := o.message(message)
		if err != nil {
			return dst, err
		}
		return dialect.AppendMessage(dst, whole)
	})
	if err == nil && len(metadata) > 0 {
		dst, err = wire.AppendMetadata(append(dst, `,"metadata":`...), metadata)
	}
	return append(dst, '}'), err
}

// appendMember appends an array to an open object, unless it is empty.
func appendMember[T any](o *outline, dst []byte, name string, items []T, appendItem func([]byte, T) ([]byte, error)) (_ []byte, err error) {
	if len(items) == 0 {
		return dst, nil
	}
	before := `,"` + name + `":[`
	for _, item := range items {
		if dst, err = appendItem(append(dst, before...), item); err != nil {
			return dst, err
		}
		if dst, err = o.spill(dst); err != nil {
			return dst, err
		}
		before = ","
	}
	return append(dst, ']'), nil
}

func (o *outline) spill(dst []byte) ([]byte, error) {
	if len(dst) < spillBytes || o.longest == 0 {
		return dst, nil
	}
	return o.caller.Spill(dst)
}

func (o *outline) appendArtifact(dst []byte, dialect wire.Dialect, artifact sdk.Artifact) (_ []byte, err error) {
	parts := artifact.Parts
	artifact.Parts = nil
	frame, err := dialect.AppendArtifacts(nil, []*sdk.Artifact{&artifact})
	if err != nil {
		return dst, err
	}
	// Only strings come before the parts, and a quote inside a string is escaped.
	head, tail, _ := bytes.Cut(frame[1:len(frame)-1], []byte(`"parts":[`))
	dst, separator := append(append(dst, head...), `"parts":[`...), ""
	appendParts := func(parts sdk.ContentParts) (err error) {
		for _, part := range parts {
			dst = append(dst, separator...)
			if b := bundleInPart(part); b != nil {
				dst, err = b.appendTo(dst, dialect.AppendStoredPart)
			} else {
				dst, err = dialect.AppendPart(dst, part)
			}
			if err != nil {
				return err
			}
			if dst, err = o.spill(dst); err != nil {
				return err
			}
			separator = ","
		}
		return nil
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		s := spanOf(parts[i : i+1])
		if s == nil {
			err = appendParts(parts[i : i+1])
			continue
		}
		err = o.events(s, func(event sdk.Event) error {
			if task, ok := event.(*sdk.Task); ok && s.index != ownMessage {
				return appendParts(task.Artifacts[s.index].Parts)
			} else if update, ok := event.(*sdk.TaskArtifactUpdateEvent); ok && update.Artifact.ID == artifact.ID {
				return appendParts(update.Artifact.Parts)
			}
			return nil
		})
	}
	return append(dst, tail...), err
}
