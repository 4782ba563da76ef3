package integration

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

func TestWhoApprovedAnExceptionAndWhatCameOfIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	f.call(f.newRun("ord_kettle"), harness.RefundCall("ord_kettle", 1200), spec.Allow)
	run, refund := f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200)
	f.approve(f.ask(run, refund))
	f.call(run, refund, spec.Allow)
	writ := func(args ...string) string { return f.kubectl(f.Admin, append([]string{"writ"}, args...)...) }

	paid := strings.TrimSpace(writ("decisions", "--subject", "order:ord_chair", "--approver", "finance-lead", "--since", "24h", "-o", "name"))
	wantText(t, writ("link", paid, "outcome", "chargeback", "--assessment", "negative", "--note", "The bank wrote"), "chargeback")
	wantText(t, f.kubectl(f.Admin, "get", "decisions", "--field-selector", "laterOutcome=negative,outcome=confirmed", "-o", "name"), paid)
	wantText(t, writ("notes", paid), "The bank wrote")
	wantText(t, writ("precedents", paid), "order:ord_kettle", "decision_key")
	wantText(t, writ("report"), "finance-lead", "1 of 1 (100.0%)")
	lineage := writ("lineage", paid)
	wantText(t, lineage, "APPROVED_BY Approval finance-lead", "WROTE_STATE_TO order ord_chair", "RESULTED_IN Outcome chargeback")
	if writ("rebuild-graph"); writ("lineage", paid) != lineage {
		t.Error("the rebuilt lineage differs")
	}
}
