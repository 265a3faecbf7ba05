package limits

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// silence returns how long a connection has been open without sending a byte, counting its time in
// the listen queue. It is zero if the connection has sent something, or the system cannot tell.
func silence(accepted net.Conn) (silent time.Duration) {
	socket, ok := accepted.(*net.TCPConn)
	if !ok {
		return 0
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // It fails only on a closed connection.
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Bytes_received == 0 {
				silent = time.Duration(info.Last_data_recv) * time.Millisecond
			}
		})
	}
	return silent
}
