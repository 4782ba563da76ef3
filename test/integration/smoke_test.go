package integration

import (
	"bytes"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/test/harness"
)

// make check runs the tests whose names begin with TestSmoke. Keep them few, parallel and fast.

func TestSmokeResendingABatchAfterApprovalRunsEachWriteOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run := f.newRun("ord_kettle", "ord_chair")
	ungated, gated := harness.RefundCall("ord_kettle", 1200), harness.RefundCall("ord_chair", 4200)

	first := f.call(run, ungated, spec.Allow)
	f.approve(f.ask(run, gated))
	again := f.call(run, ungated, spec.Repeat)
	f.call(run, gated, spec.Allow)

	if !again.Metadata.Repeat || !bytes.Equal(again.Output, first.Output) {
		t.Errorf("the repeat got %s (%+v), want the first result %s, marked as a repeat", again.Output, again.Metadata, first.Output)
	}
	f.wantPaid("ord_kettle", 1200)
	f.wantPaid("ord_chair", 4200)
}

func TestSmokeTheCommandsOfThePromotionGuideAndTheRunbook(t *testing.T) {
	t.Parallel()
	f, pin := newGatedFixture(t)
	wait := []string{"status", "refunds", "--wait", "--timeout=" + harness.Timeout.String()}
	f.writ("propose", "refunds", string(pin.Pack))
	request := f.signOffRequest(pin)
	wantText(t, f.writ("status", "refunds"), "replay", "failed", "LARGE_REFUND_NEEDS_FINANCE", "the promotion of shop.refunds@1.1.0")
	f.wantVerbRefused("has not passed its gates", "promote", "refunds")
	f.wantVerbRefused("still waiting", "status", "refunds", "--wait", "--timeout=1s")

	wantText(t, f.kubectl(f.FinanceLead, "writ", "approve", request, "--yes"), "loosened", "INR 4200.00")
	f.writ(wait...)
	f.writ("promote", "refunds")
	wantText(t, f.writ(wait...), "Rolls back to:", firstPack)
	f.wantServing(pin.Pack)

	wantText(t, f.writ("rollback", "refunds", "--to=1.0.0", "--reason=too generous"), "shop.refunds@1.1.0", "is withdrawn")
	wantText(t, f.writ("rollback", "refunds"), "nothing has changed")
	f.awaitReason(writv1.ReasonRolledBack)
	f.wantVerbRefused("withdrawn by admin (too generous)", wait...)
	f.writ("reinstate", "refunds", "1.1.0")
	f.awaitReason(writv1.ReasonServing)
	f.wantServing(pin.Pack)
	wantText(t, f.writ("history", "refunds"), "finance-lead", "too generous", "reinstated")
}

func TestSmokeTheExampleIsValidAsCommitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.kubectl(f.Admin, "writ", "lint", "--strict", "examples/refund")
	f.kubectl(f.Admin, "writ", "test", "examples/refund")
	f.kubectl(f.Admin, "writ", "lint", "--strict", "examples/refund-document", "examples/refund/capabilities.yaml")
	f.kubectl(f.Admin, "apply", "--dry-run=server", "-f", "examples/refund")
}

func TestSmokeAnMCPClientReadsAnOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	wantText(t, lookUpOverMCP(t, f.Agent(harness.SupportRep()), "ord_chair"), `"verdict":"allow"`, shop.Customer)
}
