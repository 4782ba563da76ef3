package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

// Each test here tries one way to have a pin served that has not passed its gates.

// TestWeakeningAGateDoesNotPassIt, in internal/manager/releases, tries each way to weaken a gate.
// This test checks that the webhook and the controller apply the same rule.
func TestWeakerGatesDoNotPassACandidate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gates   spec.Gates
		earlier bool
	}{
		"disabled in the same change":          {gates: spec.Gates{Disabled: true}},
		"other approvers in the same change":   {gates: spec.Gates{Approval: "friends"}},
		"other approvers in an earlier change": {gates: spec.Gates{Approval: "friends"}, earlier: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, looser := newGatedFixture(t)
			must(t, f.tryApply(f.signOffGate("friends", harness.WarehouseLeads)))
			release := &f.Release.Spec
			release.Gates = c.gates
			if c.earlier {
				f.applyRelease()
				release.Candidate = &looser
				f.applyRelease()
			}
			release.Active = looser
			wantError(t, f.tryApply(f.Release), "spec.active: "+string(looser.Pack), "gates")

			// OnPass gets it past the webhook, and no further.
			release.Promotion = spec.OnPass
			f.applyRelease()
			request := f.signOffRequest(looser)
			if _, err := f.Outsider.Kubectl(t.Context(), "writ", "approve", request, "--yes"); (err == nil) != (c.gates.Approval == "friends") {
				t.Errorf("the warehouse lead's sign-off got: %v", err)
			}
			f.reconcile()
			f.wantHeldBack()
			wantText(t, f.kubectl(f.Admin, "writ", "status", f.Release.Name), "LARGE_REFUND_NEEDS_FINANCE")
		})
	}
}

// reconcile makes a change that no gate checks, and waits until the manager has acted on it and on all earlier ones.
func (f fixture) reconcile() {
	f.t.Helper()
	f.Release.Spec.ServiceAccounts = append(f.Release.Spec.ServiceAccounts, "another-agent")
	f.applyRelease()
}

func TestNewApproversCannotSignOffAlone(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"edited", "recreated"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			f, looser := newGatedFixture(t)
			if how == "recreated" {
				f.kubectl(f.Admin, "delete", "approvalgate", "release-signoff")
			}
			must(t, f.tryApply(f.signOffGate("release-signoff", harness.WarehouseLeads)))
			f.Release.Spec.Active, f.Release.Spec.Promotion = looser, spec.OnPass
			f.applyRelease()
			request := f.signOffRequest(looser)
			f.kubectl(f.Outsider, "writ", "approve", request, "--yes")
			f.reconcile()
			f.wantHeldBack()

			f.approve(request)
			f.awaitReason(writv1.ReasonServing)
			f.wantServing(looser.Pack)
		})
	}
}

func TestARecreatedReleaseKeepsItsHistory(t *testing.T) {
	t.Parallel()
	f, looser := newGatedFixture(t)
	f.kubectl(f.Admin, "delete", "release", f.Release.Name)
	f.Release.Spec.Active, f.Release.Spec.Gates = looser, spec.Gates{Disabled: true}
	f.applyRelease()
	f.wantHeldBack()
}

func TestARecreatedPackIsNoNewCandidate(t *testing.T) {
	t.Parallel()
	f, looser := newGatedFixture(t)
	f.Release.Spec.Active, f.Release.Spec.Promotion = looser, spec.OnPass
	f.applyRelease()
	f.kubectl(f.FinanceLead, "writ", "deny", f.signOffRequest(looser), "--reason=too generous")
	f.awaitReason(writv1.ReasonGateFailed)

	f.kubectl(f.Admin, "delete", "contextpacks", "--all")
	f.publish(f.looserPack("1.1.0"))
	wantError(t, f.tryApply(f.looserPack("1.0.0")), firstPack, "other content")
	f.reconcile()
	f.awaitReason(writv1.ReasonGateFailed)
	f.wantServing(firstPack)
}

func TestAWrittenStatusServesNothing(t *testing.T) {
	t.Parallel()
	f, looser := newGatedFixture(t)
	f.Release.Spec.Candidate = &looser
	f.applyRelease()
	f.signOffRequest(looser)

	live := f.applyRelease()
	forged := live.DeepCopy()
	forged.Status.Serving = forged.Status.Candidate
	for i := range forged.Status.Gates {
		forged.Status.Gates[i].Verdict = "passed"
	}
	for i := range forged.Status.Conditions {
		forged.Status.Conditions[i].Status = metav1.ConditionTrue
	}
	// The manager would put the status right within moments, so it is forged anew before each try.
	forge := func() { must(t, cluster.Client.Status().Patch(t.Context(), forged.DeepCopy(), client.MergeFrom(live))) }
	forge()
	f.wantServing(firstPack)
	forge()
	f.Release.Spec.Active = looser
	wantError(t, f.tryApply(f.Release), "has not passed its gates")

	f.awaitRelease("the status to be put right", func(live *writv1.Release) bool { return live.Status.Serving.Pack == firstPack })
	f.wantServing(firstPack)
}

func TestGatesHoldWithoutTheWebhook(t *testing.T) {
	f, looser := newGatedFixture(t)
	deleteValidatingWebhooks(t)

	impostor := f.looserPack("1.0.0")
	f.kubectl(f.Admin, "delete", "contextpack", impostor.Name)
	must(t, f.tryApply(impostor))
	f.kubectl(f.Admin, "wait", "contextpack", impostor.Name, "--timeout="+harness.Timeout.String(),
		`--for=jsonpath={.status.conditions[?(@.type=="Stalled")].reason}=`+writv1.ReasonVersionTaken)

	f.Release.Spec.Active, f.Release.Spec.Gates = looser, spec.Gates{Disabled: true}
	f.applyRelease()
	f.wantHeldBack()
}

func TestASignOffIsForOneCandidate(t *testing.T) {
	t.Parallel()
	f, first := newGatedFixture(t)
	second, third := f.publish(f.looserPack("1.2.0")), f.publish(f.looserPack("1.3.0"))
	release := &f.Release.Spec
	propose := func(pin spec.Pin) string {
		release.Candidate = &pin
		f.applyRelease()
		return f.signOffRequest(pin)
	}
	given := propose(first)
	f.approve(given)
	unanswered := propose(second)
	propose(third)

	for _, request := range []string{given, unanswered} {
		_, err := f.FinanceLead.Kubectl(t.Context(), "writ", "approve", request, "--yes")
		wantError(t, err, request)
	}
	release.Active = third
	wantError(t, f.tryApply(f.Release), string(third.Pack), "has not passed its gates")
	release.Promotion = spec.OnPass
	f.applyRelease()
	f.wantHeldBack()
}
