// Package integration tests Writ's real programs together, against a real API server.
//
// All tests share one control plane and one manager, and each has its own
// namespace. A test that restarts the manager must not call t.Parallel.
// The demo checks the refund workflow itself, and test/drill checks crashes.
package integration

import (
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

var cluster *harness.Cluster

func TestMain(m *testing.M) { harness.Main(m, &cluster) }
