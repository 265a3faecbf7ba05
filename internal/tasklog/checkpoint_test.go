package tasklog

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

// plainFold reads every line of the log, and no checkpoint.
func plainFold(t *testing.T, database *db.DB, taskID string, through Position) sdk.Task {
	var f folder
	for line, err := range Lines(t.Context(), database, taskID, 0, through) {
		assert.NoError(t, err)
		f.apply(assert.Must(decodeLine(taskID, line)))
	}
	return f.task
}

// oddPart returns every shape of part, with text that looks like the JSON around it.
func (g generator) oddPart() *sdk.Part {
	text := []string{"", "plain", `","metadata":{}}`, "a\\", "\n\"é\xff,", `,"role":"`, `"}]}`}[g.IntN(7)]
	part := []*sdk.Part{
		sdk.NewTextPart(text), sdk.NewTextPart(text), sdk.NewRawPart([]byte(text)), {Content: sdk.URL("https://example.com/" + text)},
		sdk.NewDataPart(map[string]any{"a": 1.5e300, []string{"b", "filename", "metadata"}[g.IntN(3)]: text}), sdk.NewDataPart([]any{text, nil}),
	}[g.IntN(6)]
	if g.IntN(3) == 0 {
		part.Filename, part.MediaType, part.Metadata = text, []string{"", "text/plain"}[g.IntN(2)], g.metadata()
	}
	return part
}

