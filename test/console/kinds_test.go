package console

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

func TestEveryKindOfRequestIsAnsweredInItsOwnWords(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "kinds", 1, func(r *harness.Refund) {
		pack := &r.Pack.Spec
		pack.Cases, pack.Bindings[2].ReviewGate = nil, "finance-approval"
		must(t, json.Unmarshal([]byte(`{"reviewGate": "finance-approval", "predicates": [{"name": "delivery_note", "notPersonal": true}]}`), &pack.Memory))
	})
	run, refund := f.newRun("ord_flagged"), harness.RefundCall("ord_flagged", 2000)

	f.call(run, refund, spec.Escalate)
	b := newBrowser(t).signIn("finance-lead", f.url("inbox"))
	b.press("#mine a", "Escalation").look("request-escalation", "Lift this escalation?", "Uphold", "HIGH_RISK_SCORE")
	b.press("button", "Lift").want(http.StatusOK, "Lifted")

	f.call(run, refund, spec.Withhold)
	b.open(f.url("inbox")).press("#mine a", "Held result").look("request-output", "Release this result?", "transaction_id")
	b.press("button", "Release").want(http.StatusOK, "Released")
	result, err := run.Call(t.Context(), refund)
	must(t, err)
	wantText(t, string(result.Output)+result.Error, "transaction_id")
	f.wantPaid("ord_flagged", 2000)

	proposal := []byte(`{"predicate": "delivery_note", "value": "Leave it <b>by the door</b>", "confidence": 1}`)
	must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/memories", proposal, &struct{}{}))
	b.open(f.url("inbox")).press("#mine a", "Memory").look("request-memory", "The delivery_note of customer:cus_100", "Leave it <b>by the door</b>")
	b.fill("textarea", "Nobody said so").press("button", "Reject").want(http.StatusOK, "Rejected", "Nobody said so")
}

func TestAPromotionIsSignedOffWithItsDiff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sign-off", 1, func(r *harness.Refund) { r.Release.Spec.Gates.Approval = r.Gate.Name })
	b := newBrowser(t)
	f.ask("ord_chair")
	must(t, f.ProposeLooser(t.Context(), "1.1.0"))

	b.signIn("finance-lead", f.url("inbox")).await(f.url("inbox"), "shop.refunds@1.1.0")
	b.press("#mine a", "Promotion").look("request-promotion", "Sign off this promotion?", "Loosened", "INR 4,200.00")
	b.press("button", "Sign off").want(http.StatusOK, "Signed off", financeLead)
}
