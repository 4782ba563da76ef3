package main

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
	"github.com/writ-dev/writ/test/narrator"
)

// story is the refund example, narrated.
type story struct {
	narrator.Narrator
	*harness.Refund
	cluster *harness.Cluster
}

func (s *story) open(agent harness.Agent, request harness.OpenRequest) (run harness.Run) {
	s.Do(func() (err error) {
		run, err = agent.Open(s.Ctx, request)
		return err
	})
	return run
}

// newRun opens a run for the support rep, and reads some orders in it.
func (s *story) newRun(orders ...string) harness.Run {
	run := s.open(s.Agent(harness.SupportRep()), harness.OpenRequest{})
	for _, order := range orders {
		s.read(run, order)
	}
	return run
}

func (s *story) read(run harness.Run, order string) {
	s.Print("   ", "agent> looks up "+order+", and checks that it can be returned")
	s.Do(func() error { return run.ReadOrder(s.Ctx, order) })
}

// outcome is the verdict and reason code that a call must get.
type outcome struct {
	verdict spec.Verdict
	code    string
}

var (
	allowed  = outcome{verdict: spec.Allow}
	pending  = outcome{spec.Pending, authorize.CodeApprovalRequired}
	repeated = outcome{spec.Repeat, authorize.CodeRepeat}
)

func refused(code string) outcome { return outcome{spec.Refuse, code} }

// refund asks for a refund through the HTTP front.
func (s *story) refund(run harness.Run, order string, amountINR int64, want outcome) contract.ToolMetadata {
	s.Print("   ", fmt.Sprintf("agent> refunds INR %d on %s", amountINR, order))
	return s.call(run, harness.RefundCall(order, amountINR), want)
}

func (s *story) call(run harness.Run, call harness.Call, want outcome) contract.ToolMetadata {
	var result contract.ToolResult
	s.Do(func() (err error) {
		result, err = run.Call(s.Ctx, call)
		return err
	})
	if result.Error == "" {
		result.Error = string(result.Output)
	}
	s.answer(result.Metadata, result.Error, want)
	return result.Metadata
}

func (s *story) answer(got contract.ToolMetadata, text string, want outcome) {
	s.Print("   ", fmt.Sprintf(" writ> [%s] %s", got.Verdict, text))
	s.Do(func() error {
		if (outcome{got.Verdict, got.Code}) != want {
			return fmt.Errorf("expected the answer %s %s, not %s %s", want.verdict, want.code, got.Verdict, got.Code)
		}
		return nil
	})
}

// request returns the name of the one approval that a pending call waits for.
func (s *story) request(call contract.ToolMetadata) (name string) {
	s.Do(func() error {
		if len(call.Approvals) != 1 {
			return fmt.Errorf("expected one request for approval, not %v", call.Approvals)
		}
		name = call.Approvals[0]
		return nil
	})
	return name
}

// approve has the finance lead approve, without showing the action once more.
func (s *story) approve(request string) {
	s.Prompt(s.FinanceLead, "writ", "approve", request, "--yes")
	s.Do(func() error {
		_, err := s.FinanceLead.Kubectl(s.Ctx, "writ", "approve", request, "--yes")
		return err
	})
}

// paid checks all that the shop's own books show for an order.
func (s *story) paid(order string, amounts ...int64) {
	claim := "the shop has paid nothing on " + order
	if len(amounts) > 0 {
		list, _ := json.Marshal(amounts)
		claim = fmt.Sprintf("the shop's books for %s show %s", order, list)
	}
	s.Observe(claim, slices.Equal(s.Shop.Books().Paid(order), amounts))
}
