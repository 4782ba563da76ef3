package interop

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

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
	agent := refund.Agent(harness.SupportRep())
	client := startRelay(t, node, agent.Gateway.MCPURL, agent.Token)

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
