package limits

import (
	"errors"
	"testing"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestLargeWorkSeesThatTheStoreHasShrunk(t *testing.T) {
	t.Parallel()
	l, work := NewLimiter(Config{}), Work{AgentID: "a", Bytes: 8 << 20}
	admit := func(usage db.Usage) error {
		return l.admitBytes(work, 0, func() (db.Usage, error) { return usage, nil })
	}
	assert.NoError(t, admit(db.Usage{Free: 20 << 30}))
	err := admit(db.Usage{Stored: 100 << 20, Free: 100 << 20})
	if refusal, ok := errors.AsType[*Error](err); !ok || !refusal.Quota {
		t.Errorf("work past the quota got %v", err)
	}
}
