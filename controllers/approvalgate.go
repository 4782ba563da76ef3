package controllers

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/manager/notify"
)

func (c *Controllers) setUpGates(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).Named("approvalgate").
		Watches(&v1alpha1.ApprovalGate{}, c.allInNamespace(&v1alpha1.ApprovalGateList{})).
		Complete(reconciler(c, c.observeGate))
}

func (c *Controllers) observeGate(ctx context.Context, tenant string, gate *v1alpha1.ApprovalGate) (report, error) {
	gate.Status.ID, gate.Status.Quorum = gate.GateID(), int32(gate.Spec.Needs())
	found := ready(v1alpha1.ReasonAccepted, "Its people answer for %s.", gate.GateID())
	found.addFaults(v1alpha1.ReasonInvalid, pack.CheckGate(gate.Spec).Under("spec"))
	gates, err := c.Cluster.Gates(ctx, gate.Namespace, false)
	if _, reason := authorize.FindGate(gates, gate.GateID(), gate.Spec.Role); reason != nil {
		found.add(v1alpha1.ReasonDuplicate, "spec.id", "%s %s", reason.Message, reason.Fix)
	}
	inForce := gate.Spec
	inForce.ID = gate.GateID()
	return found, errors.Join(err, c.Ledger.ApplyGateTTL(ctx, tenant, inForce), c.observeRecipients(ctx, tenant, gate))
}

// observeRecipients sets the condition that says whether the gate's messages get through.
func (c *Controllers) observeRecipients(ctx context.Context, tenant string, gate *v1alpha1.ApprovalGate) error {
	if len(gate.Spec.Notify) == 0 {
		meta.RemoveStatusCondition(&gate.Status.Conditions, v1alpha1.ConditionNotifying)
		return nil
	}
	failures, err := c.Ledger.DeliveryFailures(ctx, tenant, gate.GateID())
	if err != nil {
		return err
	}
	var found report
	for _, recipient := range gate.Spec.Notify {
		switch err := c.Notifier.Check(ctx, gate.Namespace, recipient); {
		case errors.Is(err, notify.ErrNotAllowed):
			found.add(v1alpha1.ReasonNotAllowed, "", "%s: %v.", recipient.Name, err)
		case err != nil:
			found.add(v1alpha1.ReasonCredentialUnavailable, "", "%s: %v.", recipient.Name, err)
		case failures[recipient.Name].Message != "":
			failure := failures[recipient.Name]
			found.add(v1alpha1.ReasonDeliveryFailed, "", "%s has taken no message since %s: %s.", recipient.Name, failure.Since.Format(time.RFC3339), failure.Message)
		}
	}
	condition := metav1.Condition{
		Type: v1alpha1.ConditionNotifying, Status: metav1.ConditionTrue, ObservedGeneration: gate.Generation,
		Reason: v1alpha1.ReasonAccepted, Message: "Every destination is allowed, and none is failing.",
	}
	if len(found.problems) > 0 {
		var messages []string
		for _, problem := range found.problems {
			messages = append(messages, problem.Message)
		}
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, found.problems[0].Reason, strings.Join(messages, " ")
	}
	meta.SetStatusCondition(&gate.Status.Conditions, condition)
	return nil
}
