package tasklog

import (
	"context"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// Sketch is [Task.WholeButForHistory] for a reader that only compares parts. Past the first
// megabyte of a large task, a [wire.Digest] stands for each part of its artifacts and history.
func (t *Task) Sketch(ctx context.Context, database *db.DB) (*sdk.Task, error) {
	if t.LastLarge == 0 {
		return t.WholeButForHistory(ctx, database)
	}
	var f folder
	var grant *limits.Grant
	defer func() { grant.Release() }()
	size, sketched := 0, 0 // sketched counts the messages of the history that have been looked at
	for line, err := range Lines(ctx, database, t.ID, 0, t.End) {
		if err == nil {
			grant, err = limits.Grow(ctx, grant, decodedBytes(line.Text))
		}
		if err != nil {
			return nil, goneAsNotFound(err)
		}
		event, err := decodeLine(t.ID, line)
		if err != nil {
			return nil, err
		}
		size += len(line.Text)
		if size <= readBytes {
			f.apply(event)
			continue
		}
		switch e := event.(type) {
		case *sdk.Task:
			for _, artifact := range e.Artifacts {
				artifact.Parts = wire.Digests(artifact.Parts)
			}
			sketched = 0
		case *sdk.TaskArtifactUpdateEvent:
			e.Artifact.Parts = wire.Digests(e.Artifact.Parts)
		}
		f.apply(event)
		for _, message := range f.task.History[sketched:] {
			message.Parts = wire.Digests(message.Parts)
		}
		sketched = len(f.task.History)
	}
	return &f.task, nil
}

// decodedBytes is about what a line takes once it is decoded.
func decodedBytes(line []byte) int64 {
	if len(line) <= limits.SmallWork {
		return int64(len(line))
	}
	return int64(len(line)) + wire.BytesPerValue*wire.DecodedValues(line)
}
