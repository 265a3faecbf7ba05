package tasklog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
)

// The directory is the operator's list of all agents' tasks. A task has an entry in a shared index
// under its state, one under its context, and one under its upstream if it has one. Entries sort
// by when the task began, so an event that leaves the state as it was writes nothing here. There
// are no counters, so writing or removing an entry twice is harmless.

// shelfOf returns the directory's list for a state. Submitted shares working's, which spares
// nearly every task a move.
func shelfOf(state sdk.TaskState) string {
	if state == sdk.TaskStateSubmitted {
		state = sdk.TaskStateWorking
	}
	return stateList("task:", state)
}

func contextShelf(contextID string) string { return "task:c:" + db.Digest(contextID) + ":" }

func upstreamShelf(upstream string) string { return "task:u:" + db.Digest(upstream) + ":" }

// Began returns when the task was made. A registration's id holds no time, so it counts from its
// latest status.
func (t *Task) Began() time.Time {
	if at, ok := db.MadeAt(t.ID); ok {
		return at
	}
	return time.UnixMilli(t.Time)
}

// filing is where a task stands in the directory. The zero value is nowhere.
type filing struct {
	state sdk.TaskState
	began time.Time
}

func (t *Task) filing() filing {
	if !t.Visible() {
		return filing{}
	}
	return filing{t.State, t.Began()}
}

func (t *Task) place(f filing) string { return db.Stamp(f.began) + t.ID }

// file calls write with each of the task's entries.
func (t *Task) file(f filing, write func(string)) {
	place := t.place(f)
	write(shelfOf(f.state) + place)
	if t.Founder {
		write(founderShelf(t.ContextID) + place)
	} else {
		write(contextShelf(t.ContextID) + place)
	}
	if t.Upstream != "" {
		write(upstreamShelf(t.Upstream) + place)
	}
}

// refile moves the task's entries from where it stood before its latest events.
func (t *Task) refile(tx *db.Tx, was filing) {
	switch now := t.filing(); {
	case was == now:
	case was == filing{}:
		t.file(now, tx.InsertShared)
	case was.began != now.began, t.mayPredateDirectory() && slices.Index(states[:], now.state) < slices.Index(states[:], was.state):
		// A task that goes back to an earlier state may be missed by a backfill that is under way,
		// so it writes all its entries itself.
		t.file(was, tx.RemoveShared)
		t.file(now, tx.InsertShared)
	default:
		if from, to := shelfOf(was.state), shelfOf(now.state); from != to {
			place := t.place(now)
			tx.RemoveShared(from + place)
			tx.InsertShared(to + place)
		}
	}
}

// mayPredateDirectory reports whether format 1, which has no founders, can have stored the task.
func (t *Task) mayPredateDirectory() bool { return !t.Founder }

// Purge removes an agent's tasks from the directory, so that dropping the agent leaves nothing
// in the shared index. It deletes their heads too, so that one that still runs cannot return.
func Purge(ctx context.Context, database *db.DB, agentID string) error {
	return updateAll(ctx, database, agentID, func(tx *db.Tx, task *Task) {
		tx.AllowWhenFull()
		task.file(task.filing(), tx.RemoveShared)
		Heads.Delete(tx, task.ID)
	})
}

// updateAll runs change on each of an agent's visible tasks, of every scope, a batch at a time.
func updateAll(ctx context.Context, database *db.DB, agentID string, change func(*db.Tx, *Task)) error {
	page := db.Page{Prefix: "tasks:", Limit: 256}
	for {
		entries, err := database.List(ctx, agentID, page)
		if err != nil || len(entries) == 0 {
			return err
		}
		ids, names := make([]string, len(entries)), make([]string, len(entries))
		for i, entry := range entries {
			ids[i] = placeIn(entry)[db.StampLength:]
			names[i] = Heads.Name(ids[i])
		}
		err = database.Update(ctx, agentID, func(tx *db.Tx) error {
			tx.Prefetch(names...)
			for _, id := range ids {
				if task := Load(tx, id); task != nil {
					change(tx, task)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		page.After = entries[len(entries)-1]
	}
}

// placeIn returns the stamp and the id that end an index entry.
func placeIn(entry string) string { return entry[strings.LastIndexByte(entry, ':')+1:] }

func newestFirst(a, b string) int { return cmp.Compare(b, a) }
