package controllers

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
)

// assessment is all that keeps a pin from serving, apart from its gates.
type assessment struct {
	report
	// pin is nil if the references do not resolve.
	pin *promotion.Pin
}

func (o *observation) assess(ctx context.Context, path string, refs spec.Pin) (found assessment, err error) {
	resolution, err := o.Ledger.Resolve(ctx, o.key.Tenant, refs)
	if err != nil {
		return found, err
	}
	for _, ref := range resolution.Missing {
		found.add(v1alpha1.ReasonReferenceMissing, path, "%s has not been applied in this namespace", ref)
	}
	pin := resolution.Pin
	if found.addFaults(v1alpha1.ReasonPinMismatch, resolution.Faults.Under(path)); pin == nil {
		return found, nil
	}
	for _, gap := range pin.Pack.Gaps {
		found.add(v1alpha1.ReasonIncomplete, path+".pack", "%s is incomplete: %s", pin.Pack.Version, gap)
	}
	// Otherwise the cases are a gate, and run once.
	if len(found.problems) == 0 && o.release.Spec.Gates.Disabled {
		found.addFailedCases(ctx, pin, func(int) string { return path + ".pack" })
	}
	if err := o.assessEnvironment(ctx, path, pin, &found); err != nil {
		return found, err
	}
	found.pin = &promotion.Pin{Exact: pin.Exact(), Digest: pin.Digest, Ready: len(found.problems) == 0}
	return found, nil
}

// assessEnvironment checks that the namespace has the gates and Secrets that a pin needs.
func (o *observation) assessEnvironment(ctx context.Context, path string, pin *pack.Pin, found *assessment) error {
	gates, err := o.Cluster.Gates(ctx, o.key.Namespace, false)
	if err != nil {
		return err
	}
	for _, gate := range pin.Gates() {
		if _, reason := authorize.FindGate(gates, gate.GateID, gate.RequiredApproverRole); reason != nil {
			found.add(v1alpha1.ReasonGateUnavailable, path, "%s %s", reason.Message, reason.Fix)
		}
	}
	for _, tool := range pin.Tools() {
		connection, err := o.Ledger.Connection(ctx, o.key.Tenant, tool.Capability.Version)
		if err != nil {
			return err
		}
		if connection.ActsAsUser() && o.release.Spec.Identity == nil {
			found.add(v1alpha1.ReasonCredentialUnavailable, "spec.identity", "%s acts as the user, so users must be verified; set it", tool.ID)
		}
		if connection.ActsAsUser() && pin.Pack.MayExecute(tool.Tool) {
			found.add(v1alpha1.ReasonCredentialUnavailable, path, "%s", pack.ExchangeAndExecute(tool.ID))
		}
		if connection.HasCredential() {
			if _, err := o.Cluster.Credential(ctx, o.key.Namespace, connection); err != nil {
				found.add(v1alpha1.ReasonCredentialUnavailable, path, "%s: %v", tool.Capability.Version, err)
			}
		} else if tool.Permitted && tool.IsWrite() && o.release.Spec.Containment.Effective() == spec.ContainmentCredentials {
			found.add(v1alpha1.ReasonUncontained, "spec.containment",
				"%s is a write with no credential, so the agent could call it directly; set its connection.credential", tool.ID)
		}
		if pack.Reaches(o.release.Spec.AllowedHosts, connection.URL) {
			found.add(v1alpha1.ReasonUncontained, "spec.allowedHosts", "lists the host of %s, so the agent could call it directly; remove it", tool.ID)
		}
	}
	return nil
}
