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

// escalationDesk returns the gate at which people resolve escalations, if there is one.
func (j *judge) escalationDesk() (spec.Gate, bool) {
	if !j.since(revisionPeople) {
		return spec.Gate{}, false
	}
	id := j.escalationGate()
	j.decision.EscalatedTo = id
	i := slices.IndexFunc(j.facts.Gates, func(gate spec.Gate) bool { return gate.ID == id })
	if i < 0 {
		return spec.Gate{}, false
	}
	role := j.facts.Gates[i].Role
	if declared, ok := j.pack.Gates[id]; ok {
		role = declared.RequiredApproverRole
	}
	gate, unusable := findGate(j.facts.Gates, id, role)
	return gate, unusable == nil
}

// checkEscalations puts the first escalation that nobody has lifted to a person. It comes after every refusal of policy.
func (p *policy) checkEscalations() *finding {
	if found := first(p.checkDenials, p.checkUpheld); found != nil || len(p.escalations) == 0 {
		return found
	}
	gate, staffed := p.escalationDesk()
	if p.decision.EscalatedTo != "" {
		p.decision.Beyond = slices.Clone(p.needs)
	}
	if !staffed {
		return p.escalations[0]
	}
	// This notes the evidence that the person is shown. Whatever is lacking still refuses the call once it is lifted.
	_ = p.checkEvidence()
	for _, escalated := range p.escalations {
		// One rule may escalate for several reasons, and the person is shown them all.
		if slices.ContainsFunc(p.decision.Gates, func(lifted GateOutcome) bool { return lifted.Rule == escalated.reason.Rule }) {
			continue
		}
		if found := p.refer(gate, escalated, p.actionDigest()); found != nil {
			return found
		}
	}
	return nil
}

// checkUpheld refuses every variant of an action whose escalation a person has upheld, even one that triggers nothing.
func (j *judge) checkUpheld() *finding {
	for _, request := range j.facts.Approvals {
		if request.Kind == model.KindEscalation && request.State == model.ApprovalDenied && j.Now.Before(request.ExpiresAt) {
			vote, _ := request.Denial()
			j.decision.Gates = []GateOutcome{{Gate: request.Gate, Rule: request.Rule, Approval: request.ID, State: model.ApprovalDenied, Votes: []model.Vote{vote}}}
			return refuse(CodeEscalationUpheld, request.Rule, "A %s looked at this (%s), and it may not go ahead: %s", request.Role, request.ID,
				j.denialReason(request)).fix("That is final. Do not ask again; tell the user.")
		}
	}
	return nil
}

// refer returns nil only if people have lifted this escalation of this very action.
func (j *judge) refer(gate spec.Gate, escalated *finding, action string) *finding {
	rule := escalated.reason.Rule
	shown := []string{"writ.escalation.v1", action, rule}
	for _, outcome := range j.decision.Rules {
		if outcome.Rule == rule {
			shown = append(shown, outcome.Rationale)
		}
	}
	request := j.request(model.KindEscalation, model.Digest(shown...), Demand{gate.ID, rule}, gate)
	state, votes := j.countVotes(request, gate)
	j.decision.Gates = append(j.decision.Gates, GateOutcome{Gate: gate.ID, Rule: rule, Approval: request.ID, State: state, Votes: votes})
	request.State, request.Quorum = state, gate.Needs()
	if j.save(request); state == model.ApprovalApproved {
		return nil
	}
	if j.Call.AgentDecision != nil {
		return escalated.fix("A %s has it, as request %s. Tell the user.", request.Role, request.ID)
	}
	j.stopClock(request)
	return escalated.fix("A %s has it, as request %s. Tell the user, and do not try another way. If they lift it, the identical call goes on.",
		request.Role, request.ID)
}

// handOver puts an agent's own escalation to a person. Their answer is recorded, and lets nothing through.
func (j *judge) handOver() *finding {
	escalated := find(spec.Escalate, CodeEscalation, j.stated.DecisionKey, "The agent handed this decision to a person.").fix("Tell the user.")
	if gate, staffed := j.escalationDesk(); staffed {
		j.refer(gate, escalated, j.decision.ID)
	}
	return escalated
}
