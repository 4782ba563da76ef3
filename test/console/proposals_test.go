package console

import (
	"net/http"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

func TestAWrongDecisionIsFollowedToItsFixAndDismissed(t *testing.T) {
	t.Parallel()
	f, b := newFixture(t, "wrong", 1, func(r *harness.Refund) { r.Release.Spec.Gates.Approval = r.Gate.Name }), newBrowser(t)
	decision := f.url("decisions/" + f.call(f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200), spec.Pending).Decision)
	const reason = "Finance need not see <b>chairs</b>"

	b.signIn("auditor", decision).wantNo("#correct")
	b.post(decision, "expect", "allow", "reason", reason).want(http.StatusForbidden, "decisions/correct")
	b.signIn("head-of-finance", decision).unfold("This was wrong").choose("Sent").fill("textarea", reason).look("decision-wrong")
	if b.press("button", "Make a proposal").value("reason") != reason {
		t.Error("the reason was lost")
	}
	wantText(t, b.text(), "Nothing was recorded", "already answers")
	b.choose("Allowed").press("button", "Make a proposal").want(http.StatusOK, "was sent for review, and should have been allowed", reason, headOfFinance).wantNo("main b")
	b.open(decision).want(http.StatusOK, reason).wantNo("#correct")

	must(t, f.ProposeLooser(t.Context(), "1.1.0"))
	b.await(f.url("inbox"), "shop.refunds@1.1.0")
	b.press("#mine a", "Promotion").press("button", "Sign off").want(http.StatusOK, "Signed off")
	must(t, f.Promote(t.Context(), "1.1.0"))
	b.open(f.url("releases/refunds")).press("#proposals a", "Fixed").look("proposal-fixed",
		"Decided", "Corrected", "Met the case shop.refunds@1.1.0", "Signed off", "Served shop.refunds@1.1.0", "A rollback would serve shop.refunds@1.0.0")

	b.unfold("Dismiss").fill("textarea", "Finance changed its mind").press("button", "Dismiss")
	b.want(http.StatusOK, "Dismissed", "Finance changed its mind").wantNo("#dismiss")
}
