package gateway_test

// These tests repeat what has gone wrong in other MCP proxies.

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

const largeRefund = `{"order":"o1","amount":4200,"ref":9007199254740993}`

func TestACallSucceedsAfterAStatefulUpstreamRestarts(t *testing.T) {
	t.Parallel()
	p := newMCPPod(t, mcpwire.Legacy, false)
	agent := p.agent(mcpwire.Legacy, nil)
	agent.call("get", orderArgs, "")
	p.restart()
	if agent.call("refund", refundArgs, ""); p.refunds.Load() != 1 {
		t.Errorf("there were %d refunds", p.refunds.Load())
	}
}

func TestAWriteWhoseSocketDropsIsUnknownAndIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{mcpwire.Modern, mcpwire.Legacy} {
		p := newMCPPod(t, revision, true)
		p.agent(revision, nil).call("get", orderArgs, "")
		p.dropRefund.Store(true)
		for range 2 {
			wantText(t, p.rpc(t.Context(), revision, "tools/call", "refund", `"arguments":`+refundArgs), `"outcome":"unknown"`, "Do not retry")
		}
		if p.refunds.Load() != 1 {
			t.Errorf("%s: there were %d refunds", revision, p.refunds.Load())
		}
	}
}

// pendingAtOnce keeps a test from waiting for an approver, who in turn has an hour.
func pendingAtOnce() []string {
	return []string{"  runs:\n", "  runs:\n    approvalWait: 1ms\n", "ttl_seconds: 600", "ttl_seconds: 3600"}
}

func TestARetryFindsAnApprovalThatCameLate(t *testing.T) {
	t.Parallel()
	for delay, evidenceExpires := range map[time.Duration]bool{90 * time.Second: false, 10 * time.Minute: true} {
		p := newMCPPod(t, mcpwire.Legacy, false, pendingAtOnce()...)
		agent := p.agent(mcpwire.Legacy, nil)
		agent.call("get", orderArgs, "")
		asked := agent.call("refund", largeRefund, authorize.CodeApprovalRequired).Approvals
		p.Clock.Advance(delay)
		p.Approve(asked[0], "finance-lead")
		if evidenceExpires {
			agent.call("refund", largeRefund, authorize.CodeEvidenceStale)
			agent.call("get", orderArgs, "")
		}
		if used := agent.call("refund", largeRefund, "").Approvals; !slices.Equal(used, asked) || p.refunds.Load() != 1 {
			t.Errorf("after %s, %v was asked for and %v used, for %d refunds", delay, asked, used, p.refunds.Load())
		}
	}
}

func TestAnApprovalCoversEveryDigit(t *testing.T) {
	t.Parallel()
	p := newMCPPod(t, mcpwire.Modern, false, pendingAtOnce()...)
	agent := p.agent(mcpwire.Modern, nil)
	agent.call("get", orderArgs, "")
	p.Approve(agent.call("refund", largeRefund, authorize.CodeApprovalRequired).Approvals[0], "finance-lead")
	agent.call("refund", strings.Replace(largeRefund, "993", "992", 1), authorize.CodeApprovalRequired)
	reply := p.rpc(t.Context(), mcpwire.Modern, "tools/call", "refund", `"arguments":`+largeRefund)
	if wantText(t, reply, `"structuredContent":`+largeRefund); p.refunds.Load() != 1 {
		t.Errorf("there were %d refunds", p.refunds.Load())
	}
}

func TestNamesThatModelAPIsRefuseAreReplacedAndStillReachTheirTools(t *testing.T) {
	t.Parallel()
	for _, names := range [][2]string{{"adp_payments.issue_refund", strings.Repeat("x", 70)}, {"a.b_c", "a_b.c"}} {
		p := newMCPPod(t, mcpwire.Modern, false,
			"mcp: {tool: get}", "mcp: {tool: get}\n    tool: "+names[0], "mcp: {tool: refund}", "mcp: {tool: refund}\n    tool: "+names[1])
		agent := p.agent(mcpwire.Modern, nil)
		if listed := agent.tools(); slices.ContainsFunc(listed, regexp.MustCompile(`[^\w-]|.{65}`).MatchString) {
			t.Errorf("the tools are %q", listed)
		}
		agent.call("orders_get", orderArgs, "")
		if agent.call("money_refund", refundArgs, ""); p.refunds.Load() != 1 {
			t.Errorf("there were %d refunds", p.refunds.Load())
		}
	}
}

func TestAToolThatIsRemovedIsAnnouncedAndRefused(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{mcpwire.Modern, mcpwire.Legacy} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			p, changed := newMCPPod(t, revision, false), make(chan bool, 8)
			agent := p.agent(revision, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- true }})
			agent.call("get", orderArgs, "")
			for len(changed) > 0 {
				<-changed
			}
			next := packtest.Pin(t, overMCP("pack_version: 1.0.0", "pack_version: 1.1.0", "capability: refund\n          allow: true", "capability: refund\n          allow: false")...)
			p.Serve(next)
			p.connect(next, p.shopURL)
			receive(t, "list_changed", changed)

			result, err := agent.CallTool(t.Context(), &mcp.CallToolParams{Name: "refund", Arguments: json.RawMessage(refundArgs)})
			if listed := agent.tools(); (err == nil && !result.IsError) || p.refunds.Load() != 0 || !slices.Equal(listed, []string{"add_note", "get", "writ_repeat"}) {
				t.Errorf("the stale call gave %v after %d refunds, and the tools are %q", err, p.refunds.Load(), listed)
			}
			stopped := make(chan bool)
			go func() { p.stop(); close(stopped) }()
			receive(t, "the gateway to stop although a client listens", stopped)
		})
	}
}

func TestAnOutageKeepsTheListAndIsNotDrift(t *testing.T) {
	t.Parallel()
	p := newMCPPod(t, mcpwire.Legacy, false)
	agent := p.agent(mcpwire.Legacy, nil)
	agent.call("get", orderArgs, "")
	p.down.Store(true)
	p.Clock.Advance(30 * time.Second)
	agent.call("get", orderArgs, upstream.CodeUnavailable)
	if meta := agent.call("add_note", orderArgs, upstream.CodeUnavailable); meta.Outcome != spec.NotApplied || len(agent.tools()) != 4 {
		t.Errorf("a write got %+v, and the tools are %q", meta, agent.tools())
	}
	p.down.Store(false)
	agent.call("get", orderArgs, "")
	// This tool the shop really lacks.
	agent.call("add_note", orderArgs, spec.CodeDrifted)
}
