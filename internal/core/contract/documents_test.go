package contract_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/testshared"
)

func canonical(t *testing.T, v any) string {
	t.Helper()
	data, err := canon.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestQuickstartDocumentsSurviveAReadAndAWrite(t *testing.T) {
	for file, doc := range map[string]any{
		"pack.json": &contract.Pack{}, "request.json": &contract.InvokeRequest{}, "run-context.json": &contract.RunContext{},
		"plan.json": &contract.Plan{}, "tool-call.json": &contract.ToolCall{},
		"decision-record.json": &contract.DecisionRecord{}, "replay-packet.json": &contract.ReplayPacket{},
	} {
		t.Run(file, func(t *testing.T) {
			raw, err := os.ReadFile(testshared.Path(t, "data/quickstart/"+file))
			if err != nil {
				t.Fatal(err)
			}
			if err := canon.Unmarshal(raw, doc); err != nil {
				t.Fatal(err)
			}
			if _, ok := doc.(*contract.RunContext); ok {
				// Its counters are zero, which is written by leaving them out.
				contracttest.Validate(t, "run-context.v1", doc)
			} else if got, want := canonical(t, doc), canonical(t, json.RawMessage(raw)); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestRequiredCollectionsAreNeverNull(t *testing.T) {
	empty := json.RawMessage(`{}`)
	contracttest.Validate(t, "run-context.v1", contract.RunContext{SafetyMode: "network"})
	contracttest.Validate(t, "compiled-context.v1", contract.CompiledContext{})
	contracttest.Validate(t, "decision-record.v1", contract.DecisionRecord{
		Timestamp: time.Unix(0, 0), Status: contract.RecordDecided, Actor: contract.Actor{Type: "AGENT"},
		PolicyDecisions: []contract.PolicyDecision{{}},
		ControlsActive:  contract.RuntimeControls{EvidenceGates: []contract.EvidenceGate{{}}},
	})
	contracttest.Validate(t, "tool-envelope.v1", contract.ToolResult{EnvelopeVersion: contract.ToolResultVersion, Status: contract.ToolOK, Output: empty})
	contracttest.Validate(t, "tool-envelope.v1", contract.ToolCall{
		EnvelopeVersion: contract.ToolCallVersion, Args: empty,
		ApprovalModeRequested: "network", ApprovalModeEffective: "network", ApprovalModeHighest: "network",
	})
}

func TestUserKeepsItsOtherMembers(t *testing.T) {
	const raw = `{"Role":"admin","badge":12345678901234567890123,"user_id":"clerk"}`
	var user contract.User
	if err := canon.Unmarshal([]byte(raw), &user); err != nil {
		t.Fatal(err)
	}
	if user.UserID != "clerk" || user.Role != "" {
		t.Errorf("got %+v, want the clerk with no role", user)
	}
	if got, err := json.Marshal(user); err != nil || string(got) != raw {
		t.Errorf("written as %s, %v", got, err)
	}
	for _, bad := range []string{`[]`, `{"role":1}`, `{"delegation":{"scope":[]}}`} {
		if canon.Unmarshal([]byte(bad), &user) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestFaultsUnder(t *testing.T) {
	faults := contract.Faults{{Message: "a"}, {Path: "[1]", Message: "b"}, {Path: "id", Message: "c"}}
	if got, want := faults.Under("items").Error(), "items: a; items[1]: b; items.id: c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if faults[2].Path != "id" {
		t.Error("Under changed the faults that it was given")
	}
}
