package stores

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/embedded"
	"github.com/a2apush/a2apush/internal/keyring"
	"github.com/a2apush/a2apush/internal/migrate"
	"github.com/a2apush/a2apush/store"
)

// Salvaged says what a salvage has saved and lost.
type Salvaged struct {
	migrate.Report
	embedded.Loss
	// Affected are the saved agents that a hole may have touched. It may have swallowed others whole.
	Affected []string
	// IndexesAffected is set if a hole may have touched the lists, counters and schedules that agents share.
	IndexesAffected bool
	// KeysLost is set if the signing keys are gone, and the key of the stored secrets with them.
	KeysLost bool
}

// Salvage copies what can be read of a damaged data folder into an empty store.
func Salvage(ctx context.Context, from, to a2apush.Options, progress Progress) (salvaged Salvaged, err error) {
	if err := cmp.Or(checkDistinct(from, to), checkExists(from)); err != nil {
		return salvaged, err
	}
	var keys keyring.Probe
	var owners []string
	copying := progress.step("Copying", 0)
	source := func(ctx context.Context, visit func(store.Write) error) (err error) {
		// A copy needs the format's record. The store's own replaces this one, unless it is lost.
		if err := visit(migrate.FormatRecord()); err != nil {
			return err
		}
		salvaged.Loss, err = embedded.Salvage(ctx, vfs.Default, filepath.Join(from.Data, a2apush.StoreFolder), func(w store.Write) error {
			if len(owners) == 0 || owners[len(owners)-1] != w.Key.Owner {
				owners = append(owners, w.Key.Owner)
			}
			copying.add(len(w.Key.Name) + len(w.Value))
			return cmp.Or(keys.Visit(w), visit(w))
		})
		if err != nil {
			return err
		}
		return visit(db.Recount()) // A hole may have taken records that the counts include.
	}
	salvaged.Report, err = fill(ctx, to, func(target store.Backend) (migrate.Report, error) {
		return migrate.Restore(ctx, source, target, time.Now())
	})
	if err != nil {
		return salvaged, err
	}
	inHole := func(owner string) bool {
		return slices.ContainsFunc(salvaged.Holes, func(hole embedded.Hole) bool { return hole.Covers(owner) })
	}
	salvaged.Affected = slices.DeleteFunc(owners, func(owner string) bool { return db.AgentOf(owner) != owner || !inHole(owner) })
	for partition := range store.Partitions {
		salvaged.IndexesAffected = salvaged.IndexesAffected || inHole(store.SharedOwner(partition))
	}
	salvaged.KeysLost = !keys.Found()
	return salvaged, copySecrets(from, to)
}
