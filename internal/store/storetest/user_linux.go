package storetest

import (
	"os"
	"syscall"
)

// unprivileged has root's programs see themselves as another user, in a user
// namespace, so that they can still read a cache under root's home.
func unprivileged() *syscall.SysProcAttr {
	if os.Geteuid() != 0 {
		return nil
	}
	asNobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: asNobody, GidMappings: asNobody}
}
