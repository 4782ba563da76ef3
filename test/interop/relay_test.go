package interop

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// relay is an official client, on one connection.
type relay struct {
	t       *testing.T
	calls   *json.Encoder
	results *json.Decoder
}

// startRelay starts the TypeScript client.
func startRelay(t *testing.T, node node, url, token string) relay {
	return runRelay(t, typeScriptRelay(t, node), "WRIT_MCP_URL="+url, "USER_TOKEN="+token)
}

func typeScriptRelay(t *testing.T, node node) *exec.Cmd {
	script, err := os.ReadFile(testdata("relay.mjs"))
	must(t, err)
	return node.command(t, "--input-type=module", "--eval", string(script))
}

func runRelay(t *testing.T, cmd *exec.Cmd, env ...string) relay {
	cmd.Env, cmd.Stderr = append(cmd.Environ(), env...), t.Output()
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	must(t, errors.Join(errIn, errOut, cmd.Start()))
	// The end of the test kills it.
	t.Cleanup(func() { _ = cmd.Wait() })
	return relay{t, json.NewEncoder(in), json.NewDecoder(out)}
}

func (r relay) result(tool string, args any) *mcp.CallToolResult {
	r.t.Helper()
	var reply struct {
		Result *mcp.CallToolResult
		Error  json.RawMessage
	}
	if r.request("tools/call", mcp.CallToolParams{Name: tool, Arguments: args}, &reply); reply.Result == nil {
		r.t.Fatalf("%s failed: %s", tool, reply.Error)
	}
	return reply.Result
}

// request decodes what the client got: a result or an error, and any progress.
func (r relay) request(method string, params, reply any) {
	r.t.Helper()
	must(r.t, r.calls.Encode(map[string]any{"method": method, "params": params}))
	must(r.t, r.results.Decode(reply))
}

func (r relay) call(tool string, args any) contract.ToolMetadata {
	r.t.Helper()
	said, err := harness.CallMetadata(r.result(tool, args))
	must(r.t, err)
	return said
}
