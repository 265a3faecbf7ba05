package redistest

import "syscall"

// endWithParent keeps a test that crashes from leaving servers behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
