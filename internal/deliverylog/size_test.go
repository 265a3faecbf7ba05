package deliverylog

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

var (
	quietAgents = flag.Int("agents", 8, "how many agents share the traffic whose bytes are counted")
	rounds      = flag.Int("rounds", 400, "how many deliveries each of them has, at most")
)

// traffic is agents that each have a delivery every gap.
type traffic struct {
	gap time.Duration
	// inbox is one webhook for each agent. Otherwise each has a new task after four deliveries.
	inbox bool
	// late is how long each event has waited.
	late   time.Duration
	traced bool
	// crowded is a node that has opened all the private blocks that it may.
	crowded bool
}

// bytes returns what a delivery takes in the log's keys and values, with the trails, when the
// traffic has run for the default retention at most.
func (load traffic) bytes(t *testing.T) int {
	backend, random := dbtest.NewSite(t).Store, rand.New(rand.NewPCG(7, 8))
	count := min(*rounds, int(db.DefaultRetention/load.gap)) &^ 3
	start := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)
	database := assert.Must(db.Open(t.Context(), backend, db.Options{Now: func() time.Time { return start.Add(time.Duration(count) * load.gap) }}))
	l := newLog(database, jobs.NewScheduler(database))
	hooks, size := make([]*hook, *quietAgents), 0
	for round := range count {
		var agents sync.WaitGroup
		for i := range hooks {
			at := start.Add(time.Duration(round)*load.gap + time.Duration(i)*load.gap/time.Duration(len(hooks)))
			if round == 0 || round%4 == 0 && !load.inbox {
				hooks[i] = newHook(db.AgentIDFor(fmt.Sprint(i)), at)
			}
			h := hooks[i]
			e := h.delivery(at)
			e.At += load.late.Milliseconds()
			if load.inbox {
				h.notify(&e)
			}
			if load.traced {
				if load.inbox || round%4 == 0 {
					h.trace = newTrace(random)
				}
				e.Trace = h.trace
			}
			if load.crowded {
				l.crowd(e.At)
			}
			agents.Go(func() { h.add(t, l, e) })
		}
		agents.Wait()
		for _, h := range hooks {
			if round == count-1 || round%4 == 3 && !load.inbox {
				size += len(assert.Must(cbor.Marshal(map[int]Trail{61: h.trail})))
			}
		}
	}
	database.Close()
	assert.NoError(t, backend.Dump(t.Context(), func(write store.Write) error {
		if strings.Contains(write.Key.Name, "dlog") {
			size += len(write.Key.Owner) + len(write.Key.Name) + len(write.Value)
		}
		return nil
	}))
	return size / (count * len(hooks))
}

func (l *Log) crowd(at int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := minuteSpan; s <= quarterSpan; s++ {
		l.opened[s].end, l.opened[s].count = s.endAfter(at), privateBlocks
	}
}

func TestADeliveryTakesAbout64BytesAtAnyRate(t *testing.T) {
	t.Parallel()
	loads := []traffic{
		{gap: time.Second, late: time.Minute}, {gap: time.Second, late: time.Hour, inbox: true},
		{gap: time.Second, traced: true}, {gap: time.Hour, traced: true}, {gap: time.Second, traced: true, inbox: true},
		{gap: time.Second, crowded: true}, {gap: 10 * time.Second, crowded: true, inbox: true},
	}
	gaps := []time.Duration{time.Second, time.Minute, time.Hour, day}
	for gap := 10 * time.Millisecond; gap < day; gap *= 3 { // Over all these, blocks are left at every degree of fullness.
		gaps = append(gaps, gap)
	}
	for _, gap := range gaps {
		loads = append(loads, traffic{gap: gap}, traffic{gap: gap, inbox: true})
	}
	for _, load := range loads {
		size := load.bytes(t)
		t.Logf("%3d bytes a delivery: %s", size, load)
		most := 72
		if load == (traffic{gap: load.gap}) && load.gap <= time.Minute { // Plain tasks fill their blocks.
			most = 64
		}
		if size > most {
			t.Errorf("%s: a delivery takes more than %d bytes", load, most)
		}
	}
}

func (load traffic) String() string {
	return fmt.Sprintf("every %v, inbox %v, late %v, traced %v, crowded %v", load.gap, load.inbox, load.late, load.traced, load.crowded)
}
