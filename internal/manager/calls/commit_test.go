package calls_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAReadWhoseClaimACrashUndidSettlesNoOtherCall(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	read := agent.Request("orders.get", `{"order":"o2"}`)
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, read))
	for _, undo := range []string{
		`DELETE FROM calls WHERE first_seq = 4`, `DELETE FROM claims`, `DELETE FROM entries WHERE seq = 4 AND kind = 'claim'`,
		`UPDATE runs SET head_seq = 3, head_hash = (SELECT ` + storetest.HashText("hash") + ` FROM entries WHERE chain = runs.chain AND seq = 3)`,
	} {
		storetest.Alter(t, desk.Options.Options, undo)
	}
	write := agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "a"))
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, write))

	if answer, err := desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: read.Attempt, Result: servicestest.Answered(`{}`)}); err == nil {
		t.Errorf("a read with no claim was settled as %s", answer.Decision)
	}
	paid := must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: write.Attempt, Result: servicestest.Answered(`{"receipt":"r"}`)}))
	operations := must(store.List(t.Context(), desk.DB, (*store.Tx).Operations, store.Query{Name: paid.Operation})).Items
	if len(operations) != 1 || operations[0].Outcome != spec.Confirmed {
		t.Errorf("the write that took the read's place was left as %+v", operations)
	}
}

func TestStepsThatShareATransactionActAsIfAlone(t *testing.T) {
	t.Parallel()
	const agents, orders = 48, 6
	desk := servicestest.New(t)
	var all []*servicestest.Agent
	for i := range agents {
		all = append(all, desk.Open("u"+strconv.Itoa(i)))
		all[i].Look("o" + strconv.Itoa(i%orders))
	}
	verdicts := make([]spec.Verdict, agents)
	var racing sync.WaitGroup
	for i, agent := range all {
		racing.Go(func() {
			args := servicestest.RefundArgs("o"+strconv.Itoa(i%orders), 100, "k"+strconv.Itoa(i))
			verdicts[i] = must(agent.Try(agent.Request("money.refund", args), servicestest.Answered(`{}`))).Verdict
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
	must(desk.Verifier.All(t.Context()))
}
