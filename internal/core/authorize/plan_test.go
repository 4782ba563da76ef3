package authorize_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

const goodPlan = `{"plan_id": "p", "intent": "returns", "steps": [
	{"id": "look", "tool": "orders.get", "params": {"order": "o1"}},
	{"id": "pay", "tool": "money.refund", "params": {"order": "o1", "amount": 4200}, "depends_on": ["look"],
	 "approval_mode": "destructive", "requires": ["FINANCE"]}],
	"decision_checkpoints": [{"decision_id": "refund", "after_step": "look"}]}`

func TestCheckPlan(t *testing.T) {
	pin := packtest.Pin(t)
	run, opening := open(t, pin, "run-1", buyer("u1"), authorize.Proposal{})
	for name, c := range map[string]struct {
		edits  []string
		sent   int64
		failed string
	}{
		"a good plan":                 {},
		"no arguments yet":            {edits: []string{`"params": {"order": "o1", "amount": 4200},`, ""}},
		"no gate for a small refund":  {edits: []string{"4200", "1200", `["FINANCE"]`, "[]"}},
		"no gate for a large one":     {edits: []string{`["FINANCE"]`, "[]"}, failed: "approval_gates"},
		"no gate and no arguments":    {edits: []string{`["FINANCE"]`, "[]", `"params": {"order": "o1", "amount": 4200},`, ""}, failed: "approval_gates"},
		"an understated mode":         {edits: []string{"destructive", "network"}, failed: "approval_gates"},
		"an invented tool":            {edits: []string{"money.refund", "money.print"}, failed: "tool_manifest"},
		"too much":                    {edits: []string{"4200", "60000"}, failed: "arguments"},
		"paying without waiting":      {edits: []string{`["look"]`, "[]"}, failed: "evidence"},
		"looking at another order":    {edits: []string{`{"order": "o1"}`, `{"order": "o2"}`}, failed: "evidence"},
		"depending on a later step":   {edits: []string{`"id": "look",`, `"id": "look", "depends_on": ["pay"],`}, failed: "structure"},
		"an unknown decision":         {edits: []string{`"decision_id": "refund"`, `"decision_id": "gift"`}, failed: "structure"},
		"more calls than are left":    {sent: 39, failed: "run_budget"},
		"just as many calls are left": {sent: 38},
	} {
		t.Run(name, func(t *testing.T) {
			var plan contract.Plan
			if err := json.Unmarshal([]byte(strings.NewReplacer(c.edits...).Replace(goodPlan)), &plan); err != nil {
				t.Fatal(err)
			}
			request := authorize.Request{Run: run, Opening: opening, User: opening.User, Now: start, Progress: model.Progress{Sent: c.sent}}
			report := authorize.CheckPlan(t.Context(), pin, request, authorize.Facts{}, plan)
			var failed []string
			for _, check := range report.Checks {
				if !check.Passed {
					failed = append(failed, check.Name)
				}
			}
			if got := strings.Join(failed, " "); got != c.failed || report.Passed != (c.failed == "") {
				t.Errorf("failed checks: %q, want %q: %+v", got, c.failed, report)
			}
		})
	}
}

func TestAnAgentOnlyNarrows(t *testing.T) {
	pin := packtest.Pin(t, "  runs:\n", "  runs:\n    safetyMode: network\n")
	wide, _ := open(t, pin, "run-1", nil, authorize.Proposal{
		SafetyMode: spec.ModeDestructive, Budget: spec.Budget{ToolCalls: new(int64(500)), WallClock: "9h"},
	})
	if wide.SafetyMode != spec.ModeNetwork || wide.Budget.ToolCalls != 40 || wide.Budget.WallClock.Minutes() != 20 {
		t.Errorf("asking for more gave %+v", wide)
	}
	narrow, opening := open(t, pin, "run-2", nil, authorize.Proposal{
		SafetyMode: spec.ModeReadOnly, Request: contract.InvokeRequest{Runtime: contract.Runtime{MaxToolCalls: new(int64(3)), MaxCostCents: "0.25"}},
	})
	if narrow.SafetyMode != spec.ModeReadOnly || narrow.Budget.ToolCalls != 3 || narrow.Budget.Cost.Cents() != "0.25" {
		t.Errorf("asking for less gave %+v", narrow)
	}
	if tools := authorize.Manifest(pin, narrow, opening); len(tools) != 1 || tools[0].ID != "orders.get" {
		t.Errorf("a read-only run has %d tools", len(tools))
	}
	for code, request := range map[string]contract.InvokeRequest{
		authorize.CodeIntentRefused: {Input: contract.Input{Intent: "sales"}},
		authorize.CodePackMismatch:  {ContextPackRefs: []string{"desk@2.0.0"}},
		model.CodeRequestInvalid:    {Trace: contract.Trace{TraceID: "nope"}},
	} {
		if _, _, _, reason := authorize.Open(pin, model.Run{}, nil, authorize.Proposal{Request: request}); reason == nil || reason.Code != code {
			t.Errorf("want %s, got %v", code, reason)
		}
	}
}
