package db

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/store"
)

// Tx reads and writes one owner's data inside [DB.Update]. A read that fails looks like an
// absent record, and Update then returns the failure and commits nothing.
type Tx struct {
	ctx       context.Context
	db        *DB
	partition *partition
	owner     string
	round     round

	records  []*txRecord
	byKey    map[store.Key]*txRecord // built once records is too long to search
	writes   []store.Write           // index entries and counters
	hints    []string
	onCommit []func()
	now      time.Time
	lead     time.Duration // of the steady clock
	err      error

	effect  effect
	options txOptions
	// trustedCache is set once a record came from the cache, and waited once the partition was
	// let go of for a read. Either may have left the transaction with a stale record.
	trustedCache, waited bool
}

// round is how contested a transaction has been.
type round uint8

const (
	firstRound round = iota
	// laterRound follows a lost race.
	laterRound
	// starvingRound follows several. It keeps the partition even while it reads, so that no
	// transaction of this node overtakes it.
	starvingRound
)

// effect is the most that a transaction has done.
type effect uint8

const (
	onlyReads effect = iota
	writes
	dropsOwner
)

// txOptions is a set of what a transaction has asked for.
type txOptions uint8

const (
	allowWhenFull txOptions = 1 << iota
	tentative
	unhurried
)

func (tx *Tx) asked(option txOptions) bool { return tx.options&option != 0 }

// needsRoom reports whether a full store has to refuse the transaction.
func (tx *Tx) needsRoom() bool { return tx.effect != onlyReads && !tx.asked(allowWhenFull) }

type txRecord struct {
	key     store.Key
	read    uint64
	value   []byte
	decoded any       // a *T of the Table that owns the name
	kept    Recurring // the same as value, if it is set
	size    int       // of the value that the store has, once sized is set
	sized   bool
	guarded bool
	loaded  bool
	dirty   bool
}

// Owner returns whose data the transaction works on.
func (tx *Tx) Owner() string { return tx.owner }

// Options returns those of the transaction's DB.
func (tx *Tx) Options() *Options { return &tx.db.options }

// NewID returns a new id of the transaction's owner; see [NewID].
func (tx *Tx) NewID(kind string) string { return NewID(kind, tx.owner, tx.Now()) }

// Get returns a record's value, or nil. The commit is guarded on it.
func (tx *Tx) Get(name string) []byte { return tx.load(name).value }

// Put sets a record. value must not be empty, and is kept.
func (tx *Tx) Put(name string, value []byte) { tx.set(name, value, nil) }

// Delete removes a record.
func (tx *Tx) Delete(name string) { tx.set(name, nil, nil) }

// Insert adds a name to the owner's index.
func (tx *Tx) Insert(name string) { tx.write(store.OpInsert, tx.owner, name, 0) }

// Remove takes a name out of the owner's index.
func (tx *Tx) Remove(name string) { tx.write(store.OpRemove, tx.owner, name, 0) }

// Add changes one of the owner's counters. It never conflicts with another Add.
func (tx *Tx) Add(name string, delta int64) { tx.write(store.OpAdd, tx.owner, name, delta) }

// InsertShared adds a name to the index of all owners; see [DB.ListShared].
func (tx *Tx) InsertShared(name string) { tx.write(store.OpInsert, tx.shared(), name, 0) }

// RemoveShared undoes [Tx.InsertShared].
func (tx *Tx) RemoveShared(name string) { tx.write(store.OpRemove, tx.shared(), name, 0) }

// AddShared changes a counter of all owners; see [DB.SumShared].
func (tx *Tx) AddShared(name string, delta int64) { tx.write(store.OpAdd, tx.shared(), name, delta) }

// AsShared runs change with the partition's shared owner in place of the transaction's own. Its
// records are part of the same commit, and count toward no agent's stored bytes.
func (tx *Tx) AsShared(change func()) {
	defer func(owner string) { tx.owner = owner }(tx.owner)
	tx.owner = tx.shared()
	change()
}

// Drop deletes everything of the owner. Shared entries are the caller's to remove.
func (tx *Tx) Drop() {
	tx.effect = dropsOwner
	tx.AllowWhenFull()
}

// Notify wakes the topic's watchers on every node once the commit is durable. A topic has
// no spaces. Hints between nodes can be lost, so watchers also poll.
func (tx *Tx) Notify(topic string) {
	tx.effect, tx.hints = max(tx.effect, writes), append(tx.hints, topic)
}

// OnCommit runs then after the commit is durable, before Update returns.
func (tx *Tx) OnCommit(then func()) { tx.onCommit = append(tx.onCommit, then) }

