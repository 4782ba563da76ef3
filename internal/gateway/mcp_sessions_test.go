package gateway_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/manager/sessions"
)

var bySession = []string{"  runs:\n", "  runs:\n    groupBy: session\n"}

func TestASessionIsListedTheToolsOfTheRunThatItKeeps(t *testing.T) {
	t.Parallel()
	p, changed := newMCPPod(t, mcpwire.Legacy, false, bySession...), make(chan bool, 8)
	kept := p.agent(mcpwire.Legacy, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- true },
	})
	kept.call("get", orderArgs, "")
	for len(changed) > 0 {
		<-changed
	}
	next := packtest.Pin(t, overMCP(slices.Concat(bySession, []string{
		"pack_version: 1.0.0", "pack_version: 1.1.0", "capability: refund\n          allow: true", "capability: refund\n          allow: false",
	})...)...)
	p.Serve(next)
	p.connect(next, p.shopURL)
	if listed := p.agent(mcpwire.Legacy, nil).tools(); slices.Contains(listed, "refund") {
		t.Errorf("a new session is listed %q", listed)
	}
	receive(t, "list_changed after the promotion", changed)
	if listed := kept.tools(); !slices.Contains(listed, "refund") {
		t.Errorf("the session that keeps its run is listed %q", listed)
	}
	kept.call("refund", refundArgs, "")

	p.Clock.Advance(time.Hour)
	kept.call("get", orderArgs, "")
	receive(t, "list_changed after the session's run was replaced", changed)
	if listed := kept.tools(); slices.Contains(listed, "refund") {
		t.Errorf("after its run was replaced, the session is listed %q", listed)
	}
}

func TestAClientWithNoSessionIsAskedForOne(t *testing.T) {
	t.Parallel()
	newMCPPod(t, mcpwire.Modern, false, bySession...).agent(mcpwire.Modern, nil).call("get", orderArgs, sessions.CodeConversationRequired)
}
