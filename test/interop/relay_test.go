package interop

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// relay is the official TypeScript client, on one connection.
type relay struct {
	t       *testing.T
	calls   *json.Encoder
	results *json.Decoder
}

func startRelay(t *testing.T, node node, url, token string) relay {
	script, err := os.ReadFile(testdata("relay.mjs"))
	must(t, err)
	cmd := node.command(t, "--input-type=module", "--eval", string(script))
	cmd.Env, cmd.Stderr = append(cmd.Env, "WRIT_MCP_URL="+url, "USER_TOKEN="+token), t.Output()
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	must(t, errors.Join(errIn, errOut, cmd.Start()))
	// The end of the test kills it.
	t.Cleanup(func() { _ = cmd.Wait() })
	return relay{t, json.NewEncoder(in), json.NewDecoder(out)}
}

func (r relay) result(tool string, args any) *mcp.CallToolResult {
	r.t.Helper()
	var result mcp.CallToolResult
	must(r.t, r.calls.Encode(mcp.CallToolParams{Name: tool, Arguments: args}))
	must(r.t, r.results.Decode(&result))
	return &result
}

func (r relay) call(tool string, args any) contract.ToolMetadata {
	r.t.Helper()
	said, err := harness.CallMetadata(r.result(tool, args))
	must(r.t, err)
	return said
}
