//go:build !linux

package binarytest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
