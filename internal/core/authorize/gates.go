package authorize

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/baseline"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

const defaultApprovalTTL = time.Hour

// approvalScope digests what a call has in common with its variants: capability and subjects. If it has no subjects,
// only the calls of its owner and their child runs are variants.
func (a *Action) approvalScope() string {
	if len(a.subjects) == 0 && a.pack.Identifies() {
		return model.Digest("owner", a.Run.RootOwner().Key(), a.tool.ID, a.customer(a.pack))
	}
	if len(a.subjects) == 0 {
		return model.Digest("owner", a.Run.RootOwner().Key(), a.tool.ID)
	}
	return model.Digest(append([]string{"subjects", a.Run.Owner.Release, a.tool.ID}, a.subjects.IDs()...)...)
}

func (ev *evaluator) actionDigest() string {
	var amount spec.Money
	if ev.amount != nil {
		amount = *ev.amount
	}
	return model.Digest("writ.action.v1", ev.callKey, ev.Destination, amount.Currency, strconv.FormatInt(amount.MinorUnits, 10),
		ev.decision.Snapshot, ev.pin.Digest)
}

// neededGates returns each gate once, with the first rule that names it.
func (ev *evaluator) neededGates() []RequiredGate {
	needs := slices.Clone(ev.needs)
	for _, approval := range ev.facts.Approvals {
		asked := approval.Digest == ev.decision.ActionDigest && approval.State == model.ApprovalApproved
		// Under Observe, a request that an enforcing pin made holds nothing back.
		binds := approval.Binds() && (ev.enforced == nil || baseline.IsGate(approval.Gate))
		if (binds || asked) && ev.Now.Before(approval.ExpiresAt) {
			needs = append(needs, RequiredGate{approval.Gate, approval.Rule})
		}
	}
	slices.SortStableFunc(needs, func(a, b RequiredGate) int { return cmp.Compare(a.Gate, b.Gate) })
	return slices.CompactFunc(needs, func(a, b RequiredGate) bool { return a.Gate == b.Gate })
}

func (ev *evaluator) needsGate(gate string) bool {
	return slices.ContainsFunc(ev.needs, func(need RequiredGate) bool { return need.Gate == gate })
}

func (ev *evaluator) checkApprovals() *rejection {
	ev.decision.ActionDigest, ev.decision.RequiredGates = ev.actionDigest(), ev.needs
	if rej := ev.checkExecution(); rej != nil {
		return rej
	}
	var requests []model.Approval
	needs := ev.neededGates()
	for _, need := range needs {
		gate, rej := findGate(ev.facts.Gates, need.Gate, ev.role(need.Gate))
		if rej != nil {
			ev.decision.Gates = []GateOutcome{{Gate: need.Gate, Rule: need.Rule}}
			return rej
		}
		request := ev.request("", ev.decision.ActionDigest, need, gate, needs...)
		state, votes := ev.countVotes(request, gate)
		outcome := GateOutcome{Gate: need.Gate, Rule: need.Rule, Approval: request.ID, State: state, Votes: votes}
		if state == model.ApprovalDenied {
			ev.decision.Gates = []GateOutcome{outcome}
			return refuseDenied(request, cmp.Or(votes[0].Reason, "no reason was given.")).
				fix("The denial is final. Do not ask again; tell the user.")
		}
		request.State, request.Quorum = state, gate.EffectiveQuorum()
		requests = append(requests, request)
		ev.decision.Gates = append(ev.decision.Gates, outcome)
	}
	ev.save(requests...)
	for _, request := range requests {
		if request.State == model.ApprovalPending {
			return ev.wait(request)
		}
	}
	return nil
}

// role returns who approves under a gate. If this pack lacks the gate, the role comes from the earlier request that
// names it.
func (ev *evaluator) role(gate string) string {
	if baseline.IsGate(gate) {
		return pack.AnyRole
	}
	if declared, ok := ev.pack.Gates[gate]; ok {
		return declared.RequiredApproverRole
	}
	i := slices.IndexFunc(ev.facts.Approvals, func(approval model.Approval) bool { return approval.Gate == gate })
	return ev.facts.Approvals[i].Role
}

// mayUse reports whether this call can use a request. A request that was redeemed by an attempt with no effect can be
// used by the retry.
func (ev *evaluator) mayUse(approval model.Approval, gate spec.Gate) bool {
	retried := ev.retried()
	unused := approval.RedeemedBy == "" || (retried != nil && approval.RedeemedBy == retried.ID)
	own := approval.Customer == "" || approval.Customer == ev.customer(ev.pack)
	return approval.State != model.ApprovalVoid && unused && own && approval.Lasts(gate, ev.Now)
}

