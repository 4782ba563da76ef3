package sessions_test

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/approvals"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// withDataFlow makes orders INTERNAL, and sends notes to a region that is not cleared for that.
var withDataFlow = slices.Concat(servicestest.WithDelegation, []string{
	"  context: {verified", "  dataFlow: [{class: INTERNAL, regions: [in], processors: [shop]}]\n  context: {verified",
	`    http: {method: GET, path: "/orders/{order}"}`, "    destination: {processor: shop, region: in}\n" + `    http: {method: GET, path: "/orders/{order}"}`,
	"    http: {method: POST, path: /refunds}", "    destination: {processor: shop, region: in}\n    http: {method: POST, path: /refunds}",
	"    mcp: {tool: add_note}", "    destination: {processor: shop, region: us}\n    mcp: {tool: add_note}",
})

// wantFlow checks whether a run may send a note. An allowed note is not sent, since its result would count as read.
func wantFlow(t *testing.T, agent *servicestest.Agent, allowed bool) {
	t.Helper()
	answer := must(agent.Try(agent.Request("money.note", `{"order":"`+rand.Text()+`"}`), spec.Result{Delivery: spec.NotSent}))
	if denied := answer.Reason.Code == authorize.CodeDataFlowDenied; denied == allowed {
		t.Errorf("got %s (%v), want the flow allowed: %t", answer.Verdict, answer.Reason, allowed)
	}
}

// inPod returns the desk as another replica of the manager serves it to a pod.
func inPod(desk *servicestest.Desk, pod string) *servicestest.Desk {
	replica := desk.Replica()
	replica.Gateway.Pod = pod
	return replica
}

func TestAUsersRunsInAPodShareWhatTheyHaveRead(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withDataFlow...)
	beside, reader := desk.Open("u1"), inPod(desk, desk.Gateway.Pod).Open("u1")
	wantFlow(t, beside, true)
	reader.Look("o1")
	must(desk.Runs.Close(t.Context(), desk.Gateway, reader.Scope))

	wantFlow(t, beside, false)
	wantFlow(t, desk.Open("u1"), false)
	wantFlow(t, &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}, false)
	wantFlow(t, desk.Open("u2"), true)
	wantFlow(t, inPod(desk, "another").Open("u1"), true)

	// What a run only inherited is not passed on, so a busy pod is not bound for ever.
	desk.Clock.Advance(19 * time.Minute)
	idle := desk.Open("u1")
	wantFlow(t, desk.Open("u1"), false)
	desk.Clock.Advance(2 * time.Minute)
	must(0, desk.DB.PruneExposures(t.Context()))
	wantFlow(t, idle, false)
	wantFlow(t, desk.Open("u1"), true)
	desk.ReplayAll()
}

func TestARunsEndDoesNotClearWhatItJustRead(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withDataFlow...)
	brief := &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	opened := must(desk.Runs.Open(t.Context(), desk.Gateway, uplink.OpenRequest{Scope: brief.Scope, Budget: spec.Budget{WallClock: "1s"}}))
	brief.Scope.RunID = opened.RunContext.RunID
	brief.Look("o1")
	desk.Clock.Advance(time.Minute)
	wantFlow(t, desk.Open("u1"), false)

	grouped := &servicestest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u2")}}
	wantFlow(t, grouped, true)
	desk.Clock.Advance(19 * time.Minute)
	grouped.Look("o1")
	desk.Clock.Advance(2 * time.Minute)
	wantFlow(t, grouped, false)
}

func TestWhatARunReadCountsWhileItWaits(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withDataFlow...)
	desk.Open("u1").Ask()
	desk.Clock.Advance(25 * time.Minute)
	wantFlow(t, desk.Open("u1"), false)
	desk.Clock.Advance(10 * time.Minute)
	wantFlow(t, desk.Open("u1"), true)
}

func TestRepeatsAndChildrenCountAsReadInThePod(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withDataFlow...)
	desk.Pay("u1", "o1", 100, "a", spec.Allow)
	repeating := inPod(desk, "repeating")
	repeating.Open("u1").Refund("o1", 100, "a", spec.Repeat)
	wantFlow(t, repeating.Open("u1"), false)

	delegating := inPod(desk, "delegating")
	must(delegating.Open("u1").Delegate(servicestest.Refunding))
	wantFlow(t, delegating.Open("u1"), false)

	child := must(desk.Open("u1").Delegate(authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: 1}))
	child.Gateway.Pod = "child"
	wantFlow(t, child, false)
	desk.ReplayAll()
}

