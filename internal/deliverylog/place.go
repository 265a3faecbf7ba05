package deliverylog

import (
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
)

const (
	// A block takes no more once it has this many bytes, since each append writes all of it. The
	// more often one is appended to, the smaller it is.
	commonBytes, privateBytes, directoryBytes, busyDirectoryBytes = 2048, 1280, 1024, 256
	// An owner gets the longest span in which it appends at most this much. Less would waste blocks on
	// their keys, and more would have a page read more of them.
	agentStretchBytes, directoryStretchBytes = 6 * privateBytes, 2 * directoryBytes
	// It takes this many bytes to tell that an agent is busy.
	busyBytes = 256
	// privateBlocks is how many private blocks a node opens in one stretch of any span but the
	// shortest. It bounds what a page of all agents' attempts has to read.
	privateBlocks = 2048
	maxAgents     = 10_000
)

// recentBlocks are the two blocks of a kind that this node last turned to for an owner. The older
// one takes the attempts that began in its stretch and were settled after it.
type recentBlocks struct {
	ids [2]blockID
	// since is when the node turned to the newer one, and bytes is what it has appended from then.
	since, bytes int64
}

func (l *Log) recentOf(tx *db.Tx, kind Kind) *recentBlocks {
	// The partition's lock guards an owner's recent blocks, and a transaction holds it except in a read.
	byKind, ok := l.recent.Get(tx.Owner())
	if !ok {
		byKind = new([kinds]recentBlocks)
		l.recent.Add(tx.Owner(), byKind)
	}
	return &byKind[kind]
}

func (b *block) capacity() int {
	switch {
	case b.isDirectory() && b.id.span() == secondsSpan:
		return busyDirectoryBytes
	case b.isDirectory():
		return directoryBytes
	case b.id.common():
		return commonBytes
	}
	return privateBytes
}

func (b *block) full() bool { return len(b.data) >= b.capacity() }

// blockFor returns a copy of the owner's block for a time, with room to grow by some bytes.
func (l *Log) blockFor(tx *db.Tx, kind Kind, at int64, room int) openBlock {
	recent, b := l.recentOf(tx, kind), block{address: address{owner: tx.Owner()}}
	if i := slices.IndexFunc(recent.ids[:], func(id blockID) bool { return id.covers(at) }); i >= 0 {
		b = load(tx, recent.ids[i])
	}
	if b.id == 0 || b.full() || b.id.common() && recent.busy(at) {
		if b.isDirectory() {
			b = openPrivate(tx, kind, max(recent.suitedSpan(at, directoryStretchBytes), secondsSpan), at)
		} else {
			b = l.nextBlock(tx, kind, recent.suitedSpan(at, agentStretchBytes), at)
		}
		*recent = recentBlocks{ids: [...]blockID{b.id, recent.ids[0]}, since: at}
	}
	if len(b.data) == 0 { // It is new, or has expired, or the commit that was to make it has failed.
		tx.Insert(ownerIndex + b.id.String())
		if b.inSharedIndex() {
			tx.InsertShared(sharedIndex + b.id.String() + b.owner)
		}
		jobs.Schedule(tx, expiryJob, "", tx.Now().Add(min(tx.Options().Retention, expireAtLeastEvery)))
	}
	b.data = append(make([]byte, 0, len(b.data)+room), b.data...)
	return openBlock{b, recent, len(b.data), room}
}

// openBlock is a block that is being appended to.
type openBlock struct {
	block
	recent *recentBlocks
	// had is its length when it was opened, and room what it was expected to grow by.
	had, room int
}

func (b *openBlock) close(tx *db.Tx) {
	if b.recent == nil {
		return
	}
	added := len(b.data) - b.had
	if b.had == 0 && !b.full() { // The texts that later entries will share say nothing about the rate.
		added = min(added, b.room)
	}
	b.recent.bytes += int64(added)
	b.store(tx)
}

func (b *block) inSharedIndex() bool { return b.id.kind() <= Failed && !b.id.common() }

// suitedSpan returns the longest span in which an owner appends at most some bytes, at its recent rate.
func (recent *recentBlocks) suitedSpan(at, bytes int64) span {
	if recent.bytes == 0 {
		return hoursSpan
	}
	s := longSpan
	for s > shortSpan && s.millis() > max(at-recent.since, recent.since-at)*bytes/recent.bytes {
		s--
	}
	return s
}

// busy reports whether an agent has turned out to need private blocks, which cost less to append to.
func (recent *recentBlocks) busy(at int64) bool {
	return recent.bytes >= busyBytes && recent.suitedSpan(at, agentStretchBytes) <= quarterSpan
}

// nextBlock returns a block of an agent that has room. One that is too quiet to fill a private
// block gets the longest common one, and so does one for which this node may open no more.
func (l *Log) nextBlock(tx *db.Tx, kind Kind, suited span, at int64) block {
	if suited > quarterSpan {
		suited = longSpan
	}
	for s := suited; s > shortSpan; s-- {
		if s <= quarterSpan && l.mayOpen(s, at) {
			return openPrivate(tx, kind, s, at)
		}
		if s >= minuteSpan {
			if b := load(tx, commonBlock(kind, s, at)); !b.full() {
				return b
			}
		}
	}
	return openPrivate(tx, kind, shortSpan, at)
}

func openPrivate(tx *db.Tx, kind Kind, s span, at int64) block {
	id := newPrivateBlock(kind, s, at)
	tx.GuessAbsent(id.record())
	return load(tx, id)
}

// mayOpen counts a private block, unless this node has opened all that it may in the stretch.
func (l *Log) mayOpen(s span, at int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	opened, end := &l.opened[s], s.endAfter(at)
	if end > opened.end || end < opened.end-s.millis() { // The second is a clock that was set back.
		opened.end, opened.count = end, 0
	}
	opened.count++
	return opened.count <= privateBlocks
}
