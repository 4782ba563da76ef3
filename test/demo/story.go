package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

// story acts and narrates. After the first thing that goes wrong, its methods do
// nothing, so that a scene reads as a plain list of steps.
type story struct {
	*harness.Refund
	cluster *harness.Cluster
	ctx     context.Context
	out     io.Writer

	scenes, observed int
	err              error
}

func (s *story) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *story) print(indent, text string) {
	if s.err != nil {
		return
	}
	for line := range strings.Lines(text) {
		fmt.Fprintln(s.out, strings.TrimRight(indent+line, " \n"))
	}
}

func (s *story) scene(title string) {
	s.scenes++
	s.print("", fmt.Sprintf("\n== %d. %s", s.scenes, title))
}

func (s *story) say(text string) { s.print("   ", "\n"+text) }

// observe ends the story unless the claim holds.
func (s *story) observe(claim string, holds bool) {
	s.do(func() error {
		if !holds {
			return fmt.Errorf("expected that %s", claim)
		}
		return nil
	})
	s.confirm(claim)
}

// confirm reports what the steps so far have shown by succeeding.
func (s *story) confirm(claim string) {
	s.observed++
	s.print("   ok  ", claim)
}

// kubectl shows a command that must succeed, and its output.
func (s *story) kubectl(user *harness.User, args ...string) (out string) {
	s.prompt(user, args...)
	s.do(func() (err error) {
		out, err = user.Kubectl(s.ctx, args...)
		return err
	})
	s.print("     ", out)
	return out
}

func (s *story) prompt(user *harness.User, args ...string) {
	s.print("   ", user.Name+"$ kubectl "+strings.Join(args, " "))
}

func (s *story) open(agent harness.Agent, request harness.OpenRequest) (run harness.Run) {
	s.do(func() (err error) {
		run, err = agent.Open(s.ctx, request)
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
	s.print("   ", "agent> looks up "+order+", and checks that it can be returned")
	s.do(func() error { return run.ReadOrder(s.ctx, order) })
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
	s.print("   ", fmt.Sprintf("agent> refunds INR %d on %s", amountINR, order))
	return s.call(run, harness.RefundCall(order, amountINR), want)
}

func (s *story) call(run harness.Run, call harness.Call, want outcome) contract.ToolMetadata {
	var result contract.ToolResult
	s.do(func() (err error) {
		result, err = run.Call(s.ctx, call)
		return err
	})
	if result.Error == "" {
		result.Error = string(result.Output)
	}
	s.answer(result.Metadata, result.Error, want)
	return result.Metadata
}

func (s *story) answer(got contract.ToolMetadata, text string, want outcome) {
	s.print("   ", fmt.Sprintf(" writ> [%s] %s", got.Verdict, text))
	s.do(func() error {
		if (outcome{got.Verdict, got.Code}) != want {
			return fmt.Errorf("expected the answer %s %s, not %s %s", want.verdict, want.code, got.Verdict, got.Code)
		}
		return nil
	})
}

// request returns the name of the one approval that a pending call waits for.
func (s *story) request(call contract.ToolMetadata) (name string) {
	s.do(func() error {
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
	s.prompt(s.FinanceLead, "writ", "approve", request, "--yes")
	s.do(func() error {
		_, err := s.FinanceLead.Kubectl(s.ctx, "writ", "approve", request, "--yes")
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
	s.observe(claim, slices.Equal(s.Shop.Books().Paid(order), amounts))
}
