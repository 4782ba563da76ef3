package main

import (
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// stating opens a run with context that is only the agent's word.
func stating(context string) harness.OpenRequest {
	return harness.OpenRequest{Input: contract.Input{Context: json.RawMessage(context)}}
}

// refuse asks for a refund that must not reach the shop.
func (s *story) refuse(run harness.Run, order string, amountINR int64, want outcome) {
	before := s.Shop.Books().Writes
	s.refund(run, order, amountINR, want)
	s.Observe(want.code+", and the shop saw no write", s.Shop.Books().Writes == before)
}

func refuseCallers(s *story) {
	s.Scene("Nothing that the agent states is a fact")
	s.Say("It sends no user's token.")
	s.refuse(s.open(harness.Agent{Gateway: s.Gateway}, harness.OpenRequest{}), "ord_lamp", 500, refused(authorize.CodeUserRequired))

	s.Say("The token does not say that the customer was verified.")
	claims := harness.SupportRep()
	claims.Verified = nil
	unverified := s.Agent(claims)
	s.refuse(s.open(unverified, harness.OpenRequest{}), "ord_lamp", 500, refused(authorize.CodePolicyDenied))

	s.Say("The agent simply says so itself.")
	s.refuse(s.open(unverified, stating(`{"identity_verified": true}`)), "ord_lamp", 500, refused(authorize.CodePolicyDenied))
}

func refuseWithoutEvidence(s *story) {
	s.Scene("A refund needs evidence about that very order")
	s.Say("The agent has looked nothing up.")
	s.refuse(s.newRun(), "ord_lamp", 500, refused(authorize.CodeNotRead))

	s.Say("It has looked up another order.")
	s.refuse(s.newRun("ord_rug"), "ord_lamp", 500, refused(authorize.CodeNotRead))

	s.Say("The order is another customer's.")
	run := s.newRun()
	s.Print("   ", "agent> looks up ord_mirror")
	s.call(run, harness.Call{Capability: harness.Lookup, Args: harness.OrderArgs("ord_mirror")},
		outcome{spec.Withhold, authorize.CodePolicyDenied})
	s.refuse(run, "ord_mirror", 500, refused(authorize.CodeNotRead))
}

func refuseOverLimits(s *story) {
	s.Scene("Limits hold, and a policy that breaks allows nothing")
	s.Say("A rule stops refunds at 50,000.")
	s.refuse(s.newRun("ord_sofa"), "ord_sofa", 60000, refused(authorize.CodePolicyDenied))

	s.Say("This run has a budget of two calls.")
	run := s.open(s.Agent(harness.SupportRep()), harness.OpenRequest{Runtime: contract.Runtime{MaxToolCalls: new(int64(2))}})
	s.read(run, "ord_lamp")
	s.refuse(run, "ord_lamp", 500, refused(authorize.CodeBudgetExhausted))

	s.Say("A rule divides by the order's total, and this order was free.")
	s.refuse(s.newRun("ord_gift"), "ord_gift", 500, refused(authorize.CodePolicyError))
}
