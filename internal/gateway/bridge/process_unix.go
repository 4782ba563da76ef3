//go:build unix

package bridge

import (
	"os"
	"syscall"
)

// ownGroup lets a signal reach the server's children, as when it is started by npx. It also keeps the terminal's Ctrl-C
// from the server, which may have a write in flight.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Both fail if the group is empty, which is what is wanted.
func terminateGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGTERM) }
func killGroup(leader *os.Process)      { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }
