package tasklog

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
)

const (
	backfillJob = "backfill"
	// backfilled is present once the directory holds the tasks that format 1 stored without it.
	backfilled = db.Table[bool]("tasks-backfilled")
)

// Backfill has one node enter the tasks of an older store in the directory, in the background.
// agents returns the ids of the registered agents. Other callers are found by their jobs, of
// which retention is one. unfinished is called in a transaction of the agent for each task that has not ended.
func Backfill(ctx context.Context, database *db.DB, scheduler *jobs.Scheduler, agents func(context.Context) ([]string, error), unfinished func(*db.Tx)) error {
	scheduler.Handle(backfillJob, func(ctx context.Context, lease *jobs.Lease) error {
		owners, err := jobs.Owners(ctx, database)
		if err != nil {
			return err
		}
		registered, err := agents(ctx)
		if err != nil {
			return err
		}
		var updates errgroup.Group
		updates.SetLimit(8)
		registered = slices.DeleteFunc(registered, func(id string) bool { return owners[id] })
		for _, owner := range slices.AppendSeq(registered, maps.Keys(owners)) {
			updates.Go(func() error {
				return updateAll(ctx, database, owner, func(tx *db.Tx, task *Task) {
					task.file(task.filing(), tx.InsertShared)
					if !task.State.Terminal() {
						unfinished(tx)
					}
				})
			})
		}
		if err := updates.Wait(); err != nil {
			return err
		}
		return database.Update(ctx, store.System, func(tx *db.Tx) error {
			backfilled.Put(tx, "", new(true))
			lease.Finish(tx)
			return nil
		})
	})
	return database.Update(ctx, store.System, func(tx *db.Tx) error {
		tx.Tentative()
		tx.AllowWhenFull()
		if backfilled.Get(tx, "") == nil {
			jobs.Schedule(tx, backfillJob, "", tx.Now())
		}
		return nil
	})
}

// Backfilling reports whether the directory may still lack tasks from before an upgrade.
func Backfilling(ctx context.Context, database *db.DB) (bool, error) {
	done, err := backfilled.Read(ctx, database, store.System, "")
	return done == nil, err
}
