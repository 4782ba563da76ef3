package gateway_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/store"
)

func TestTheOfficialClientOnEachRevision(t *testing.T) {
	t.Parallel()
	for _, revision := range mcpwire.Revisions() {
		t.Run(revision, func(t *testing.T) {
			p := newPod(t)
			session := must(mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(t.Context(),
				&mcp.StreamableClientTransport{Endpoint: p.url + "/mcp", HTTPClient: &http.Client{Transport: p}}, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
			defer session.Close()
			if agreed, tools := session.InitializeResult().ProtocolVersion, must(session.ListTools(t.Context(), nil)).Tools; agreed != revision || len(tools) != 4 {
				t.Fatalf("agreed on %s, with %d tools", agreed, len(tools))
			}
			call := func(tool, args string, isError bool, words ...string) {
				t.Helper()
				result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}))
				var text string
				for _, block := range result.Content {
					text += block.(*mcp.TextContent).Text
				}
				for _, word := range words {
					if result.IsError != isError || !strings.Contains(text, word) || (result.StructuredContent == nil) != isError {
						t.Errorf("%s gave %q (isError %t), want %q", tool, text, result.IsError, word)
					}
				}
			}
			const args = `{"order":"o1","amount":1200,"ref":9007199254740993}`
			call("refund", args, true, "evidence_missing", "Call orders.get for order:o1 first")
			call("get", `{"order":"o1"}`, false, "[REDACTED:credit_card]")
			call("refund", args, false, `"ref":9007199254740993`)
			call("refund", args, false, `"ref":9007199254740993`, "was not sent again")
			_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "absent"})
			if failure, ok := errors.AsType[*jsonrpc.Error](err); !ok || failure.Code != mcpwire.CodeInvalidParams {
				t.Errorf("an unknown tool gave %v", err)
			}
			if runs := must(store.List(t.Context(), p.DB, (*store.Tx).Runs, store.Query{})).Items; len(runs) != 1 || p.refunds.Load() != 1 {
				t.Errorf("there were %d runs and %d refunds", len(runs), p.refunds.Load())
			}
		})
	}
}

func TestMCPRequestsThatAreRefused(t *testing.T) {
	t.Parallel()
	p := newPod(t, overMCP()...)
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	modern := func(method string, more ...string) []string {
		return append([]string{mcpwire.HeaderVersion, mcpwire.Modern, mcpwire.HeaderMethod, method}, more...)
	}
	for _, c := range []struct {
		rest    string
		headers []string
		status  int
		holds   string
	}{
		{`"method":"tools/call","params":{"name":"get","arguments":{"order":"a","order":"b"}}`, nil, 400, "duplicate"},
		{`"method":"tools/call","params":{"name":"refund",` + meta + `}`, modern("tools/call", mcpwire.HeaderName, "get"), 400, "-32020"},
		{`"method":"tools/call","params":{"name":"get",` + meta + `}`, modern("tools/list"), 400, "-32020"},
		{`"method":"tools/list","params":{` + meta + `}`, nil, 400, "-32020"},
		{`"method":"tools/list"`, modern("tools/list"), 400, "-32602"},
		{`"method":"tools/list"`, []string{mcpwire.HeaderVersion, "2099-01-01"}, 400, `"supported":["2026-07-28"`},
		{`"method":"resources/subscribe","params":{` + meta + `}`, modern("resources/subscribe"), 404, "-32601"},
		{`"method":"resources/read","params":{"uri":"a:b",` + meta + `}`, modern("resources/read"), 400, "-32020"},
		{`"method":"initialize","params":{` + meta + `}`, modern("initialize"), 404, "-32601"},
		{`"method":"subscriptions/listen","params":{` + meta + `}`, modern("subscriptions/listen"), 200, "notifications is required"},
		{`"method":"subscriptions/listen","params":{"notifications":{},` + meta + `}`, modern("subscriptions/listen"), 200, "Accept must list"},
		{`"method":"tools/call","params":{"name":"get","arguments":{"order":"a"},` + meta + `}`, modern("tools/call", mcpwire.HeaderName, "get", "Mcp-Param-Order", "b"), 400, "Mcp-Param-Order"},
		{`"method":"tools/list","params":{"cursor":"200"}`, nil, 200, "-32602"},
		{`"method":"tools/call","params":{"name":"get","requestState":"s"}`, nil, 200, "asks for no input"},
		{`"method":"tasks/get"`, nil, 200, "-32601"},
		{`"method":"logging/setLevel"`, nil, 200, "-32601"},
		{`"method":"resources/read"`, nil, 200, "-32602"},
		{`"method":"tools/call","params":{"name":"get"}`, []string{"Writ-Run", "absent"}, 200, "There is no run"},
	} {
		_, status, body := p.send(t.Context(), "POST /mcp", `{"jsonrpc":"2.0","id":1,`+c.rest+`}`, c.headers...)
		if status != c.status || !bytes.Contains(body, []byte(c.holds)) {
			t.Errorf("%s gave %d: %s", c.rest, status, body)
		}
	}
}

func TestOnlyASessionHasAStreamOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	for route, headers := range map[string][]string{
		"GET /mcp":        {"Accept", mcpwire.EventStream},
		"GET /mcp?modern": {"Accept", mcpwire.EventStream, mcpwire.HeaderSession, "s", mcpwire.HeaderVersion, mcpwire.Modern},
		"DELETE /mcp":     {mcpwire.HeaderSession, "s"},
	} {
		if _, status, body := p.send(t.Context(), route, "", headers...); status != http.StatusMethodNotAllowed {
			t.Errorf("%s gave %d: %s", route, status, body)
		}
	}
}

func FuzzMCPFront(f *testing.F) {
	p := newPod(f)
	f.Add(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"get","arguments":{"order":1}}}`)
	f.Add(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	f.Add(`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`)
	f.Fuzz(func(t *testing.T, request string) {
		if _, status, body := p.send(t.Context(), "POST /mcp", request); status == 0 || status >= 500 || (status != 202 && !json.Valid(body)) {
			t.Fatalf("got %d: %s", status, body)
		}
	})
}
