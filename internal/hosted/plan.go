package hosted

import (
	"errors"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/tasklog"
)

// change is what a batch of steps means for the task. It takes one commit at most.
type change struct {
	trigger trigger
	entries []tasklog.Entry
	note    *step // the last note, if any
	// conversation is the context's note, if one came with any of the task's.
	conversation []byte
	// state is the last that the executor set in this batch, if any.
	state sdk.TaskState
	// A run ends with a direct reply, a failure, or neither.
	direct  tasklog.Entry
	failure error
}

func (c *change) directReply() *sdk.Message {
	message, _ := c.direct.Event.(*sdk.Message)
	return message
}

// crashed reports a failure that the executor did not choose, which always leaves a failed task.
func (c *change) crashed() bool {
	return errors.Is(c.failure, errPanicked) || errors.Is(c.failure, errInterrupted) || errors.Is(c.failure, errSilent)
}

// plan sums a batch of steps up, and adds what the executor's events leave out: the caller's
// message before the first of them, and a failed status after an error.
func (r *run) plan(steps []*step) (change, error) {
	c, last := r.collect(steps)
	info, over := r.shownInfo(), last != nil && last.endsRun()
	state := c.state
	if state == "" && r.head != nil {
		state = r.head.State
	}
	if over && c.failure == nil && c.direct.Event == nil && !state.Terminal() && !tasklog.Interrupted(state) {
		c.failure = errUnfinished
	}
	if c.failure != nil && (r.state == running || len(c.entries) > 0 || c.crashed()) {
		failed, err := tasklog.NewEntry(info, r.failureEvent(info, c.failure), r.DB.Now())
		if err != nil {
			return c, err
		}
		c.entries = append(c.entries, failed)
	}
	if r.needsOpening(c.entries, last) {
		opening, err := openingEntry(info, r.execCtx.Message, r.origin == newTask, r.DB.Now())
		if err != nil {
			return c, err
		}
		c.entries = slices.Insert(c.entries, 0, opening)
	}

	switch {
	case over && (r.state == running || len(c.entries) > 0):
		c.trigger = finished
	case over && c.direct.Event != nil:
		c.trigger = replied
	case over:
		c.trigger = declined
	case len(c.entries) > 0:
		c.trigger = yielded
	case c.note != nil:
		c.trigger = noted
	}
	return c, nil
}

// collect reads the steps up to one that ends the run, and returns the last that it read.
func (r *run) collect(steps []*step) (c change, last *step) {
	c.entries = make([]tasklog.Entry, 0, len(steps)+1)
	for _, last = range steps {
		switch last.kind {
		case eventStep, finalStep:
			c.entries = append(c.entries, last.Entry)
			if status := tasklog.StatusOf(last.Event); status != nil {
				c.state = status.State
			}
		case replyStep:
			if r.state == running || len(c.entries) > 0 {
				c.failure = tasklog.InvalidEvent("a direct message follows the task's events")
				break
			}
			c.direct = last.Entry
			if r.origin != newTask {
				c.entries = append(c.entries, last.Entry)
			}
		case noteStep:
			c.note = last
			if last.conversation != nil {
				c.conversation = last.conversation
			}
		case exitStep:
			c.failure = last.err
		}
		if last.endsRun() {
			break
		}
	}
	return c, last
}

// needsOpening reports whether the caller's message has to go into the log before entries. A new
// task's executor may begin with a Task of its own, which then has the message.
func (r *run) needsOpening(entries []tasklog.Entry, last *step) bool {
	if r.state == running {
		return false
	}
	if len(entries) == 0 {
		return last != nil && last.kind == openStep
	}
	_, isTask := entries[0].Event.(*sdk.Task)
	return !isTask || r.origin != newTask
}

// openingEntry is the caller's message in the log: as a new task, or as a follow-up.
func openingEntry(info sdk.TaskInfo, message *sdk.Message, isNew bool, now time.Time) (tasklog.Entry, error) {
	if isNew {
		return tasklog.NewEntry(info, sdk.NewSubmittedTask(info, message), now)
	}
	return tasklog.NewEntry(info, message, now)
}
