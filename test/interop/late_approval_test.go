package interop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// relay is the official TypeScript client, on one connection.
type relay struct {
	t       *testing.T
	calls   *json.Encoder
	results *json.Decoder
}

func startRelay(t *testing.T, node node, agent harness.Agent) relay {
	script, err := os.ReadFile(testdata("relay.mjs"))
	must(t, err)
	cmd := node.command(t, "--input-type=module", "--eval", string(script))
	cmd.Env, cmd.Stderr = append(cmd.Env, "WRIT_MCP_URL="+agent.Gateway.MCPURL, "USER_TOKEN="+agent.Token), t.Output()
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	must(t, errors.Join(errIn, errOut, cmd.Start()))
	// The end of the test kills it.
	t.Cleanup(func() { _ = cmd.Wait() })
	return relay{t, json.NewEncoder(in), json.NewDecoder(out)}
}

func (r relay) call(tool string, args any) contract.ToolMetadata {
	r.t.Helper()
	var result mcp.CallToolResult
	must(r.t, r.calls.Encode(mcp.CallToolParams{Name: tool, Arguments: args}))
	must(r.t, r.results.Decode(&result))
	said, err := harness.CallMetadata(&result)
	must(r.t, err)
	return said
}

// The gateway's own tests move the ledger's clock by minutes. Here evidence lasts seconds instead.
func TestTheTypeScriptClientFindsAnApprovalThatOutlastedItsEvidence(t *testing.T) {
	t.Parallel()
	const order = "ord_chair"
	node := needNode(t)
	refund, err := cluster.NewRefund(t.Context(), randomNamespace())
	must(t, err)
	refund.Pack.Spec.Runs.ApprovalWait = "1ms"
	lookup := slices.IndexFunc(refund.Pack.Spec.Bindings, func(b spec.Binding) bool { return b.Capability == harness.Lookup })
	refund.Pack.Spec.Bindings[lookup].Evidence[0].MaxAge = "5s"
	refund.Pack.Spec.Cases = nil
	must(t, refund.Start(t.Context()))
	t.Cleanup(func() { must(t, refund.Gateway.Stop()) })
	client := startRelay(t, node, refund.Agent(harness.SupportRep()))

	// pay repeats the refund, after reading the order if it is told to, until it gets this code.
	pay := func(read bool, code string) (said contract.ToolMetadata) {
		t.Helper()
		must(t, harness.Eventually(t.Context(), "the code "+code, func(context.Context) error {
			if read {
				client.call("check_eligibility", harness.OrderArgs(order))
				client.call("lookup_order", harness.OrderArgs(order))
			}
			if said = client.call("issue_refund", harness.RefundCall(order, 4200).Args); said.Code != code {
				return fmt.Errorf("got %+v", said)
			}
			return nil
		}))
		return said
	}
	asked := pay(true, authorize.CodeApprovalRequired).Approvals
	pay(false, authorize.CodeEvidenceStale)
	_, err = refund.FinanceLead.Kubectl(t.Context(), "writ", "approve", asked[0], "--yes")
	must(t, err)
	pay(false, authorize.CodeEvidenceStale)
	used := pay(true, "").Approvals
	again := client.call("issue_refund", harness.RefundCall(order, 4200).Args)
	if paid := refund.Shop.Books().Paid(order); !slices.Equal(used, asked) || !again.Repeat || !slices.Equal(paid, []int64{4200}) {
		t.Errorf("%v was asked for and %v used; the shop paid %v, and a repeat got %+v", asked, used, paid, again)
	}
}
