package tasklog

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestAnAnswerWrittenFromTheLogEqualsTheFoldedTask(t *testing.T) {
	node, limiter := dbtest.NewSite(t).Node(), limits.NewLimiter(limits.Config{})
	for seed := range uint64(150) {
		g, id := generator{rand.New(rand.NewPCG(seed, 2))}, db.NewID("tsk", dbtest.Owner, time.Now())
		task := &Task{ID: id, ContextID: testInfo.ContextID}
		var sofar *sdk.Task
		var f folder
		for range 1 + g.IntN(40) {
			var events []sdk.Event
			for range 1 + g.IntN(3) {
				event := g.event(sofar)
				f.apply(event)
				events, sofar = append(events, event), &f.task
			}
			next := *task
			node.Update(func(tx *db.Tx) {
				next = *task
				assert.NoError(t, next.Append(tx, events...))
			})
			task = &next
		}
		for _, dialect := range []wire.Dialect{wire.V1, wire.V03} {
			view := View{NoArtifacts: g.IntN(4) == 0}
			if g.IntN(2) == 0 {
				view.HistoryLength = new(g.IntN(5))
			}
			answer := func(caller *auth.Caller) (value map[string]json.RawMessage) {
				snapshot := task.Snapshot()
				snapshot.View, snapshot.head.Summary.Spilled = view, ^sections(0)
				assert.NoError(t, snapshot.CompleteFor(limiter.BeginRun(t.Context(), "agent"), node.DB, caller, g.IntN(2000)))
				assert.NoError(t, json.Unmarshal(assert.Must(snapshot.AppendJSON(nil, dialect)), &value))
				return value
			}
			streamed := answer(&auth.Caller{Spill: func(answer []byte) ([]byte, error) { return answer, nil }})
			assert.Equal(t, fmt.Sprint("seed ", seed), string(assert.Must(json.Marshal(streamed))), string(assert.Must(json.Marshal(answer(&auth.Caller{})))))
		}
	}
	assert.Equal(t, "memory still granted", limiter.Memory.Used(), 0)
}
