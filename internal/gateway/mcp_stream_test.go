package gateway_test

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/store"
)

// held is a call that the shop has begun, and finishes only when it is released or cancelled.
type held struct {
	*mcpPod
	hangUp, release func()
	// ended tells why the shop went on: nil if it was released.
	ended chan error
	reply chan string
}

func hold(t *testing.T, p *mcpPod, revision, tool, args string) held {
	agent, hangUp := context.WithCancel(t.Context())
	released, release := context.WithCancel(t.Context())
	h, begun := held{mcpPod: p, hangUp: hangUp, release: release, ended: make(chan error, 1), reply: make(chan string, 1)}, make(chan bool)
	p.during.Store(new(func(ctx context.Context, _ *mcp.CallToolRequest) {
		close(begun)
		select {
		case <-ctx.Done():
		case <-released.Done():
		}
		h.ended <- ctx.Err()
	}))
	go func() { h.reply <- p.rpc(agent, revision, "tools/call", tool, `"arguments":`+args) }()
	receive(t, "the shop to begin", begun)
	return h
}

func (h held) notifyCancelled(session string) {
	h.send(h.t.Context(), "POST /mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`, mcpwire.HeaderSession, session)
}

func (h held) cancel(revision string) {
	if revision == mcpwire.Modern {
		h.hangUp()
	} else {
		h.notifyCancelled("s1")
	}
}

// wantUndisturbed gives a cancellation that should not happen time to reach the shop.
func (h held) wantUndisturbed(t *testing.T) {
	t.Helper()
	time.AfterFunc(200*time.Millisecond, h.release)
	if err := receive(t, "the shop to end", h.ended); err != nil {
		t.Errorf("the shop's call ended with %v", err)
	}
}

func TestCancellation(t *testing.T) {
	t.Parallel()
	revisions := []string{mcpwire.Modern, mcpwire.Legacy}
	for _, front := range revisions {
		for _, back := range revisions {
			t.Run("of a read from "+front+" to "+back, func(t *testing.T) {
				t.Parallel()
				h := hold(t, newMCPPod(t, back, false), front, "get", orderArgs)
				h.cancel(front)
				if receive(t, "the shop to be told", h.ended) == nil {
					t.Error("the shop's call was not cancelled")
				}
				if reply := receive(t, "the request to end", h.reply); strings.Contains(reply, "jsonrpc") {
					t.Errorf("a cancelled request got %s", reply)
				}
			})
			t.Run("of a write from "+front+" to "+back, func(t *testing.T) {
				t.Parallel()
				// The repeat waits for the first call to be settled, for as long as this allows.
				p := newMCPPod(t, back, false, "  runs:\n", "  runs:\n    approvalWait: 30s\n")
				agent := p.agent(front, nil)
				agent.call("get", orderArgs, "")
				h := hold(t, p, front, "refund", refundArgs)
				h.cancel(front)
				h.wantUndisturbed(t)
				reply := p.rpc(t.Context(), front, "tools/call", "refund", `"arguments":`+refundArgs)
				if wantText(t, reply, `"verdict":"`+string(spec.Repeat), `"structuredContent":`+refundArgs); p.refunds.Load() != 1 {
					t.Errorf("there were %d refunds", p.refunds.Load())
				}
			})
		}
	}
}

func TestAWriteThatIsCancelledWhileItWaitsIsNotSentOnApproval(t *testing.T) {
	t.Parallel()
	p := newMCPPod(t, mcpwire.Legacy, false, "  runs:\n", "  runs:\n    approvalWait: 30s\n")
	p.agent(mcpwire.Legacy, nil).call("get", orderArgs, "")
	reply := make(chan string, 1)
	go func() {
		reply <- p.rpc(t.Context(), mcpwire.Legacy, "tools/call", "refund", `"arguments":`+largeRefund)
	}()
	for len(reply) == 0 {
		if asked := must(store.List(t.Context(), p.DB, (*store.Tx).Approvals, store.Query{})).Items; len(asked) > 0 {
			held{mcpPod: p}.notifyCancelled("s1")
			p.Approve(asked[0].ID, "finance-lead")
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if got := receive(t, "the request to end", reply); strings.Contains(got, "jsonrpc") || p.refunds.Load() != 0 {
		t.Errorf("after %d refunds, got %s", p.refunds.Load(), got)
	}
}

func TestWhatCancelsNothingInASession(t *testing.T) {
	t.Parallel()
	h := hold(t, newMCPPod(t, mcpwire.Modern, false), mcpwire.Legacy, "get", orderArgs)
	h.notifyCancelled("another session")
	h.hangUp()
	h.wantUndisturbed(t)
}

func TestASilentCallIsKeptAlive(t *testing.T) {
	t.Parallel()
	p := newMCPPod(t, mcpwire.Legacy, false)
	p.gateway.SetKeepAlivePeriod(time.Millisecond)
	released, release := context.WithCancel(t.Context())
	defer release()
	p.during.Store(new(func(context.Context, *mcp.CallToolRequest) { <-released.Done() }))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, p.url+"/mcp",
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","arguments":`+orderArgs+`}}`)))
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := p.RoundTrip(request)
	must(0, err)
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	if line := must(stream.ReadString('\n')); line != ":\n" {
		t.Fatalf("the stream begins with %q", line)
	}
	release()
	rest, _ := stream.ReadString(0)
	wantText(t, rest, `"structuredContent":{"customer":"c1"`)
}

func TestASubscriptionToWhatIsNotServedEndsAtOnce(t *testing.T) {
	t.Parallel()
	reply := newPod(t).rpc(t.Context(), mcpwire.Modern, "subscriptions/listen", "", `"notifications":{"resourceSubscriptions":["shop://absent"]}`)
	wantText(t, reply, `"notifications":{}`, `"result":{"resultType":"complete","_meta":{"io.modelcontextprotocol/subscriptionId":7}}`)
}
