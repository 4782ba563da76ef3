package pack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// Tool is all that a pack says of one capability.
type Tool struct {
	ID string
	// Mode is its adapter's approval_mode.
	Mode spec.ApprovalMode
	// Risk is nil if the document does not classify the capability.
	Risk *spec.ActionRisk
	// Permitted says that a permission allows it and the risk policy does not forbid it.
	Permitted   bool
	Constraints []Constraint
	// Gates are those that its permissions name.
	Gates   []PermissionGate
	Binding Binding
	Policy  ToolPolicy

	path string
}

// PermissionGate is a gate that a permission names.
type PermissionGate struct{ Permission, Gate string }

// IsWrite reports whether the document treats the capability as a write.
func (t *Tool) IsWrite() bool {
	if t.Risk != nil {
		return t.Risk.IsWrite()
	}
	return t.Mode != spec.ModeReadOnly
}

// PermittedTools returns the tools that a run could be given, in order of id.
func (p *Pack) PermittedTools() []*Tool {
	var tools []*Tool
	for _, id := range slices.Sorted(maps.Keys(p.Tools)) {
		if tool := p.Tools[id]; tool.Permitted {
			tools = append(tools, tool)
		}
	}
	return tools
}

func (l *loader) loadTools() {
	l.Tools = map[string]*Tool{}
	adapters, tools := uniqueIDs{}, uniqueIDs{}
	for i, adapter := range l.Doc.ToolingLayer.AdapterRegistry {
		path := fmt.Sprintf("document.tooling_layer.adapter_registry[%d]", i)
		l.checkRisks(path, adapter)
		if !adapters.add(&l.faults, path+".adapter_id", adapter.AdapterID) {
			continue
		}
		for j, name := range adapter.Capabilities {
			tool := &Tool{
				ID: adapter.AdapterID + "." + name, Mode: adapter.ApprovalMode,
				path: fmt.Sprintf("%s.capabilities[%d]", path, j),
			}
			tool.Binding.Task = tool.ID
			if risk, ok := adapter.CapabilityRisks[name]; ok {
				tool.Risk = &risk
			}
			if tools.add(&l.faults, tool.path, tool.ID) {
				l.Tools[tool.ID] = tool
			}
		}
	}
	l.loadPermissions(adapters)
}

func (l *loader) checkRisks(path string, adapter contract.Adapter) {
	for _, name := range slices.Sorted(maps.Keys(adapter.CapabilityRisks)) {
		risk := adapter.CapabilityRisks[name]
		if !slices.Contains(adapter.Capabilities, name) {
			l.faults.Addf(path+".capability_risks."+name, "capability %q is not declared; add it to capabilities", name)
		}
		projected := contract.Project(risk)
		if adapter.ApprovalMode.Rank() >= 0 && len(contract.CheckRisk(risk)) == 0 && projected.Rank() > adapter.ApprovalMode.Rank() {
			l.faults.Addf(path+".approval_mode", "%s is below the risk of capability %q; raise it to %s",
				adapter.ApprovalMode, name, projected)
		}
	}
}

func (l *loader) loadPermissions(adapters uniqueIDs) {
	ids := uniqueIDs{}
	for i, permission := range l.Doc.ToolingLayer.Permissions {
		path := fmt.Sprintf("document.tooling_layer.permissions[%d]", i)
		ids.add(&l.faults, path+".permission_id", permission.PermissionID)
		gate := permission.RequiresApprovalGate
		l.checkGate(path+".requires_approval_gate", gate)
		constraints := l.constraints(path+".arg_constraints", permission.ArgConstraints, permission.PermissionID, gate)
		if _, declared := adapters[permission.AdapterID]; !declared {
			l.faults.Addf(path+".adapter_id", "adapter %q is not declared; add it to tooling_layer.adapter_registry",
				permission.AdapterID)
			continue
		}
		tool := l.tool(path+".capability", permission.AdapterID+"."+permission.Capability)
		if tool == nil || !permission.Allow {
			continue
		}
		tool.Permitted = l.riskPolicyAllows(tool)
		tool.Constraints = append(tool.Constraints, constraints...)
		if gate != "" {
			tool.Gates = append(tool.Gates, PermissionGate{Permission: permission.PermissionID, Gate: gate})
		}
	}
}

func (l *loader) riskPolicyAllows(tool *Tool) bool {
	policy := l.Doc.PolicyLayer.ActionRiskPolicy
	if policy == nil {
		return true
	}
	if tool.Risk == nil {
		l.Gaps.Addf(tool.path, "%s has no risk for action_risk_policy to judge; add it to capability_risks", tool.ID)
		return false
	}
	return len(contract.EvaluateRisk(*tool.Risk, policy).Violations) == 0
}

// tool finds a tool by its id or, in a pack with a policy, by its name.
func (l *loader) tool(path, id string) *Tool {
	tool := l.Tools[id]
	if i := slices.IndexFunc(l.candidates, func(c candidate) bool { return c.name == id }); i >= 0 && tool == nil {
		tool = l.Tools[l.candidates[i].Version.ID]
	}
	switch {
	case tool != nil, l.HasPolicy() && !l.isPinned && (l.Derived || !strings.Contains(id, ".")):
	case l.HasPolicy() && l.isPinned:
		l.noSuchTool(path, id)
	default:
		l.faults.Addf(path, "capability %q is not declared; add it to its adapter in tooling_layer.adapter_registry", id)
	}
	return tool
}

// toolIDs returns a list of tools with each name replaced by its id.
func (l *loader) toolIDs(path string, names []string) []string {
	ids := slices.Clone(names)
	for i, name := range names {
		if tool := l.tool(fmt.Sprintf("%s[%d]", path, i), name); tool != nil {
			ids[i] = tool.ID
		}
	}
	return ids
}
