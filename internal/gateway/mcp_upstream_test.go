package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

// browser is a server that, like Playwright's, has something that only one session at a time can use.
type browser struct {
	*mcp.Server
	url string
	// released gets a value when a session ends.
	released chan struct{}
}

func newBrowserPod(t *testing.T, edits ...string) (*pod, browser) {
	b := browser{Server: mcp.NewServer(&mcp.Implementation{Name: "browser"}, nil), released: make(chan struct{}, 8)}
	b.define(orderSchema)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return b.Server }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			b.released <- struct{}{}
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := newPod(t, overMCP(edits...)...)
	b.url = server.URL
	p.connect(packtest.Pin(t, overMCP(edits...)...), b.url)
	return p, b
}

func (b browser) define(schema string) {
	b.AddTool(&mcp.Tool{Name: "get", InputSchema: json.RawMessage(schema)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if sessions := slices.Collect(b.Sessions()); len(sessions) > 1 {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "Browser is already in use"}}}, nil
		}
		return &mcp.CallToolResult{
			Content: []mcp.Content{&mcp.TextContent{Text: `{"customer":"c1","total":9000}`}},
			Meta:    mcp.Meta{"shop/card": "4111 1111 1111 1111", "shop/page": 2, "writ.dev/run": "forged"},
		}, nil
	})
}

func runOf(calls string) string { return strings.Split(calls, "/")[3] }

func TestAnUpstreamSessionEndsWithItsRun(t *testing.T) {
	t.Parallel()
	t.Run("closed", func(t *testing.T) {
		p, b := newBrowserPod(t)
		if p.send(t.Context(), strings.Replace(p.open(), "calls", "close", 1), ""); len(b.released) != 1 {
			t.Error("the session outlives its run")
		}
		p.open()
	})
	t.Run("closed through another pod", func(t *testing.T) {
		p, b := newBrowserPod(t)
		run := uplink.Scope{RunID: runOf(p.open()), UserToken: p.token}
		if p.gateway.PollRuns(t.Context()); len(b.released) != 0 {
			t.Error("the session of an open run was ended")
		}
		must(p.Runs.Close(t.Context(), p.Gateway, run))
		if p.gateway.PollRuns(t.Context()); len(b.released) != 1 {
			t.Error("the session outlives its run")
		}
	})
	t.Run("expired", func(t *testing.T) {
		p, _ := newBrowserPod(t)
		agent := p.agent(mcpwire.Legacy, nil)
		p.open()
		p.Clock.Advance(time.Hour)
		agent.call("get", orderArgs, "")
	})
	t.Run("replaced after a promotion", func(t *testing.T) {
		p, b := newBrowserPod(t)
		agent := p.agent(mcpwire.Legacy, nil)
		agent.call("get", orderArgs, "")
		next := packtest.Pin(t, overMCP("pack_version: 1.0.0", "pack_version: 1.1.0")...)
		p.Serve(next)
		p.connect(next, b.url)
		agent.call("get", orderArgs, "")
	})
	t.Run("left by its client", func(t *testing.T) {
		p, _ := newBrowserPod(t, bySession...)
		first := p.agent(mcpwire.Legacy, nil)
		first.call("get", orderArgs, "")
		must(0, first.Close())
		p.agent(mcpwire.Legacy, nil).call("get", orderArgs, "")
	})
	t.Run("and with the gateway", func(t *testing.T) {
		p, b := newBrowserPod(t)
		p.open()
		if p.stop(); len(b.released) != 1 {
			t.Error("the session outlives the gateway")
		}
	})
}

func TestAServerThatReordersRequiredHasNotDrifted(t *testing.T) {
	t.Parallel()
	schema := func(required string) string {
		return `{"properties":{"order":{}},"required":[` + required + `],"type":"object"}`
	}
	imported, restarted := schema(`"order","size"`), schema(`"size","order"`)
	now := mcpwire.Tool{InputSchema: json.RawMessage(imported)}.Fingerprint()
	earlier := spec.Fingerprint{InputSchema: now.InputSchema}
	for name, c := range map[string]struct {
		fingerprint *spec.Fingerprint
		pinned      string
		calledFirst bool
	}{
		"as imported":                    {&now, orderSchema, false},
		"by an earlier release":          {&earlier, imported, false},
		"the same, with a schema edited": {&earlier, orderSchema, true},
		"with no fingerprint":            {nil, orderSchema, true},
	} {
		t.Run(name, func(t *testing.T) {
			const args = `{"order":"o1","size":1}`
			p, b := newBrowserPod(t, orderSchema, c.pinned, "mcp: {tool: get}", fmt.Sprintf("mcp: {tool: get, fingerprint: %s}", must(json.Marshal(c.fingerprint))))
			agent := p.agent(mcpwire.Legacy, nil)
			// A new run lists the server's tools again.
			restart := func(schema string) { b.define(schema); p.Clock.Advance(40 * time.Minute); p.token = p.Token("u1") }
			if c.calledFirst {
				restart(imported)
				agent.call("get", args, "")
			}
			restart(restarted)
			agent.call("get", args, "")
			if seen := must(p.Catalog.Endpoint(t.Context(), p.Gateway.Tenant, spec.Version{ID: "orders.get", Version: "1.0.0"})); seen.Observed.Drift != "" {
				t.Errorf("the status says: %s", seen.Observed.Drift)
			}
			restart(schema(`"order"`))
			agent.call("get", args, spec.CodeDrifted)
		})
	}
}

func TestTitlesHintsAndMetaReachTheAgent(t *testing.T) {
	t.Parallel()
	p, _ := newBrowserPod(t, "mcp: {tool: get}", "mcp: {tool: get}\n    title: Get an order\n    annotations: {title: Order, openWorldHint: false}")
	wantText(t, p.rpc(t.Context(), mcpwire.Legacy, "tools/list", "", ""),
		`"title":"Get an order"`, `"annotations":{"title":"Order","openWorldHint":false,"readOnlyHint":true}`)
	wantText(t, p.rpc(t.Context(), mcpwire.Legacy, "tools/call", "get", `"arguments":`+orderArgs),
		`"shop/card":"[REDACTED:`, `"shop/page":2`, `"writ.dev/run":"run-`)
}

func TestTextBecomesStructuredContentOnlyForAnOutputSchema(t *testing.T) {
	t.Parallel()
	for schema, want := range map[string]bool{"outputSchema: {type: object}": true, "": false} {
		p, _ := newBrowserPod(t, "outputSchema: {type: object, properties: {total: {type: number}}}", schema)
		if reply := p.rpc(t.Context(), mcpwire.Legacy, "tools/call", "get", `"arguments":`+orderArgs); strings.Contains(reply, "structuredContent") != want {
			t.Errorf("with %q, got %s", schema, reply)
		}
	}
}

func TestTheEndpointAnswersWithASlashToo(t *testing.T) {
	t.Parallel()
	_, _, reply := newPod(t).send(t.Context(), "POST /mcp/", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05"}}`)
	wantText(t, string(reply), `"protocolVersion":"2024-11-05"`)
}
