package credentials

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
)

// QueryMark begins the name of a part of a credential that belongs in the query and not in a header.
const QueryMark = "?"

// retryEvery is how often credentials that were refused are tried again, in case the fault was the upstream's.
const retryEvery = time.Minute

// Visit is on whose behalf the relay calls an upstream. The zero value is the server itself.
type Visit struct {
	// AgentID is the agent whose task it is.
	AgentID string
	// Identify returns the headers that say who calls. It may be nil.
	Identify func(audience string) (http.Header, error)
	// Forwards is set if the caller's credential is passed on, so that the upstream tells callers apart.
	Forwards bool
	// Attended is set if the credential came with the request that the visit is for.
	Attended bool
	// Anonymous is set if the caller shares its agent with strangers.
	Anonymous bool
	// Alone keeps the upstream's own headers from going with the caller's credential, which they
	// could make look good.
	Alone bool
	// Newest returns the latest credential that the caller has shown. It is set with Forwards.
	Newest func(context.Context) (http.Header, error)
	// HasOwn is set if the upstream has a credential of its own to fall back on.
	HasOwn bool
	// Began, if set, hears the upstream's id of a new task before the caller hears of the task.
	Began     func(context.Context, sdk.TaskID) error
	Activated *auth.Activated

	mu    sync.Mutex
	using source
	// callers is the last of the caller's credentials that was taken up, and gaveUp is when none was left.
	callers http.Header
	gaveUp  time.Time
}

// source is whose credential a visit uses.
type source uint8

const (
	upstreams source = iota
	callers
	nobodys // Both have been refused.
)

type visitKey struct{}

// WithVisit returns a context in which the relay makes its requests for a visit.
func WithVisit(ctx context.Context, visit *Visit) context.Context {
	return context.WithValue(ctx, visitKey{}, visit)
}

// VisitOf returns the context's visit, or the server's own.
func VisitOf(ctx context.Context) *Visit {
	if visit, ok := ctx.Value(visitKey{}).(*Visit); ok {
		return visit
	}
	return &Visit{}
}

// Use has the visit go on with one of the caller's credentials, which may be empty.
func (v *Visit) Use(credential http.Header) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.using, v.callers = callers, credential
}

func (v *Visit) state() (source, http.Header) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.using, v.callers
}

// AsCaller reports whether requests carry the caller's credential.
func (v *Visit) AsCaller() bool {
	using, _ := v.state()
	return using == callers
}

// Stuck reports whether every credential has been refused.
func (v *Visit) Stuck() bool {
	using, _ := v.state()
	return using == nobodys
}

// Header returns what a request to the upstream carries. own returns the upstream's own credential.
func (v *Visit) Header(ctx context.Context, audience string, own func(context.Context) (http.Header, error)) (http.Header, error) {
	header := http.Header{}
	using, credential := v.state()
	if using == upstreams || !v.Alone {
		given, err := own(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(header, given)
	}
	if using == callers {
		maps.Copy(header, credential)
	}
	if v.Identify == nil {
		return header, nil
	}
	identity, err := v.Identify(audience)
	maps.Copy(header, identity)
	return header, err
}

// Next moves on from a credential that was refused: to the newest that the caller has shown, and
// then to the upstream's own. It reports whether there is one to try.
func (v *Visit) Next(ctx context.Context) (bool, error) {
	newest, err := v.Newest(ctx)
	if err != nil {
		return false, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case newest != nil && !same(newest, v.callers):
		v.using, v.callers = callers, newest
	case v.using == callers && v.HasOwn:
		v.using = upstreams
	case v.using != nobodys:
		v.using, v.gaveUp = nobodys, time.Now()
	case time.Since(v.gaveUp) >= retryEvery:
		v.using = callers
	}
	return v.using != nobodys, nil
}
