package controllers

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
)

func TestAnApprovalGateReportsItsIDAndProblems(t *testing.T) {
	f := newFixture(t)
	gate := newGate("finance", "")
	f.apply(gate)
	f.want(gate, v1alpha1.ConditionReady, v1alpha1.ReasonAccepted, "answer for finance")
	if gate.Status.ID != "finance" || gate.Status.Quorum != 1 {
		t.Errorf("the defaults are %+v", gate.Status)
	}

	twin := newGate("twin", "finance")
	f.apply(twin)
	f.want(twin, v1alpha1.ConditionReconciling, v1alpha1.ReasonDuplicate, "spec.id")

	gate.Spec.Quorum = 3
	f.apply(gate)
	f.want(gate, v1alpha1.ConditionStalled, v1alpha1.ReasonInvalid, "users lists only 2")
}

func TestABadDestinationLeavesAnApprovalGateReady(t *testing.T) {
	f := newFixture(t)
	gate := newGate("finance", "FINANCE")
	webhook := &spec.Webhook{URL: "https://hooks.example/events", KeySecretRef: spec.SecretKeyRef{Name: "shop", Key: "token"}}
	gate.Spec.Notify = []spec.Recipient{{Name: "events", Webhook: webhook}}
	f.apply(gate)
	f.want(gate, v1alpha1.ConditionReady, v1alpha1.ReasonAccepted, "")
	f.wantCondition(gate, v1alpha1.ConditionNotifying, metav1.ConditionFalse, v1alpha1.ReasonNotAllowed, "--notify-origin")

	f.must(f.Notifier.Origins.Set("https://hooks.example"))
	f.reconcile(gate)
	f.wantCondition(gate, v1alpha1.ConditionNotifying, metav1.ConditionFalse, v1alpha1.ReasonCredentialUnavailable, "must hold whsec_")

	gate.Spec.Notify = nil
	if f.apply(gate); meta.FindStatusCondition(gate.Status.Conditions, v1alpha1.ConditionNotifying) != nil {
		t.Errorf("without destinations, the conditions are %+v", gate.Status.Conditions)
	}
}
