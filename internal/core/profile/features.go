package profile

import (
	"slices"

	"github.com/writ-dev/writ/api/spec"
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

const firstSensitiveClass = "CONFIDENTIAL"

// Features returns, in order, those that a pin uses. A pack cannot declare them, so it cannot leave one out.
func Features(pin *pack.Pin) []Feature {
	var features []Feature
	add := func(feature Feature, used bool) {
		if used && !slices.Contains(features, feature) {
			features = append(features, feature)
		}
	}
	s := &pin.Pack.Spec
	// Any run can be taken up again by another pod.
	add(CheckpointResume, true)
	add(Delegation, s.Delegation != nil)
	add(PersistentMemory, s.Memory != nil)
	add(ProactiveTriggers, s.Runs.Mandates != nil)
	add(SensitiveData, len(sensitiveClasses(pin)) > 0)
	for _, tool := range callable(pin) {
		add(ExternalEffects, tool.IsWrite())
		for _, risk := range tool.Risks() {
			add(ArbitraryCode, risk.Interaction == "computer")
			add(ExternalNetwork, risk.Interaction == "computer" || risk.Interaction == "browser")
		}
	}
	slices.Sort(features)
	return features
}

// callable returns the tools that the pack permits, in order of id.
func callable(pin *pack.Pin) []*pack.Pinned {
	tools := make([]*pack.Pinned, 0, len(pin.Capabilities))
	for _, capability := range pin.Capabilities {
		if tool := pin.Tool(capability.Version.ID); tool != nil && tool.Permitted {
			tools = append(tools, tool)
		}
	}
	return tools
}

// sensitiveClasses returns those that the pack or a tool handles, the least sensitive first.
func sensitiveClasses(pin *pack.Pin) []string {
	handled := []string{pin.Pack.Doc.PackMeta.DataClassification}
	for _, tool := range callable(pin) {
		for _, risk := range tool.Risks() {
			handled = append(handled, risk.DataScope)
		}
	}
	return slices.DeleteFunc(spec.DataClasses()[rank(firstSensitiveClass):], func(class string) bool { return !slices.Contains(handled, class) })
}

func rank(class string) int { return slices.Index(spec.DataClasses(), class) }
