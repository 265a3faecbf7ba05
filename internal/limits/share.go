package limits

import (
	"fmt"

	"github.com/a2apush/a2apush/internal/db"
)

// Taker is an agent that uses a [SharedWindow]. A stranger is one that is not approved, which
// anyone can have many of.
type Taker struct {
	AgentID  string
	Stranger bool
}

// SharedWindow is a [Window] that all agents use, and that none of them can use up. One agent gets
// half of it, and all strangers together two thirds.
type SharedWindow Window

func (w SharedWindow) parts(taker Taker) []Window {
	part := func(name string, limit int, who string) Window {
		return Window{Name: w.Name + ":" + name, Limit: limit, Per: w.Per, What: fmt.Sprintf("%s, of which %s may have %d", w.What, who, limit)}
	}
	// The digest keeps the id of an agent that has been deleted out of the store.
	parts := []Window{Window(w), part(db.Digest(taker.AgentID), w.Limit/2, "one agent")}
	if taker.Stranger {
		parts = append(parts, part("strangers", w.Limit/3*2, "agents that are not approved"))
	}
	return parts
}

// Take counts one use, or returns a [*Error], with which the transaction has to fail.
func (w SharedWindow) Take(tx *db.Tx, taker Taker) error {
	for _, part := range w.parts(taker) {
		if err := part.Take(tx); err != nil {
			return err
		}
	}
	return nil
}

// Refund takes the latest use back.
func (w SharedWindow) Refund(tx *db.Tx, taker Taker) {
	for _, part := range w.parts(taker) {
		part.Refund(tx)
	}
}
