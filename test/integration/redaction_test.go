package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/test/harness"
)

func TestRedactedTextReachesNeitherAgentNorLedger(t *testing.T) {
	t.Parallel()
	for _, upstream := range []string{"http", "mcp"} {
		t.Run(upstream, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			if capability := &f.Capabilities[harness.Lookup].Spec; upstream == "mcp" {
				capability.HTTP, capability.MCP = nil, &spec.MCPOperation{Tool: "lookup_order"}
				capability.Connection.URL += "/mcp"
			}
			run := f.start().newRun("ord_notes")
			secrets := []string{shop.CardNumber, shop.PAN, f.Secret.StringData["credential"], run.Token}
			wantClean := func(place, text string) {
				t.Helper()
				for _, secret := range secrets {
					if strings.Contains(text, secret) {
						t.Errorf("%s holds %q", place, secret)
					}
				}
			}

			result := f.call(run, lookup("ord_notes"), spec.Allow)
			if redacted := result.Metadata.Redacted; redacted["credit_card"] == 0 || redacted["pan"] == 0 {
				t.Errorf("the result says that %v were redacted, want a card number and a PAN", redacted)
			}
			var compiled json.RawMessage
			must(t, run.Do(t.Context(), http.MethodGet, run.Path(), nil, &compiled))
			request := f.ask(run, harness.RefundCall("ord_notes", 4200))
			for place, text := range map[string]string{
				"the HTTP result":       string(result.Output),
				"the MCP result":        lookUpOverMCP(t, run.Agent, "ord_notes"),
				"the compiled context":  string(compiled),
				"the ledger's result":   f.kubectl(f.Admin, "writ", "explain", result.Metadata.Decision, "-o", "json"),
				"what an approver sees": f.kubectl(f.FinanceLead, "writ", "approve", request, "--yes"),
			} {
				// The rest of the notes shows that this is where the secrets would be.
				wantText(t, text, "Paid by phone")
				wantClean(place, text)
			}

			wantClean("the ledger's lists", f.kubectl(f.Admin, "get", "runs,approvals,decisions", "-o", "json"))
			for _, program := range []string{cluster.Manager.Name, f.Gateway.Name} {
				log, err := os.ReadFile(cluster.LogFile(program))
				must(t, err)
				wantClean("the log of "+program, string(log))
			}
		})
	}
}

// lookUpOverMCP returns all of the result, as JSON.
func lookUpOverMCP(t *testing.T, agent harness.Agent, order string) string {
	t.Helper()
	session, err := agent.ConnectMCP(t.Context())
	must(t, err)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "lookup_order", Arguments: harness.OrderArgs(order)})
	must(t, err)
	encoded, err := json.Marshal(result)
	must(t, err)
	return string(encoded)
}
