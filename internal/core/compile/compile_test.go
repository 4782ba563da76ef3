package compile_test

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/compile/compiletest"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
)

type inputs struct {
	pack    *contract.Pack
	request contract.InvokeRequest
	run     contract.RunContext
	deps    compile.Deps
}

func parse(t testing.TB, pack, request, run, deps []byte) *inputs {
	t.Helper()
	in := &inputs{}
	var faults contract.Faults
	if in.pack, faults = contract.ParsePack(pack); len(faults) > 0 {
		t.Fatal(faults)
	}
	if err := errors.Join(canon.Unmarshal(request, &in.request), canon.Unmarshal(run, &in.run), canon.Unmarshal(deps, &in.deps)); err != nil {
		t.Fatal(err)
	}
	return in
}

func library(t testing.TB) *inputs {
	t.Helper()
	return parse(t, contracttest.Library(t, "pack.json"), contracttest.Library(t, "request.json"),
		contracttest.Library(t, "run-context.json"), contracttest.Library(t, "deps.json"))
}

func (in *inputs) compile() (*contract.CompiledContext, error) {
	return compile.Compile(in.pack, in.request, in.run, in.deps)
}

func (in *inputs) mustCompile(t interface{ Fatal(...any) }) *contract.CompiledContext {
	compiled, err := in.compile()
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func (in *inputs) firstRule() *contract.Rule {
	return &in.pack.PolicyLayer.PolicyBundles[0].PolicyDSL.Rules[0]
}

func TestSharedCases(t *testing.T) {
	for _, c := range compiletest.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			compiled, err := parse(t, c.Pack, c.Request, c.RunContext, c.Deps).compile()
			c.Check(t, compiled, err)
		})
	}
}

// Ledgers hold hashes that earlier releases made. If this fails, the change
// breaks their replay: undo it, and do not write the golden file again.
func TestOutputNeverChanges(t *testing.T) {
	golden, err := os.ReadFile("testdata/library.json")
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.MarshalIndent(library(t).mustCompile(t), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(golden), string(got)+"\n"); diff != "" {
		t.Error(diff)
	}
}

func TestIntentIsNeverGuessed(t *testing.T) {
	in := library(t)
	in.request.Input.Intent, in.request.Input.Message = "", "refund this lookup"
	if _, err := in.compile(); err == nil || !strings.Contains(err.Error(), "input.intent") {
		t.Errorf("with no intent, got the error %v", err)
	}
	in.run.Intent = "fine.waive"
	if got := in.mustCompile(t).ContextLedger.Intent; got != "fine.waive" {
		t.Errorf("the intent is %q, want the run's", got)
	}
}

func TestRuleDataTakesIdentityFromTheRunAlone(t *testing.T) {
	in := library(t)
	in.run.User.Role, in.request.User.Role, in.request.TenantID = "", "head_librarian", "elsewhere"
	in.request.Input.Context, in.request.Input.Channel = nil, "desk"
	got, err := compile.RuleData("fine.waive", in.request, in.run)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"intent": "fine.waive", "tenant_id": "town-library",
		"user":    map[string]any{"user_id": "desk-clerk", "branch": "north"},
		"agent":   map[string]any{"agent_id": "desk-agent", "workload_identity": "library/desk-agent", "role": "assistant"},
		"request": map[string]any{"request_id": "req-1", "channel": "desk", "context": map[string]any{}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPolicyErrorShowsOnlyBoundedIDs(t *testing.T) {
	in := library(t)
	long := strings.Repeat("😀", 129)
	in.firstRule().RuleID, in.firstRule().If = long, json.RawMessage(`{"secret_operator":[]}`)
	_, err := in.compile()
	policyErr, ok := errors.AsType[*compile.PolicyError](err)
	if !ok || !strings.Contains(err.Error(), "secret_operator") {
		t.Fatalf("got %v, want a PolicyError that names its cause", err)
	}
	got, err := json.Marshal(policyErr)
	want := `{"code":"policy_eval_error","stage":"policy_resolution","bundle_id":"fines","rule_id":"` + canon.DigestText(long) +
		`","expression_path":"if","message":"A policy rule could not be evaluated, so no context was compiled."}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBadInputsAreRefusedByName(t *testing.T) {
	conflict := func(in *inputs) *contract.EvidenceConflict { return &in.deps.EvidenceConflicts[0] }
	for want, spoil := range map[string]func(*inputs){
		"run_context.safety_mode":                    func(in *inputs) { in.run.SafetyMode = "" },
		"run_context.run_budget.total_tokens":        func(in *inputs) { in.run.RunBudget.TotalTokens = -1 },
		"run_budget.bucket_tokens.tool":              func(in *inputs) { in.run.RunBudget.BucketTokens["tool"] = -1 },
		"input.context must be an object":            func(in *inputs) { in.request.Input.Context = json.RawMessage(`[]`) },
		`binds the decision "other"`:                 func(in *inputs) { in.firstRule().DecisionBinding = "other" },
		"action_risk_policy.data_scope_ceiling":      func(in *inputs) { in.pack.PolicyLayer.ActionRiskPolicy.DataScopeCeiling = "" },
		"deps.evidence[1].hash":                      func(in *inputs) { in.deps.Evidence[1].Hash = new("") },
		"deps.promoted_memory[0].hash":               func(in *inputs) { in.deps.PromotedMemory[0].Hash = new("sha256:0") },
		"conflicts[0].requirements":                  func(in *inputs) { conflict(in).Requirements = []string{""} },
		"conflicts[0].status":                        func(in *inputs) { conflict(in).Status = "open" },
		"conflicts[0].resolution: must be there":     func(in *inputs) { conflict(in).Status = "unresolved" },
		"conflicts[0].resolution.resolution_ref":     func(in *inputs) { conflict(in).Resolution.ResolutionRef = "" },
		"conflicts[0].resolution.selected_evidence_": func(in *inputs) { conflict(in).Resolution.SelectedEvidenceRefs = []string{"other"} },
		"conflicts[1].conflict_id":                   func(in *inputs) { in.deps.EvidenceConflicts = slices.Repeat(in.deps.EvidenceConflicts, 2) },
	} {
		in := library(t)
		spoil(in)
		if compiled, err := in.compile(); compiled != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func FuzzDeps(f *testing.F) {
	f.Add(contracttest.Library(f, "deps.json"))
	f.Add([]byte(`{"evidence":[{"integrity":7,"satisfies":[1,"a"]},""],"promoted_memory":[{}]}`))
	base := library(f)
	f.Fuzz(func(t *testing.T, raw []byte) {
		in := inputs{pack: base.pack, request: base.request, run: base.run}
		if canon.Unmarshal(raw, &in.deps) != nil {
			return
		}
		compiled, err := in.compile()
		if err != nil {
			return
		}
		for _, block := range compiled.CompiledPrompt.ContextBlocks {
			retrieved := block.Bucket == "evidence" || block.Bucket == "memory"
			if retrieved && block.Provenance.InstructionTreatment != contract.TreatmentDataOnly {
				t.Errorf("%s may instruct", block.BlockID)
			}
		}
	})
}
