package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
)

func TestASecondReleaseWaitsForTheApproversOfADeletedFirst(t *testing.T) {
	t.Parallel()
	f, looser := newGatedFixture(t)
	first := f.Release.Name
	f.kubectl(f.Admin, "delete", "release", first)
	f.Release.ObjectMeta = metav1.ObjectMeta{Namespace: f.Namespace, Name: "second"}
	f.Release.Spec.Active, f.Release.Spec.Gates = looser, spec.Gates{Disabled: true}
	f.applyRelease()

	request := f.signOffRequest(looser)
	if serving := f.awaitReason(writv1.ReasonGatesPending).Status.Serving; serving != nil {
		t.Fatalf("%s serves", serving.Pack)
	}
	wantText(t, f.kubectl(f.Admin, "writ", "status", "second"), "Release "+first, "payments.refund", "LARGE_REFUND_NEEDS_FINANCE", "--override")
	_, err := f.Admin.Kubectl(t.Context(), "writ", "diff", "second")
	wantError(t, err, "exit status 1")

	f.approve(request)
	f.awaitReason(writv1.ReasonServing)
}
