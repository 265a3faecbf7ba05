package tasklog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// A task's log is a row of segments, one for each commit. A segment is lines of A2A 1.0
// StreamResponse JSON, so a line is at once the body of a push and an item of a stream.

const (
	// A reader of the log takes about readBytes at once, as far as it can tell from the last read.
	firstRead, longestRead = 8, 128 // segments
	readBytes              = 1 << 20

	lineBits = 16
)

// ErrLogGone means that retention has removed the events asked for.
var ErrLogGone = errors.New("the task's events have been removed")

// Position is a line of the log. Both segments and lines count from 1.
type Position uint64

// PositionAt returns the position of a line in a segment.
func PositionAt(segment uint64, line int) Position { return Position(segment<<lineBits | uint64(line)) }

// Segment returns the number of the segment that holds the line.
func (p Position) Segment() uint64 { return uint64(p) >> lineBits }

func (p Position) nextSegment() Position { return PositionAt(p.Segment()+1, 0) }

func segmentName(taskID string, segment uint64) string {
	return "log:" + taskID + ":" + strconv.FormatUint(segment, 10)
}

// Entry is an event and its line.
type Entry struct {
	Event sdk.Event
	Line  []byte
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Encoded returns what appendTo writes, in a slice of its own.
func Encoded(appendTo func([]byte) ([]byte, error)) ([]byte, error) {
	buffer, _ := scratch.Get().(*[]byte)
	written, err := appendTo((*buffer)[:0])
	if err != nil {
		return nil, err
	}
	if len(written) > readBytes {
		return written, nil // too large to copy, or to keep for the next
	}
	*buffer = written
	defer scratch.Put(buffer)
	return bytes.Clone(written), nil
}

// NewEntry checks and encodes an event. It fills in missing ids and timestamps, on a copy.
func NewEntry(task sdk.TaskInfo, event sdk.Event, now time.Time) (Entry, error) {
	var claimed sdk.TaskInfo
	var status *sdk.TaskStatus
	switch e := event.(type) {
	case *sdk.Task:
		e, claimed = new(*e), e.TaskInfo()
		e.ID, e.ContextID, event, status = task.TaskID, task.ContextID, e, &e.Status
	case *sdk.TaskStatusUpdateEvent:
		e, claimed = new(*e), e.TaskInfo()
		e.TaskID, e.ContextID, event, status = task.TaskID, task.ContextID, e, &e.Status
	case *sdk.TaskArtifactUpdateEvent:
		if e.Artifact == nil {
			return Entry{}, InvalidEvent("an artifact update has no artifact")
		}
		e, claimed = new(*e), e.TaskInfo()
		e.TaskID, e.ContextID, event = task.TaskID, task.ContextID, e
	case *sdk.Message:
	default:
		return Entry{}, InvalidEvent("an event is empty")
	}
	if cmp.Or(claimed.TaskID, task.TaskID) != task.TaskID || cmp.Or(claimed.ContextID, task.ContextID) != task.ContextID {
		return Entry{}, InvalidEvent("an event names another task or context")
	}
	if status != nil {
		if !slices.Contains(states[:], status.State) {
			return Entry{}, InvalidEvent("a status has no known state")
		}
		if status.Timestamp == nil {
			status.Timestamp = new(now)
		}
	}
	line, err := Encoded(func(dst []byte) ([]byte, error) { return wire.V1.AppendEvent(dst, event) })
	if err != nil {
		return Entry{}, InvalidEvent("an event cannot be encoded: " + err.Error())
	}
	return Entry{event, line}, nil
}

// InvalidEvent is the error for an event that a task cannot take.
func InvalidEvent(problem string) error {
	return sdk.NewError(sdk.ErrInvalidAgentResponse, "the agent's answer is invalid: "+problem)
}

// StatusOf returns the status that an event sets, or nil.
func StatusOf(event sdk.Event) *sdk.TaskStatus {
	switch e := event.(type) {
	case *sdk.Task:
		return &e.Status
	case *sdk.TaskStatusUpdateEvent:
		return &e.Status
	}
	return nil
}

func (t *Task) writeSegment(tx *db.Tx, entries []Entry) {
	segment := entries[0].Line
	if len(entries) > 1 {
		lines := make([][]byte, len(entries))
		for i := range entries {
			lines[i] = entries[i].Line
		}
		segment = bytes.Join(lines, []byte{'\n'})
	}
	for _, record := range cut(segment) {
		t.End = PositionAt(t.End.Segment()+1, len(entries))
		name := segmentName(t.ID, t.End.Segment())
		tx.Fresh(name)
		tx.Put(name, record)
	}
	if len(segment) > limits.SmallWork {
		t.LastLarge = t.End.Segment()
	}
}

// Line is an event as the log holds it.
type Line struct {
	At   Position
	Text []byte
	// Grant counts a large line's bytes while it is being yielded.
	Grant *limits.Grant
}

// Lines yields the lines past after, up to and including through.
func Lines(ctx context.Context, database *db.DB, taskID string, after, through Position) iter.Seq2[Line, error] {
	return lines(ctx, database, taskID, after, through, false)
}

// Lines yields the task's lines past after. Those who read a large segment at once share it.
func (t *Task) Lines(ctx context.Context, database *db.DB, after Position) iter.Seq2[Line, error] {
	return lines(ctx, database, t.ID, after, t.End, t.LastLarge != 0 && t.LastLarge >= after.Segment())
}

func lines(ctx context.Context, database *db.DB, taskID string, after, through Position, shared bool) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		for next, count := max(after.Segment(), 1), uint64(firstRead); after < through && next <= through.Segment(); {
			segments, err := readSegments(ctx, database, taskID, next, min(count, through.Segment()-next+1), shared)
			if err != nil {
				yield(Line{}, err)
				return
			}
			size := uint64(0)
			for _, record := range segments {
				s := joined{number: next, text: record}
				if isMarker(record) {
					if s, err = join(ctx, database, taskID, next, record); err != nil {
						yield(Line{}, err)
						return
					}
				}
				if !s.yieldLines(after, through, yield) {
					return
				}
				next, size = s.number+1, size+uint64(len(s.text))
				if isMarker(record) {
					count = 0 // The next may be a marker too, and is read by itself.
					break     // The records after this one may be its pieces.
				}
			}
			if size > limits.SmallWork {
				limits.Yield(ctx)
			}
			count = max(min(count*readBytes/size+1, count*4, longestRead), 1)
		}
	}
}

