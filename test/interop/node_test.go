package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// node is Node.js with MCP's own packages, at the versions that hack/tools.sh pins.
type node struct {
	// bin holds node and npm, and packages holds node_modules.
	bin, packages string
}

var fetching sync.Mutex

// needNode skips the test if they cannot be fetched, or fails it when CI is set.
func needNode(t *testing.T) node {
	t.Helper()
	fetching.Lock()
	defer fetching.Unlock()
	return node{bin: cluster.NeedTool(t, "node"), packages: cluster.NeedTool(t, "mcp")}
}

// program is the path of a package's program, such as mcp-server-everything or conformance.
func (n node) program(name string) string {
	return filepath.Join(n.packages, "node_modules", ".bin", name)
}

// command runs node in a directory of the test's own, from which the packages can be imported.
func (n node) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(n.bin, "node"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PATH="+n.bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	must(t, os.Symlink(filepath.Join(n.packages, "node_modules"), filepath.Join(cmd.Dir, "node_modules")))
	return cmd
}
