// Package readiness says what keeps a Release from serving, as far as that follows from Writ's own
// resources. The controller, the webhook and lint all ask it, so that they agree.
package readiness

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/profile"
	"github.com/writ-dev/writ/internal/manager/identity"
)

// CheckRelease reports what is wrong with a Release in itself. The paths start at the object.
func CheckRelease(namespace, name string, release spec.Release) contract.Faults {
	faults := pack.CheckRelease(release)
	if release.Identity != nil {
		faults = append(faults, identity.Check(*release.Identity).Under("identity")...)
	}
	if soak := release.Gates.Soak; soak != nil && soak.Release == name && cmp.Or(soak.Namespace, namespace) == namespace {
		faults.Addf("gates.soak.release", "is this Release itself, so nothing could ever pass; name another, or its namespace")
	}
	if faults = faults.Under("spec"); len(name) > validation.LabelValueMaxLength {
		faults.Addf("metadata.name", "must fit in the label %s of a pod: at most 63 characters", v1alpha1.LabelRelease)
	}
	return faults
}

// unmetReasons has a Release stall only for what no other object can supply, so that any order of applying works.
var unmetReasons = map[profile.Source]string{
	profile.FromRelease:    v1alpha1.ReasonControlUnsupported,
	profile.FromGate:       v1alpha1.ReasonGateUnavailable,
	profile.FromConnection: v1alpha1.ReasonCredentialUnavailable,
}

// CheckEnvironment reports the gates, credentials and controls that a pin needs and does not have.
// It does not read Secrets. path is where the Release names the pin.
func CheckEnvironment(path string, pin *pack.Pin, environment profile.Environment) (problems []v1alpha1.Problem) {
	add := func(reason, path, format string, args ...any) {
		problems = append(problems, v1alpha1.Problem{Reason: reason, Path: path, Message: fmt.Sprintf(format, args...)})
	}
	for _, unmet := range profile.Admit(pin, environment) {
		add(unmetReasons[unmet.Source], cmp.Or(unmet.Field, path), "%s", unmet)
	}
	for _, gate := range pin.Gates() {
		if _, reason := authorize.FindGate(environment.Gates, gate.GateID, gate.RequiredApproverRole); reason != nil {
			add(v1alpha1.ReasonGateUnavailable, path, "%s %s", reason.Message, reason.Fix)
		}
	}
	release := environment.Release
	for _, tool := range pin.Tools() {
		connection := environment.Connections[tool.ID]
		if connection.ActsAsUser() && release.Identity == nil {
			add(v1alpha1.ReasonCredentialUnavailable, "spec.identity", "%s acts as the user, so users must be verified; set it", tool.ID)
		}
		if connection.ActsAsUser() && pin.Pack.MayExecute(tool.Tool) {
			add(v1alpha1.ReasonCredentialUnavailable, path, "%s", pack.ExchangeAndExecute(tool.ID))
		}
		if !connection.HasCredential() && tool.Permitted && tool.IsWrite() && release.Containment.Effective() == spec.ContainmentCredentials {
			add(v1alpha1.ReasonUncontained, "spec.containment",
				"%s is a write with no credential, so the agent could call it directly; set its connection.credential", tool.ID)
		}
		if pack.Reaches(release.AllowedHosts, connection.URL) {
			add(v1alpha1.ReasonUncontained, "spec.allowedHosts", "lists the host of %s, so the agent could call it directly; remove it", tool.ID)
		}
	}
	return problems
}
