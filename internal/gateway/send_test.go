package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestAnMCPServerGetsTheClientsTokenAndNeverTheUsers(t *testing.T) {
	t.Parallel()
	edits := []string{`http: {method: GET, path: "/orders/{order}"}`, "mcp: {tool: get}"}
	p := newPod(t, edits...)
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "get"}, func(_ context.Context, r *mcp.CallToolRequest, _ map[string]any) (*mcp.CallToolResult, any, error) {
		return nil, map[string]string{"customer": "c1", "saw": r.Extra.Header.Get("X-Token") + r.Extra.Header.Get("Authorization")}, nil
	})
	var issued atomic.Int32
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if _ = r.ParseForm(); r.Form.Encode() != "grant_type=client_credentials" {
			t.Errorf("the token endpoint got %v", r.Form)
		}
		fmt.Fprintf(w, `{"access_token":"issued-%d","expires_in":3600}`, issued.Add(1))
	})
	shop := httptest.NewServer(mux)
	defer shop.Close()
	defer p.stop() // That ends the session, and with it the stream that shop.Close would wait for.
	must(0, p.Catalog.PublishCapability(t.Context(), p.Gateway.Tenant, packtest.Pin(t, edits...).Tool("orders.get").Capability, spec.Connection{
		URL: shop.URL + "/mcp", Credential: &spec.Credential{Header: "X-Token", OAuth: &spec.OAuth{TokenURL: shop.URL + "/token", ClientID: "writ"}},
	}))
	if result := p.call(p.open(), look, contract.ToolOK); !strings.Contains(string(result.Output), `"saw":"[REDACTED:secret]"`) || issued.Load() != 1 {
		t.Errorf("got %s after %d tokens", result.Output, issued.Load())
	}
}

func TestRetryAfterReachesTheAgent(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	calls := p.open()
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	p.connect(packtest.Pin(t), busy.URL)
	if got := p.call(calls, refund, contract.ToolError).Metadata; got.Outcome != spec.NotApplied || got.RetryAfterSeconds != 7 || !strings.Contains(got.Fix, "7 s") {
		t.Errorf("got %+v", got)
	}
}
