package inbox

import (
	"fmt"
	"math"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestAFilledTemplateIsTheNotificationWhateverTheContextId(t *testing.T) {
	t.Parallel()
	agent, now := db.NewAgentID(), time.Date(2027, time.March, 1, 2, 3, 4, 50e6, time.UTC)
	taskID, eventID := db.NewID("tsk", agent, now), db.NewID("evt", agent, now)
	for _, contextID := range []string{sdk.NewContextID(), "\x01\x02\x03\x04", `%[1]s %d "\`, "the task 987654321", "é\xff<\u2028"} {
		for _, cursor := range []uint64{0, 7, math.MaxUint64} {
			for state, final := range map[sdk.TaskState]bool{sdk.TaskStateWorking: false, sdk.TaskStateCanceled: true} {
				update := Update(sdk.TaskInfo{TaskID: sdk.TaskID(taskID), ContextID: contextID}, cursor, now)
				update.Status.State, update.Metadata["eventId"] = state, eventID
				task := &sdk.Task{ID: update.TaskID, ContextID: contextID, Status: update.Status, Metadata: update.Metadata}
				for legacy, want := range map[bool][]byte{false: assert.Must(wire.V1.AppendEvent(nil, update)), true: assert.Must(wire.V03.AppendEvent(nil, task))} {
					got := delivery.Fill(watchTemplate(watchForm{legacy, final}, taskID, contextID), eventID, cursor)
					assert.Equal(t, "a watch task's body", string(got), string(want))
				}
			}
		}
	}
	assert.Equal(t, "a callback's body", string(delivery.Fill(changesTemplate, eventID, 7)),
		fmt.Sprintf(`{"type":"digit.changes","eventId":%q,"digitId":%q,"cursor":7}`, eventID, agent))
}
