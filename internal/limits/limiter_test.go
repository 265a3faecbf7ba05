package limits

import (
	"strings"
	"testing"
)

func TestAnUnapprovedTokenIsNotToldThatTheFlagLimitsIt(t *testing.T) {
	limiter := NewLimiter(Config{})
	var err error
	for err == nil {
		err = limiter.AdmitRequest("token", nil, false)
	}
	if !strings.Contains(err.Error(), "500 requests a second for one token that is not approved") {
		t.Errorf("got %q", err)
	}
}
