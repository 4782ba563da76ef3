package controllers

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
)

func (c *Controllers) setUpGates(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).Named("approvalgate").
		Watches(&v1alpha1.ApprovalGate{}, c.allInNamespace(&v1alpha1.ApprovalGateList{})).
		Complete(reconciler(c, c.observeGate))
}

func (c *Controllers) observeGate(ctx context.Context, _ string, gate *v1alpha1.ApprovalGate) (report, error) {
	gate.Status.ID, gate.Status.Quorum = gate.GateID(), int32(gate.Spec.Needs())
	found := ready(v1alpha1.ReasonAccepted, "Its people answer for %s.", gate.GateID())
	found.addFaults(v1alpha1.ReasonInvalid, pack.CheckGate(gate.Spec).Under("spec"))
	gates, err := c.Cluster.Gates(ctx, gate.Namespace, false)
	if _, reason := authorize.FindGate(gates, gate.GateID(), gate.Spec.Role); reason != nil {
		found.add(v1alpha1.ReasonDuplicate, "spec.id", "%s %s", reason.Message, reason.Fix)
	}
	return found, err
}
