package integration

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/test/harness"
)

func TestAMemoryIsReviewedCorrectedAndDeletedWithThePlugin(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Pack.Spec.Memory = &spec.Memory{ReviewGate: "finance-approval", Predicates: []spec.Predicate{{Name: "packaging", NotPersonal: true}}}
	f.start()
	want := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%q is not in:\n%s", part, text)
			}
		}
	}
	session, err := f.Agent(harness.SupportRep()).ConnectMCP(t.Context())
	must(t, err)
	defer session.Close()
	callTool := func(name, args string) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(args)})
		must(t, err)
		text, err := json.Marshal(result.StructuredContent)
		must(t, err)
		return string(text)
	}

	var first, second memories.Remembered
	must(t, json.Unmarshal([]byte(callTool("writ_remember", `{"predicate":"packaging","value":"brown paper","confidence":1}`)), &first))
	want(f.kubectl(f.Admin, "get", "approvals.ledger.writ.dev"), "remember packaging", "pending")
	f.approve(first.Approval)
	want(callTool("writ_recall", `{}`), "brown paper", "data_only")

	run := f.newRun()
	must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/memories", memory.Proposal{Predicate: "packaging", Value: json.RawMessage(`"tin foil"`)}, &second))
	want(f.kubectl(f.FinanceLead, "writ", "approve", second.Approval, "--yes"), "tin foil", "Contradicts "+first.Memory, "brown paper", "is approved")
	list := f.kubectl(f.Admin, "get", "memories.ledger.writ.dev", "-o", "yaml")
	if want(list, "state: superseded", "state: promoted"); strings.Contains(list, "tin foil") {
		t.Errorf("a list shows a value:\n%s", list)
	}
	if shown, err := f.FinanceLead.Kubectl(t.Context(), "writ", "memory", "show", second.Memory); err == nil {
		t.Errorf("without the permission, show gave:\n%s", shown)
	}

	var receipt ledgerv1.MemoryReceipt
	must(t, f.Admin.JSON(t.Context(), &receipt, "writ", "memory", "correct", second.Memory, "--value", "straw", "--reason", "Ticket 1", "--yes"))
	want(f.kubectl(f.Admin, "writ", "memory", "show", receipt.Replacement), `"straw"`, "is promoted")
	var recalled json.RawMessage
	must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/recall", nil, &recalled))
	want(string(recalled), "straw")

	deleted, err := f.Admin.Pipe(t.Context(), []byte("y\n"), "writ", "memory", "delete", receipt.Replacement, "--reason", "Ticket 2")
	must(t, err)
	want(deleted, "1 value", "Out of reach", run.ID)
	want(callTool("writ_recall", `{}`), `"memories":[]`)
	want(f.kubectl(f.Admin, "get", "memory.ledger.writ.dev", "-l", "writ.dev/state=deleted"), receipt.Replacement)
	f.kubectl(f.Admin, "writ", "verify")
}
