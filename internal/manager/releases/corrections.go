package releases

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
)

// The bounds are those of a case's step.
var (
	reasonCode = regexp.MustCompile(`^[a-z0-9_]{0,64}$`)
	ruleName   = regexp.MustCompile(`^\PC{0,256}$`)
)

// Correct records that a decision of a Release should have got another answer, and returns
// the name of the proposal. What serves is not changed. The command's Pin is not read.
func (s *Service) Correct(ctx context.Context, c Command, decision string, want replay.Answer) (string, error) {
	switch {
	case !slices.Contains(promotion.Correctable(), want.Verdict):
		return "", refuse(http.StatusBadRequest, "expect is %.32q, and must be one of %v.", want.Verdict, promotion.Correctable())
	case !reasonCode.MatchString(want.Code) || !ruleName.MatchString(want.Rule):
		return "", refuse(http.StatusBadRequest, "code must be a name such as evidence_missing, and rule a name of at most 256 characters.")
	case want.Code == authorize.CodePolicyError:
		return "", refuse(http.StatusBadRequest, "A policy that fails is never the right answer; leave the code out.")
	case want.Verdict == spec.Allow && want.Code+want.Rule != "":
		return "", refuse(http.StatusBadRequest, "A call that is allowed has no code or rule; leave them out.")
	}
	events, err := s.amendProposals(ctx, c, func(history []promotion.Event) ([]promotion.Event, error) {
		for _, other := range promotion.Corrections(history) {
			if other.Decision == decision {
				return nil, refuse(http.StatusConflict, "%s corrects %s already. To say otherwise, dismiss it first.", other.Proposal, decision)
			}
		}
		serving := promotion.Serving(history)
		if serving == nil {
			return nil, refuse(http.StatusConflict, "Release %s serves nothing, so there is nothing to correct.", c.Name)
		}
		correction, err := s.draft(ctx, c.Key, serving, decision, want)
		if err != nil {
			return nil, err
		}
		// A call that settles has a new record, so this is checked after its case is made.
		if err := s.checkDecision(ctx, c.Tenant, decision); err != nil {
			return nil, err
		}
		correction.Proposal = model.Name("prop", c.Tenant, decision, strconv.Itoa(len(history)))
		return []promotion.Event{
			{Kind: promotion.Corrected, Correction: &correction, By: c.By, Reason: c.Reason},
			{Kind: promotion.Checked, Pin: serving.Pin, Digest: serving.Digest, Checks: []promotion.Check{judge(correction, correction.Got)}},
		}, nil
	})
	if err != nil {
		return "", err
	}
	return events[0].Correction.Proposal, nil
}

func (s *Service) checkDecision(ctx context.Context, tenant, decision string) error {
	return s.ledger.View(ctx, func(tx *ledger.Tx) error {
		call, err := tx.Call(tenant, decision)
		if err != nil {
			return err
		}
		return ledger.CheckVersion(ctx, decision, ledger.CallVersion(call))
	})
}

// draft returns a correction whose case is true to the decision, and which the serving pin fails.
func (s *Service) draft(ctx context.Context, key Key, serving *promotion.Event, decision string, want replay.Answer) (c promotion.Correction, err error) {
	regression, err := s.regression(ctx, key.Tenant, decision)
	if err != nil {
		return c, err
	}
	if err := regression.Reproduce(ctx); err != nil {
		return c, refuse(http.StatusConflict, "%s: %v.", decision, err)
	}
	last := regression.Case.Steps[len(regression.Case.Steps)-1]
	if want.Verdict == spec.Withhold && len(last.Result) == 0 {
		return c, refuse(http.StatusConflict, "%s has no result to withhold.", decision)
	}
	pin, err := s.ledger.Pin(ctx, key.Tenant, serving.Digest)
	if err != nil {
		return c, err
	}
	c = promotion.Correction{
		Decision: decision, Run: regression.Run, DecidedAt: regression.At, DecidedBy: regression.Pack(), Was: last.Expect, Want: want,
		Capability: "a tool that the pack lacks",
	}
	// Any other name is the agent's invention, and stays with the payloads.
	if pin.Tool(last.Call) != nil {
		c.Capability = last.Call
	}
	switch c.Got, err = regression.Decide(ctx, pin); {
	case err != nil:
		return c, refuse(http.StatusConflict, "%s cannot be decided under %s, which serves: %v.", decision, promotion.Name(serving.Pin), err)
	case c.Got.Meets(want):
		return c, refuse(http.StatusConflict, "%s, which serves, already answers %s with %s, so there is nothing to correct.", promotion.Name(serving.Pin), decision, c.Got)
	}
	return c, nil
}

// regression words the reasons for which a decision has no case.
func (s *Service) regression(ctx context.Context, tenant, decision string) (*replay.Regression, error) {
	regression, err := s.ledger.Regression(ctx, tenant, decision)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil, refuse(http.StatusNotFound, "There is no decision %s.", decision)
	case errors.Is(err, replay.ErrMissing):
		return nil, refuse(http.StatusGone, "Payloads of the run of %s were erased or have expired, so there is no case.", decision)
	case errors.Is(err, replay.ErrNoCase):
		return nil, refuse(http.StatusConflict, "%s: %v.", decision, err)
	}
	return regression, err
}

// Dismiss ends a proposal for good, so that no candidate is judged on it. Doing so twice adds nothing.
func (s *Service) Dismiss(ctx context.Context, c Command, name string) error {
	_, err := s.amendProposals(ctx, c, func(history []promotion.Event) ([]promotion.Event, error) {
		proposal := promotion.FindProposal(history, name)
		if proposal == nil {
			return nil, refuse(http.StatusNotFound, "Release %s has no proposal %s.", c.Name, name)
		}
		if err := ledger.CheckVersion(ctx, name, ledger.ProposalVersion(proposal)); err != nil || proposal.State == promotion.ProposalDismissed {
			return nil, err
		}
		return []promotion.Event{{Kind: promotion.Dismissed, Correction: &proposal.Correction, By: c.By, Reason: c.Reason}}, nil
	})
	return err
}

func (s *Service) amendProposals(ctx context.Context, c Command, change func([]promotion.Event) ([]promotion.Event, error)) ([]promotion.Event, error) {
	if strings.TrimSpace(c.Reason) == "" || len(c.Reason) > runs.MaxReasonBytes {
		return nil, refuse(http.StatusBadRequest, "A reason is required, of at most %d bytes.", runs.MaxReasonBytes)
	}
	return s.amend(ctx, c.Key, func(history []promotion.Event) ([]promotion.Event, error) {
		if slices.Contains(agents(c.Key, history), c.By) {
			return nil, refuse(http.StatusForbidden, "%s is an agent of this Release, and has no say in what is right.", c.By)
		}
		return change(history)
	})
}

// Case returns a proposal's case as a pack holds it. It is made of payloads.
func (s *Service) Case(ctx context.Context, tenant string, correction promotion.Correction) (spec.Case, error) {
	regression, err := s.regression(ctx, tenant, correction.Decision)
	if err != nil {
		return spec.Case{}, err
	}
	return regression.Expecting(correction.Proposal, correction.Want), nil
}

func judge(correction promotion.Correction, got replay.Answer) promotion.Check {
	check := promotion.Check{Proposal: correction.Proposal, Passed: got.Meets(correction.Want), Message: fmt.Sprintf("%s gets %s", correction.Capability, got)}
	if !check.Passed {
		check.Message += ", and should get " + correction.Want.String()
	}
	return check
}
