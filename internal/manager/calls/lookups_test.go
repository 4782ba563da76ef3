package calls_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

func wantRule(t *testing.T, answer *uplink.Answer, code, rule string) {
	t.Helper()
	if answer.Reason == nil || answer.Reason.Code != code || answer.Reason.Rule != rule {
		t.Errorf("got %v, want %s by %s", answer.Reason, code, rule)
	}
}

func TestAConversationIsIdentifiedOnce(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("")
	wantRule(t, agent.Do("get_order", "o1", spec.Refuse), authorize.CodeNotIdentified, "own-order")
	agent.Do("login", "nobody", spec.Allow)
	agent.Do("get_order", "o1", spec.Refuse)
	agent.Do("login", "c1", spec.Allow)
	wantRule(t, agent.Do("login", "c2", spec.Withhold), authorize.CodeSubjectOutOfScope, "identify.customer")
	agent.Do("get_order", "o1", spec.Allow)
	agent.Do("get_order", "absent", spec.Allow)
	if answer := agent.Do("get_order", "o9", spec.Withhold); answer.Release || answer.Reason.Rule != "own-order" {
		t.Errorf("another customer's order gave %+v", answer)
	}
	wantRule(t, agent.Do("cancel", "o9", spec.Refuse), authorize.CodeNotRead, "open")
	wantRule(t, agent.Do("get_account", "c1", spec.Refuse), authorize.CodeUnknownTool, "")
	shop.ReplayAll()

	agent.Scope = uplink.Scope{UserToken: shop.Token("u1")}
	_, _, err := agent.Authorize("login", "c1")
	servicestest.WantRefusal(t, err, sessions.CodeConversationRequired)
}

func TestTheGatewayReadsOnlyWhatIsNotCurrent(t *testing.T) {
	shop := servicestest.NewShop(t, "runs: {}", "runs: {budget: {toolCalls: 9}}")
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	agent.Do("get_order", "o2", spec.Allow)
	agent.Do("get_product", "a", spec.Allow)
	paid := agent.Do("pay", "o1", spec.Allow)
	shop.WantLookups("get_account c1", "get_product b")

	agent.Do("pay", "o1", spec.Repeat)
	shop.WantLookups()

	// A write may have changed anything but the products.
	agent.Do("pay", "o2", spec.Allow)
	shop.WantLookups("get_order o2", "get_account c1")

	shop.Set("cancel o1", `{"customer":"c1","status":"cancelled"}`)
	agent.Do("cancel", "o1", spec.Allow)
	shop.WantLookups("get_order o1")
	shop.Set("get_order o3", shop.Answers["get_order o1"])
	agent.Do("get_order", "o3", spec.Allow)
	shop.Clock.Advance(time.Minute)
	agent.Do("cancel", "o3", spec.Allow)
	shop.WantLookups("get_order o3")

	for _, call := range shop.ReplayAll() {
		record := call.Record()
		if want := []string{"account:c1", "customer:c1", "order:o1", "product:a", "product:b"}; record.RecordID == paid.Decision &&
			(!slices.Equal(record.SubjectIDs, want) || len(record.EvidenceRefs) != 5) {
			t.Errorf("the payment is about %q and cites %q, want %q and its lookups", record.SubjectIDs, record.EvidenceRefs, want)
		}
	}
}

func TestAWritesResultCanStandForARead(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	shop.Set("cancel o1", `{"customer":"c1","status":"cancelled"}`)
	agent.Do("get_order", "o1", spec.Allow)
	agent.Do("cancel", "o1", spec.Allow)
	wantRule(t, agent.Do("pay", "o1", spec.Refuse), authorize.CodePolicyDenied, "open")
	shop.WantLookups()
}

func TestAReadWithOtherArgumentsIsNotALookupsResult(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	attempt, _, err := agent.Ask(uplink.AuthorizeRequest{Scope: agent.Scope, Tool: "get_order", Args: []byte(`{"order":"o1","fields":"old"}`)})
	if err == nil {
		_, err = agent.Settle(attempt, servicestest.Answered(`{"customer":"c1","status":"open"}`))
	}
	if err != nil {
		t.Fatal(err)
	}
	shop.Set("get_order o1", `{"customer":"c1","status":"shipped"}`)
	wantRule(t, agent.Do("cancel", "o1", spec.Refuse), authorize.CodePolicyDenied, "open")
}

