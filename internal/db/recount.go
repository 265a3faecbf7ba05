package db

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/a2apush/a2apush/store"
)

// A store whose counts of stored bytes are missing or wrong holds the record "uncounted". No node
// changes an agent's records until that is gone, so every node that starts meanwhile finds the same
// corrections. Each partition takes them once: its record "counted" then has the version of "uncounted".

const uncountedRecord, countedRecord = "uncounted", "counted"

var uncountedKey = store.Key{Owner: store.System, Name: uncountedRecord}

// Recount returns the write that has the next node count each agent's stored bytes afresh, in a
// store that no node has open.
func Recount() store.Write {
	return store.Write{Op: store.OpPut, Key: uncountedKey, Version: rand.Uint64() | 1, Value: []byte("1")}
}

func (db *DB) recount(ctx context.Context) error {
	asked, err := db.Get(ctx, uncountedKey)
	if err != nil || asked[0].Version == 0 || db.options.KeepFormat {
		return err
	}
	db.Logger().Info("counting each agent's stored bytes, which reads the whole store once")
	corrections, err := db.findCorrections(ctx)
	if err != nil {
		return fmt.Errorf("count the stored bytes: %w", err)
	}
	if still, err := db.Get(ctx, uncountedKey); err != nil || still[0].Version == 0 {
		return err // Another node has finished, and may have written while this one read.
	}
	for partition, adds := range corrections {
		if err := db.correct(ctx, partition, adds, asked[0].Version); err != nil {
			return fmt.Errorf("count the stored bytes: %w", err)
		}
	}
	return db.Update(ctx, store.System, func(tx *Tx) error {
		tx.AllowWhenFull()
		tx.Delete(uncountedRecord)
		return nil
	})
}

// findCorrections returns, by partition, the additions that make each agent's counter right.
func (db *DB) findCorrections(ctx context.Context) (map[int][]store.Write, error) {
	deltas := map[string]int64{}
	err := db.backend.Dump(ctx, func(w store.Write) error {
		switch {
		case !IsAgent(w.Key.Owner):
		case w.Op == store.OpPut:
			deltas[w.Key.Owner] += storedSize(w.Key.Name, len(w.Value))
		case w.Op == store.OpAdd && w.Key.Name == storedCounter:
			deltas[w.Key.Owner] -= w.Delta
		}
		return nil
	})
	corrections := map[int][]store.Write{}
	for agentID, delta := range deltas {
		if p := store.PartitionOf(agentID); delta != 0 {
			corrections[p] = append(corrections[p], store.Write{Op: store.OpAdd, Key: store.Key{Owner: agentID, Name: storedCounter}, Delta: delta})
		}
	}
	return corrections, err
}

// correct goes to the backend directly, since a transaction has only one owner. None runs yet.
func (db *DB) correct(ctx context.Context, partition int, adds []store.Write, version uint64) error {
	mark := store.Key{Owner: store.SharedOwner(partition), Name: countedRecord}
	last, err := db.Get(ctx, mark)
	if err != nil || last[0].Version == version {
		return err
	}
	err = db.backend.Commit(ctx, []store.Commit{{
		Partition: partition, AllowWhenFull: true, Guards: []store.Guard{{Key: mark, Version: last[0].Version}},
		Writes: append(adds, store.Write{Op: store.OpPut, Key: mark, Version: version, Value: []byte("1")}),
	}})[0]
	if errors.Is(err, store.ErrConflict) {
		return nil // Another node was quicker.
	}
	return err
}
