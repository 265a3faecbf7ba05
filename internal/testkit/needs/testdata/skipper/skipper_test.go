package skipper

import (
	"testing"

	"github.com/a2apush/a2apush/internal/testkit/needs"
)

func TestIt(t *testing.T) { needs.Program(t, "no-such-program") }
