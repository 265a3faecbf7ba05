package node

import "testing"

func TestMemoryIsGivenBackOnceAfterEachBurst(t *testing.T) {
	t.Parallel()
	var b burst
	var allocated uint64
	for i, check := range []struct {
		addedMiB, liveMiB uint64
		shrinks           bool
	}{
		{100, 10, false}, {0, 10, false}, // too little work
		{200, 10, false}, {50, 10, false}, {1, 10, true}, {1, 10, false},
		{300, 400, false}, {0, 400, false}, // little beside what is live
		{400, 400, false}, {0, 400, true},
	} {
		allocated += check.addedMiB << 20
		if got := b.ended(allocated, check.liveMiB<<20); got != check.shrinks {
			t.Errorf("check %d: shrinks is %t", i, got)
		}
	}
}
