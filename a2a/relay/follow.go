package relay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	// A task is polled after a quarter of the time that it has been quiet, within these bounds.
	shortestPoll = 50 * time.Millisecond
	longestPoll  = 5 * time.Second
	// outageLimit is how long the upstream may fail before the task does.
	outageLimit = 15 * time.Minute
	// forgottenAfter lets a replica or a slow store catch up before "not found" is believed.
	forgottenAfter = 2 * time.Second
	// confirmWithin is how long a follow-up whose answer was lost has to show in the task.
	confirmWithin = 3 * time.Second
)

const (
	forgottenText   = "The upstream agent no longer knows this task."
	unconfirmedText = "The last message may not have reached the upstream agent, and was not sent again."
)

func (in *invocation) resume() error {
	if in.note.Task == "" {
		in.outcomeUnknown("this server stopped before the upstream agent answered")
		return nil
	}
	return in.follow()
}

func (in *invocation) outcomeUnknown(why string) {
	in.report(sdk.TaskStateFailed, "The task failed with its outcome unknown: "+why+". The agent may have acted on the message, which was not sent again.")
}

// reconcile emits whatever a snapshot of the upstream's task has that ours has not.
func (in *invocation) reconcile(task *sdk.Task) error {
	defer limits.Charge(in.ctx, wire.Size(task)).Release()
	unchanged := in.note.Answered != "" && in.note.Answered == fingerprint(task.Status)
	if in.note.Unconfirmed {
		arrived := in.note.Answered != "" && !unchanged || task.Status.State.Terminal() ||
			slices.ContainsFunc(task.History, func(m *sdk.Message) bool { return m.ID == in.note.Message })
		if !arrived && time.Since(in.started) < confirmWithin {
			return nil
		}
		settled := in.note
		settled.Unconfirmed = false
		if !arrived {
			settled.Answered, unchanged = "", false
			in.report(in.mirror.status.State, unconfirmedText)
		}
		if err := in.save(settled); err != nil {
			return err
		}
	}
	if unchanged && time.Since(in.started) < outageLimit {
		task.Status = sdk.TaskStatus{State: sdk.TaskStateWorking}
	}
	// A quick agent may have asked again already, in the same words. With no event, the caller's
	// message would count as refused.
	if in.phase == silent && in.task.Message != nil && in.note.Answered != "" && !in.mirror.statusDiffers(task.Status) {
		in.report(sdk.TaskStateWorking, "")
	}
	in.emit(in.mirror.catchUp(task, in.note.Message)...)
	switch {
	case !a2aevent.IsFinal(task):
	case in.reading != nil:
		in.reading.settled = true
	default:
		in.phase = ended
	}
	return nil
}

// follow reads the task until it ends or waits for input. A subscription only says when to
// read: no SDK promises that its events begin exactly where a snapshot ends.
func (in *invocation) follow() error {
	var failure outage
	var subscription subscription
	defer subscription.close()
	for in.phase != ended {
		task, err := in.getTask()
		switch {
		case in.ctx.Err() != nil:
			return in.ctx.Err()
		case errors.Is(err, errNoCredential):
			failure = outage{}
			subscription.close()
			in.askForCredential()
		case err != nil:
			in.handleOutage(&failure, err)
		default:
			failure = outage{}
			before := in.lastEvent
			if err := in.reconcile(task); err != nil || in.phase == ended {
				return err
			}
			if err := in.checkStall(in.lastEvent != before); err != nil {
				return err
			}
			subscription.open(in)
		}
		if in.phase != ended {
			subscription.wait(in.ctx, time.Since(in.lastActivity())/4, in.quietCheck())
		}
	}
	return nil
}

// outage is an unbroken series of failures to read a task.
type outage struct{ since, missingSince time.Time }

// handleOutage records a failed read, and fails the task once retrying cannot help.
func (in *invocation) handleOutage(o *outage, err error) {
	if o.since.IsZero() {
		o.since = time.Now()
		in.warn("cannot read a task from the upstream agent", err)
	}
	missing := errors.Is(err, sdk.ErrTaskNotFound)
	unoffered := errors.Is(err, sdk.ErrMethodNotFound) || errors.Is(err, sdk.ErrUnsupportedOperation)
	if !missing && !unoffered {
		o.missingSince = time.Time{}
	} else if o.missingSince.IsZero() {
		o.missingSince = time.Now()
	}
	var text string
	switch {
	case missing && time.Since(o.missingSince) >= forgottenAfter:
		text = forgottenText
	case unoffered && time.Since(o.missingSince) >= forgottenAfter:
		text = "The task cannot be followed: the upstream agent does not offer GetTask."
	case errors.Is(err, errTooLarge):
		text = "The task is too large to read from the upstream agent" + whyTooLarge(err) + "."
	case time.Since(o.since) >= outageLimit:
		text = fmt.Sprintf("The task could not be read for %.0f minutes: %s.", outageLimit.Minutes(), describe(err))
	default:
		return
	}
	if in.note.Stall != nil {
		text += " Before that, " + in.note.Stall.Cause + "."
	}
	in.report(sdk.TaskStateFailed, text)
}
