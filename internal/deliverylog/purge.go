package deliverylog

import (
	"context"
	"maps"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
)

// Purge removes an agent's log, so that dropping the agent leaves nothing in the shared indexes
// and directories. Its webhooks must have been removed.
func (l *Log) Purge(ctx context.Context, agentID string) error {
	others := func(agent string, _ int64) bool { return agent != agentID }
	err := l.eachPage(ctx, agentID, func(blockID) bool { return true }, func(ids []blockID) error {
		// The pointers go first, since only the blocks tell where they are.
		directories, err := l.directoriesOf(ctx, agentID, ids)
		if err != nil {
			return err
		}
		for page := range slices.Chunk(directories, expiryPage) {
			err := l.db.Update(ctx, db.Shared(agentID), func(tx *db.Tx) error {
				trim(tx, page, others)
				jobs.Schedule(tx, expiryJob, "", tx.Now()) // It ends if no directory is left.
				return nil
			})
			if err != nil {
				return err
			}
		}
		return l.db.Update(ctx, agentID, func(tx *db.Tx) error { trim(tx, ids, others); return nil })
	})
	if err != nil {
		return err
	}
	return l.db.Update(ctx, agentID, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		jobs.Unschedule(tx, expiryJob, "")
		return nil
	})
}

// directoriesOf returns the directories that may point to some of an agent's blocks.
func (l *Log) directoriesOf(ctx context.Context, agentID string, ids []blockID) ([]blockID, error) {
	var blocks []block
	for _, id := range ids {
		if id.common() && id.kind() <= Failed {
			blocks = append(blocks, block{address: address{id, agentID}})
		}
	}
	blocks, err := l.fetch(ctx, blocks)
	if err != nil {
		return nil, err
	}
	ranges := map[store.Range]bool{}
	for _, b := range blocks {
		_ = b.entries(0, never, func(e *Entry, _ marks) { // The pointers to what is damaged are left to expire.
			for s := range spans {
				stretch := between(db.Shared(agentID), ownerIndex, e.Kind, s, e.At, e.At+1)
				stretch.Limit = maxListed
				ranges[stretch] = true
			}
		})
	}
	lists, err := l.db.Scan(ctx, slices.Collect(maps.Keys(ranges))...)
	var directories []blockID
	for _, name := range slices.Concat(lists...) {
		directories = append(directories, blockAt(name[len(ownerIndex):]))
	}
	return directories, err
}
