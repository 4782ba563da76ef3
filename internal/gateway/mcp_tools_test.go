package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

func TestEveryPairOfRevisions(t *testing.T) {
	t.Parallel()
	revisions := mcpwire.Revisions()[:3]
	for _, front := range revisions {
		for _, back := range revisions {
			for _, jsonReplies := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s to %s json=%t", front, back, jsonReplies), func(t *testing.T) { testPair(t, front, back, jsonReplies) })
			}
		}
	}
}

func testPair(t *testing.T, front, back string, jsonReplies bool) {
	p := newMCPPod(t, back, jsonReplies)
	p.during.Store(new(func(ctx context.Context, request *mcp.CallToolRequest) {
		if spoken := request.Extra.Header.Get(mcpwire.HeaderVersion); spoken != back {
			t.Errorf("the shop was called in %s", spoken)
		}
		if token := request.Params.GetProgressToken(); token != nil {
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1, Total: 2, Message: "unredacted"})
		}
	}))
	result := must(p.agent(front, nil).CallTool(t.Context(), &mcp.CallToolParams{Name: "get", Arguments: json.RawMessage(orderArgs)}))
	if !reflect.DeepEqual(result.Content, everyKindOfContent()) || result.StructuredContent == nil {
		t.Errorf("got %s", must(json.Marshal(result)))
	}

	// The SDK's client rounds large numbers, so the rest is read as it was sent.
	wantText(t, p.rpc(t.Context(), front, "tools/list", "", ""), `"inputSchema":`+orderSchema)
	reply := p.rpc(t.Context(), front, "tools/call", "refund", `"arguments":`+refundArgs)
	wantText(t, reply, `"structuredContent":`+refundArgs)
	if !jsonReplies {
		wantText(t, reply, `"params":{"progressToken":9007199254740993,"progress":1,"total":2}`)
	}
	if strings.Contains(reply, "unredacted") || p.refunds.Load() != 1 {
		t.Errorf("after %d refunds, got %s", p.refunds.Load(), reply)
	}
}

func TestALongListComesInPagesOfOnePin(t *testing.T) {
	t.Parallel()
	const risk = "{effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}"
	var names, risks, permissions, capabilities string
	for i := range 250 {
		names += fmt.Sprintf(", t%d", i)
		risks += fmt.Sprintf("            t%d: %s\n", i, risk)
		permissions += fmt.Sprintf("        - {permission_id: p%d, adapter_id: orders, capability: t%[1]d, allow: true}\n", i)
		capabilities += fmt.Sprintf("  - {id: orders.t%d, version: 1.0.0, mcp: {tool: t%[1]d}, inputSchema: {type: object}, risk: %s}\n", i, risk)
	}
	p := newPod(t, "[get]", "[get"+names+"]", "capability_risks:\n", "capability_risks:\n"+risks,
		"permissions:\n", "permissions:\n"+permissions, "\ncapabilities:\n", "\ncapabilities:\n"+capabilities)
	agent := p.agent(mcpwire.Legacy, nil)
	listed, first := agent.tools(), must(agent.ListTools(t.Context(), nil))
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(listed)))); len(listed) != 254 || distinct != 254 || len(first.Tools) != 200 {
		t.Errorf("got %d tools, %d distinct, and %d on the first page", len(listed), distinct, len(first.Tools))
	}
	p.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))
	_, err := agent.ListTools(t.Context(), &mcp.ListToolsParams{Cursor: first.NextCursor})
	wantText(t, fmt.Sprint(err), "List the tools again")
}

func TestOnlyTheStatelessRevisionGetsASchemaOfSomethingOtherThanAnObject(t *testing.T) {
	t.Parallel()
	p := newPod(t, "outputSchema: {type: object, properties: {total: {type: number}}}", "outputSchema: {type: array}")
	for revision, want := range map[string]bool{mcpwire.Modern: true, mcpwire.Legacy: false} {
		if list := p.rpc(t.Context(), revision, "tools/list", "", ""); strings.Contains(list, `"outputSchema":{"type":"array"}`) != want {
			t.Errorf("%s got %s", revision, list)
		}
	}
}
