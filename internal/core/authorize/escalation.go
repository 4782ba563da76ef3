package authorize

import (
	"cmp"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// DefaultEscalationGate is the id of the ApprovalGate that takes the escalations of a pack which names none.
const DefaultEscalationGate = "escalations"

func (a *Action) escalationGate() string {
	return cmp.Or(a.pack.Spec.EscalationGate, DefaultEscalationGate)
}

// findEscalationGate returns the gate at which people resolve escalations, and whether it can be used.
func (ev *evaluator) findEscalationGate() (spec.Gate, bool) {
	if !ev.since(revisionPeople) {
		return spec.Gate{}, false
	}
	id := ev.escalationGate()
	ev.decision.EscalatedTo = id
	i := slices.IndexFunc(ev.facts.Gates, func(gate spec.Gate) bool { return gate.ID == id })
	if i < 0 {
		return spec.Gate{}, false
	}
	role := ev.facts.Gates[i].Role
	if declared, ok := ev.pack.Gates[id]; ok {
		role = declared.RequiredApproverRole
	}
	gate, unusable := findGate(ev.facts.Gates, id, role)
	return gate, unusable == nil
}

// checkEscalations sends the first escalation that nobody has lifted to a person. It runs after every check that can
// refuse the call.
func (p *policyEvaluator) checkEscalations() *rejection {
	if rej := runChecks(p.checkDenials, p.checkUpheld); rej != nil || len(p.escalations) == 0 {
		return rej
	}
	gate, usable := p.findEscalationGate()
	if p.decision.EscalatedTo != "" {
		p.decision.GatesAfterEscalation = slices.Clone(p.needs)
	}
	if !usable {
		return p.escalations[0]
	}
	// Record the evidence that the person is shown. Missing evidence still refuses the call after the escalation is lifted.
	_ = p.checkEvidence()
	for _, escalated := range p.escalations {
		// One rule may escalate for several reasons, and the person is shown them all.
		if slices.ContainsFunc(p.decision.Gates, func(lifted GateOutcome) bool { return lifted.Rule == escalated.reason.Rule }) {
			continue
		}
		if rej := p.requestEscalation(gate, escalated, p.actionDigest()); rej != nil {
			return rej
		}
	}
	return nil
}

// checkUpheld refuses every variant of an action whose escalation a person has upheld, even one that triggers nothing.
func (ev *evaluator) checkUpheld() *rejection {
	for _, request := range ev.facts.Approvals {
		if request.Kind == model.KindEscalation && request.State == model.ApprovalDenied && ev.Now.Before(request.ExpiresAt) {
			ev.decision.Gates = deniedGate(request)
			return refuseDenied(request, ev.denialReason(request)).fix("That is final. Do not ask again; tell the user.")
		}
	}
	return nil
}

// requestEscalation asks people about an escalation. It returns nil only if they have lifted it for this exact action.
func (ev *evaluator) requestEscalation(gate spec.Gate, escalated *rejection, action string) *rejection {
	rule := escalated.reason.Rule
	shown := []string{"writ.escalation.v1", action, rule}
	for _, outcome := range ev.decision.Rules {
		if outcome.Rule == rule {
			shown = append(shown, outcome.Rationale)
		}
	}
	request := ev.request(model.KindEscalation, model.Digest(shown...), RequiredGate{gate.ID, rule}, gate)
	state, votes := ev.countVotes(request, gate)
	ev.decision.Gates = append(ev.decision.Gates, GateOutcome{Gate: gate.ID, Rule: rule, Approval: request.ID, State: state, Votes: votes})
	request.State, request.Quorum = state, gate.EffectiveQuorum()
	ev.save(request)
	if state == model.ApprovalApproved {
		return nil
	}
	if ev.Call.AgentDecision != nil {
		return escalated.fix("A %s has it, as request %s. Tell the user.", request.Role, request.ID)
	}
	ev.stopClock(request)
	return escalated.fix("A %s has it, as request %s. Tell the user, and do not try another way. "+
		"If they lift it, the identical call goes on.",
		request.Role, request.ID)
}

// escalateAgentDecision sends an agent's own escalation to a person. Their answer is recorded, but allows no call.
func (ev *evaluator) escalateAgentDecision() *rejection {
	escalated := reject(spec.Escalate, CodeEscalation, ev.agentRules.DecisionKey, "The agent handed this decision to a person.").
		fix("Tell the user.")
	if gate, usable := ev.findEscalationGate(); usable {
		ev.requestEscalation(gate, escalated, ev.decision.ID)
	}
	return escalated
}
