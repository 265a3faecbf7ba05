package relay

import (
	"errors"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// followUp sends a further message to a task.
func (r *run) followUp(c call, marker note) error {
	if r.note.Task == "" {
		return sdk.NewError(sdk.ErrUnsupportedOperation, "the upstream agent has no id for this task, so it takes no more messages")
	}
	status, missed := r.task.StoredTask.Status, (*sdk.Task)(nil)
	switch before, err := r.getTask(); {
	case err == nil && before.Status.State.Terminal():
		r.emit(r.mirror.catchUp(before, r.note.Message)...)
		return nil
	case err == nil:
		status, missed = before.Status, before
	case errors.Is(err, errUnreachable):
		return r.notTaken(err)
	}
	if waiting(status.State) {
		marker.Answered = fingerprint(status)
	}
	// A task that is at work emits events while the streams change over, so it is read instead.
	paused := waiting(status.State) && status.State == r.task.StoredTask.Status.State

	earlier := r.note
	stream, err := r.post(c, marker)
	if err != nil {
		return err
	}
	defer stream.close()
	first, err := r.firstAnswer(stream, func() { r.report(sdk.TaskStateWorking, "") })
	switch {
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case declined(err):
		return r.followUpDeclined(err, earlier)
	case err != nil:
		return r.follow()
	}

	if err := r.confirm(first); err != nil {
		return err
	}
	if missed != nil {
		r.emit(r.mirror.changedArtifacts(missed)...)
	}
	_, direct := first.(*sdk.Message)
	if paused || direct {
		return r.carryOn(first, stream)
	}
	if !r.announced() {
		r.report(sdk.TaskStateWorking, "")
	}
	return r.follow()
}

func (r *run) followUpDeclined(refused error, earlier note) error {
	if err := r.save(earlier); err != nil {
		return err
	}
	// "Not found" may also be about a task that the message refers to.
	if errors.Is(refused, sdk.ErrTaskNotFound) {
		if _, err := r.getTask(); errors.Is(err, sdk.ErrTaskNotFound) {
			r.report(sdk.TaskStateFailed, forgottenText)
			return nil
		}
	}
	return r.notTaken(refused)
}

// notTaken tells the caller that a message was refused. An error would end the run, so the
// task's status says it where the run must go on or has already answered: a task that waits
// for authentication may get it elsewhere, and then has to be followed.
func (r *run) notTaken(refused error) error {
	refusal, stored := r.refusal(refused), r.task.StoredTask
	if stored == nil || r.note.Task == "" || !r.announced() && stored.Status.State != sdk.TaskStateAuthRequired {
		return refusal
	}
	message := sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart("The last message was not taken: "+refusal.Error()+"."))
	if question := stored.Status.Message; question != nil {
		message.Parts = append(message.Parts, question.Parts...)
	}
	r.emit(r.mirror.statusEvent(sdk.TaskStatus{State: stored.Status.State, Message: message}, nil))
	return r.follow()
}
