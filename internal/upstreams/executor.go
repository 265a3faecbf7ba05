package upstreams

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/credentials"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
)

type relayFunc func(context.Context, *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error]

// Execute implements a2asrv.AgentExecutor.
func (u *Upstream) Execute(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return u.onBehalf(ctx, task, u.Relay.Execute)
}

// Cancel implements a2asrv.AgentExecutor.
func (u *Upstream) Cancel(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return u.onBehalf(ctx, task, u.Relay.Cancel)
}

// Resume implements a2a.Resumer.
func (u *Upstream) Resume(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return u.onBehalf(ctx, task, u.Relay.Resume)
}

// Ended follows each call of the executor, and lets go of the credential of a task that has ended.
func (u *Upstream) Ended(ctx context.Context, cause error) {
	// A run that was stopped leaves the credential to whoever stopped it, who has yet to tell the upstream.
	if u.forwards() && !errors.Is(cause, jobs.ErrLeaseLost) {
		_ = u.set.kept.Release(ctx, storedID(ctx)) // Failing that, its job does it.
	}
}

// storedID returns the id under which an executor's task is stored. An adopted task shows another.
func storedID(ctx context.Context) string {
	return a2a.NotesFrom(ctx).(interface{ StoredID() string }).StoredID()
}

// keptAs names the upstream among the kept credentials. A name can be given to another URL, whose
// callers' credentials must not reach the agent that had it before.
func (u *Upstream) keptAs() string { return u.UpstreamID() + auth.UpstreamScope(u.Name) }

// forwards reports whether any caller's credential is passed on.
func (u *Upstream) forwards() bool { return u.Decides || u.ForwardJWTs }

func (u *Upstream) onBehalf(ctx context.Context, task *a2asrv.ExecutorContext, run relayFunc) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		visit, err := u.visitFor(ctx, task)
		if err != nil {
			yield(nil, err)
			return
		}
		run(credentials.WithVisit(ctx, visit), task)(yield)
	}
}

// visitFor takes the credential from the request that the executor was called for. A takeover, a
// timeout and the operator have none, and use the one that is kept.
func (u *Upstream) visitFor(ctx context.Context, task *a2asrv.ExecutorContext) (visit *credentials.Visit, err error) {
	caller, id, kept := auth.CallerFrom(ctx), storedID(ctx), u.set.kept
	visit = &credentials.Visit{
		AgentID: db.AgentOf(id), Identify: u.set.identifier(ctx, db.AgentOf(id), task.User.Name, caller.Name),
		Attended: caller.Credential != nil, Anonymous: caller.Anonymous, Activated: caller.Activated,
	}
	if !u.forwards() {
		return visit, nil
	}
	visit.Began = func(ctx context.Context, theirs sdk.TaskID) error { return u.claim(ctx, theirs, id) }
	visit.Newest = func(ctx context.Context) (http.Header, error) { return kept.Newest(ctx, id) }
	credential := caller.Credential
	switch {
	case credential == nil:
		credential, err = u.awaitKept(ctx, id)
	case task.Message != nil:
		err = kept.Hold(ctx, caller, u.keptAs(), id)
	}
	if credential != nil {
		u.forward(visit, credential)
	}
	return visit, err
}

// awaitKept waits for a store that is away, since an error here would fail the task.
func (u *Upstream) awaitKept(ctx context.Context, taskID string) (http.Header, error) {
	for {
		credential, err := u.set.kept.Newest(ctx, taskID)
		if !errors.Is(err, store.ErrUnavailable) {
			return credential, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(u.set.options.DB.Options().Poll):
		}
	}
}

func (u *Upstream) forward(visit *credentials.Visit, credential http.Header) {
	visit.Forwards, visit.Alone, visit.HasOwn = true, u.Decides, u.own.Load().exists()
	visit.Use(credential)
}
