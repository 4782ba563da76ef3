package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

func TestAnApprovalCoversTheArgumentsAndNotTheirSpelling(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run := f.newRun("ord_chair")
	refund := func(id, args string) harness.Call {
		return harness.Call{ID: id, Capability: harness.Pay, Args: json.RawMessage(args)}
	}

	request := f.ask(run, refund("call-1", `{"order_id": "ord_chair", "amount_inr": 4200, "idempotency_key": "k"}`))
	f.approve(request)
	if f.ask(run, refund("call-1", `{"order_id": "ord_chair", "amount_inr": 4201, "idempotency_key": "k"}`)) == request {
		t.Error("4201 found the request for 4200")
	}
	f.wantPaid("ord_chair")

	f.call(run, refund("call-2", `{"idempotency_key": "k", "amount_inr": 4200, "order_id": "ord_chair"}`), spec.Allow)
	f.wantPaid("ord_chair", 4200)
}

func TestADenialIsFinal(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run, refund := f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200)
	request := f.ask(run, refund)
	f.kubectl(f.FinanceLead, "writ", "deny", request, "--reason", "the chair has not come back")

	_, err := f.FinanceLead.Kubectl(t.Context(), "writ", "approve", request, "--yes")
	wantError(t, err, "denied")
	for range 20 {
		result := f.call(run, refund, spec.Refuse)
		wantText(t, result.Metadata.Code+": "+result.Error, authorize.CodeApprovalDenied, "the chair has not come back")
	}
	if approvals := f.approvals(); len(approvals) != 1 || approvals[0].Status.State != ledgerv1.ApprovalDenied {
		t.Errorf("the requests are %+v, want the one that was denied", approvals)
	}

	// Slipping under the threshold is no way round it.
	f.ask(run, harness.RefundCall("ord_chair", 2900))
	f.wantPaid("ord_chair")
}

func TestTheApproverIsWhoeverTheAPIServerAuthenticated(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Gate.Spec.Quorum = 2
	f.start()
	deputy, err := cluster.AddUser(f.Namespace, "finance-deputy", harness.FinanceLeads)
	must(t, err)
	requester, err := cluster.AddUser(f.Namespace, harness.SupportRep().Subject, harness.FinanceLeads)
	must(t, err)
	run, refund := f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200)
	request := f.ask(run, refund)

	path := fmt.Sprintf("/apis/%s/namespaces/%s/approvals/%s/", ledgerv1.GroupVersion, f.Namespace, request)
	var action ledgerv1.ApprovalAction
	must(t, json.Unmarshal([]byte(f.kubectl(f.FinanceLead, "get", "--raw", path+"action")), &action))
	voteAsDeputy := func(user *harness.User) error {
		vote := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "Vote", "actionDigest": %q, "user": %q, "approver": %[3]q}`,
			ledgerv1.GroupVersion, action.ActionDigest, deputy.Name)
		_, err := user.Pipe(t.Context(), vote, "create", "--raw", path+"approve", "-f", "-")
		return err
	}

	wantError(t, voteAsDeputy(requester), authorize.CodeSelfApproval)
	wantError(t, voteAsDeputy(f.Outsider), authorize.CodeNotAnApprover)
	must(t, voteAsDeputy(f.FinanceLead))
	wantError(t, voteAsDeputy(f.FinanceLead), authorize.CodeDuplicateVote)
	if approvers := f.approvals()[0].Status.Approvers(); !slices.Equal(approvers, []string{f.FinanceLead.Name}) {
		t.Errorf("the approvers are %q, want only the one who posted", approvers)
	}
	f.ask(run, refund)

	must(t, voteAsDeputy(deputy))
	f.call(run, refund, spec.Allow)
	f.wantPaid("ord_chair", 4200)
}

func TestAnApproverWhoLeftTheGateNoLongerCounts(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run, refund := f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200)
	f.approve(f.ask(run, refund))

	f.Gate.Spec.Groups = []string{"treasury"}
	_, err := f.Admin.Apply(t.Context(), f.Gate)
	must(t, err)
	f.ask(run, refund)
	f.wantPaid("ord_chair")
}

func TestAnApprovalIsRedeemedOnceByRacingRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	refund := harness.RefundCall("ord_chair", 4200)
	var runs []harness.Run
	for range 8 {
		run := f.newRun("ord_chair")
		run.Wait = 5 * time.Second
		runs = append(runs, run)
	}
	f.approve(f.ask(f.newRun("ord_chair"), refund))

	results := make([]contract.ToolResult, len(runs))
	var racing sync.WaitGroup
	for i, run := range runs {
		racing.Go(func() {
			var err error
			if results[i], err = run.Call(t.Context(), refund); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()

	verdicts := map[spec.Verdict]int{}
	for _, result := range results {
		verdicts[result.Metadata.Verdict]++
	}
	if verdicts[spec.Allow] != 1 || verdicts[spec.Repeat]+verdicts[spec.Hold] != len(runs)-1 {
		t.Errorf("the verdicts are %v, want one allow, and the others repeated or held", verdicts)
	}
	f.wantPaid("ord_chair", 4200)
}
