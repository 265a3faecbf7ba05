package db

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/a2apush/a2apush/store"
)

// checkFormat refuses a store that this build cannot read, and brings any other to [store.Format].
// Each format only adds to the one before, so no record has to be rewritten for that.
func checkFormat(tx *Tx) error {
	tx.Tentative()
	if tx.Get("migrating") != nil {
		return errors.New("this store holds an unfinished copy: run the migrate, restore or salvage command again")
	}
	if stored := tx.Get(store.FormatRecord); stored != nil {
		version, err := strconv.Atoi(string(stored))
		if err != nil || version > store.Format {
			return fmt.Errorf("the store has format %q and this build reads up to %d: use a newer a2apush", stored, store.Format)
		}
		if version == store.Format || tx.Options().KeepFormat {
			return nil
		}
		tx.AllowWhenFull() // a full store has to open in order to drain
		tx.Put(uncountedRecord, []byte("1"))
		tx.OnCommit(func() {
			tx.Options().Logger.Info("the store is upgraded, and earlier builds can no longer use it", "from", version, "to", store.Format)
		})
	}
	tx.Put(store.FormatRecord, []byte(strconv.Itoa(store.Format)))
	return nil
}

// Migrate is for data that a new feature needs and earlier builds did not write, such as an index.
// Call it while the node starts. It runs fill unless a migration of this name has finished on the
// store. fill must be safe to repeat: it can be cut short, and several nodes can run it at once.
func (db *DB) Migrate(ctx context.Context, name string, fill func(context.Context) error) error {
	const finished = Table[bool]("migrated")
	done, err := finished.Read(ctx, db, store.System, name)
	if err != nil || done != nil {
		return err
	}
	if err := fill(ctx); err != nil {
		return fmt.Errorf("the migration %q: %w", name, err)
	}
	return db.Update(ctx, store.System, func(tx *Tx) error {
		tx.AllowWhenFull()
		finished.Put(tx, name, new(true))
		return nil
	})
}
