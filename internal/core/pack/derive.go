package pack

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// The outcomes of a write's decision in a derived document.
var derivedOutcomes = spec.DecisionOutcomes{Allowed: "approved", Refused: "denied", Escalated: "escalated"}

var jsonTrue = json.RawMessage("true")

// deriveDocument returns the ContextOS document of a pack that has none. What it derives is part of every run's
// compiled context, and so of its records: it must never change for a given pack and pin.
func (l *loader) deriveDocument() *contract.Pack {
	s, doc := l.Spec, &contract.Pack{}
	doc.ContractMeta = contract.ContractMeta{
		ContractName: s.ID, ContractVersion: s.Version, Issuer: "writ", CreatedAt: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	doc.ContractMeta.Compatibility.Requires = contract.Map[string]{"runtime": ">=1.0.0"}
	doc.PackMeta.PackID, doc.PackMeta.PackVersion, doc.PackMeta.DataClassification = s.ID, s.Version, "PUBLIC"
	doc.PackMeta.Tenant.TenantID, doc.PackMeta.Tenant.Name, doc.BusinessContext.Summary.WhatWeDo = s.ID, s.ID, s.ID
	doc.PackMeta.EnvironmentDefaults.Language, doc.PackMeta.EnvironmentDefaults.Timezone = "en", "UTC"
	l.deriveOntology(&doc.IntelligenceRefs)

	// These tell the agent of the rules. JsonLogic cannot express their conditions, so Writ evaluates the CEL instead.
	bundle := contract.Bundle{BundleID: BundleRules, PolicyDSL: contract.PolicyDSL{Language: "jsonlogic"}}
	for _, rule := range s.Rules {
		rationale := cmp.Or(strings.TrimSpace(rule.Message), rule.Name) + " (" + strings.Join(rule.Tools, ", ") + ")"
		bundle.PolicyDSL.Rules = append(bundle.PolicyDSL.Rules,
			contract.Rule{RuleID: rule.Name, If: jsonTrue, Then: contract.Then{Allow: true}, Rationale: &rationale})
	}
	doc.PolicyLayer.PolicyBundles = append(doc.PolicyLayer.PolicyBundles, bundle)
	for _, redaction := range s.Redactions {
		doc.PolicyLayer.Guardrails.RedactionRules = append(doc.PolicyLayer.Guardrails.RedactionRules, redaction.Name)
	}

	memory := &doc.MemoryLayer.MemoryPolicy
	memory.TierTTLs.Working, memory.TierTTLs.Episodic, memory.TierTTLs.Semantic, memory.TierTTLs.Durable = "1h", "7d", "90d", "730d"
	doc.MemoryLayer.PromotionThresholds.AutoPromoteConfidence = "0"
	if s.Memory != nil {
		// spec.memory has its own checks of consent and of each value.
		memory.WriteClassesAllowed = []string{"preference", "evidence_link", "decision_outcome", "correction"}
		memory.ConsentGating.PIIWriteBackAllowed = true
	}
	return doc
}

func (l *loader) deriveOntology(refs *contract.IntelligenceRefs) {
	kinds := slices.AppendSeq(l.Identities(), maps.Keys(l.Spec.Lookups))
	var relationships []string
	for _, binding := range l.Spec.Bindings {
		kinds = slices.AppendSeq(kinds, maps.Keys(binding.Subjects))
		for _, relationship := range binding.Relationships {
			relationships = append(relationships, relationship.Name)
		}
	}
	kinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
	refs.Ontology.Namespace, refs.Ontology.Version, refs.KnowledgeGraph.SnapshotPinRule = l.Spec.ID, l.Spec.Version, "live"
	refs.Ontology.EntityTypes, refs.IdentityLayer.CEIDNamespaces = kinds, kinds
	refs.Ontology.RelationshipTypes = slices.Compact(slices.Sorted(slices.Values(relationships)))
}

// deriveTools declares each pinned Capability in a derived document, and permits those that a rule names.
func (l *loader) deriveTools() {
	if !l.Derived {
		return
	}
	doc := l.Doc
	for _, c := range l.candidates {
		adapterID, name, _ := strings.Cut(c.Version.ID, ".")
		mode := contract.Project(c.Spec.Risk)
		adapter := l.deriveAdapter(adapterID, c.Spec)
		adapter.Capabilities, adapter.CapabilityRisks[name] = append(adapter.Capabilities, name), c.Spec.Risk
		if mode.Rank() > adapter.ApprovalMode.Rank() {
			adapter.ApprovalMode = mode
		}
		if contract.DataScopeRank(c.Spec.Risk.DataScope) > contract.DataScopeRank(doc.PackMeta.DataClassification) {
			doc.PackMeta.DataClassification = c.Spec.Risk.DataScope
		}
		permission := contract.Permission{PermissionID: c.Version.ID, AdapterID: adapterID, Capability: name}
		for _, rule := range l.Policy.Rules {
			if slices.ContainsFunc(rule.tools, c.matches) {
				permission.Allow = true
				if c.Spec.Risk.Authority == spec.AuthorityHumanApproved {
					permission.RequiresApprovalGate = cmp.Or(permission.RequiresApprovalGate, rule.Gate)
				}
			}
		}
		doc.ToolingLayer.Permissions = append(doc.ToolingLayer.Permissions, permission)
		if c.Spec.Risk.IsWrite() {
			doc.DecisionLayer.DecisionSpecs = append(doc.DecisionLayer.DecisionSpecs, contract.DecisionSpec{
				DecisionKey: c.Version.ID, Version: l.Spec.Version, ApprovalMode: mode,
				AllowedOutcomes: []string{derivedOutcomes.Allowed, derivedOutcomes.Refused, derivedOutcomes.Escalated},
			})
		}
	}
}

func (l *loader) deriveAdapter(id string, first spec.Definition) *contract.Adapter {
	registry := &l.Doc.ToolingLayer.AdapterRegistry
	if i := slices.IndexFunc(*registry, func(adapter contract.Adapter) bool { return adapter.AdapterID == id }); i >= 0 {
		return &(*registry)[i]
	}
	adapter := contract.Adapter{AdapterID: id, Type: "MCP", EndpointRef: id, CapabilityRisks: map[string]spec.ActionRisk{}}
	if first.HTTP != nil {
		adapter.Type = "OPENAPI"
	}
	*registry = append(*registry, adapter)
	return &(*registry)[len(*registry)-1]
}

// deriveBindings gives each tool of a derived document its own mode, and each write its decision.
func (l *loader) deriveBindings() {
	for id, tool := range l.Tools {
		if l.Derived {
			tool.Mode = contract.Project(*tool.Risk)
		}
		if l.Derived && tool.IsWrite() && tool.Binding.Decision == nil {
			tool.Binding.Decision, tool.Binding.Outcomes = l.Decisions[id], &derivedOutcomes
		}
	}
}

// deriveGate declares a gate that a pack with a derived document names. The ApprovalGate says who approves.
func (l *loader) deriveGate(id string) {
	gate := contract.ApprovalGate{GateID: id, When: jsonTrue, RequiredApproverRole: AnyRole}
	l.Doc.PolicyLayer.ApprovalGates = append(l.Doc.PolicyLayer.ApprovalGates, gate)
	l.Gates[id] = Gate{ApprovalGate: &gate, Condition: l.ruleLogic("", gate.When)}
}

const (
	// BundleRules is the bundle under which records list a pack's CEL rules.
	BundleRules = "writ.rules"
	// AnyRole is the role of a gate that accepts whichever role its ApprovalGate has.
	AnyRole = "*"
)