// request finds the request with this digest, or makes one. needs are all the gates that must approve with it.
func (ev *evaluator) request(kind model.RequestKind, digest string, need RequiredGate, gate spec.Gate, needs ...RequiredGate,
) model.Approval {
	for _, approval := range ev.facts.Approvals {
		if approval.Gate == need.Gate && approval.Digest == digest && ev.mayUse(approval, gate) {
			return approval
		}
	}
	request := ev.asRequest()
	request.ID, request.Kind, request.Digest = model.Name("apr", ev.decision.ID, need.Gate), kind, digest
	request.Gate, request.Role, request.Rule = need.Gate, gate.Role, need.Rule
	request.Entry, request.Decision = ev.Seq, ev.decision.ID
	request.RequestedAt, request.ExpiresAt = ev.Now, ev.Now.Add(requestTTL(ev.pack, gate))
	if ev.tool == nil {
		request.Capability, request.Scope = ev.agentRules.DecisionKey, ev.decision.ID
	}
	if kind != "" {
		request.ID = model.Name("apr", request.ID, string(kind), need.Rule)
	} else if ev.tool.Binding.Executes && ev.Run.Grant == nil {
		request.Execution = &model.Execution{}
	}
	for _, other := range needs {
		if other.Gate != need.Gate {
			request.OtherGates = append(request.OtherGates, other.Gate)
		}
	}
	if kind == model.KindOutput && ev.tool.IsWrite() {
		// Withholding the result of one write must not refuse the next.
		request.Action = ""
	}
	return request
}

// asRequest returns what every request of this call has, whatever its kind and gate.
func (a *Action) asRequest() model.Approval {
	owner := a.Run.Owner
	request := model.Approval{
		Call: a.callKey, Release: owner.Release, Pin: a.pin.Digest, Subjects: a.subjects, Amount: a.amount, Run: a.Run.ID,
		Requester: owner.Requester(), Barred: model.Requesters(a.Run, a.User),
	}
	if a.tool != nil {
		request.Capability, request.Scope, request.Action = a.tool.ID, a.approvalScope(), a.actionKey
	}
	if a.since(revisionSafeDefaults) {
		request.Customer = a.customer(a.pack)
	}
	return request
}

// repeatedBy reports whether a call asks for the same action as request a, perhaps with other evidence or another key.
func repeatedBy(a model.Approval, call model.Approval) bool {
	return a.SameAction(call) && a.Requester == call.Requester && model.MayBeOneCustomer(a.Customer, call.Customer)
}

// save stores the requests that the call depends on. A new one replaces its requester's older ones for the same action.
func (ev *evaluator) save(requests ...model.Approval) {
	ev.changes.Approvals = append(ev.changes.Approvals, requests...)
	i := slices.IndexFunc(requests, func(request model.Approval) bool { return request.Decision == ev.decision.ID })
	if i < 0 || !ev.since(revisionSafeDefaults) {
		return
	}
	newer := requests[i]
	for _, older := range ev.facts.Approvals {
		// A call may be escalated by several rules, each with a request of its own.
		sameQuestion := older.Kind == newer.Kind && (older.Kind != model.KindEscalation || older.Rule == newer.Rule)
		inUse := slices.ContainsFunc(requests, func(request model.Approval) bool { return request.ID == older.ID })
		if !sameQuestion || inUse || !older.Usable(ev.Now) || !repeatedBy(older, newer) {
			continue
		}
		if older = older.Ended(ev.Now); older.State == model.ApprovalVoid {
			older.ReplacedBy = newer.ID
			if same := slices.IndexFunc(requests, func(request model.Approval) bool { return request.Gate == older.Gate }); same >= 0 {
				older.ReplacedBy = requests[same].ID
			}
		}
		ev.changes.Approvals = append(ev.changes.Approvals, older)
	}
}

// relevantApprovals keeps the requests of this action, and one for each gate or escalation that binds its variants.
func (a *Action) relevantApprovals(approvals []model.Approval) []model.Approval {
	if len(approvals) == 0 {
		return nil
	}
	call, variants := a.asRequest(), map[string]bool{}
	return slices.DeleteFunc(slices.Clone(approvals), func(approval model.Approval) bool {
		if approval.Call == a.callKey || approval.Refuses(call, a.Now) || (approval.Usable(a.Now) && repeatedBy(approval, call)) {
			return false
		}
		variant := approval.Binding()
		if variant == "" || variants[variant] || approval.Scope != call.Scope || !a.Now.Before(approval.ExpiresAt) {
			return true
		}
		variants[variant] = true
		return false
	})
}