func linesOf(segment []byte, number uint64) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		at := PositionAt(number, 0)
		for text := range bytes.SplitSeq(segment, []byte{'\n'}) {
			at++
			if !yield(Line{At: at, Text: text}) {
				return
			}
		}
	}
}

func readSegments(ctx context.Context, database *db.DB, taskID string, first, count uint64, shared bool) (segments [][]byte, err error) {
	if shared {
		segments, err = readShared(ctx, database, taskID, first)
	} else {
		names := make([]string, count)
		for i := range names {
			names[i] = segmentName(taskID, first+uint64(i))
		}
		segments, err = database.GetFrozen(ctx, db.AgentOf(taskID), names...)
	}
	if err == nil && slices.ContainsFunc(segments, func(segment []byte) bool { return len(segment) == 0 }) {
		err = ErrLogGone
	}
	return segments, err
}

func decodeLine(taskID string, line Line) (sdk.Event, error) {
	event, err := wire.V1.DecodeEvent(line.Text)
	if err != nil {
		return nil, damaged(taskID, err)
	}
	return event, nil
}

// damaged does not wrap its cause, which would be answered as the caller's invalid params.
func damaged(taskID string, cause error) error {
	return fmt.Errorf("the log of task %s is damaged: %s", taskID, cause.Error())
}
