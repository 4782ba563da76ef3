package replay

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func lookUp() spec.CaseStep {
	return spec.CaseStep{Call: "orders.get", Args: []byte(`{"order":"o1"}`), Result: []byte(openOrder), Expect: spec.Allow}
}

// refund returns a step that refunds 4,000, which needs approval, with the expectations of step.
func refund(step spec.CaseStep) spec.CaseStep {
	step.Call, step.Args = "money.refund", []byte(`{"order":"o1","amount":4000}`)
	return step
}

func TestACaseReportsEachStepThatDiffers(t *testing.T) {
	t.Parallel()
	pin, pending := packtest.Pin(t), refund(spec.CaseStep{Expect: spec.Pending, Rule: "LARGE"})
	for name, c := range map[string]struct {
		steps   []spec.CaseStep
		intent  string
		failure string
	}{
		"an approval": {steps: []spec.CaseStep{
			lookUp(), pending, refund(spec.CaseStep{Approver: spec.ApproverApproves, Expect: spec.Allow}),
		}},
		"a denial": {steps: []spec.CaseStep{
			lookUp(), pending, refund(spec.CaseStep{Approver: spec.ApproverDenies, Expect: spec.Refuse, Code: "approval_denied"}),
		}},
		"time passes": {steps: []spec.CaseStep{
			lookUp(), refund(spec.CaseStep{After: "6m", Expect: spec.Refuse, Code: "evidence_stale"}),
		}},
		"another verdict": {
			steps:   []spec.CaseStep{lookUp(), refund(spec.CaseStep{Expect: spec.Allow})},
			failure: "steps[1] (money.refund): want allow, got pending with approval_required by LARGE: Nothing was sent",
		},
		"another rule": {
			steps:   []spec.CaseStep{lookUp(), refund(spec.CaseStep{Expect: spec.Pending, Rule: "SMALL"})},
			failure: "steps[1] (money.refund): want pending by SMALL, got pending with approval_required by LARGE",
		},
		"an approver with nothing to answer": {
			steps:   []spec.CaseStep{lookUp(), refund(spec.CaseStep{Approver: spec.ApproverApproves, Expect: spec.Pending})},
			failure: "steps[1] (money.refund): no request is pending",
		},
		"a run that does not open": {steps: []spec.CaseStep{lookUp()}, intent: "sales", failure: "the run does not open"},
	} {
		t.Run(name, func(t *testing.T) {
			failures := Case(t.Context(), pin, spec.Case{User: buyer(), Intent: c.intent, Steps: c.steps}).Failures
			if got := strings.Join(failures, "\n"); !strings.HasPrefix(got, c.failure) || len(failures) != min(1, len(c.failure)) {
				t.Errorf("got %q, want %q", failures, c.failure)
			}
		})
	}
}

func TestAnotherPacksCaseFailsOnlyIfAStepIsLooser(t *testing.T) {
	t.Parallel()
	other := packtest.Pin(t)
	c := spec.Case{User: buyer(), Steps: []spec.CaseStep{lookUp(), refund(spec.CaseStep{Expect: spec.Pending})}}
	for name, test := range map[string]struct {
		edits []string
		want  string
	}{
		"the same": {},
		"stricter": {edits: []string{"max: 50000", "max: 1000"}},
		"looser":   {edits: gateAbove("5000"), want: "steps[1] (money.refund): want pending, got allow"},
	} {
		failures := LooserSteps(t.Context(), packtest.Pin(t, test.edits...), other, c).Failures
		if got := strings.Join(failures, "\n"); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
