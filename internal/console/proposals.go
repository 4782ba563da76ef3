package console

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
)

type proposalsPage struct {
	Proposals []ledgerv1.Proposal
	Next      string
}

func (v *visit) proposals() error {
	proposals, next, err := list[ledgerv1.Proposal](v.ctx(), v.kube, "proposals", selection{fields: newest(), limit: pageSize, after: v.field("after")})
	if err != nil {
		return err
	}
	v.show("proposals", "Proposals", proposalsPage{proposals, v.nextPage(next)})
	return nil
}

// proposalsOf returns the newest of a Release, for a part of its page.
func (v *visit) proposalsOf(release string) []ledgerv1.Proposal {
	wanted := selection{labels: labels.Set{ledgerv1.LabelRelease: release}, fields: newest(), limit: pageSize}
	proposals, more, err := list[ledgerv1.Proposal](v.ctx(), v.kube, "proposals", wanted)
	if v.has("proposals", err) && more != "" {
		v.Omitted = append(v.Omitted, "Only the newest "+count(pageSize, "proposal")+" were read.")
	}
	return proposals
}

// correction is what has been said against a decision, and the form in which to say it.
type correction struct {
	Proposals []ledgerv1.Proposal
	// Verdicts is empty if there is no form.
	Verdicts []spec.Verdict
	// Typed is what was in a form that failed.
	Typed ledgerv1.Correction
}

func (v *visit) correctionOf(decision ledgerv1.Decision) correction {
	c := correction{Typed: v.typedCorrection()}
	ofRun, _, err := list[ledgerv1.Proposal](v.ctx(), v.kube, "proposals", selection{labels: labels.Set{ledgerv1.LabelRun: decision.Spec.Run}, fields: newest()})
	v.has("proposals", err)
	c.Proposals = slices.DeleteFunc(ofRun, func(p ledgerv1.Proposal) bool { return p.Spec.Decision != decision.Name })
	stands := slices.ContainsFunc(c.Proposals, func(p ledgerv1.Proposal) bool { return p.Status.State != promotion.ProposalDismissed })
	// The pack has no say in a repeat or a hold.
	if verdict := spec.Verdict(decision.Status.Verdict); !stands && verdict != spec.Repeat && verdict != spec.Hold && v.rights.may("create", "decisions/correct") {
		c.Verdicts = promotion.Correctable()
	}
	return c
}

func (v *visit) typedCorrection() ledgerv1.Correction {
	expect := ledgerv1.Answer{Verdict: v.field("expect"), Code: v.field("code"), Rule: v.field("rule")}
	return ledgerv1.Correction{CommandOptions: v.commandOptions(), Expect: expect, Reason: v.field("reason")}
}

func (v *visit) correct() error {
	var made ledgerv1.Proposal
	err := v.post(v.ctx(), "Correction", new(v.typedCorrection()), &made, "decisions", v.name(), "correct")
	return v.conclude(err, v.decision, "proposals", made.Name)
}

type proposalPage struct {
	ledgerv1.Proposal
	MayDismiss bool
	// Reason is what was typed into a form that failed.
	Reason string
}

func (v *visit) proposal() error {
	page := proposalPage{Reason: v.field("reason")}
	if err := v.get(v.ctx(), &page.Proposal, "proposals", v.name()); err != nil {
		return err
	}
	page.MayDismiss = page.Status.State != promotion.ProposalDismissed && v.rights.may("create", "proposals/dismiss")
	v.show("proposal", "Proposal on "+page.Spec.Capability, page)
	return nil
}

func (v *visit) dismiss() error {
	dismissal := ledgerv1.Dismissal{CommandOptions: v.commandOptions(), Reason: v.field("reason")}
	err := v.post(v.ctx(), "Dismissal", &dismissal, nil, "proposals", v.name(), "dismiss")
	return v.conclude(err, v.proposal, "proposals", v.name())
}