func TestAMemoryCarriesWhatItsProposersPodHadRead(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, packtest.Remembering(withDataFlow...)...)
	reader, proposer := desk.Open("u-c1"), desk.Open("u-c1")
	reader.Look("o1")
	fact := json.RawMessage(`{"predicate":"shelf","value":"blue teapot","confidence":1}`)
	must(desk.Sessions.Post(t.Context(), desk.Gateway, desk.Memories.RememberTool(), uplink.Posted{Scope: proposer.Scope, Body: fact}))
	review := must(store.List(t.Context(), desk.DB, (*store.Tx).Approvals, store.Query{})).Items[0]
	must(desk.Approvals.Vote(t.Context(), approvals.Ballot{
		Tenant: review.Tenant, Approval: review.ID, Shown: review.Digest, Vote: model.Vote{User: "lead", Groups: []string{"finance"}, Approve: true},
	}))

	recalling := inPod(desk, "recalling")
	beside := recalling.Open("u-c1")
	wantFlow(t, beside, false)
	// A run of the same user that is tied to another customer is given no memory.
	other := &servicestest.Agent{Desk: recalling, Scope: uplink.Scope{UserToken: desk.TokenFor("u-c1", "c2")}}
	wantFlow(t, other, false)
}

func TestAMarkerIsNotWrittenBackFromAnotherRun(t *testing.T) {
	t.Parallel()
	const marked = "ports [REDACTED:credit_card]"
	desk := servicestest.New(t, servicestest.WithDelegation...)
	reader, beside := desk.Open("u1"), desk.Open("u1")
	result := servicestest.Answered(`{"customer":"c1","file":"` + marked + `"}`)
	result.Redacted = map[string]int{"credit_card": 1}
	must(reader.Try(reader.Request("orders.get", `{"order":"o1"}`), result))

	child := must(desk.Open("u1").Delegate(authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: 1}))
	child.Gateway.Pod = "child"
	parent := desk.Open("u2")
	must(parent.Delegate(servicestest.Refunding))
	for _, agent := range []*servicestest.Agent{beside, child, parent} {
		servicestest.WantCode(t, agent.Note(marked, spec.Refuse), authorize.CodeRedactedArgument)
	}
	desk.Open("u3").Note(marked, spec.Allow)
	desk.ReplayAll()
}

// Steps that commit together share their statements, so each reader must still get its own answer.
func TestParallelReadersAreKeptApart(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withDataFlow...)
	var users sync.WaitGroup
	for i := range 16 {
		user, reads := strconv.Itoa(i), i%2 == 0
		first, second := desk.Open(user), desk.Open(user)
		users.Go(func() {
			if reads {
				must(first.Try(first.Request("orders.get", `{"order":"`+user+`"}`), servicestest.Answered(`{"customer":"c1","total":9000}`)))
				must(first.Try(first.Request("money.refund", servicestest.RefundArgs(user, 4200, user)), servicestest.Answered(`{}`)))
			}
			wantFlow(t, second, !reads)
		})
	}
	users.Wait()
}

func TestWhatARunHasReadBoundsWhereItMaySend(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, withDataFlow...)
	desk.Open("u0").Note("before any read", spec.Allow)
	agent := desk.Open("u1")
	agent.Look("o1")
	servicestest.WantCode(t, agent.Note("after", spec.Refuse), authorize.CodeDataFlowDenied)
	agent.Refund("o1", 100, "a", spec.Allow)

	noting := authorize.Child{Capabilities: []string{"money.note"}, ToolCalls: 1}
	servicestest.WantCode(t, must(agent.Delegate(noting)).Note("through a child", spec.Refuse), authorize.CodeDataFlowDenied)
	parent := desk.Open("u2")
	must(parent.Delegate(servicestest.Refunding))
	servicestest.WantCode(t, parent.Note("what a child read", spec.Refuse), authorize.CodeDataFlowDenied)
	desk.ReplayAll()
}
