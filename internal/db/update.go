package db

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/a2apush/a2apush/store"
)

const (
	starvingAfter = 3 // lost races after which a transaction asks the others to wait
	giveUpAfter   = 200
	yieldFor      = 10 * time.Millisecond
)

// errOvertaken means that another transaction on this node wrote a record while this one
// waited for a read.
var errOvertaken = errors.New("store: overtaken")

type heldPanic struct{ error }

func roundAfter(lostRaces int) round {
	if lostRaces >= starvingAfter {
		return starvingRound
	}
	return min(round(lostRaces), laterRound)
}

func yieldTopic(partition int) string { return "yield:" + store.SharedOwner(partition) }

// Update runs change against one owner's data and commits what it wrote, or nothing if it
// returns an error. Either way the outcome rests on records that were current and durable.
//
// change runs again when it loses a race, so it must have no effects outside tx, other
// than assigning its results; see [Tx.OnCommit]. It holds up its partition on this node, so
// it must not block or call the DB.
func (db *DB) Update(ctx context.Context, owner string, change func(tx *Tx) error) error {
	p := &db.partitions[store.PartitionOf(owner)]
	alone := false
	for lost := 0; lost < giveUpAfter; lost++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		tx := &Tx{ctx: ctx, db: db, partition: p, owner: owner, round: roundAfter(lost)}
		if tx.round != starvingRound {
			p.waitForTurn()
		}
		sent, refusal, err := tx.run(change, alone)
		if sent != nil {
			<-sent.done
			err = sent.err
		}
		switch {
		case err == nil:
			if _, panicked := refusal.(heldPanic); panicked { //nolint:errorlint // call returns it bare
				panic(refusal)
			}
			for _, then := range tx.onCommit {
				then()
			}
			return refusal
		case errors.Is(err, errOvertaken):
		case errors.Is(err, store.ErrFull) && !tx.needsRoom() && !alone:
			alone = true // it shared a commit with work that needs room
		case errors.Is(err, store.ErrConflict):
			alone = true // so that it cannot be dragged down by another's guard twice
			if tx.round == starvingRound {
				db.askOthersToYield(p)
				time.Sleep(rand.N(time.Duration(min(lost, 20)) * 200 * time.Microsecond))
			}
		default:
			return err
		}
	}
	return fmt.Errorf("%w: too many writers of one record", store.ErrUnavailable)
}

func (db *DB) askOthersToYield(p *partition) {
	request := newGroup(p.number)
	request.Hints = []string{yieldTopic(p.number)}
	p.mu.Lock()
	db.enqueue(p, request, false)
	p.mu.Unlock()
	<-request.outcome.done
}

// run calls change and hands its writes to the committer. refusal is change's own error.
func (tx *Tx) run(change func(*Tx) error, alone bool) (sent *outcome, refusal, err error) {
	p := tx.partition
	p.mu.Lock()
	defer p.mu.Unlock()

	refusal = tx.call(change)
	if refusal != nil {
		tx.discardWrites()
	}
	tx.encode()
	tx.countStored()
	if tx.err != nil {
		return nil, nil, tx.err
	}
	if tx.overtaken() {
		return nil, nil, errOvertaken
	}
	// Even fresh reads are checked by a commit: another node may have written between them.
	if tx.effect == onlyReads && !tx.trustedCache && (tx.asked(tentative) || len(tx.records) == 0) {
		return nil, refusal, nil
	}
	alone = alone || tx.effect == dropsOwner
	joined := p.open
	if alone || joined == nil || !joined.admits(tx) {
		joined = newGroup(p.number)
		defer tx.db.enqueue(p, joined, tx.asked(unhurried))
	} else if !tx.asked(unhurried) {
		p.committer.signal()
	}
	joined.add(tx)
	p.open = joined
	if alone {
		p.open = nil
	}
	return joined.outcome, refusal, nil
}

// call holds a panic back like a refusal, since a stale or failed read may be all that caused it.
func (tx *Tx) call(change func(*Tx) error) (refusal error) {
	defer func() {
		if cause := recover(); cause != nil {
			refusal = heldPanic{fmt.Errorf("%v\n%s", cause, debug.Stack())}
		}
	}()
	return change(tx)
}

func (tx *Tx) overtaken() bool {
	if !tx.waited {
		return false
	}
	for _, record := range tx.records {
		if !record.guarded {
			continue
		}
		if entry, ok := tx.db.recall(tx.partition, record.key); ok && entry.Version != record.read {
			return true
		}
	}
	return false
}
