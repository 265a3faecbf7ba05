package receiver

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"sync"
)

var errAcknowledged = errors.New("the event has been acknowledged")

// eventKey has a fixed size, so that the ledger's memory does not depend on the sender.
type eventKey [16]byte

func eventKeyOf(parts ...string) eventKey {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return eventKey(sum[:])
}

// ledger knows which events are being handled, and the latest that were acknowledged.
type ledger struct {
	mu           sync.Mutex
	handling     map[eventKey]chan struct{}
	acknowledged map[eventKey]struct{}
	// order holds the acknowledged events, oldest first.
	order []eventKey
	limit int
}

func newLedger(limit int) *ledger {
	return &ledger{handling: map[eventKey]chan struct{}{}, acknowledged: map[eventKey]struct{}{}, limit: limit}
}

// begin gives the caller the event, which it must finish. While another attempt has the event
// it waits, because acknowledging this one would lose the event if that one then failed.
func (l *ledger) begin(ctx context.Context, event eventKey) error {
	for {
		l.mu.Lock()
		_, acknowledged := l.acknowledged[event]
		finished, busy := l.handling[event]
		if !acknowledged && !busy {
			l.handling[event] = make(chan struct{})
		}
		l.mu.Unlock()
		if acknowledged {
			return errAcknowledged
		}
		if !busy {
			return nil
		}
		select {
		case <-finished:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *ledger) finish(event eventKey, acknowledged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.handling[event])
	delete(l.handling, event)
	if !acknowledged {
		return
	}
	if len(l.order) == l.limit {
		delete(l.acknowledged, l.order[0])
		l.order = l.order[1:]
	}
	l.acknowledged[event] = struct{}{}
	l.order = append(l.order, event)
}
