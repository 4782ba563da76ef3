package authorize

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

const defaultApprovalTTL = time.Hour

// approvalScope is what a call has in common with its variants: capability and
// subjects. With no subjects, only its owner's calls are variants, with those of their children.
func (a *Action) approvalScope() string {
	if len(a.subjects) == 0 {
		return model.Digest("owner", a.Run.RootOwner().Key(), a.tool.ID)
	}
	return model.Digest(append([]string{"subjects", a.Run.Owner.Release, a.tool.ID}, a.subjects.IDs()...)...)
}

func (j *judge) actionDigest() string {
	var amount spec.Money
	if j.amount != nil {
		amount = *j.amount
	}
	return model.Digest("writ.action.v1", j.callKey, j.Destination, amount.Currency, strconv.FormatInt(amount.MinorUnits, 10),
		j.decision.Snapshot, j.pin.Digest)
}

// neededGates returns each gate once, with the first rule that names it.
func (j *judge) neededGates() []Demand {
	needs := slices.Clone(j.needs)
	for _, approval := range j.facts.Approvals {
		asked := approval.Digest == j.decision.ActionDigest && approval.State == model.ApprovalApproved
		if (approval.Binds() || asked) && j.Now.Before(approval.ExpiresAt) {
			needs = append(needs, Demand{approval.Gate, approval.Rule})
		}
	}
	slices.SortStableFunc(needs, func(a, b Demand) int { return cmp.Compare(a.Gate, b.Gate) })
	return slices.CompactFunc(needs, func(a, b Demand) bool { return a.Gate == b.Gate })
}

func (j *judge) checkApprovals() *finding {
	j.decision.ActionDigest, j.decision.Demands = j.actionDigest(), j.needs
	if found := j.checkExecution(); found != nil {
		return found
	}
	var requests []model.Approval
	for _, need := range j.neededGates() {
		gate, found := findGate(j.facts.Gates, need.Gate, j.role(need.Gate))
		if found != nil {
			j.decision.Gates = []GateOutcome{{Gate: need.Gate, Rule: need.Rule}}
			return found
		}
		request := j.request("", j.decision.ActionDigest, need, gate)
		state, votes := j.countVotes(request, gate)
		outcome := GateOutcome{Gate: need.Gate, Rule: need.Rule, Approval: request.ID, State: state, Votes: votes}
		if state == model.ApprovalDenied {
			j.decision.Gates = []GateOutcome{outcome}
			return refuse(CodeApprovalDenied, need.Gate, "A %s denied this action (%s): %s", request.Role, request.ID,
				cmp.Or(votes[0].Reason, "no reason was given.")).fix("The denial is final. Do not ask again; tell the user.")
		}
		request.State, request.Quorum = state, gate.Needs()
		requests = append(requests, request)
		j.decision.Gates = append(j.decision.Gates, outcome)
	}
	j.save(requests...)
	for _, request := range requests {
		if request.State == model.ApprovalPending {
			return j.wait(request)
		}
	}
	return nil
}

// role returns who approves under a gate. A request made under an earlier pin remembers its own.
func (j *judge) role(gate string) string {
	if declared, ok := j.pack.Gates[gate]; ok {
		return declared.RequiredApproverRole
	}
	i := slices.IndexFunc(j.facts.Approvals, func(approval model.Approval) bool { return approval.Gate == gate })
	return j.facts.Approvals[i].Role
}

// mayUse reports whether a request is still good for this call. One that an attempt used up without effect is good for the next.
func (j *judge) mayUse(approval model.Approval, gate spec.Gate) bool {
	retried := j.retried()
	unused := approval.RedeemedBy == "" || (retried != nil && approval.RedeemedBy == retried.ID)
	own := approval.Customer == "" || approval.Customer == j.ties(j.pack)
	return approval.State != model.ApprovalVoid && unused && own && approval.Lasts(gate, j.Now)
}

// request finds the request with this digest, or makes one.
func (j *judge) request(kind model.RequestKind, digest string, need Demand, gate spec.Gate) model.Approval {
	for _, approval := range j.facts.Approvals {
		if approval.Gate == need.Gate && approval.Digest == digest && j.mayUse(approval, gate) {
			return approval
		}
	}
	request := j.asRequest()
	request.ID, request.Kind, request.Digest = model.Name("apr", j.decision.ID, need.Gate), kind, digest
	request.Gate, request.Role, request.Rule = need.Gate, gate.Role, need.Rule
	request.Entry, request.Decision = j.Seq, j.decision.ID
	request.RequestedAt, request.ExpiresAt = j.Now, j.Now.Add(requestTTL(j.pack, gate))
	if j.tool == nil {
		request.Capability, request.Scope = j.stated.DecisionKey, j.decision.ID
	}
	if kind != "" {
		request.ID = model.Name("apr", request.ID, string(kind), need.Rule)
	} else if j.tool.Binding.Executes && j.Run.Grant == nil {
		request.Execution = &model.Execution{}
	}
	if kind == model.KindOutput && j.tool.IsWrite() {
		// To withhold the result of one write is not to refuse the next.
		request.Action = ""
	}
	return request
}

