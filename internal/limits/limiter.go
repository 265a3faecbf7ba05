package limits

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/a2apush/a2apush/store"
)

const (
	// Anyone can get a token that is not approved, so those have a lower limit.
	unapprovedRequestsPerSecond = 500
	burstSeconds                = 2
	recountEvery                = time.Second
)

// Limiter counts one node's requests, tasks, streams and stored bytes against a [Config] and each
// agent's [Overrides].
type Limiter struct {
	Config
	Memory     *Memory
	rates      *lru.Cache[string, *rate.Limiter] // by token
	openTasks  *lru.Cache[string, *spareTasks]   // by agent
	allowances *lru.Cache[string, allowance]     // by agent
	uses       *lru.Cache[use, float64]          // the share that is used

	// The store knows nothing yet of the tasks that are starting and the bytes that are arriving.
	streams, starting, arriving tally

	// largeReads has room for one read of each partition.
	largeReads [store.Partitions]chan struct{}
}

// spareTasks is how many more tasks an agent may start before its unfinished ones are counted again.
type spareTasks struct {
	left    atomic.Int64
	limit   int64
	expires time.Time
}

// NewLimiter returns a limiter that has counted nothing. Zero limits take their defaults.
func NewLimiter(config Config) *Limiter {
	config = config.OrDefaults()
	l := &Limiter{
		Config: config, Memory: NewMemory(config.MemoryBytes),
		rates: NewCache[string, *rate.Limiter](100_000), openTasks: NewCache[string, *spareTasks](10_000),
		allowances: NewCache[string, allowance](100_000), uses: NewCache[use, float64](10_000),
	}
	for i := range l.largeReads {
		l.largeReads[i] = make(chan struct{}, 1)
	}
	return l
}

// AdmitRequest counts a request with a token, or refuses it.
func (l *Limiter) AdmitRequest(tokenID string, own Overrides, approved bool) error {
	limit := int(l.Of(RequestsPerSecond, own))
	lowered := !approved && limit > unapprovedRequestsPerSecond
	if lowered {
		limit = unapprovedRequestsPerSecond
	}
	bucket, known := l.rates.Get(tokenID)
	if !known || bucket.Limit() != rate.Limit(limit) {
		bucket = rate.NewLimiter(rate.Limit(limit), burstSeconds*limit)
		l.rates.Add(tokenID, bucket)
	}
	if bucket.Allow() {
		return nil
	}
	source := own.Source(RequestsPerSecond)
	if lowered {
		source = "that is not approved, whatever " + RequestsPerSecond.Flag() + " says"
	}
	return &Error{What: fmt.Sprintf("%d requests a second for one token %s", limit, source), RetryAfter: time.Second}
}

// AdmitTask refuses a new task to an agent that has too many unfinished ones. The task counts as one
// of them until listed is called. Well below the limit, countOpen is called about once a second.
func (l *Limiter) AdmitTask(agentID string, own Overrides, countOpen func() (int64, error)) (listed func(), err error) {
	limit := l.Of(OpenTasks, own)
	listed, starting := l.starting.add(agentID, 1)
	if spare, known := l.openTasks.Get(agentID); known && spare.limit == limit && time.Now().Before(spare.expires) && spare.left.Add(-1) >= 0 {
		return listed, nil
	}
	open, err := countOpen()
	if err == nil {
		open += starting
		l.NoteUse(agentID, OpenTasks, open, limit)
		if open > limit {
			err = &Error{What: fmt.Sprintf("%d unfinished tasks for one agent %s", limit, own.Source(OpenTasks))}
		}
	}
	if err != nil {
		listed()
		return nil, err
	}
	spare := &spareTasks{limit: limit, expires: time.Now().Add(recountEvery)}
	spare.left.Store((limit - open - l.starting.count(agentID)) / 4) // Other nodes admit tasks too.
	l.openTasks.Add(agentID, spare)
	return listed, nil
}

// AdmitStream counts one of an agent's streams until release is called, or refuses it.
func (l *Limiter) AdmitStream(agentID string, own Overrides) (release func(), err error) {
	release, count := l.streams.add(agentID, 1)
	limit := l.Of(Streams, own)
	if 2*count >= limit {
		l.NoteUse(agentID, Streams, count, limit)
	}
	if count > limit {
		release()
		return nil, &Error{What: fmt.Sprintf("%d open streams for one agent %s", limit, own.Source(Streams))}
	}
	return release, nil
}

// OpenStreams returns how many streams an agent has open on this node.
func (l *Limiter) OpenStreams(agentID string) int64 { return l.streams.count(agentID) }

// StartingTasks returns how many of an agent's tasks this node has admitted and not yet stored.
func (l *Limiter) StartingTasks(agentID string) int64 { return l.starting.count(agentID) }

// tally counts what each agent has under way.
type tally struct {
	mu      sync.Mutex
	byAgent map[string]int64
}

// add counts amount more until remove is first called, and returns the new count.
func (t *tally) add(agentID string, amount int64) (remove func(), count int64) {
	var removed atomic.Bool
	return func() {
		if !removed.Swap(true) {
			t.change(agentID, -amount)
		}
	}, t.change(agentID, amount)
}

func (t *tally) count(agentID string) int64 { return t.change(agentID, 0) }

func (t *tally) change(agentID string, delta int64) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byAgent == nil {
		t.byAgent = map[string]int64{}
	}
	count := t.byAgent[agentID] + delta
	if count == 0 {
		delete(t.byAgent, agentID)
	} else {
		t.byAgent[agentID] = count
	}
	return count
}

// Registrations returns the window of open registrations from one address, across all nodes.
func (l *Limiter) Registrations() Window {
	limit := l.RegistrationsPerHour
	return Window{Name: "registrations", Limit: limit, Per: time.Hour, What: fmt.Sprintf("%d registrations an hour from one address (--max-registrations-per-hour)", limit)}
}
