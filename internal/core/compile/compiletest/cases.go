// Package compiletest reads the cases that the ContextOS reference compiler answered.
package compiletest

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/testshared"
)

// Case is the compiler's inputs, with the reference's answer.
type Case struct {
	Name       string          `json:"name"`
	Pack       json.RawMessage `json:"pack"`
	Request    json.RawMessage `json:"request"`
	RunContext json.RawMessage `json:"run_context"`
	Deps       json.RawMessage `json:"deps"`
	Expected   json.RawMessage `json:"expected"`
}

// Cases returns them all. Without the shared data the test is skipped.
func Cases(t *testing.T) []Case {
	t.Helper()
	data, err := os.ReadFile(testshared.Path(t, "data/compile/cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []Case
	for line := range bytes.Lines(data) {
		var c Case
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatal("there are no compile cases")
	}
	return cases
}

// Check compares a compiler's answer with the reference's, and with the schema.
func (c Case) Check(t *testing.T, compiled *contract.CompiledContext, compileErr error) {
	t.Helper()
	got := map[string]any{"error": true, "code": nil}
	if policyErr, ok := errors.AsType[*compile.PolicyError](compileErr); ok {
		got["code"] = policyErr.Code
	}
	if compileErr == nil {
		contracttest.Validate(t, "compiled-context.v1", compiled)
		var blockIDs contract.List[string]
		for _, block := range compiled.CompiledPrompt.ContextBlocks {
			blockIDs = append(blockIDs, block.BlockID)
		}
		got = map[string]any{
			"policy_manifest": compiled.Manifests.PolicyManifest, "evidence_manifest": compiled.Manifests.EvidenceManifest,
			"runtime_controls": compiled.RuntimeControls, "tools": compiled.ContextLedger.Tools, "block_ids": blockIDs,
			"tokens_used_by_bucket": compiled.BudgetReport.TokensUsedByBucket, "omissions": compiled.BudgetReport.Omissions,
		}
	}
	if diff := cmp.Diff(canonical(t, c.Expected), canonical(t, got)); diff != "" {
		t.Errorf("with the error %v, the answer differs (-want +got):\n%s", compileErr, diff)
	}
}

func canonical(t *testing.T, v any) string {
	t.Helper()
	data, err := canon.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
