package profile

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Feature is something that a workflow does, which adds controls to any profile.
type Feature string

// The features of ContextOS.
const (
	ArbitraryCode     Feature = "arbitrary_code"
	CheckpointResume  Feature = "checkpoint_resume"
	Delegation        Feature = "delegation"
	ExternalEffects   Feature = "external_effects"
	ExternalNetwork   Feature = "external_network"
	PersistentMemory  Feature = "persistent_memory"
	ProactiveTriggers Feature = "proactive_triggers"
	SensitiveData     Feature = "sensitive_data"
)

// Features returns the sorted features that a pin uses. They are derived, not declared, so a pack cannot hide one.
func Features(pin *pack.Pin) []Feature {
	var features []Feature
	add := func(feature Feature, used bool) {
		if used && !slices.Contains(features, feature) {
			features = append(features, feature)
		}
	}
	s := &pin.Pack.Spec
	// Any run can be resumed by another pod.
	add(CheckpointResume, true)
	add(Delegation, s.Delegation != nil)
	add(PersistentMemory, s.Memory != nil)
	add(ProactiveTriggers, s.Runs.Mandates != nil)
	add(SensitiveData, len(sensitiveClasses(pin)) > 0)
	for _, tool := range permittedTools(pin) {
		add(ExternalEffects, tool.IsWrite())
		for _, risk := range tool.Risks() {
			add(ArbitraryCode, risk.Interaction == "computer")
			add(ExternalNetwork, risk.Interaction == "computer" || risk.Interaction == "browser")
		}
	}
	slices.Sort(features)
	return features
}

// permittedTools returns the tools that the pack permits, in order of id.
func permittedTools(pin *pack.Pin) []*pack.Pinned {
	tools := make([]*pack.Pinned, 0, len(pin.Capabilities))
	for _, capability := range pin.Capabilities {
		if tool := pin.Tool(capability.Version.ID); tool != nil && tool.Permitted {
			tools = append(tools, tool)
		}
	}
	return tools
}

// sensitiveClasses returns the sensitive data classes that the pack or a tool handles, least sensitive first.
func sensitiveClasses(pin *pack.Pin) []string {
	handled := []string{pin.Pack.Doc.PackMeta.DataClassification}
	for _, tool := range permittedTools(pin) {
		for _, risk := range tool.Risks() {
			handled = append(handled, risk.DataScope)
		}
	}
	return slices.DeleteFunc(spec.DataClasses(), func(class string) bool { return !isSensitive(class) || !slices.Contains(handled, class) })
}

func isSensitive(class string) bool {
	return contract.DataScopeRank(class) >= contract.DataScopeRank("CONFIDENTIAL")
}
