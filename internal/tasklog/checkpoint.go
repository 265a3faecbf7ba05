package tasklog

import (
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/fxamacker/cbor/v2"

	"github.com/a2apush/a2apush/internal/wire"
)

// checkpoint is what a stretch of the log adds up to. A reader may fold it in place of those lines,
// and gets the same task. The log stays the truth: any stretch may lack a checkpoint.
type checkpoint struct {
	// From is the start of the first segment, and Through the end of the last.
	From    Position `cbor:"1,keyasint"`
	Through Position `cbor:"2,keyasint"`
	// Whole is set if it replaces all that came before, as a Task event does.
	Whole bool `cbor:"3,keyasint,omitempty"`
	// Frame is a Task in A2A 1.0 JSON, without messages and parts. Its state is unspecified if the
	// stretch set no status.
	Frame []byte `cbor:"4,keyasint"`
	// Bundles hold the history, the status's message, and then each artifact's parts.
	Bundles []bundle `cbor:"5,keyasint"`
	// Replaced lists the artifacts that begin again, rather than being appended to.
	Replaced []int `cbor:"6,keyasint,omitempty"`
}

// The places in [checkpoint.Bundles].
const (
	historyBundle = iota
	statusBundle
	firstArtifactBundle
)

func (c *checkpoint) size() int {
	size := len(c.Frame)
	for _, b := range c.Bundles {
		size += len(b.Items)
	}
	return size
}

// encode returns the record: the checkpoint as CBOR, and then its bundles' items. They stay outside
// the CBOR so that a reader need not copy them.
func (c *checkpoint) encode() []byte {
	header, _ := cbor.Marshal(c) // It has only numbers and bytes, which cannot fail.
	record := slices.Grow(header, c.size())
	for _, b := range c.Bundles {
		record = append(record, b.Items...)
	}
	return record
}

// decodeCheckpoint returns nil for a record that is absent or damaged, since the log has it all.
func decodeCheckpoint(record []byte) *checkpoint {
	var c checkpoint
	items, err := cbor.UnmarshalFirst(record, &c)
	if err != nil || len(c.Bundles) < firstArtifactBundle {
		return nil
	}
	for i := range c.Bundles {
		b := &c.Bundles[i]
		if b.Length > uint(len(items)) {
			return nil
		}
		b.Items, items = items[:b.Length], items[b.Length:]
	}
	return &c
}

// events returns a few events that have the effect of the whole stretch. hold says how each bundle
// is kept in them.
func (c *checkpoint) events(hold func(index int) *bundled) ([]sdk.Event, error) {
	task, err := wire.V1.DecodeTask(c.Frame)
	if err != nil {
		return nil, err
	}
	if c.Bundles[historyBundle].Count > 0 {
		task.History = []*sdk.Message{hold(historyBundle).message()}
	}
	if c.Bundles[statusBundle].Count > 0 {
		task.Status.Message = hold(statusBundle).message()
	}
	for i, artifact := range task.Artifacts {
		if c.Bundles[firstArtifactBundle+i].Count > 0 {
			artifact.Parts = hold(firstArtifactBundle + i).parts()
		}
	}
	if c.Whole {
		return []sdk.Event{task}, nil
	}
	var events []sdk.Event
	for _, message := range task.History {
		events = append(events, message)
	}
	if task.Status.State != sdk.TaskStateUnspecified {
		events = append(events, &sdk.TaskStatusUpdateEvent{Status: task.Status, Metadata: task.Metadata})
	}
	for i, artifact := range task.Artifacts {
		_, replaced := slices.BinarySearch(c.Replaced, i)
		events = append(events, &sdk.TaskArtifactUpdateEvent{Artifact: artifact, Append: !replaced})
	}
	return events, nil
}

func (c *checkpoint) inMemory(index int) *bundled { return &bundled{bundle: c.Bundles[index]} }

// delta folds a stretch of the log without what came before it.
type delta struct {
	folder
	whole    bool
	replaced map[sdk.ArtifactID]bool
}

func (d *delta) add(events ...sdk.Event) {
	for _, event := range events {
		switch e := event.(type) {
		case *sdk.Task:
			d.whole = true
		case *sdk.TaskArtifactUpdateEvent:
			if d.replaced == nil {
				d.replaced = map[sdk.ArtifactID]bool{}
			}
			if !e.Append {
				d.replaced[e.Artifact.ID] = true
			}
		}
		d.apply(event)
	}
}

// checkpoint uses the delta up.
func (d *delta) checkpoint(from, through Position) (_ *checkpoint, err error) {
	task := &d.task
	c := &checkpoint{From: from, Through: through, Whole: d.whole, Bundles: make([]bundle, firstArtifactBundle+len(task.Artifacts))}
	if c.Bundles[historyBundle], err = bundleOf(task.History, bundleInMessage, wire.V1.AppendMessage); err != nil {
		return nil, err
	}
	if message := task.Status.Message; message != nil {
		if c.Bundles[statusBundle], err = bundleOf([]*sdk.Message{message}, bundleInMessage, wire.V1.AppendMessage); err != nil {
			return nil, err
		}
	}
	task.History, task.Status.Message = nil, nil
	for i, artifact := range task.Artifacts {
		if c.Bundles[firstArtifactBundle+i], err = bundleOf(artifact.Parts, bundleInPart, wire.V1.AppendPart); err != nil {
			return nil, err
		}
		artifact.Parts = nil
		if d.replaced[artifact.ID] {
			c.Replaced = append(c.Replaced, i)
		}
	}
	c.Frame, err = wire.V1.AppendTask(nil, task)
	return c, err
}
