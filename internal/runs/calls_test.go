package runs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestMain(m *testing.M) { ledgertest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantRefusal(t *testing.T, err error, code string) uplink.Error {
	t.Helper()
	refused, ok := errors.AsType[*uplink.Error](err)
	if !ok || refused.Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	return *refused
}

func wantCode(t *testing.T, answer *uplink.Answer, code string) {
	t.Helper()
	if answer.Reason == nil || answer.Reason.Code != code {
		t.Fatalf("got %s (%v), want %s", answer.Verdict, answer.Reason, code)
	}
}

func TestARepeatGetsTheFirstResultFromAnyRun(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	paid := agent.Refund("o1", 1200, "k", spec.Allow)
	desk.Restart()
	desk.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))

	repeat := desk.Open("u1").Refund("o1", 1200, "k", spec.Repeat)
	if repeat.Decision != paid.Decision || repeat.Operation != paid.Operation || string(repeat.Result.Value) != `{"receipt":"for k"}` {
		t.Errorf("the repeat got %+v after %+v", repeat, paid)
	}
	stranger := desk.Open("u2").Refund("o1", 1200, "k", spec.Refuse)
	if wantCode(t, stranger, authorize.CodeIdempotencyConflict); stranger.Result != nil || stranger.Operation != "" {
		t.Errorf("another user was told of the operation: %+v", stranger)
	}
}

func TestClaimAndSettleAreIdempotentByAttempt(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	request := agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k"))
	for range 2 {
		order := must(desk.Service.Authorize(t.Context(), desk.Gateway, request)).Dispatch
		if order == nil || order.Headers["Authorization"] != "Bearer "+runstest.Secret || order.Headers["Idempotency-Key"] == "" ||
			order.SendWithinMS > 20000 || order.SendWithinMS < 19000 {
			t.Fatalf("got the order %+v", order)
		}
	}
	wantCode(t, agent.Refund("o1", 1200, "k", spec.Hold), authorize.CodeOperationInFlight)
	for _, result := range []spec.Result{runstest.Answered(`{}`), {Delivery: spec.NotSent}} {
		answer := must(desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result}))
		if answer.Outcome != spec.Confirmed {
			t.Fatalf("the outcome is %s", answer.Outcome)
		}
	}
	if late := must(desk.Service.Authorize(t.Context(), desk.Gateway, request)); late.Dispatch != nil {
		t.Error("a settled attempt was ordered out again")
	}
	if run := must(desk.Service.Get(t.Context(), desk.Gateway, agent.Scope)); run.RunContext.RunBudget.ToolCallsUsed != 2 {
		t.Errorf("the run used %d calls", run.RunContext.RunBudget.ToolCallsUsed)
	}
}

func TestAnOverdueClaimIsUnknownUntilItsLateSettle(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	request := agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k"))
	must(desk.Service.Authorize(t.Context(), desk.Gateway, request))
	desk.Clock.Advance(time.Hour)

	later := desk.Open("u1")
	later.Look("o1")
	for _, key := range []string{"k", "another"} {
		wantCode(t, later.Refund("o1", 1200, key, spec.Hold), authorize.CodeOutcomeUnknown)
	}
	desk.Cluster.Spec.ServiceAccounts = nil
	answer := must(desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: runstest.Answered(`{}`)}))
	if wantCode(t, answer, authorize.CodeRevoked); answer.Outcome != spec.Confirmed || answer.Release || answer.Result != nil {
		t.Errorf("a revoked gateway was told %+v", answer)
	}
}

func TestRacingRunsRefundAnOrderOnce(t *testing.T) {
	desk := runstest.New(t)
	agents := make([]*runstest.Agent, 16)
	for i := range agents {
		agents[i] = desk.Open(fmt.Sprint("u", i))
		agents[i].Look("o1")
	}
	var racing sync.WaitGroup
	for i, agent := range agents {
		racing.Go(func() {
			if _, err := agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 800, fmt.Sprint(i))), runstest.Answered(`{}`)); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	if operations := must(desk.Ledger.Operations(t.Context(), ledger.Query{})).Items; len(operations) != 1 {
		t.Errorf("%d refunds were claimed", len(operations))
	}
}

func TestParallelCallsShareOneGroupRunAndItsBudget(t *testing.T) {
	desk := runstest.New(t, "toolCalls: 40", "toolCalls: 5")
	agent := &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("u1")}}
	verdicts := make(chan spec.Verdict, 20)
	for range cap(verdicts) {
		go func() {
			request := agent.Request("", `{"order":"o1"}`)
			request.Tool = "get"
			verdicts <- must(agent.Try(request, runstest.Answered(`{"customer":"c1"}`))).Verdict
		}()
	}
	counts := map[spec.Verdict]int{}
	for range cap(verdicts) {
		counts[<-verdicts]++
	}
	if counts[spec.Allow] != 5 || counts[spec.Refuse] != 15 {
		t.Errorf("got %v", counts)
	}
	desk.Clock.Advance(20 * time.Minute)
	first := agent.Look("o1").RunID
	desk.Serve(packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0"))
	if agent.Look("o1").RunID == first {
		t.Error("a new pin did not open a new run")
	}
}

