// Package interop tests Writ's real programs with MCP clients and servers that others wrote.
//
// All tests share one control plane and one manager, and each has its own namespace.
package interop

import (
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

var cluster *harness.Cluster

func TestMain(m *testing.M) { harness.Main(m, &cluster) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
