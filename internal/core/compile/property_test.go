package compile_test

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
)

func drawInputs(t *testing.T, rt *rapid.T) *inputs {
	oneOf := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(rt, label) }
	in := library(t)
	in.run.User.Role = oneOf("role", "", "clerk", "volunteer")
	in.run.SafetyMode = rapid.SampledFrom(spec.ApprovalModes()).Draw(rt, "mode")
	in.run.RunBudget.TotalTokens = rapid.Int64Range(0, 400).Draw(rt, "tokens")
	in.run.RunBudget.BucketTokens = rapid.MapOf(
		rapid.SampledFrom([]string{"business", "policy", "tool", "evidence", "memory", "session"}), rapid.Int64Range(0, 40)).Draw(rt, "buckets")
	in.request.Input.Context = json.RawMessage(oneOf("context", `{}`, `{"card_shown":true}`, `{"card_shown":true,"waiver_amount":21}`))
	in.deps = compile.Deps{}
	for range rapid.IntRange(0, 5).Draw(rt, "items") {
		content := rapid.String().Draw(rt, "content")
		in.deps.Evidence = append(in.deps.Evidence, compile.Evidence{
			EvidenceRef: oneOf("ref", "a", "b", ""), Content: &content,
			Integrity: oneOf("integrity", "verified", "signed"), Freshness: oneOf("freshness", "current", "stale", ""),
			Satisfies: []string{oneOf("satisfies", "loan_record", "other")},
		})
		in.deps.PromotedMemory = append(in.deps.PromotedMemory, compile.Memory{Content: content})
	}
	return in
}

func TestOutputFitsTheSchema(t *testing.T) {
	contracttest.Validate(t, "compiled-context.v1", library(t).mustCompile(t))
	rapid.Check(t, func(rt *rapid.T) {
		if err := contracttest.Check(t, "compiled-context.v1", drawInputs(t, rt).mustCompile(rt)); err != nil {
			rt.Fatal(err)
		}
	})
}

func TestCompileIsPure(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		in := drawInputs(t, rt)
		digest := func(v ...any) string {
			sum, err := canon.Digest(v)
			if err != nil {
				rt.Fatal(err)
			}
			return sum
		}
		before, first := digest(in.pack, in.request, in.run, in.deps), in.mustCompile(rt)
		if digest(in.pack, in.request, in.run, in.deps) != before || digest(in.mustCompile(rt)) != digest(first) {
			rt.Fatal("compiling changed its inputs, or gave another output the second time")
		}
		in.request.Input.Message += "!"
		if in.mustCompile(rt).ContextLedger.CompiledContextHash == first.ContextLedger.CompiledContextHash {
			rt.Fatal("another message gave the same hash")
		}
	})
}

func TestBudgetsHoldAndDropOnlyWhatCannotFit(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		compiled := drawInputs(t, rt).mustCompile(rt)
		report, used := compiled.BudgetReport, map[string]int64{}
		for _, block := range compiled.CompiledPrompt.ContextBlocks {
			used[block.Bucket] += max(1, int64(len(utf16.Encode([]rune(block.Content)))+3)/4)
		}
		for bucket, tokens := range used {
			if limit, limited := report.TokensAllocated[bucket]; tokens != report.TokensUsedByBucket[bucket] || (limited && tokens > limit) {
				rt.Fatalf("%s holds %d tokens, but the report is %+v", bucket, tokens, report)
			}
		}
		for _, omission := range report.Omissions {
			if limit, limited := report.TokensAllocated[omission.Bucket]; !limited || used[omission.Bucket]+omission.EstimatedTokens <= limit {
				rt.Fatalf("%s was dropped though it fits", omission.BlockID)
			}
		}
	})
}

func TestOnlyAdmittedVerifiedCurrentEvidenceOpensAGate(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		compiled := drawInputs(t, rt).mustCompile(rt)
		proven := slices.ContainsFunc(compiled.Manifests.EvidenceManifest, func(e contract.EvidenceManifestEntry) bool {
			return e.Integrity == "verified" && e.Freshness == "current" && slices.Contains(e.Satisfies, "loan_record")
		})
		for _, gate := range compiled.RuntimeControls.EvidenceGates {
			if gate.CommitAllowed != proven {
				rt.Fatalf("the loan is proven: %t, but the gate is %+v", proven, gate)
			}
		}
	})
}

func TestALowerSafetyModeAddsNoTool(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		in := drawInputs(t, rt)
		wider := in.mustCompile(rt).ContextLedger.Tools
		in.run.SafetyMode = rapid.SampledFrom(spec.ApprovalModes()[:in.run.SafetyMode.Rank()+1]).Draw(rt, "lower")
		for _, tool := range in.mustCompile(rt).ContextLedger.Tools {
			if !slices.Contains(wider, tool) {
				rt.Fatalf("%s appears only under the lower mode", tool)
			}
		}
	})
}
