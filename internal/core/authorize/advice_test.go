package authorize_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
)

// withLogin ties the run by orders.audit, which takes no subject, and has money.note require that.
func withLogin(edits ...string) []string {
	return withAudit("subjects: {customer: result.customer}, evidence: [{name: login, when: {var: result.ok}}]",
		append(edits, "customer: token.customer", "customer: evidence.login", "required_evidence: [], ", "required_evidence: [login], ")...)
}

func wantIn(t *testing.T, reason *spec.Reason, want string) {
	t.Helper()
	if reason == nil || !strings.Contains(reason.Message+" "+reason.Fix, want) {
		t.Errorf("got %+v, want %q in it", reason, want)
	}
}

func TestAFailedLoginIsReportedAsOne(t *testing.T) {
	for result, want := range map[string]string{
		`{"ok":false}`: "orders.audit did not verify the customer. Tell the user that it failed",
		`{"ok":true}`:  "Tell the Capability's owner.",
	} {
		c := newClerk(t, withLogin())
		claim := c.calls.Call(t.Context(), authorize.Call{Capability: "orders.audit", Args: []byte(`{}`)}, c.now)
		answer := spec.Result{Delivery: spec.Answered, Status: 200, Value: []byte(result)}
		wantIn(t, c.calls.Settle(claim, answer, c.now).Settlement.Reason, want)
	}
}

func TestAdviceNamesOnlyTheSubjectsThatAToolTakes(t *testing.T) {
	for _, edits := range [][]string{nil, {"subjects: {order: args.order}\n      decision: {key: note", "decision: {key: note"}} {
		refused := newClerk(t, withLogin(edits...)).call("money.note", `{"order":"o1"}`, "", authorize.CodeEvidenceMissing)
		wantIn(t, refused.Decision.Reason, "Call orders.audit first, then")
	}
	wantIn(t, newClerk(t, nil).refund("o1", authorize.CodeEvidenceMissing).Decision.Reason, "Call orders.get for order:o1 first")
}

func TestACallThatWaitsForAnEarlierRequestSaysSo(t *testing.T) {
	const why = "an earlier request for money.refund about order:o1"
	c := newClerk(t, nil)
	c.get("o1")
	large := c.call("money.refund", `{"order":"o1","amount":4000}`, "", authorize.CodeApprovalRequired)
	if message := large.Decision.Reason.Message; strings.Contains(message, why) {
		t.Errorf("the call that the rule holds got: %s", message)
	}
	wantIn(t, c.call("money.refund", `{"order":"o1","amount":10}`, "", authorize.CodeApprovalRequired).Decision.Reason, why)
}

func TestARequestCitesTheEvidenceThatRegoReads(t *testing.T) {
	c := newClerk(t, withAudit("subjects: {order: args.order}, evidence: [{name: audit}]",
		withRego(`deny contains {"rule": "R"} if input.evidence.audit.score > 80`)...))
	c.get("o1")
	var digests []string
	for _, result := range []string{`{"score":5}`, `{"score":6}`} {
		audit := c.call("orders.audit", `{"order":"o1"}`, result, "")
		asked := c.call("money.refund", `{"order":"o1","amount":4000}`, "", authorize.CodeApprovalRequired).Decision
		if !slices.Contains(asked.Evidence, authorize.EvidenceRef("orders.audit", audit.Decision.ID)) {
			t.Errorf("the request cites only %v", asked.Evidence)
		}
		digests = append(digests, asked.ActionDigest)
	}
	if digests[0] != digests[1] {
		t.Error("evidence that only Rego reads changed the action's digest")
	}
}

func TestAdviceNamesOnlyReads(t *testing.T) {
	const note = "subjects: {order: args.order}\n      decision: {key: note"
	yields := func(name string) string { return "evidence: [{name: " + name + "}]\n      " + note }
	c := newClerk(t, []string{note, yields("order.open")})
	refused := c.refund("o1", authorize.CodeEvidenceMissing)
	if wantIn(t, refused.Decision.Reason, "Call orders.get for order:o1 first"); strings.Contains(refused.Decision.Reason.Fix, "money.note") {
		t.Errorf("the advice names a write: %s", refused.Decision.Reason.Fix)
	}
	earlier := refused.Request
	earlier.Revision, earlier.Run.Revision = 3, 3
	then, _ := authorize.Prepare(c.pin, earlier).Decide(t.Context(), refused.Facts)
	wantIn(t, then.Reason, "Call money.note or orders.get")

	c = newClerk(t, []string{note, yields("noted"), "[verified, order.open]", "[verified, noted]"})
	c.get("o1")
	wantIn(t, c.refund("o1", authorize.CodeEvidenceMissing).Decision.Reason, "Only a write gives it (money.note). Unless the user asked")
}
