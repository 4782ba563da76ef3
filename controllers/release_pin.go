package controllers

import (
	"context"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/profile"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/readiness"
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
	if faults := pin.Lint(); len(faults) > 0 {
		history, err := o.Releases.History(ctx, o.key)
		if err != nil {
			return found, err
		}
		if !promotion.HasServed(history, pin.Digest) {
			found.addFaults(v1alpha1.ReasonPinMismatch, faults.Under(path))
		}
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

func (o *observation) environment(ctx context.Context, pin *pack.Pin) (environment profile.Environment, err error) {
	environment.Release = o.release.Spec
	if environment.Gates, err = o.Cluster.Gates(ctx, o.key.Namespace, false); err == nil {
		environment.Connections, err = o.Ledger.Connections(ctx, o.key.Tenant, pin)
	}
	return environment, err
}

// admitServing finds how the serving pin, which need not be the active one, stands under its profiles.
func (o *observation) admitServing(ctx context.Context) error {
	serving := promotion.Serving(o.standing.History)
	if serving == nil {
		return nil
	}
	pin, err := o.Ledger.Pin(ctx, o.key.Tenant, serving.Digest)
	if err != nil || !profile.Demanded(pin) {
		return err
	}
	environment, err := o.environment(ctx, pin)
	o.admission = &v1alpha1.Admission{Profiles: slices.Clone(pin.Pack.Spec.Profiles)}
	for _, feature := range profile.Features(pin) {
		o.admission.Features = append(o.admission.Features, string(feature))
	}
	unmet := profile.Admit(pin, environment)
	for _, control := range unmet[:min(len(unmet), v1alpha1.MaxProblems)] {
		o.admission.Unmet = append(o.admission.Unmet, clip(control.String()))
	}
	return err
}

// assessEnvironment checks that the namespace has the gates, Secrets and controls that a pin needs.
func (o *observation) assessEnvironment(ctx context.Context, path string, pin *pack.Pin, found *assessment) error {
	environment, err := o.environment(ctx, pin)
	if err != nil {
		return err
	}
	for _, problem := range readiness.CheckEnvironment(path, pin, environment) {
		found.add(problem.Reason, problem.Path, "%s", problem.Message)
	}
	for _, tool := range pin.Tools() {
		if connection := environment.Connections[tool.ID]; connection.HasCredential() {
			if _, err := o.Cluster.Credential(ctx, o.key.Namespace, connection); err != nil {
				found.add(v1alpha1.ReasonCredentialUnavailable, path, "%s: %v", tool.Capability.Version, err)
			}
		}
	}
	return o.assessSecretAccess(ctx, pin, environment.Connections, found)
}

// assessSecretAccess reports each service account that could get the Secret of a write from Kubernetes.
func (o *observation) assessSecretAccess(ctx context.Context, pin *pack.Pin, connections map[string]spec.Connection, found *assessment) error {
	if o.release.Spec.Containment == spec.ContainmentNone {
		return nil
	}
	for _, account := range o.release.Spec.ServiceAccounts {
		for _, tool := range pin.Tools() {
			if !tool.Permitted || !tool.IsWrite() {
				continue
			}
			how, err := o.Cluster.Exposure(ctx, o.key.Namespace, account, connections[tool.ID])
			if err != nil {
				return err
			}
			if how != "" {
				found.add(v1alpha1.ReasonUncontained, "spec.serviceAccounts",
					"%s; its writes with that Secret, such as %s, are refused until you remove the permission", how, tool.ID)
				break
			}
		}
	}
	return nil
}
