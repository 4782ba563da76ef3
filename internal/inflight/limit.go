package inflight

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
)

// LimitVariable holds the container's memory limit in bytes. Kubernetes sets it through the downward API.
const LimitVariable = "WRIT_MEMORY_LIMIT"

// The memory limits that the chart gives the two programs. They apply if LimitVariable is not set.
const (
	DefaultManagerLimit = 1 << 30
	DefaultGatewayLimit = 512 << 20
)

// ApplyMemoryLimit returns the process's memory limit, and sets Go's soft limit from it unless GOMEMLIMIT is set.
func ApplyMemoryLimit(defaultLimit int64) (int64, error) {
	limit := defaultLimit
	if text := os.Getenv(LimitVariable); text != "" {
		var err error
		if limit, err = strconv.ParseInt(text, 10, 64); err != nil || limit <= 0 {
			return 0, fmt.Errorf("%s is %q, and must be the container's memory limit as a number of bytes", LimitVariable, text)
		}
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for what Go does not count: the program's code, SQLite's memory and the sockets' buffers.
		debug.SetMemoryLimit(limit / 10 * 7)
	}
	return limit, nil
}
