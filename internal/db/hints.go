package db

import (
	"sync"
)

type watchers struct {
	mu      sync.RWMutex
	byTopic map[string]map[*func()]struct{}
}

// Watch calls heard, which must not block, after each commit that notifies topic and
// whenever hints may have been lost. This node's own commits are heard before they return.
func (db *DB) Watch(topic string, heard func()) (stop func()) {
	w := &db.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTopic == nil {
		w.byTopic = map[string]map[*func()]struct{}{}
	}
	if w.byTopic[topic] == nil {
		w.byTopic[topic] = map[*func()]struct{}{}
	}
	w.byTopic[topic][&heard] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.byTopic[topic], &heard)
		if len(w.byTopic[topic]) == 0 {
			delete(w.byTopic, topic)
		}
	}
}

// Watched reports whether anyone on this node watches a topic.
func (db *DB) Watched(topic string) bool {
	db.watchers.mu.RLock()
	defer db.watchers.mu.RUnlock()
	return len(db.watchers.byTopic[topic]) > 0
}

// Signal is [DB.Watch] as a channel. Notices that nobody has taken yet merge into one.
func (db *DB) Signal(topics ...string) (signal <-chan struct{}, stop func()) {
	notices := make(chan struct{}, 1)
	stops := make([]func(), len(topics))
	for i, topic := range topics {
		stops[i] = db.Watch(topic, func() { Nudge(notices) })
	}
	return notices, func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// Nudge sends on a channel that has room for one notice, unless one is already waiting there.
func Nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (w *watchers) notify(topic string) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if topic != "" {
		callAll(w.byTopic[topic])
		return
	}
	for _, listeners := range w.byTopic {
		callAll(listeners)
	}
}

func callAll(listeners map[*func()]struct{}) {
	for heard := range listeners {
		(*heard)()
	}
}
