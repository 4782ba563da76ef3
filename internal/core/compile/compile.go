// Package compile turns a pack and a request into a CompiledContext.
//
// It does not verify its inputs: the caller must pass only what can be
// trusted. Ledgers store the hash of the output and later releases replay
// it, so no word of the output may change.
package compile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
)

// Compile builds the context for one request. A rule that cannot be evaluated
// gives a *PolicyError. No error comes with partial output.
func Compile(pack *contract.Pack, req contract.InvokeRequest, run contract.RunContext, deps Deps) (*contract.CompiledContext, error) {
	if faults := append(pack.CheckRisks(), checkRun(run).Under("run_context")...); len(faults) > 0 {
		return nil, faults
	}
	intent := cmp.Or(req.Input.Intent, run.Intent)
	if intent == "" {
		return nil, errors.New("there is no intent, and none is guessed: set the request's input.intent or the run context's intent")
	}
	stated, err := statedContext(req)
	if err != nil {
		return nil, err
	}
	data, err := ruleData(intent, req, run, stated)
	if err != nil {
		return nil, err
	}
	rules, err := activeRules(pack, intent, data)
	if err != nil {
		return nil, err
	}
	sources, err := deps.normalize()
	if err != nil {
		return nil, err
	}
	tools := toolManifest(pack, run.SafetyMode, rules)
	blocks, report := fit(candidateBlocks(pack, req, rules, tools, sources), allocate(run.RunBudget))
	report.Warnings = append(sources.warnings, report.Warnings...)
	sources.markOmitted(report.DroppedBlockIDs[bucketEvidence])
	gates, err := evidenceGates(pack, rules, stated, sources)
	if err != nil {
		return nil, err
	}

	compiled := &contract.CompiledContext{
		CompiledPrompt: prompt(pack, intent, req, blocks),
		Manifests: contract.Manifests{
			PolicyManifest:   policyManifest(rules),
			ToolManifest:     tools,
			EvidenceManifest: sources.evidenceManifest(),
		},
		RuntimeControls: controls(pack, rules, blocks, gates),
		BudgetReport:    report,
	}
	compiled.ContextLedger = ledger(compiled, pack.Ref(), intent, req)
	if compiled.ContextLedger.CompiledContextHash, err = hash(compiled); err != nil {
		return nil, fmt.Errorf("hash the compiled context: %w", err)
	}
	return compiled, nil
}

func checkRun(run contract.RunContext) contract.Faults {
	var faults contract.Faults
	if run.SafetyMode.Rank() < 0 {
		faults.Addf("safety_mode", "must be one of %v, not %q", spec.ApprovalModes(), run.SafetyMode)
	}
	if run.RunBudget.TotalTokens < 0 {
		faults.Addf("run_budget.total_tokens", "must be at least 0")
	}
	for _, bucket := range slices.Sorted(maps.Keys(run.RunBudget.BucketTokens)) {
		if run.RunBudget.BucketTokens[bucket] < 0 {
			faults.Addf("run_budget.bucket_tokens."+bucket, "must be at least 0")
		}
	}
	return faults
}

func controls(
	pack *contract.Pack, rules []activeRule, blocks []contract.ContextBlock, gates []contract.EvidenceGate,
) contract.RuntimeControls {
	admission := &contract.ContextAdmission{PrivilegedSinkPolicy: contract.PrivilegedSinkPolicy}
	for _, block := range blocks {
		if block.Provenance.InstructionTreatment == contract.TreatmentDataOnly {
			admission.DataOnlyBlockIDs = append(admission.DataOnlyBlockIDs, block.BlockID)
		}
		if block.Provenance.Integrity == contract.IntegrityUntrusted {
			admission.UntrustedBlockIDs = append(admission.UntrustedBlockIDs, block.BlockID)
		}
	}
	var approvalGates []string
	for _, rule := range rules {
		approvalGates = append(approvalGates, rule.RequiresApprovalGate)
	}
	guardrails := pack.PolicyLayer.Guardrails
	return contract.RuntimeControls{
		MustRefuse:           slices.Clone(guardrails.MustRefuse),
		MustEscalate:         slices.Clone(guardrails.MustEscalate),
		ApprovalGatesActive:  distinctNames(approvalGates),
		RedactionRulesActive: slices.Clone(guardrails.RedactionRules),
		ContextAdmission:     admission,
		EvidenceGates:        gates,
	}
}

func ledger(c *contract.CompiledContext, packRef, intent string, req contract.InvokeRequest) contract.ContextLedger {
	l := contract.ContextLedger{
		PackRef: packRef, Intent: intent, RequestID: req.RequestID, SessionID: req.SessionID,
		Omissions: c.BudgetReport.Omissions,
		Budget: contract.LedgerBudget{
			TokensUsedAtCompile: c.BudgetReport.TokensUsedAtCompile,
			TokensUsedByBucket:  c.BudgetReport.TokensUsedByBucket,
		},
	}
	for _, bundle := range c.Manifests.PolicyManifest {
		l.PolicyBundles = append(l.PolicyBundles, bundle.BundleID)
		l.PolicyRuleIDs = append(l.PolicyRuleIDs, bundle.RuleIDs...)
	}
	for _, adapter := range c.Manifests.ToolManifest {
		for _, capability := range adapter.Capabilities {
			l.Tools = append(l.Tools, adapter.AdapterID+"."+capability)
		}
	}
	for _, item := range c.Manifests.EvidenceManifest {
		l.EvidenceRefs = append(l.EvidenceRefs, item.EvidenceRef)
	}
	for _, block := range c.CompiledPrompt.ContextBlocks {
		if block.Bucket == bucketMemory {
			l.MemoryRefs = append(l.MemoryRefs, block.BlockID)
		}
	}
	for _, omission := range l.Omissions {
		l.DroppedBlockIDs = append(l.DroppedBlockIDs, omission.BlockID)
		l.Budget.TruncatedBuckets = append(l.Budget.TruncatedBuckets, omission.Bucket)
	}
	l.Budget.TruncatedBuckets = distinct(l.Budget.TruncatedBuckets)
	return l
}

func hash(c *contract.CompiledContext) (string, error) {
	return canon.Digest(struct {
		CompiledPrompt  contract.CompiledPrompt  `json:"compiled_prompt"`
		Manifests       contract.Manifests       `json:"manifests"`
		RuntimeControls contract.RuntimeControls `json:"runtime_controls"`
		BudgetReport    contract.BudgetReport    `json:"budget_report"`
	}{c.CompiledPrompt, c.Manifests, c.RuntimeControls, c.BudgetReport})
}

// distinct returns a new list with the first of each value.
func distinct(values []string) []string {
	var kept []string
	seen := make(map[string]bool, len(values))
	for _, value := range values {
		if !seen[value] {
			seen[value] = true
			kept = append(kept, value)
		}
	}
	return kept
}

// distinctNames also drops the empty string.
func distinctNames(values []string) []string {
	return slices.DeleteFunc(distinct(values), func(value string) bool { return value == "" })
}

func setOf(values []string) map[string]bool {
	set := make(map[string]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}
