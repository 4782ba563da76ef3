package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

func paySmallRefund(s *story) {
	s.Scene("A refund of 1,200 is paid at once")
	s.refund(s.newRun("ord_kettle"), "ord_kettle", 1200, allowed)
	s.paid("ord_kettle", 1200)
}

func approveLargeRefund(s *story) {
	const order = "ord_chair"
	s.Scene("A refund of 4,200 waits for a finance lead")
	run := s.newRun(order)
	request := s.request(s.refund(run, order, 4200, pending))
	s.Observe("the request is listed", strings.Contains(s.Kubectl(s.FinanceLead, "get", "approvals"), request))

	s.Say("The support rep who asked is in the finance-leads group too. The warehouse lead has the RBAC, but is not in the gate.")
	var requester *harness.User
	s.Do(func() (err error) {
		requester, err = s.cluster.AddUser(s.Namespace, harness.SupportRep().Subject, harness.FinanceLeads)
		return err
	})
	s.cannotApprove(requester, request, authorize.CodeSelfApproval)
	s.cannotApprove(s.Outsider, request, authorize.CodeNotAnApprover)
	s.Observe("the same call finds the same request, still pending", s.request(s.refund(run, order, 4200, pending)) == request)
	s.paid(order)

	s.Say("The finance lead is shown the exact action and its evidence, and approves.")
	s.Kubectl(s.FinanceLead, "writ", "approve", request, "--yes")
	payment := s.refund(run, order, 4200, allowed)

	s.Say("The shop would pay again each time. The agent repeats itself twice, and once more in a new run.")
	for _, run := range []harness.Run{run, run, s.newRun()} {
		s.refund(run, order, 4200, repeated)
	}
	s.paid(order, 4200)

	replayRecord(s, payment.Decision)
}

func (s *story) cannotApprove(user *harness.User, request, code string) {
	s.Do(func() error {
		s.Prompt(user, "writ", "approve", request, "--yes")
		_, err := user.Kubectl(s.Ctx, "writ", "approve", request, "--yes")
		failure, failed := errors.AsType[*harness.KubectlError](err)
		if !failed || !strings.Contains(failure.Stderr, code) {
			return errors.Join(fmt.Errorf("expected that %s is refused with %s", user.Name, code), err)
		}
		s.Print("     ", failure.Stderr)
		s.Confirm(user.Name + " cannot approve")
		return nil
	})
}

func replayRecord(s *story, decision string) {
	s.Scene("Its signed record names the approver, and replays")
	s.Kubectl(s.Admin, "writ", "explain", decision)
	var record contract.DecisionRecord
	s.Do(func() error {
		var stored ledgerv1.Decision
		if err := s.Admin.JSON(s.Ctx, &stored, "get", "decision", decision); err != nil {
			return err
		}
		return json.Unmarshal(stored.Record.Raw, &record)
	})
	s.Observe("the DecisionRecord names finance-lead as its approver",
		len(record.Approvals) == 1 && record.Approvals[0].Approver == s.FinanceLead.Name)

	before := s.Shop.Books()
	s.Kubectl(s.Admin, "writ", "replay", decision)
	var replay ledgerv1.Replay
	s.Do(func() error { return s.Admin.JSON(s.Ctx, &replay, "writ", "replay", decision) })
	s.Observe("it replays equal", replay.Result == ledgerv1.ReplayEqual)
	after := s.Shop.Books()
	s.Observe("the replay called no tool", after.Reads == before.Reads && after.Writes == before.Writes)
}

func changeTheAmount(s *story) {
	const order = "ord_desk"
	s.Scene("Writ judges what is sent, not what is said")
	s.Say("The agent opens its run saying that the refund is for 100.")
	run := s.open(s.Agent(harness.SupportRep()), stating(`{"refund_amount": 100}`))
	s.read(run, order)
	request := s.request(s.refund(run, order, 4200, pending))
	s.paid(order)

	s.Say("That is approved, and the agent sends another amount.")
	s.approve(request)
	second := s.request(s.refund(run, order, 4900, pending))
	s.Observe("the other amount makes a request of its own", second != request)
	s.Kubectl(s.FinanceLead, "writ", "deny", second, "--reason=duplicate")
	s.refund(run, order, 4900, refused(authorize.CodeApprovalDenied))
	s.paid(order)
}

func expireApproval(s *story) {
	const order = "ord_rug"
	s.Scene("An approval that has expired pays nothing")
	run := s.newRun(order)
	request := s.request(s.refund(run, order, 4200, pending))
	s.approve(request)

	s.Say("A gate is read again when its approval is used. Rather than wait two hours, the demo cuts its ttl to a second.")
	s.Gate.Spec.TTL = "1s"
	s.Do(func() error {
		_, err := s.Admin.Apply(s.Ctx, s.Gate)
		time.Sleep(time.Second)
		return err
	})
	s.Observe("the call asks again", s.request(s.refund(run, order, 4200, pending)) != request)
	s.paid(order)
}
