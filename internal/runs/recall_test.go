package runs_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

// elsewhere returns the agent as another manager serves it.
func elsewhere(agent *runstest.Agent) *runstest.Agent {
	return &runstest.Agent{Desk: agent.Replica(), Scope: agent.Scope}
}

func TestWhatAManagerRecallsIsNeverBelieved(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	elsewhere(agent).Call("orders.get", `{"order":"o1"}`, `{"customer":"c1","closed":true}`, spec.Allow)
	wantCode(t, agent.Refund("o1", 100, "a", spec.Refuse), authorize.CodeEvidenceNotMet)

	agent = desk.Open("u1")
	agent.Look("o2")
	pay(elsewhere(agent).Desk, "u2", "o2", 100, "b", spec.Allow)
	wantCode(t, agent.Refund("o2", 100, "c", spec.Refuse), authorize.CodeEvidenceStale)

	agent.Look("o3")
	must(elsewhere(agent).Service.Stop(t.Context(), runs.Halt{Tenant: desk.Gateway.Tenant, Scope: model.StopUser, Name: "u1"}))
	wantCode(t, agent.Refund("o3", 100, "d", spec.Hold), authorize.CodeStopped)
	replayAll(t, desk)
}

func TestAReadWhoseClaimACrashUndidSettlesNoOtherCall(t *testing.T) {
	desk := runstest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	read := agent.Request("orders.get", `{"order":"o2"}`)
	must(desk.Service.Authorize(t.Context(), desk.Gateway, read))
	for _, undo := range []string{
		`DELETE FROM decisions WHERE first_seq = 4`, `DELETE FROM payloads WHERE seq = 4`, `DELETE FROM entries WHERE seq = 4 AND kind = 'claim'`,
		`UPDATE runs SET head_seq = 3, head_hash = (SELECT hash FROM entries WHERE chain = runs.id AND seq = 3)`,
	} {
		ledgertest.Alter(t, desk.Options, undo)
	}
	write := agent.Request("money.refund", runstest.RefundArgs("o1", 100, "a"))
	must(desk.Service.Authorize(t.Context(), desk.Gateway, write))

	if answer, err := desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: read.Attempt, Result: runstest.Answered(`{}`)}); err == nil {
		t.Errorf("a read with no claim was settled as %s", answer.Decision)
	}
	paid := must(desk.Service.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: write.Attempt, Result: runstest.Answered(`{"receipt":"r"}`)}))
	operations := must(desk.Ledger.Operations(t.Context(), ledger.Query{Name: paid.Operation})).Items
	if len(operations) != 1 || operations[0].Outcome != spec.Confirmed {
		t.Errorf("the write that took the read's place was left as %+v", operations)
	}
}

func TestStepsThatShareATransactionActAsIfAlone(t *testing.T) {
	const agents, orders = 48, 6
	desk := runstest.New(t)
	var all []*runstest.Agent
	for i := range agents {
		all = append(all, desk.Open("u"+strconv.Itoa(i)))
		all[i].Look("o" + strconv.Itoa(i%orders))
	}
	verdicts := make([]spec.Verdict, agents)
	var racing sync.WaitGroup
	for i, agent := range all {
		racing.Go(func() {
			args := runstest.RefundArgs("o"+strconv.Itoa(i%orders), 100, "k"+strconv.Itoa(i))
			verdicts[i] = must(agent.Try(agent.Request("money.refund", args), runstest.Answered(`{}`))).Verdict
		})
	}
	racing.Wait()
	paid := make([]int, orders)
	for i, verdict := range verdicts {
		if verdict == spec.Allow {
			paid[i%orders]++
		}
	}
	for order, times := range paid {
		if times != 1 {
			t.Errorf("order %d was refunded %d times on one reading", order, times)
		}
	}
	must(desk.Ledger.Verify(t.Context()))
}

func TestANamespacesFirstLimitCountsEarlierWrites(t *testing.T) {
	desk := runstest.New(t)
	pay(desk, "u1", "o1", 800, "a", spec.Allow)
	desk.Serve(packtest.Pin(t, append(withLimit("per: user, amount: {INR: 1000}"), "pack_version: 1.0.0", "pack_version: 1.1.0")...))
	wantCode(t, pay(desk, "u1", "o2", 201, "b", spec.Refuse), authorize.CodeLimitExceeded)
	pay(desk, "u1", "o2", 200, "c", spec.Allow)
}