// longEvent is for long logs: it seldom starts the task or an artifact again, and is seldom large.
func (g generator) longEvent(restarts bool) sdk.Event {
	parts := sdk.ContentParts{g.oddPart(), g.oddPart()}[:g.IntN(3)]
	message := &sdk.Message{ID: fmt.Sprint(g.Uint32(), []string{"", `"\`}[g.IntN(2)]), Role: []sdk.MessageRole{sdk.MessageRoleUser, sdk.MessageRoleAgent, ""}[g.IntN(3)], Parts: parts}
	switch n := g.IntN(1000); {
	case restarts && n < 5:
		return g.task()
	case restarts && n < 7:
		message.Parts = sdk.ContentParts{sdk.NewTextPart(strings.Repeat("x", 80<<10<<(3*g.IntN(2))))}
		return message
	case n < 100:
		return message
	case n < 300:
		status := g.status()
		if status.Message != nil {
			status.Message = message
		}
		return &sdk.TaskStatusUpdateEvent{Status: status, Metadata: g.metadata()}
	}
	artifact := &sdk.Artifact{ID: sdk.ArtifactID(fmt.Sprint(g.IntN(4))), Name: fmt.Sprint(g.IntN(9)), Parts: parts}
	if g.IntN(50) == 0 {
		artifact.Metadata = g.metadata()
	}
	return &sdk.TaskArtifactUpdateEvent{Artifact: artifact, Append: g.IntN(200) > 0}
}

func TestCheckpointsAndTheTailEqualThePlainFold(t *testing.T) {
	t.Parallel()
	site, limiter := dbtest.NewSite(t), limits.NewLimiter(limits.Config{})
	node, largest := site.Node(), 0
	for seed := range uint64(16) {
		g, task := generator{rand.New(rand.NewPCG(seed, 4))}, newTask("ctx")
		appendEvents(t, node, task, g.task())
		var heads []Task
		var unwritten []func()
		length := 50 + g.IntN(600)
		if seed == 0 {
			length = 2400 // This reaches a large checkpoint.
		}
		for count := 0; count < length; {
			events := make([]sdk.Event, 1+g.IntN(1+g.IntN(12)))
			for i := range events {
				events[i] = g.longEvent(seed%2 == 1)
				if seed%4 == 2 && count < length/2 { // The head holds all of the task so far.
					events[i] = &sdk.TaskStatusUpdateEvent{Status: sdk.TaskStatus{State: sdk.TaskStateWorking}, Metadata: map[string]any{"count": count}}
				}
			}
			if seed%5 == 3 && count < length/3 { // Format 1 logged these.
				task.Checkpoints = stack{}
			}
			count += len(events)
			if count >= length && seed%3 > 0 {
				events = append(events, &sdk.TaskStatusUpdateEvent{Status: sdk.TaskStatus{State: sdk.TaskStateCompleted}})
			}
			appendEvents(t, node, task, events...)
			heads = append(heads, *task)
			if count >= length || g.IntN(length/20) == 0 {
				// The answer is written only after the rest of the log, and so after merges.
				unwritten = append(unwritten, checkAnswer(t, g, node.DB, limiter, *task, task.End))
			}
		}
		for range 3 {
			earlier := heads[g.IntN(len(heads))]
			at := PositionAt(earlier.End.Segment(), 1+g.IntN(int(earlier.End-PositionAt(earlier.End.Segment(), 0))))
			unwritten = append(unwritten, checkAnswer(t, g, node.DB, limiter, earlier, at))
			want := plainFold(t, node.DB, task.ID, at)
			for _, dialect := range []wire.Dialect{wire.V1, wire.V03} {
				sameBytes(t, assert.Must(Render(t.Context(), node.DB, task.ID, at, dialect)), assert.Must(dialect.AppendEvent(nil, &want)))
			}
		}
		for _, write := range unwritten {
			write()
		}
		sameBytes(t, withIDsOnly(assert.Must(task.WholeButForHistory(t.Context(), node.DB))), withIDsOnly(new(plainFold(t, node.DB, task.ID, task.End))))
		if t.Failed() {
			t.Fatal("seed", seed)
		}
		assert.NoError(t, task.replay(t.Context(), node.DB, task.End, func(s step) error {
			if c := s.checkpoint; c != nil {
				largest = max(largest, int(c.Through.Segment()-c.From.Segment()))
			}
			return nil
		}))
		node.Update(func(tx *db.Tx) { RemoveRetired(tx, task.ID, math.MaxInt) })
		assert.Equal(t, fmt.Sprint("seed ", seed, ": what retention left"), fmt.Sprint(site.Leftovers()), "[]")
	}
	if largest < 300 {
		t.Errorf("the largest checkpoint stood for only %d segments", largest)
	}
	assert.Equal(t, "memory still granted", limiter.Memory.Used(), 0)
}

// checkAnswer folds a random view now, and returns the function that writes and compares it.
func checkAnswer(t *testing.T, g generator, database *db.DB, limiter *limits.Limiter, head Task, at Position) (write func()) {
	want, view := plainFold(t, database, head.ID, at), View{NoArtifacts: g.IntN(6) == 0}
	if g.IntN(2) == 0 {
		view.HistoryLength = new(g.IntN(1 + g.IntN(2+len(want.History))))
		want.History = want.History[max(len(want.History)-*view.HistoryLength, 0):]
	}
	if view.NoArtifacts {
		want.Artifacts = nil
	}
	var sent []byte
	caller := &auth.Caller{Spill: func(piece []byte) ([]byte, error) {
		sent = append(sent, piece...)
		return piece[:0], nil
	}}
	whole, outlined := &Snapshot{head: &head, View: view, At: at}, &Snapshot{head: &head, View: view, At: at}
	assert.NoError(t, whole.Complete(t.Context(), database))
	assert.NoError(t, outlined.CompleteFor(limiter.BeginRun(t.Context(), "agent"), database, caller, g.IntN(20_000)))
	return func() {
		for _, dialect := range []wire.Dialect{wire.V1, wire.V03} {
			expected := assert.Must(dialect.AppendTask(nil, &want))
			sameBytes(t, assert.Must(whole.AppendJSON(nil, dialect)), expected)
			sameBytes(t, assert.Must(dialect.AppendTask(nil, assert.Must(whole.Task()))), expected)
			sent = nil
			rest := assert.Must(outlined.AppendJSON(nil, dialect))
			sameBytes(t, append(sent, rest...), expected)
		}
	}
}

func withIDsOnly(task *sdk.Task) []byte {
	for i, message := range task.History {
		task.History[i] = &sdk.Message{ID: message.ID}
	}
	return assert.Must(wire.V1.AppendTask(nil, task))
}

func sameBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		t.Errorf("from byte %d got\n%.300s\nwant\n%.300s", max(i-100, 0), got[max(i-100, 0):], want[max(i-100, 0):])
	}
}

func chunk(i int) sdk.Event {
	return &sdk.TaskArtifactUpdateEvent{Append: i > 0, Artifact: &sdk.Artifact{ID: "text", Parts: sdk.ContentParts{sdk.NewTextPart(fmt.Sprintf("%020d", i))}}}
}

func TestALongTaskIsFewRecordsToReadAndLittleMoreToWrite(t *testing.T) {
	t.Parallel()
	node, task := dbtest.NewSite(t).Node(), newTask("ctx")
	written, commits := map[string]int{}, 0
	node.Intercept.Store(new(func(batch []store.Commit, apply func() []error) []error {
		for _, commit := range batch {
			if commit.Partition != store.PartitionOf(dbtest.Owner) {
				continue
			}
			commits++
			for _, write := range commit.Writes {
				kind, _, _ := strings.Cut(write.Key.Name, ":")
				written[kind] += len(write.Value)
			}
		}
		return apply()
	}))
	const chunks, partBytes = 2200, 32
	setState(t, node, task, sdk.TaskStateWorking, 1)
	for i := range chunks {
		appendEvents(t, node, task, chunk(i))
		if i%100 == 99 {
			steps := 0
			assert.NoError(t, task.replay(t.Context(), node.DB, task.End, func(step) error { steps++; return nil }))
			if most := 2*mergeCount + checkpointItems; steps > most {
				t.Fatalf("%d chunks are %d steps to read, want at most %d", i+1, steps, most)
			}
		}
	}
	setState(t, node, task, sdk.TaskStateCompleted, 2)
	assert.Equal(t, "commits", commits, chunks+2)
	assert.Equal(t, "checkpoints at the end", task.Checkpoints.Count, 2)
	if got := written["checkpoint"]; got > 4*chunks*partBytes || task.Checkpoints.Bytes > chunks*partBytes*11/10 {
		t.Errorf("wrote %d bytes of checkpoints and keeps %d, for %d bytes of parts", got, task.Checkpoints.Bytes, chunks*partBytes)
	}
}

func TestTheLogStandsInForADamagedCheckpoint(t *testing.T) {
	t.Parallel()
	node, task := dbtest.NewSite(t).Node(), newTask("ctx")
	setState(t, node, task, sdk.TaskStateWorking, 1)
	for i := range mergeCount + 1 {
		appendEvents(t, node, task, slices.Repeat([]sdk.Event{chunk(i)}, checkpointItems)...)
		if i == 2 {
			node.Update(func(tx *db.Tx) {
				name := checkpointName(task.ID, 2)
				tx.Put(name, tx.Get(name)[:500])
			})
		}
	}
	sameBytes(t, []byte(taskJSON(t, assert.Must(task.Whole(t.Context(), node.DB)))), []byte(taskJSON(t, new(plainFold(t, node.DB, task.ID, task.End)))))
}

func TestLongLinesAreNotStoredTwice(t *testing.T) {
	t.Parallel()
	node, task := dbtest.NewSite(t).Node(), newTask("ctx")
	setState(t, node, task, sdk.TaskStateWorking, 1)
	for range 2 * checkpointItems {
		appendEvents(t, node, task, sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart(strings.Repeat("x", 2*longItem))))
	}
	assert.Equal(t, "checkpoints", task.Checkpoints.Count, 0)
}

func TestAHugeAnswerHoldsFewCheckpoints(t *testing.T) {
	t.Parallel()
	node, task := dbtest.NewSite(t).Node(), newTask("ctx")
	setState(t, node, task, sdk.TaskStateWorking, 1)
	const commits, keep = 30, 100 << 10
	parts := slices.Repeat(sdk.ContentParts{sdk.NewTextPart(strings.Repeat("x", 1000))}, checkpointItems)
	for range commits {
		appendEvents(t, node, task, &sdk.TaskArtifactUpdateEvent{Append: true, Artifact: &sdk.Artifact{ID: "text", Parts: parts}})
	}
	total, longest := 0, 0
	spill := func(piece []byte) ([]byte, error) {
		total, longest = total+len(piece), max(longest, len(piece))
		return piece[:0], nil
	}
	snapshot := task.Snapshot()
	assert.NoError(t, snapshot.CompleteFor(t.Context(), node.DB, &auth.Caller{Spill: spill}, keep))
	held := 0
	for _, part := range snapshot.Folded.Artifacts[0].Parts {
		held += len(bundleInPart(part).Items)
	}
	_, _ = spill(assert.Must(snapshot.AppendJSON(nil, wire.V1)))
	if held > keep+checkpointBytes || longest > spillBytes+checkpointBytes || total < commits*checkpointItems*1000 {
		t.Errorf("held %d bytes, and wrote %d with %d at once", held, total, longest)
	}
}