// asRequest returns what every request of this call has, whatever its kind and gate.
func (a *Action) asRequest() model.Approval {
	owner := a.Run.Owner
	request := model.Approval{
		Call: a.callKey, Release: owner.Release, Pin: a.pin.Digest, Subjects: a.subjects, Amount: a.amount, Run: a.Run.ID,
		Requester: cmp.Or(owner.User, owner.Agent()), Barred: model.Requesters(a.Run, a.User),
	}
	if a.tool != nil {
		request.Capability, request.Scope, request.Action = a.tool.ID, a.approvalScope(), a.approvalAction()
	}
	if a.since(revisionSafeDefaults) {
		request.Customer = Customer(a.ties(a.pack))
	}
	return request
}

// repeatedBy reports whether a call asks again for what this request asks, though perhaps with other evidence or another key.
func repeatedBy(a model.Approval, call model.Approval) bool {
	return a.SameAction(call) && a.Requester == call.Requester && model.MayBeOneCustomer(a.Customer, call.Customer)
}

// save stores the requests that the call depends on. A new one replaces its requester's older ones for the same action.
func (j *judge) save(requests ...model.Approval) {
	j.changes.Approvals = append(j.changes.Approvals, requests...)
	i := slices.IndexFunc(requests, func(request model.Approval) bool { return request.Decision == j.decision.ID })
	if i < 0 || !j.since(revisionSafeDefaults) {
		return
	}
	newer := requests[i]
	for _, older := range j.facts.Approvals {
		// A call may be escalated by several rules, each with a request of its own.
		sameQuestion := older.Kind == newer.Kind && (older.Kind != model.KindEscalation || older.Rule == newer.Rule)
		inUse := slices.ContainsFunc(requests, func(request model.Approval) bool { return request.ID == older.ID })
		if !sameQuestion || inUse || !older.Usable(j.Now) || !repeatedBy(older, newer) {
			continue
		}
		if older = older.Ended(j.Now); older.State == model.ApprovalVoid {
			older.ReplacedBy = newer.ID
			if same := slices.IndexFunc(requests, func(request model.Approval) bool { return request.Gate == older.Gate }); same >= 0 {
				older.ReplacedBy = requests[same].ID
			}
		}
		j.changes.Approvals = append(j.changes.Approvals, older)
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
		variant := approval.Gate
		if approval.Kind == model.KindEscalation && approval.State == model.ApprovalDenied {
			variant = model.Digest(approval.Gate, approval.Rule)
		} else if !approval.Binds() {
			return true
		}
		if variants[variant] || approval.Scope != call.Scope || !a.Now.Before(approval.ExpiresAt) {
			return true
		}
		variants[variant] = true
		return false
	})
}

func requestTTL(p *pack.Pack, gate spec.Gate) time.Duration {
	const year = 365 * 24 * time.Hour
	declared, ok := p.Gates[gate.ID]
	if !ok || declared.TTLSeconds == 0 {
		return gate.TTL.Or(defaultApprovalTTL)
	}
	ttl := time.Duration(min(declared.TTLSeconds, int64(year/time.Second))) * time.Second
	return min(ttl, gate.TTL.Or(ttl))
}

// stopClock has the run's clock stand still while it waits for a person.
func (j *judge) stopClock(request model.Approval) {
	if j.Progress.Waiting.Approval != request.ID {
		j.changes.Progress = j.changes.Progress.StopWaiting(j.Now)
		j.changes.Progress.Waiting = model.Wait{Approval: request.ID, Since: j.Now, Until: request.ExpiresAt}
	}
}

func (j *judge) wait(request model.Approval) *finding {
	j.stopClock(request)
	fix := "Tell the user that it awaits approval, and repeat the identical call later. Changing it asks again."
	if request.Execution != nil {
		fix = "Tell the user that it will be carried out if it is approved and nothing has changed. Repeat the identical call later for the result."
	}
	return find(spec.Pending, CodeApprovalRequired, request.Rule, "Nothing was sent: this waits for a %s under %s, as request %s, until %s.%s",
		request.Role, request.Gate, request.ID, request.ExpiresAt.Format(time.RFC3339), j.whyBound(request)).
		fix("%s", fix)
}

// whyBound explains a request that only an earlier one makes necessary, since the rule that it cites does not hold.
func (j *judge) whyBound(request model.Approval) string {
	demanded := slices.ContainsFunc(j.needs, func(need Demand) bool { return need.Gate == request.Gate })
	if demanded || request.Kind != "" || !j.since(revisionSafeDefaults) {
		return ""
	}
	earlier := j.tool.ID
	if len(j.subjects) > 0 {
		earlier += " about " + j.subjects.String()
	}
	return " " + request.Rule + " does not hold this call itself: it waits because an earlier request for " + earlier + " is pending or was denied."
}

func (j *judge) redeem() {
	for i := range j.changes.Approvals {
		if approval := &j.changes.Approvals[i]; approval.State == model.ApprovalApproved {
			approval.State, approval.RedeemedBy = model.ApprovalRedeemed, cmp.Or(j.decision.Operation, j.decision.ID)
		}
	}
}
