package promotion

import (
	"fmt"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// The states of a proposal.
const (
	ProposalOpen      = "open"
	ProposalFixed     = "fixed"
	ProposalDismissed = "dismissed"
)

// Proposal is a correction, with what has come of it.
type Proposal struct {
	Correction
	At         time.Time
	By, Reason string
	// State is fixed for as long as the serving pin passes its case.
	State string
	// FixedBy is the pin that fixed it, and RollbackTarget what would serve without the serving pin. Only a fixed one has them.
	FixedBy, RollbackTarget *Event
	// Path leads from the decision to the present.
	Path []Step
}

// Step is one thing on a proposal's path.
type Step struct {
	Time time.Time
	// Kind is decided, failed, met, fixed or reopened, or that of an event.
	Kind        string
	Pin         spec.Pin
	Digest      string
	By, Message string
}

// FindProposal returns a proposal by its name, or nil.
func FindProposal(history []Event, name string) *Proposal {
	start := slices.IndexFunc(history, func(e Event) bool { return e.Kind == Corrected && e.Correction.Proposal == name })
	if start < 0 {
		return nil
	}
	made := history[start]
	p := &Proposal{Correction: *made.Correction, At: made.Time, By: made.By, Reason: made.Reason, State: ProposalOpen}
	p.Path = []Step{{Time: p.DecidedAt, Kind: "decided", Message: fmt.Sprintf("%s: %s got %s under %s", p.Decision, p.Capability, p.Was, p.DecidedBy)}}
	p.note(made, string(Corrected), fmt.Sprintf("it should get %s: %s", p.Want, p.Reason))
	for i := start + 1; i < len(history) && p.State != ProposalDismissed; i++ {
		p.take(history, i)
	}
	if p.State == ProposalFixed {
		p.RollbackTarget = RollbackTarget(history)
	}
	return p
}

func (p *Proposal) note(event Event, kind, message string) {
	p.Path = append(p.Path, Step{Time: event.Time, Kind: kind, Pin: event.Pin, Digest: event.Digest, By: event.By, Message: message})
}

func (p *Proposal) take(history []Event, place int) {
	switch event := history[place]; event.Kind {
	case Dismissed:
		if event.Correction.Proposal == p.Proposal {
			p.State, p.FixedBy = ProposalDismissed, nil
			p.note(event, string(Dismissed), event.Reason)
		}
	case Checked:
		for _, check := range event.Checks {
			if check.Proposal == p.Proposal {
				p.note(event, map[bool]string{true: "met", false: "failed"}[check.Passed], check.Message)
				p.settle(history, place)
			}
		}
	case Proposed, Signed, Passed, Overridden, Served, Withdrawn, Reinstated:
		// Once it is fixed, later releases are no part of its story unless they undo that.
		if p.State == ProposalOpen || event.Kind == Withdrawn {
			p.note(event, string(event.Kind), event.Summary())
		}
		p.settle(history, place)
	}
}

// settle brings the state up to a place in history. A pin that has not been tried is not taken for a fix.
func (p *Proposal) settle(history []Event, place int) {
	past := history[:place+1]
	serving := Serving(past)
	if serving == nil {
		return
	}
	at := Event{Time: history[place].Time, Pin: serving.Pin, Digest: serving.Digest}
	switch met := checksOf(past, serving.Digest)[p.Proposal].Passed; {
	case met && p.State == ProposalOpen:
		p.State, p.FixedBy = ProposalFixed, serving
		message := "it serves"
		if target := RollbackTarget(past); target != nil {
			message += ", and rolls back to " + Name(target.Pin)
		}
		p.note(at, ProposalFixed, message)
	case !met && p.State == ProposalFixed:
		p.State, p.FixedBy = ProposalOpen, nil
		p.note(at, "reopened", "it serves, and has not passed the case")
	}
}
