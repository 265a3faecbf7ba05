//go:build !linux

package limits

import (
	"net"
	"time"
)

// silence is zero, because only Linux tells how long a connection has been in the listen queue.
func silence(net.Conn) time.Duration { return 0 }
