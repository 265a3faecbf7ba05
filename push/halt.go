package push

import (
	"strconv"
	"sync/atomic"

	"github.com/a2apush/a2apush/store"
)

// Agents and webhooks share this many counters. With too few, one agent that changes its
// configs without pause would halt other agents' every run before its first attempt.
const haltSlots = 1024

// halts counts the changes after which a worker has to look at its webhook again before it
// sends more.
type halts [haltSlots]atomic.Uint64

// haltMark is what a webhook's two counters added up to when its gate was asked.
type haltMark struct {
	agent, webhook *atomic.Uint64
	sum            uint64
}

// Halt makes the workers of tx's owner ask their gate again before they send any more.
func Halt(tx *store.Tx) { halt(tx, tx.Owner()) }

// halt is [Halt] for an agent or for one webhook.
func halt(tx *store.Tx, id string) { tx.Notify(haltTopic(haltSlot(id))) }

func haltTopic(slot uint32) string { return "halt:" + strconv.Itoa(int(slot)) }

func haltSlot(id string) (slot uint32) {
	for i := range len(id) {
		slot = slot*31 + uint32(id[i])
	}
	return slot % haltSlots
}

func (h *halts) listen(db *store.DB) {
	for slot := range uint32(haltSlots) {
		db.Watch(haltTopic(slot), func() { h[slot].Add(1) })
	}
}

func (h *halts) mark(agent, webhookID string) haltMark {
	mark := haltMark{agent: &h[haltSlot(agent)], webhook: &h[haltSlot(webhookID)]}
	mark.sum = mark.agent.Load() + mark.webhook.Load()
	return mark
}

func (m haltMark) halted() bool { return m.agent.Load()+m.webhook.Load() != m.sum }