// Alarm tells this node's scheduler, once the commit is durable, that the partition has work due
// at the given time of the steady clock.
func (tx *Tx) Alarm(at time.Time) {
	if hear := tx.db.onAlarm; hear != nil {
		tx.OnCommit(func() { hear(tx.partition.number, at) })
	}
}

// AllowWhenFull marks the transaction as work that empties the store, which a full store lets through.
func (tx *Tx) AllowWhenFull() { tx.options |= allowWhenFull }

// Tentative marks a transaction that acknowledges nothing to anyone. If it only reads from the
// backend it then needs no commit, and so passes a store that takes none.
func (tx *Tx) Tentative() { tx.options |= tentative }

// Unhurried lets the commit wait a few milliseconds for another to share a sync with. It is
// for bookkeeping that nobody waits for.
func (tx *Tx) Unhurried() { tx.options |= unhurried }

// Fail makes Update return err and commit nothing.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Prefetch reads records in one round trip, for later Gets.
func (tx *Tx) Prefetch(names ...string) {
	var missing []store.Key
	for _, name := range names {
		record := tx.record(name)
		if record.loaded {
			continue
		}
		if entry, ok := tx.db.recall(tx.partition, record.key); ok {
			record.fill(entry)
			tx.trustedCache = true
		} else {
			missing = append(missing, record.key)
		}
	}
	if len(missing) == 0 || tx.err != nil {
		return
	}
	var found []store.Record
	tx.wait(func() (err error) {
		found, err = tx.db.backend.Get(tx.ctx, missing)
		return err
	})
	if tx.err != nil {
		return
	}
	for i, key := range missing {
		entry, known := tx.db.learn(tx.partition, key, found[i])
		tx.record(key.Name).fill(entry)
		tx.trustedCache = tx.trustedCache || known
	}
}

// GuessAbsent saves the read of a record that is seldom there. The guard catches a wrong
// guess, and the second run does not guess.
func (tx *Tx) GuessAbsent(name string) {
	record := tx.record(name)
	if _, cached := tx.db.recall(tx.partition, record.key); !cached && !record.loaded && tx.round == firstRound {
		record.fill(cacheEntry{})
		tx.trustedCache = true
	}
}

// wait lets the partition's other transactions run during a read.
func (tx *Tx) wait(read func() error) {
	if tx.round != starvingRound {
		tx.waited = true
		tx.partition.mu.Unlock()
		defer tx.partition.mu.Lock()
	}
	tx.Fail(read())
}

func (r *txRecord) fill(from cacheEntry) {
	r.read, r.size, r.sized, r.guarded, r.loaded = from.Version, len(from.Value), true, true, true
	if !r.dirty {
		r.value, r.kept = from.Value, from.kept
	}
}

func (tx *Tx) shared() string { return store.SharedOwner(tx.partition.number) }

func (tx *Tx) load(name string) *txRecord {
	record := tx.record(name)
	if !record.loaded {
		tx.Prefetch(name)
	}
	return record
}

func (tx *Tx) set(name string, value []byte, decoded any) {
	record := tx.record(name)
	record.value, record.decoded, record.kept, record.loaded, record.dirty = value, decoded, nil, true, true
	tx.effect = max(tx.effect, writes)
}

func (tx *Tx) write(op store.Op, owner, name string, delta int64) {
	if tx.writes == nil {
		tx.writes = make([]store.Write, 0, 8)
	}
	tx.writes = append(tx.writes, store.Write{Op: op, Key: store.Key{Owner: owner, Name: name}, Delta: delta})
	tx.effect = max(tx.effect, writes)
}

func (tx *Tx) record(name string) *txRecord {
	const searchable = 16
	key := store.Key{Owner: tx.owner, Name: name}
	if tx.byKey == nil {
		for _, record := range tx.records {
			if record.key.Name == name && record.key.Owner == tx.owner {
				return record
			}
		}
	} else if record := tx.byKey[key]; record != nil {
		return record
	}
	record := &txRecord{key: key}
	if tx.records == nil {
		tx.records = make([]*txRecord, 0, 8)
	}
	tx.records = append(tx.records, record)
	if tx.byKey != nil {
		tx.byKey[key] = record
	} else if len(tx.records) > searchable {
		tx.byKey = make(map[store.Key]*txRecord)
		for _, known := range tx.records {
			tx.byKey[known.key] = known
		}
	}
	return record
}

func (tx *Tx) discardWrites() {
	for _, record := range tx.records {
		record.dirty = false
	}
	tx.writes, tx.hints, tx.onCommit, tx.effect = nil, nil, nil, onlyReads
}
