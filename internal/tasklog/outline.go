package tasklog

import (
	"context"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/store"
)

// A large task is never held whole for an answer. It is folded to an outline, in which a span of
// the log or a bundle of a checkpoint stands for messages and parts, which are read again as they
// are written.

const (
	// spillBytes is how much of an answer gathers before it is sent.
	spillBytes = 256 << 10
	// copiesOfLine is how often a line is held while it is answered, beside the log's copy: decoded and encoded.
	copiesOfLine = 2
)

// span is the lines from after to through. index picks an artifact or a message of a Task event.
type span struct {
	after, through Position
	index          int
}

const ownMessage = -1 // the index of an event's own message, or that of its status

func stub(at Position, index int) sdk.ContentParts {
	return sdk.ContentParts{sdk.NewDataPart(&span{at - 1, at, index})}
}

func spanOf(parts sdk.ContentParts) *span {
	if len(parts) == 0 {
		return nil
	}
	s, _ := parts[len(parts)-1].Data().(*span)
	return s
}

// outline reads a snapshot's spans back, for one answer.
type outline struct {
	ctx      context.Context
	database *db.DB
	caller   *auth.Caller
	taskID   string
	longest  int64 // of the lines and checkpoints that were let go of; zero if none was
	grant    *limits.Grant

	// What was read last, since one Task event or checkpoint can be behind much of the answer.
	lastAt         Position
	lastEvent      sdk.Event
	lastCheckpoint *checkpoint
}

// CompleteFor is [Snapshot.Complete] for an answer. If the caller's transport can send an answer
// in pieces, only the first keepBytes of the log stay in memory.
func (s *Snapshot) CompleteFor(ctx context.Context, database *db.DB, caller *auth.Caller, keepBytes int) error {
	if caller.Spill == nil || !s.NeedsLog() {
		return s.Complete(ctx, database)
	}
	return goneAsNotFound(s.fold(&outline{ctx: ctx, database: database, caller: caller}, keepBytes))
}

// fold reads the task at the snapshot's position, and keeps the content of its first keepBytes.
func (s *Snapshot) fold(o *outline, keepBytes int) error {
	o.taskID = s.head.ID
	defer o.release()
	var f folder
	kept := int64(0)
	err := s.head.replay(o.ctx, o.database, s.At, func(next step) (err error) {
		size := max(int64(next.size()), decodedBytes(next.Text))
		keepBytes -= next.size()
		if keepBytes >= 0 {
			kept += size
			o.grant, err = growFold(o.ctx, o.grant, kept)
		} else if size > o.longest {
			o.longest = size
			err = o.reserve()
		}
		if err != nil {
			return err
		}
		if next.checkpoint != nil {
			return o.applyCheckpoint(&f, next, keepBytes >= 0)
		}
		event, err := decodeLine(o.taskID, next.Line)
		if err != nil {
			return err
		}
		if keepBytes < 0 {
			f.elide(event, next.At)
		}
		f.apply(event)
		return nil
	})
	if err == nil {
		s.Folded, s.outline = &f.task, o
	}
	return err
}

func (o *outline) applyCheckpoint(f *folder, next step, keep bool) error {
	c := next.checkpoint
	hold := c.inMemory
	if !keep && !c.Whole { // A whole one frees all that came before it.
		number, from, through := next.number, c.From, c.Through
		hold = func(index int) *bundled {
			return &bundled{bundle: bundle{Count: c.Bundles[index].Count}, reload: func() (bundle, error) {
				if err := o.reload(number, from, through); err != nil {
					return bundle{}, err
				}
				return o.lastCheckpoint.Bundles[index], nil
			}}
		}
	}
	events, err := c.events(hold)
	if err != nil {
		return damaged(o.taskID, err)
	}
	for _, event := range events {
		f.apply(event)
	}
	return nil
}

// reload reads a checkpoint again. If it has been merged meanwhile, it is made anew from the log.
func (o *outline) reload(number int, from, through Position) error {
	isIt := func(c *checkpoint) bool { return c != nil && c.From == from && c.Through == through }
	if isIt(o.lastCheckpoint) {
		return nil
	}
	records, err := o.database.Get(o.ctx, store.Key{Owner: db.AgentOf(o.taskID), Name: checkpointName(o.taskID, number)})
	if err != nil {
		return err
	}
	o.lastCheckpoint = decodeCheckpoint(records[0].Value)
	if isIt(o.lastCheckpoint) {
		return nil
	}
	var d delta
	err = o.events(&span{after: from, through: through}, func(event sdk.Event) error {
		d.add(event)
		return nil
	})
	if err == nil {
		o.lastCheckpoint, err = d.checkpoint(from, through)
	}
	return err
}

// reserve waits for room for the longest line, and for what is read and written around it.
func (o *outline) reserve() (err error) {
	if o.longest > limits.SmallWork {
		o.grant, err = limits.Grow(o.ctx, o.grant, copiesOfLine*(o.longest+2*readBytes))
	}
	return err
}

func (o *outline) release() {
	o.grant.Release()
	o.grant, o.lastAt, o.lastEvent, o.lastCheckpoint = nil, 0, nil, nil
}

// elide puts spans in place of an event's content. Chunks that follow closely share one.
func (f *folder) elide(event sdk.Event, at Position) {
	if status := StatusOf(event); status != nil && status.Message != nil {
		status.Message = &sdk.Message{Parts: stub(at, ownMessage)}
	}
	switch e := event.(type) {
	case *sdk.Message:
		*e = sdk.Message{Parts: stub(at, ownMessage)}
	case *sdk.Task:
		for i := range e.History {
			e.History[i] = &sdk.Message{Parts: stub(at, i)}
		}
		for i, artifact := range e.Artifacts {
			artifact.Parts = stub(at, i)
		}
	case *sdk.TaskArtifactUpdateEvent:
		e.Artifact.Parts = stub(at, ownMessage)
		if i, known := f.artifacts[e.Artifact.ID]; known && e.Append {
			if last := spanOf(f.task.Artifacts[i].Parts); last != nil && last.index == ownMessage && at.Segment()-last.through.Segment() <= 2 {
				last.through, e.Artifact.Parts = at, nil
			}
		}
	}
}

// events yields the events of a span.
func (o *outline) events(s *span, yield func(sdk.Event) error) error {
	if s.after+1 == o.lastAt && s.through == o.lastAt {
		return yield(o.lastEvent)
	}
	for line, err := range Lines(o.ctx, o.database, o.taskID, s.after, s.through) {
		if err != nil {
			return err
		}
		o.lastAt, o.lastEvent = 0, nil
		if o.lastEvent, err = decodeLine(o.taskID, line); err != nil {
			return err
		}
		o.lastAt = line.At
		if err := yield(o.lastEvent); err != nil {
			return err
		}
	}
	return nil
}

func (o *outline) message(message *sdk.Message) (whole *sdk.Message, err error) {
	if message == nil || spanOf(message.Parts) == nil {
		return unbundleMessage(message)
	}
	s := spanOf(message.Parts)
	err = o.events(s, func(event sdk.Event) error {
		if task, ok := event.(*sdk.Task); ok && s.index != ownMessage {
			whole = task.History[s.index]
		} else if status := StatusOf(event); status != nil {
			whole = status.Message
		} else {
			whole, _ = event.(*sdk.Message)
		}
		return nil
	})
	return whole, err
}
