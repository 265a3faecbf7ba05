package storekit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/store"
)

// ExpectCounted checks each agent's count of stored bytes against the records that the store holds,
// and returns the counts. It waits for a moment at which no node writes.
func ExpectCounted(t testing.TB, b store.Backend) (counted map[string]int64) {
	t.Helper()
	Eventually(t, func() error {
		counted = map[string]int64{}
		held := map[string]int64{}
		err := b.Dump(t.Context(), func(w store.Write) error {
			switch owner := w.Key.Owner; {
			case !strings.HasPrefix(owner, "dgt_"):
			case w.Op == store.OpPut:
				held[owner] += int64(len(w.Key.Name) + len(w.Value) + 256)
			case w.Op == store.OpAdd && w.Key.Name == "stored":
				counted[owner] = w.Delta
			}
			return nil
		})
		if err == nil && fmt.Sprint(counted) != fmt.Sprint(held) {
			err = fmt.Errorf("the counts of stored bytes are %v, and the records add up to %v", counted, held)
		}
		return err
	})
	return counted
}
