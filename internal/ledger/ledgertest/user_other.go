//go:build !linux

package ledgertest

import "syscall"

func unprivileged() *syscall.SysProcAttr { return nil }