func requestTTL(p *pack.Pack, gate spec.Gate) time.Duration {
	const year = 365 * 24 * time.Hour
	declared, ok := p.Gates[gate.ID]
	if !ok || declared.TTLSeconds == 0 || baseline.IsGate(gate.ID) {
		return gate.TTL.Or(defaultApprovalTTL)
	}
	ttl := time.Duration(min(declared.TTLSeconds, int64(year/time.Second))) * time.Second
	return min(ttl, gate.TTL.Or(ttl))
}

// stopClock pauses the run's clock while it waits for a person.
func (ev *evaluator) stopClock(request model.Approval) {
	if ev.Progress.Waiting.Approval != request.ID {
		ev.changes.Progress = ev.changes.Progress.StopWaiting(ev.Now)
		ev.changes.Progress.Waiting = model.Wait{Approval: request.ID, Since: ev.Now, Until: request.ExpiresAt}
	}
}

func (ev *evaluator) wait(request model.Approval) *rejection {
	ev.stopClock(request)
	fix := "Tell the user that it awaits approval, and repeat the identical call later. Changing it asks again."
	if request.Execution != nil {
		fix = "Tell the user that it will be carried out if it is approved and nothing has changed. " +
			"Repeat the identical call later for the result."
	}
	return reject(spec.Pending, CodeApprovalRequired, request.Rule,
		"Nothing was sent: this waits for a %s under %s, as request %s, until %s.%s",
		request.Role, request.Gate, request.ID, request.ExpiresAt.Format(time.RFC3339),
		cmp.Or(ev.explainInheritedGate(request), ev.ruleMessage(request.Rule))).
		fix("%s", fix)
}

// explainInheritedGate explains a request that is needed only because of an earlier request, although its rule does not
// apply to this call.
func (ev *evaluator) explainInheritedGate(request model.Approval) string {
	if ev.needsGate(request.Gate) || request.Kind != "" || !ev.since(revisionSafeDefaults) {
		return ""
	}
	earlier := ev.tool.ID
	if len(ev.subjects) > 0 {
		earlier += " about " + ev.subjects.String()
	}
	return " " + request.Rule + " does not hold this call itself: it waits because an earlier request for " +
		earlier + " is pending or was denied."
}

func (ev *evaluator) redeem() {
	for i := range ev.changes.Approvals {
		if approval := &ev.changes.Approvals[i]; approval.State == model.ApprovalApproved {
			approval.State, approval.RedeemedBy = model.ApprovalRedeemed, cmp.Or(ev.decision.Operation, ev.decision.ID)
		}
	}
}

// FindGate returns the one ApprovalGate with this id, or says why nobody can approve under it.
func FindGate(gates []spec.Gate, id, role string) (spec.Gate, *spec.Reason) {
	gate, rej := findGate(gates, id, role)
	return gate, rej.toReason()
}

func findGate(gates []spec.Gate, id, role string) (spec.Gate, *rejection) {
	matching := slices.DeleteFunc(slices.Clone(gates), func(gate spec.Gate) bool { return gate.ID != id })
	switch {
	case len(matching) == 0 && role == pack.AnyRole:
		return spec.Gate{}, reject(spec.Fail, CodeGateUnavailable, id, "No ApprovalGate has the id %s.", id).
			fix("An admin must apply one with that name or spec.id.")
	case len(matching) == 0:
		return spec.Gate{}, reject(spec.Fail, CodeGateUnavailable, id, "No ApprovalGate has the id %s.", id).
			fix("An admin must apply one with that spec.id and the role %s.", role)
	case len(matching) > 1:
		return spec.Gate{}, reject(spec.Fail, CodeGateUnavailable, id, "%d ApprovalGates have the id %s.", len(matching), id).
			fix("An admin must delete all but one.")
	case matching[0].Role != role && role != pack.AnyRole:
		return spec.Gate{}, reject(spec.Fail, CodeGateUnavailable, id, "The ApprovalGate %s has the role %s, and the pack requires %s.",
			id, matching[0].Role, role).fix("An admin must correct its spec.role.")
	}
	return matching[0], nil
}
