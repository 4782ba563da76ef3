// Package version says which build of Writ is running.
package version

import (
	"runtime/debug"
	"sync"
)

// version is set by -ldflags "-X github.com/writ-dev/writ/internal/version.version=v1.2.3".
var version string

// String returns the version given at link time, or else the one that Go recorded.
func String() string { return read() }

// Go parses its record of the build at each reading, and every call to an upstream names the version.
var read = sync.OnceValue(func() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
})
