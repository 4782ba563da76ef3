package compile

import (
	"encoding/json"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// toolManifest lists the capabilities that are permitted, not prohibited, and
// within both the safety mode and the risk policy.
func toolManifest(pack *contract.Pack, safety spec.ApprovalMode, rules []activeRule) []contract.ToolManifestEntry {
	type tool struct{ adapter, capability string }
	permitted := map[tool]contract.Permission{}
	for _, permission := range pack.ToolingLayer.Permissions {
		if permission.Allow {
			permitted[tool{permission.AdapterID, permission.Capability}] = permission
		}
	}
	var prohibited []string
	for _, rule := range rules {
		prohibited = append(prohibited, rule.Prohibits...)
	}

	var entries []contract.ToolManifestEntry
	for _, adapter := range pack.ToolingLayer.AdapterRegistry {
		if adapter.ApprovalMode.Rank() > safety.Rank() {
			continue
		}
		entry := contract.ToolManifestEntry{
			AdapterID:          adapter.AdapterID,
			Constraints:        map[string]json.RawMessage{},
			CapabilityMetadata: map[string]contract.CapabilityMetadata{},
		}
		for _, name := range adapter.Capabilities {
			permission, ok := permitted[tool{adapter.AdapterID, name}]
			metadata, tolerated := describe(adapter, name, pack.PolicyLayer.ActionRiskPolicy)
			if !ok || !tolerated || slices.Contains(prohibited, permission.CapabilityID()) {
				continue
			}
			entry.Capabilities = append(entry.Capabilities, name)
			entry.CapabilityMetadata[name] = metadata
			if permission.ArgConstraints != nil {
				entry.Constraints[name] = permission.ArgConstraints
			}
		}
		if len(entry.Capabilities) > 0 {
			entries = append(entries, entry)
		}
	}
	return entries
}

// describe returns a capability's metadata, and whether the policy tolerates its risk.
func describe(adapter contract.Adapter, capability string, policy *contract.RiskPolicy) (contract.CapabilityMetadata, bool) {
	mode := adapter.ApprovalMode
	metadata := contract.CapabilityMetadata{Kind: string(mode), RiskLevel: string(mode), ApprovalMode: mode, Source: "adapter_registry"}
	switch mode {
	case spec.ModeReadOnly:
		metadata.Kind = "read"
	case spec.ModeLocalWrite:
		metadata.Kind = "write"
	}
	risk, classified := adapter.CapabilityRisks[capability]
	if !classified {
		return metadata, true
	}
	evaluation := contract.EvaluateRisk(risk, policy)
	metadata.ActionRisk, metadata.ActionRiskEvaluation = &risk, &evaluation
	return metadata, evaluation.Allowed()
}
