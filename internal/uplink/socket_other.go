//go:build !linux

package uplink

import "syscall"

func setUserTimeout(_, _ string, _ syscall.RawConn) error { return nil }