func TestTwoConversationsCannotSpendOneBalance(t *testing.T) {
	shop := servicestest.NewShop(t)
	shop.Set("get_account c1", `{"balance":30.3}`)
	first, second := shop.Visit("c1"), shop.Visit("c1")
	second.Manager = shop.Replica()
	first.Do("get_order", "o1", spec.Allow)
	second.Do("get_order", "o2", spec.Allow)
	attempt, authorization, err := first.Authorize("pay", "o1")
	if err != nil || authorization.Dispatch == nil {
		t.Fatal(authorization.Answer, err)
	}
	if held := second.Do("pay", "o2", spec.Hold); strings.Contains(held.Reason.String(), "c1") {
		t.Errorf("the hold names the key of a lookup: %v", held.Reason)
	}
	shop.Set("get_account c1", `{"balance":0}`)
	if _, err := first.Settle(attempt, servicestest.Answered(`{}`)); err != nil {
		t.Fatal(err)
	}
	wantRule(t, second.Do("pay", "o2", spec.Refuse), authorize.CodePolicyDenied, "balance")
	shop.ReplayAll()
}

// Whatever the order of the conversations' steps, the balance never goes below zero, and it is spent down.
func TestRacingPaymentsNeverOverspend(t *testing.T) {
	const conversations, affordable = 8, 3
	shop := servicestest.NewShop(t)
	var books sync.Mutex
	left := affordable
	shop.Set("get_account c1", fmt.Sprintf(`{"balance":%d}`, left*150))
	shop.Serve(packtest.Shop(t, "version: 1.0.0", "version: 1.0.1", "total <= 100", "total <= 1000"))
	var running sync.WaitGroup
	for i := range conversations {
		order, agent := fmt.Sprint("r", i), shop.Visit("c1")
		agent.Manager = shop.Replica()
		shop.Set("get_order "+order, `{"customer":"c1","status":"open","skus":["c"]}`)
		agent.Do("get_order", order, spec.Allow)
		running.Go(func() {
			attempt, authorization, err := agent.Authorize("pay", order)
			for err == nil && authorization.Answer != nil && authorization.Answer.Verdict == spec.Hold {
				attempt, authorization, err = agent.Authorize("pay", order)
			}
			if err == nil && authorization.Dispatch != nil {
				books.Lock()
				left--
				shop.Set("get_account c1", fmt.Sprintf(`{"balance":%d}`, left*150))
				books.Unlock()
				_, err = agent.Settle(attempt, servicestest.Answered(`{}`))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if running.Wait(); left != 0 {
		t.Errorf("%d payments went out, want %d", affordable-left, affordable)
	}
	shop.ReplayAll()
}

func TestALookupThatFailsSendsNothingAndIsTriedAgain(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	shop.Set("get_account c1", "lost")
	wantRule(t, agent.Do("pay", "o1", spec.Fail), authorize.CodeLookupUnavailable, "balance")
	delete(shop.Answers, "get_account c1")
	wantRule(t, agent.Do("pay", "o1", spec.Refuse), authorize.CodeLookupFailed, "balance")
	shop.Set("get_account c1", `{"balance":100}`)

	stop := stops.Request{Tenant: shop.Gateway.Tenant, Scope: model.StopCapability, Name: "shop.get_account", By: "admin", Reason: "incident"}
	if _, err := shop.Stops.Stop(t.Context(), stop); err != nil {
		t.Fatal(err)
	}
	wantRule(t, agent.Do("pay", "o1", spec.Fail), authorize.CodeLookupUnavailable, "balance")
	if _, err := shop.Stops.Resume(t.Context(), stop); err != nil {
		t.Fatal(err)
	}
	agent.Do("pay", "o1", spec.Allow)
	shop.ReplayAll()
}

func TestALookupCannotUseAResultThatTheRulesWithhold(t *testing.T) {
	shop := servicestest.NewShop(t, "agentMustRead: true, ", "")
	wantRule(t, shop.Visit("c1").Do("cancel", "o9", spec.Refuse), authorize.CodePolicyDenied, "own-order")
	wantRule(t, shop.Visit("").Do("cancel", "o1", spec.Refuse), authorize.CodeNotIdentified, "open")
	shop.ReplayAll()
}

func TestTheAgentNeverSeesWhatOnlyTheGatewayFetched(t *testing.T) {
	shop := servicestest.NewShop(t, "account(customer).balance >= total", `"{'a': 1}[string(account(customer).balance)] > 0"`)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	answer := agent.Do("pay", "o1", spec.Refuse)
	wantRule(t, answer, authorize.CodePolicyError, "balance")
	run, err := shop.Runs.Get(t.Context(), shop.Gateway, uplink.Scope{RunID: answer.RunID})
	if told, _ := json.Marshal([]any{answer, run}); err != nil || strings.Contains(string(told), "432.1") {
		t.Errorf("the agent was told %s (%v)", told, err)
	}
	explained, err := shop.Records.Explain(t.Context(), shop.Gateway.Tenant, answer.Decision)
	if err != nil {
		t.Fatal(err)
	}
	rule, read := explained.Decided.Decision.Rules[1], authorize.RuleValue{Expression: "account(customer).balance", Value: "432.1"}
	if !strings.Contains(rule.Error, "432.1") || !slices.Contains(rule.Values, read) {
		t.Errorf("an auditor is shown %+v, want the error and the value", rule)
	}
}

func TestAnApprovalBindsTheValuesThatTheRulesRead(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o3", spec.Allow)
	agent.Do("get_order", "o1", spec.Allow)
	pending := agent.Do("pay", "o3", spec.Pending)
	if !strings.Contains(pending.Reason.Message, "A payment over 100 needs finance.") {
		t.Errorf("got %v, want the rule's message", pending.Reason)
	}
	shop.Approve(pending.Approvals[0], "lead")
	shop.Clock.Advance(time.Minute)
	shop.Set("get_account c1", `{"balance":400,"seen":1}`)
	again := agent.Do("pay", "o3", spec.Pending)
	shop.Approve(again.Approvals[0], "lead")
	shop.Clock.Advance(time.Minute)
	shop.Set("get_account c1", `{"balance":400,"seen":2}`)
	agent.Do("pay", "o3", spec.Allow)
	shop.ReplayAll()
}

func TestARefusalOutranksAnApprovalAndAnotherOrderDoesNotWait(t *testing.T) {
	shop := servicestest.NewShop(t, "  runs:", "    - {name: late, tools: [pay], require: args.order != 'o3' || account(customer).seen == 1}\n  runs:")
	agent := shop.Visit("c1")
	agent.Do("get_order", "o3", spec.Allow)
	agent.Do("get_order", "o1", spec.Allow)
	agent.Do("pay", "o3", spec.Pending)
	agent.Do("pay", "o1", spec.Allow)
	shop.Set("get_account c1", `{"balance":400,"seen":2}`)
	wantRule(t, agent.Do("pay", "o3", spec.Refuse), authorize.CodePolicyDenied, "late")
}

func TestAnApprovedWriteIsCarriedOutWithItsOwnLookups(t *testing.T) {
	shop := servicestest.NewShop(t, "runs: {}", "bindings: [{capability: pay, onApproval: Execute}]")
	agent := shop.Visit("c1")
	agent.Do("get_order", "o3", spec.Allow)
	shop.Approve(agent.Do("pay", "o3", spec.Pending).Approvals[0], "lead")
	shop.Lookups = nil
	task, err := shop.Tasks.Next(t.Context(), shop.Gateway, uplink.Scope{})
	if err != nil || task.Execution == nil {
		t.Fatal(task, err)
	}
	_, authorization, err := agent.Ask(uplink.AuthorizeRequest{Scope: uplink.Scope{RunID: task.Execution.RunID, Executing: true}})
	if err != nil || authorization.Dispatch == nil || authorization.Dispatch.Capability != "shop.pay" {
		t.Fatalf("got %+v (%v), want the payment to go out", authorization.Answer, err)
	}
	shop.WantLookups("get_order o3", "get_account c1", "get_product c")
}

func TestRulesSeeEarlierCallsEvenInFlight(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("")
	attempt, _, err := agent.Authorize("note", "lost on the way")
	if err == nil {
		_, err = agent.Settle(attempt, spec.Result{Delivery: spec.NotSent})
	}
	agent.Do("note", "one", spec.Allow)
	if _, second, _ := agent.Authorize("note", "two"); err != nil || second.Dispatch == nil {
		t.Fatal(second.Answer, err)
	}
	agent.Manager = shop.Replica()
	wantRule(t, agent.Do("note", "three", spec.Refuse), authorize.CodePolicyDenied, "two-notes")
	shop.ReplayAll()
}

func TestACallsLookupsAreBounded(t *testing.T) {
	shop := servicestest.NewShop(t)
	var skus []string
	for i := range authorize.MaxLookups {
		skus = append(skus, fmt.Sprintf(`"s%d"`, i))
		shop.Set(fmt.Sprint("get_product s", i), `{"price":1}`)
	}
	shop.Set("get_order o1", `{"customer":"c1","status":"open","skus":[`+strings.Join(skus, ",")+`]}`)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	wantRule(t, agent.Do("pay", "o1", spec.Refuse), authorize.CodeLookupLimit, "balance")
	if len(shop.Lookups) >= authorize.MaxLookups {
		t.Errorf("%d lookups were made", len(shop.Lookups))
	}
}

func TestALookupIsOrderedAgainIfItsReplyIsLost(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	request := uplink.AuthorizeRequest{Scope: agent.Scope, Attempt: "once", Tool: "pay", Args: []byte(`{"order":"o1"}`)}
	for range 2 {
		got, err := shop.Calls.Authorize(t.Context(), shop.Gateway, request)
		if order := got.Dispatch; err != nil || order == nil || order.Lookups == nil || string(order.Args) != `{"id":"c1"}` || order.Write {
			t.Fatalf("got %+v (%v), want the lookup", got, err)
		}
	}
	old := shop.Gateway
	old.Features, request.Attempt = nil, "old"
	_, err := shop.Calls.Authorize(t.Context(), old, request)
	servicestest.WantRefusal(t, err, sessions.CodeGatewayTooOld)
}

func TestErasureFindsWhatWasLookedUp(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	paid := agent.Do("pay", "o1", spec.Allow)
	if receipt := shop.EraseSubject("account:c1"); receipt.Decisions != 2 {
		t.Errorf("got %+v, want the lookup and the payment erased", receipt)
	}
	_, err := shop.Records.Explain(t.Context(), shop.Gateway.Tenant, paid.Decision)
	servicestest.WantRefusal(t, err, model.CodePayloadErased)
}

func TestACandidateIsComparedOnRecordedLookups(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	agent.Do("get_order", "o2", spec.Allow)
	agent.Do("pay", "o1", spec.Allow)
	shop.Set("get_account c1", `{"balance":1}`)
	refused := agent.Do("pay", "o2", spec.Refuse)
	agent.Do("note", "one", spec.Allow)
	agent.Do("note", "two", spec.Allow)
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"the same rules":   {nil, "7 calls are decided as before"},
		"a lower bound":    {[]string{"total <= 100", "total <= 30"}, "of 7 calls, 0 loosened, 1 tightened and 0 missing"},
		"no balance":       {[]string{">= total", ">= 0"}, "of 7 calls, 1 loosened, 0 tightened and 0 missing"},
		"another lookup":   {[]string{"total <= 100", "product('z').price > 0"}, "of 7 calls, 0 loosened, 0 tightened and 1 missing"},
		"fewer notes":      {[]string{")) < 2", ")) < 1"}, "of 7 calls, 0 loosened, 1 tightened and 0 missing"},
		"a check of reads": {[]string{"result.customer == customer", "args.order != 'o2'"}, "of 7 calls, 0 loosened, 1 tightened and 0 missing"},
	} {
		comparer := &replay.Comparer{Serving: packtest.Shop(t), Candidate: packtest.Shop(t, append(c.edits, "version: 1.0.0", "version: 1.1.0")...)}
		err := shop.Records.Compare(t.Context(), comparer, store.Sample{Tenant: shop.Gateway.Tenant, Release: shop.Gateway.Release, Newest: 100})
		if got := comparer.Comparison.Summary(); err != nil || got != c.want {
			t.Errorf("%s: got %q (%v) with %v, want %q", name, got, err, comparer.Comparison.Examples, c.want)
		}
	}
	regression, err := shop.Records.Regression(t.Context(), shop.Gateway.Tenant, refused.Decision)
	if err == nil {
		err = regression.Reproduce(t.Context())
	}
	if err != nil {
		t.Errorf("making a case of a refusal that rests on lookups: %v", err)
	}
}

func TestErasureReachesADecisionThatReadAnEarlierCall(t *testing.T) {
	shop := servicestest.NewShop(t)
	agent := shop.Visit("c1")
	agent.Do("get_order", "o1", spec.Allow)
	noted := agent.Do("note", "one", spec.Allow)
	shop.EraseSubject("order:o1")
	_, err := shop.Records.Explain(t.Context(), shop.Gateway.Tenant, noted.Decision)
	servicestest.WantRefusal(t, err, model.CodePayloadErased)
}
