package tasklog

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

// step is a line of the log or, if checkpoint is set, the checkpoint with that number.
type step struct {
	Line
	checkpoint *checkpoint
	number     int
}

func (s step) size() int {
	if s.checkpoint != nil {
		return s.checkpoint.size()
	}
	return len(s.Text)
}

// replay visits the fewest steps that add up to the task at a position. The stack may have been
// merged since the head was read, so each checkpoint is checked against what is still wanted, and
// the log fills the gaps.
func (t *Task) replay(ctx context.Context, database *db.DB, through Position, visit func(step) error) error {
	r := replayer{ctx: ctx, database: database, taskID: t.ID, visit: visit, next: PositionAt(1, 0), through: through}
	s, names := t.Checkpoints, t.checkpointNames(1)
	if s.Count > 0 && s.Tail.Items > 0 && s.Tail.Bytes <= checkpointBytes {
		names = append(names, t.tailNames(through)...) // This saves round trips.
	}
	number := 0
	for record, err := range readRecords(ctx, database, t.AgentID(), names, s.Bytes+s.Tail.Bytes) {
		number++
		switch {
		case err != nil:
		case number <= s.Count:
			err = r.checkpoint(record, number)
		default:
			err = r.segment(record, s.Tail.First+uint64(number-s.Count-1))
		}
		if errors.Is(err, errTooLate) {
			break
		} else if err != nil {
			return err
		}
	}
	return r.logThrough(through)
}

// errTooLate means that a checkpoint, and so each one after it, goes past the position wanted.
var errTooLate = errors.New("the checkpoint is too late")

type replayer struct {
	ctx      context.Context
	database *db.DB
	taskID   string
	visit    func(step) error
	// next is the start of the first segment that has not been visited.
	next, through Position
}

func (r *replayer) logThrough(end Position) error {
	for line, err := range Lines(r.ctx, r.database, r.taskID, r.next, end) {
		if err == nil {
			err = r.visit(step{Line: line})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replayer) checkpoint(record []byte, number int) error {
	c := decodeCheckpoint(record)
	if c == nil || c.From < r.next {
		return nil
	}
	if c.Through > r.through {
		return errTooLate
	}
	if err := r.logThrough(c.From - 1); err != nil {
		return err
	}
	r.next = c.Through.nextSegment()
	return r.visit(step{checkpoint: c, number: number})
}

func (r *replayer) segment(record []byte, number uint64) error {
	if len(record) == 0 {
		return ErrLogGone
	}
	if err := r.logThrough(PositionAt(number, 0) - 1); err != nil {
		return err
	}
	r.next = PositionAt(number+1, 0)
	for line := range linesOf(record, number) {
		if line.At > r.through {
			break
		}
		if err := r.visit(step{Line: line}); err != nil {
			return err
		}
	}
	return nil
}

// readRecords yields records that have about size bytes in all, and reads about readBytes at once.
func readRecords(ctx context.Context, database *db.DB, owner string, names []string, size int) iter.Seq2[[]byte, error] {
	const mostAtOnce = 64
	return func(yield func([]byte, error) bool) {
		for names := range slices.Chunk(names, min(len(names)*readBytes/(size+1)+1, mostAtOnce)) {
			keys := make([]store.Key, len(names))
			for i, name := range names {
				keys[i] = store.Key{Owner: owner, Name: name}
			}
			records, err := database.Get(ctx, keys...)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, record := range records {
				if !yield(record.Value, nil) {
					return
				}
			}
		}
	}
}
