package importer_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/cli/importer"
)

func TestAnMCPToolIsPinnedAsItIsShownAndNotByTheOrderOfItsLists(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "tools=pay&apiKey=a%2Bb" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer shop.Close()
	p := newProject(t)
	p.Settings.CredentialEnv, p.Settings.CredentialQuery = "SHOP_KEY", "apiKey"
	versionAfter := func(required string) string {
		server.AddTool(&mcp.Tool{
			Name: "pay", Title: "Pay a bill", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
			InputSchema: json.RawMessage(`{"type":"object","required":` + required + `}`),
		}, nil)
		source, err := importer.MCP(t.Context(), shop.URL+"/mcp?tools=pay", "a+b", p.Settings)
		p.must(err)
		plan, err := importer.NewPlan(t.Context(), source, p.Request)
		p.must(err)
		p.must(plan.Write())
		return p.capabilities()["pay"].Version
	}
	first, reordered, changed := versionAfter(`["bill","sum"]`), versionAfter(`["sum","bill"]`), versionAfter(`["sum"]`)
	if first != reordered || changed == first {
		t.Errorf("the versions are %s, then %s after a new order, and %s after a change", first, reordered, changed)
	}
	p.wantText(p.files()["capabilities.yaml"], "title: Pay a bill", "destructiveHint: false", `/mcp?tools=pay"`, "query: apiKey")
}