func TestAReadThatOverlapsAWriteIsNotEvidenceForTheNext(t *testing.T) {
	desk := runstest.New(t)
	reader, writer := desk.Open("u1"), desk.Open("u2")
	read := reader.Request("orders.get", `{"order":"o1"}`)
	must(desk.Service.Authorize(t.Context(), desk.Gateway, read))
	writer.Look("o1")
	writer.Refund("o1", 1200, "theirs", spec.Allow)
	must(reader.Try(read, runstest.Answered(`{"customer":"c1","total":9000}`)))
	wantCode(t, reader.Refund("o1", 1200, "ours", spec.Refuse), authorize.CodeEvidenceStale)
}

func TestARunDoesNotExistForAnyoneElse(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	otherAccount, otherTenant := desk.Gateway, desk.Gateway
	otherAccount.ServiceAccount, otherTenant.Tenant = "other", "uid-2"
	for name, c := range map[string]struct {
		gateway runs.Gateway
		token   string
	}{
		"user": {desk.Gateway, desk.Token("u2")}, "no user": {desk.Gateway, ""},
		"service account": {otherAccount, agent.Scope.UserToken}, "tenant": {otherTenant, agent.Scope.UserToken},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := desk.Service.Close(t.Context(), c.gateway, uplink.Scope{RunID: agent.Scope.RunID, UserToken: c.token})
			wantRefusal(t, err, runs.CodeNotFound)
		})
	}
	agent.Look("o1")
}

func TestNothingIsClaimedWithoutItsCredential(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	desk.Cluster.NoSecret = errors.New("the Secret is missing")
	_, err := agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 1200, "k")), spec.Result{})
	wantRefusal(t, err, runs.CodeCredentialUnavailable)
	desk.Cluster.NoSecret = nil
	agent.Refund("o1", 1200, "k", spec.Allow)
}

func TestAGatewayThatCannotRedactIsRefused(t *testing.T) {
	desk := runstest.New(t)
	desk.Gateway.Features = []string{uplink.FeatureHTTP, uplink.FeatureMCP}
	_, err := desk.Service.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
	wantRefusal(t, err, runs.CodeGatewayTooOld)
}

func TestReportedUsageAndPlansSpendTheBudget(t *testing.T) {
	desk := runstest.New(t, "toolCalls: 40", "costCents: 2, replans: 1")
	agent := desk.Open("u1")
	for _, cents := range []string{"1.5", "1.5", "0.1"} {
		run := must(desk.Service.Usage(t.Context(), desk.Gateway, uplink.UsageRequest{Scope: agent.Scope, CostCents: json.Number(cents)}))
		if used := run.RunContext.RunBudget.CostCentsUsed; used != "1.5" {
			t.Fatalf("after reporting %s, the run has cost %s", cents, used)
		}
	}
	agent.Look("o1")
	must(desk.Service.Usage(t.Context(), desk.Gateway, uplink.UsageRequest{Scope: agent.Scope, CostCents: "2"}))
	wantCode(t, agent.Refund("o1", 1200, "k", spec.Refuse), authorize.CodeBudgetExhausted)

	for range 2 {
		must(desk.Service.Plan(t.Context(), desk.Gateway, uplink.PlanRequest{Scope: agent.Scope}))
	}
	_, err := desk.Service.Plan(t.Context(), desk.Gateway, uplink.PlanRequest{Scope: agent.Scope})
	wantRefusal(t, err, authorize.CodeBudgetExhausted)
}

func TestNamespaceLimits(t *testing.T) {
	desk := runstest.New(t)
	desk.Limits.OpenRuns, desk.Limits.PendingApprovals = 1, 1
	desk.Restart()
	agent := desk.Open("u1")
	agent.Look("o1")
	agent.Refund("o1", 4200, "k", spec.Pending)
	agent.Refund("o1", 4200, "k", spec.Pending)
	_, err := agent.Try(agent.Request("money.refund", runstest.RefundArgs("o1", 4300, "k")), spec.Result{})
	if refused := wantRefusal(t, err, runs.CodeLimitExceeded); refused.Rule != "pending_approvals" || refused.Status != http.StatusTooManyRequests {
		t.Errorf("got %+v", refused)
	}
	_, err = desk.Service.Open(t.Context(), desk.Gateway, uplink.OpenRequest{})
	wantRefusal(t, err, runs.CodeLimitExceeded)
	must(desk.Service.Close(t.Context(), desk.Gateway, agent.Scope))
	desk.Open("u1")
}

func TestARunMakesAtMostTenThousandCalls(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	if err := desk.Ledger.Update(t.Context(), func(tx *ledger.Tx) error {
		content := must(ledger.NewContent(record.KindUsage, struct{}{}, nil))
		return tx.Append(must(tx.Run(desk.Gateway.Tenant, agent.Scope.RunID)), content, authorize.Changes{Progress: model.Progress{Calls: 9999}})
	}); err != nil {
		t.Fatal(err)
	}
	agent.Look("o1")
	_, err := agent.Try(agent.Request("orders.get", `{"order":"o1"}`), spec.Result{})
	wantRefusal(t, err, authorize.CodeCallLimit)
}

func TestAWriteOutdatesEvidenceThatItMeetsOnlyThroughItsRun(t *testing.T) {
	desk := runstest.New(t, "subjects: {order: args.order, customer: result.customer}", "subjects: {customer: result.customer}")
	first, second := desk.Open("u1"), desk.Open("u1")
	first.Look("any")
	second.Look("any")
	first.Refund("o1", 10, "a", spec.Allow)
	wantCode(t, second.Refund("o2", 10, "b", spec.Refuse), authorize.CodeEvidenceStale)
}
