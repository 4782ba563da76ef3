package controllers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/manager/notify"
	"github.com/writ-dev/writ/internal/store"
)

func (c *Controllers) observeGate(ctx context.Context, tenant string, gate *v1alpha1.ApprovalGate) (report, error) {
	gate.Status.ID, gate.Status.Quorum = gate.GateID(), int32(gate.Spec.EffectiveQuorum())
	found := ready(v1alpha1.ReasonAccepted, "Its people answer for %s.", gate.GateID())
	found.addFaults(v1alpha1.ReasonInvalid, pack.CheckGate(gate.Spec).Under("spec"))
	gates, err := c.Cluster.Gates(ctx, gate.Namespace, false)
	if _, reason := authorize.FindGate(gates, gate.GateID(), gate.Spec.Role); reason != nil {
		found.add(v1alpha1.ReasonDuplicate, "spec.id", "%s %s", reason.Message, reason.Fix)
	}
	withID := gate.Spec
	withID.ID = gate.GateID()
	return found, errors.Join(err, c.Approvals.ApplyGateTTL(ctx, tenant, withID), c.observeRecipients(ctx, tenant, gate))
}

// observeRecipients sets the condition that says whether the gate's messages get through.
func (c *Controllers) observeRecipients(ctx context.Context, tenant string, gate *v1alpha1.ApprovalGate) error {
	if len(gate.Spec.Notify) == 0 {
		meta.RemoveStatusCondition(&gate.Status.Conditions, v1alpha1.ConditionNotifying)
		return nil
	}
	failures, err := c.Notifier.Failures(ctx, tenant, gate.GateID())
	if err != nil {
		return err
	}
	var found report
	for _, recipient := range gate.Spec.Notify {
		failed := slices.IndexFunc(failures, func(f store.DeliveryFailure) bool { return f.Destination == recipient.Name })
		switch err := c.Notifier.Check(ctx, gate.Namespace, recipient); {
		case errors.Is(err, notify.ErrNotAllowed):
			found.add(v1alpha1.ReasonNotAllowed, "", "%s: %v.", recipient.Name, err)
		case err != nil:
			found.add(v1alpha1.ReasonCredentialUnavailable, "", "%s: %v.", recipient.Name, err)
		case failed >= 0:
			found.add(v1alpha1.ReasonDeliveryFailed, "", "%s has taken no message since %s: %s.",
				recipient.Name, failures[failed].Since.Format(time.RFC3339), failures[failed].Message)
		}
	}
	value, reason, message := metav1.ConditionTrue, v1alpha1.ReasonAccepted, "Every destination is allowed, and none is failing."
	if len(found.problems) > 0 {
		var messages []string
		for _, problem := range found.problems {
			messages = append(messages, problem.Message)
		}
		value, reason, message = metav1.ConditionFalse, found.problems[0].Reason, strings.Join(messages, " ")
	}
	setCondition(gate.CommonStatus(), gate.Generation, v1alpha1.ConditionNotifying, value, reason, message)
	return nil
}
