// Package profile decides whether a pin may serve in an environment, under the
// ContextOS profiles that its pack names. Admission grants no authority.
package profile

import "slices"

// Profile is a named set of controls, at one exact version.
type Profile string

// The profiles of ContextOS.
const (
	Core              Profile = "contextos.core@1"
	PersonalProactive Profile = "contextos.personal-proactive@1"
	Enterprise        Profile = "contextos.enterprise@1"
	DurableDelegated  Profile = "contextos.durable-delegated@1"
	HighAssurance     Profile = "contextos.high-assurance@1"
)

// includes maps each known profile to all the profiles whose controls it requires.
var includes = map[Profile][]Profile{
	Core:              {Core},
	PersonalProactive: {Core, PersonalProactive},
	Enterprise:        {Core, Enterprise},
	DurableDelegated:  {Core, DurableDelegated},
	HighAssurance:     {Core, Enterprise, DurableDelegated, HighAssurance},
}

// Control is one obligation of a runtime, at one exact version.
type Control struct {
	Name string
	// A control is required by each of its profiles and, under any profile, by each of its features.
	profiles []Profile
	features []Feature
	// lacks is nil for a control that holds in every environment.
	lacks func(deployment) []Lack
	// Unsupported says why no environment has the control. It is empty if some do.
	Unsupported string
}

var (
	core       = []Profile{Core}
	beyondCore = []Profile{PersonalProactive, Enterprise, DurableDelegated}
)

var controls = []Control{
	{Name: "identity.authenticated@1", profiles: core, lacks: deployment.lacksIdentity},
	{Name: "authority.scoped@1", profiles: core},
	{Name: "policy.fail_visible@1", profiles: core, lacks: deployment.lacksEnforcement},
	{Name: "context.integrity@1", profiles: core},
	{Name: "audit.correlated@1", profiles: core},
	{Name: "authority.revocation@1", profiles: beyondCore, features: []Feature{ProactiveTriggers}},
	{Name: "approval.bound@1", profiles: beyondCore, features: []Feature{ExternalEffects, ProactiveTriggers},
		lacks: deployment.lacksGates},
	{Name: "isolation.required@1", profiles: beyondCore, features: []Feature{ArbitraryCode}, lacks: deployment.lacksIsolation},
	{Name: "budget.aggregate@1", profiles: beyondCore, features: []Feature{Delegation, ProactiveTriggers}},
	{Name: "operations.stop_recover@1", profiles: beyondCore, features: []Feature{ProactiveTriggers}},
	{Name: "credentials.brokered@1", profiles: []Profile{PersonalProactive, Enterprise}, lacks: deployment.lacksCredentials},
	{Name: "data.flow_policy@1", profiles: []Profile{PersonalProactive, Enterprise}, features: []Feature{SensitiveData},
		lacks: deployment.lacksDataFlow},
	{Name: "release.pinned@1", profiles: []Profile{Enterprise}, lacks: deployment.lacksPromotionGates},
	{Name: "governance.separation@1", profiles: []Profile{Enterprise}, lacks: deployment.lacksSignOff},
	{Name: "effects.reconciled@1", profiles: []Profile{DurableDelegated}, features: []Feature{ExternalEffects}},
	{Name: "execution.checkpointed@1", profiles: []Profile{DurableDelegated}, features: []Feature{CheckpointResume}},
	{Name: "delegation.attenuated@1", profiles: []Profile{DurableDelegated}, features: []Feature{Delegation}},
	{Name: "network.mediated@1", features: []Feature{ExternalNetwork},
		Unsupported: "Writ filters no DNS queries, and cannot see where a browser or a computer behind a tool goes"},
	{Name: "memory.lifecycle@1", features: []Feature{PersistentMemory}},
	{Name: "assurance.fault_evidence@1", profiles: []Profile{HighAssurance},
		Unsupported: "Writ keeps no results of fault and abuse tests of each deployment"},
}

// demand returns one of the profiles or features that requires the control, or nothing.
func (c Control) demand(profiles []string, features []Feature) string {
	for _, named := range profiles {
		if slices.ContainsFunc(includes[Profile(named)], func(p Profile) bool { return slices.Contains(c.profiles, p) }) {
			return named
		}
	}
	for _, feature := range c.features {
		if slices.Contains(features, feature) {
			return "the feature " + string(feature)
		}
	}
	return ""
}
