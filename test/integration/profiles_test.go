package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

const isolation = "contextos.enterprise@1 needs isolation.required@1"

// newEnterpriseFixture has the overlay beside the example, with the overlay's Release. It also returns the example's pin.
func newEnterpriseFixture(t *testing.T) (fixture, spec.Pin) {
	t.Helper()
	f := newFixture(t)
	f.Pod.Spec.Containers[0].SecurityContext.RunAsUser = new(int64(65532))
	plain := f.Release.Spec.Active
	f.kubectl(f.Admin, "label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce-")
	overlay, err := cluster.Read([]byte(f.kubectl(f.Admin, "kustomize", "examples/refund-enterprise")))
	must(t, err)
	for _, object := range overlay {
		object.SetNamespace(f.Namespace)
		switch object := object.(type) {
		case *writv1.Release:
			object.Spec.Identity = f.Release.Spec.Identity
			f.Release.Spec = object.Spec
			continue
		case *writv1.Capability:
			object.Spec.Connection = f.Capabilities[object.Spec.ID].Spec.Connection
		case *writv1.ApprovalGate:
			object.Spec.Groups = []string{harness.FinanceLeads}
		}
		f.Objects = append(f.Objects, object)
	}
	return f, plain
}

func (f fixture) wantUnsupported() {
	f.t.Helper()
	_, err := f.Agent(harness.SupportRep()).Open(f.t.Context(), harness.OpenRequest{})
	wantRefusal(f.t, err, http.StatusFailedDependency, isolation, "set it to Network")
}

func TestTheEnterpriseExampleServesOnlyUnderNetworkContainment(t *testing.T) {
	t.Parallel()
	f, _ := newEnterpriseFixture(t)
	overlay := f.kubectl(f.Admin, "kustomize", "examples/refund-enterprise")
	_, err := f.Admin.Pipe(t.Context(), []byte(overlay), "writ", "lint", "--strict", "-")
	must(t, err)
	_, err = f.Admin.Pipe(t.Context(), []byte(strings.Replace(overlay, "containment: Network", "containment: None", 1)), "writ", "lint", "--strict", "-")
	wantError(t, err, "spec.containment", isolation)

	f.Release.Spec.Containment = spec.ContainmentNone
	must(t, f.tryApply(f.Objects...))
	if live := f.awaitReason(writv1.ReasonControlUnsupported); live.Status.Serving != nil {
		t.Errorf("%s serves", live.Status.Serving.Pack)
	}
	wantText(t, f.kubectl(f.Admin, "writ", "status"), isolation, "containment is None")

	f.Release.Spec.Containment = spec.ContainmentNetwork
	f.start()
	run := f.newRun("ord_chair", "ord_desk")
	f.call(run, harness.RefundCall("ord_chair", 100), spec.Allow)
	wantText(t, f.kubectl(f.Admin, "writ", "status"), "contextos.enterprise@1", "external_effects, sensitive_data")

	f.Release.Spec.Containment = spec.ContainmentNone
	f.applyRelease()
	wantText(t, f.kubectl(f.Admin, "writ", "status"), "Refusing calls", isolation)
	f.wantUnsupported()
	_, err = run.Call(t.Context(), harness.RefundCall("ord_desk", 100))
	wantError(t, err, isolation)
	f.wantPaid("ord_chair", 100)
	f.wantPaid("ord_desk")
}

func TestARollbackDoesNotGetRoundAProfile(t *testing.T) {
	t.Parallel()
	f, plain := newEnterpriseFixture(t)
	f.start()
	f.Release.Spec.Active, f.Release.Spec.Promotion = plain, spec.OnPass
	f.applyRelease()
	f.approve(f.signOffRequest(plain))
	f.awaitReason(writv1.ReasonServing)

	f.Release.Spec.Containment = spec.ContainmentCredentials
	target := f.applyRelease().Status.RollbackTarget
	if target == nil || target.Ready || !strings.Contains(target.Message, isolation) {
		t.Fatalf("the rollback target is %+v", target)
	}
	f.wantServing(plain.Pack)
	f.kubectl(f.Admin, "writ", "rollback", f.Release.Name, "--reason", "It pays too much.")
	wantText(t, f.awaitReason(writv1.ReasonRolledBack).Status.Problems[0].Message, "its calls are refused", isolation)
	f.wantUnsupported()

	f.Release.Spec.Containment = spec.ContainmentNetwork
	f.applyRelease()
	f.wantServing("shop.refunds@2.0.0")
}
