package authorize

import (
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// ApprovalState is where a request for approval stands.
type ApprovalState string

// The states of a request. Expired is never stored: see Approval.StateAt.
const (
	ApprovalPending  ApprovalState = "pending"
	ApprovalApproved ApprovalState = "approved"
	ApprovalDenied   ApprovalState = "denied"
	ApprovalRedeemed ApprovalState = "redeemed"
	ApprovalExpired  ApprovalState = "expired"
	// ApprovalVoid is for a request whose pin was withdrawn, or whose candidate was replaced.
	ApprovalVoid ApprovalState = "void"
)

// RequestKind says what people are asked. It is empty for an action and for a promotion.
type RequestKind string

// The other kinds of request. An answer to one approves no action.
const (
	KindEscalation RequestKind = "Escalation"
	KindOutput     RequestKind = "Output"
	KindMemory     RequestKind = "Memory"
)

// Approval is a request that people approve one exact action under one gate.
type Approval struct {
	ID   string      `json:"id"`
	Kind RequestKind `json:"kind,omitempty"`
	Gate string      `json:"gate"`
	Role string      `json:"role"`
	Rule string      `json:"rule"`
	// Digest binds the whole action. Call covers its owner, capability and
	// arguments, and Scope what all its variants have in common.
	Digest string `json:"digest"`
	Call   string `json:"call"`
	Scope  string `json:"scope"`

	Release string `json:"release"`
	Pin     string `json:"pin"`
	// Promotes is the pack of a promotion to sign off. Such a request has no call and no run.
	Promotes   string      `json:"promotes,omitempty"`
	Capability string      `json:"capability"`
	Subjects   Subjects    `json:"subjects,omitempty"`
	Amount     *spec.Money `json:"amount,omitempty"`
	// Run, Entry and Decision locate the call that asked, with its arguments and evidence.
	Run      string `json:"run"`
	Entry    int64  `json:"entry"`
	Decision string `json:"decision"`
	// Requester is the run's user, or else its agent. Barred are the Kubernetes usernames of both.
	Requester string   `json:"requester"`
	Barred    []string `json:"barred"`

	RequestedAt time.Time     `json:"requested_at"`
	ExpiresAt   time.Time     `json:"expires_at"`
	State       ApprovalState `json:"state"`
	Quorum      int           `json:"quorum"`
	Votes       []Vote        `json:"votes,omitempty"`
	// RedeemedBy is the operation that used it, or the decision of a read.
	RedeemedBy string `json:"redeemed_by,omitempty"`
	// Audience digests whom alone a held result may be released to, and under what.
	Audience string `json:"audience,omitempty"`
	// Confinement digests the subjects that their run must be confined to.
	Confinement string `json:"confinement,omitempty"`
	// Execution is set if a gateway is to carry the action out once it is approved.
	Execution *Execution `json:"execution,omitempty"`
}

// Execution is how far gateways have got with an approved action.
type Execution struct {
	// Runs are those of the attempts, and Next is when there may be another.
	Runs []string  `json:"runs,omitempty"`
	Next time.Time `json:"next,omitzero"`
	// Ended says that there will be no other, and Note what came of the last.
	Ended bool   `json:"ended,omitempty"`
	Note  string `json:"note,omitempty"`
}

// Run returns the run of the latest attempt, if there was one.
func (e Execution) Run() string {
	if len(e.Runs) == 0 {
		return ""
	}
	return e.Runs[len(e.Runs)-1]
}

// Vote is one person's answer. User and Groups are as the API server authenticated them.
type Vote struct {
	User    string    `json:"user"`
	Groups  []string  `json:"groups,omitempty"`
	Approve bool      `json:"approve"`
	Reason  string    `json:"reason,omitempty"`
	At      time.Time `json:"at"`
}

// StateAt returns where the request stands at a given time.
func (a Approval) StateAt(now time.Time) ApprovalState {
	if (a.State == ApprovalPending || a.State == ApprovalApproved) && !now.Before(a.ExpiresAt) {
		return ApprovalExpired
	}
	return a.State
}

// binds reports whether variants of the action need this gate too.
func (a Approval) binds() bool {
	return a.Kind == "" && (a.State == ApprovalPending || a.State == ApprovalDenied)
}

// lasts reports whether the request is still good under the gate as it is now.
func (a Approval) lasts(gate spec.Gate, now time.Time) bool {
	return now.Before(a.ExpiresAt) && (gate.TTL == "" || now.Before(a.RequestedAt.Add(gate.TTL.Or(0))))
}

// Tally returns the state that the votes give under the gate as it is now, and the votes that count.
func (a Approval) Tally(gate spec.Gate) (ApprovalState, []Vote) {
	var counted []Vote
	for _, vote := range a.Votes {
		if !vote.Approve {
			return ApprovalDenied, []Vote{vote}
		}
		if gate.Admits(vote.User, vote.Groups) {
			counted = append(counted, vote)
		}
	}
	if len(counted) < gate.Needs() {
		return ApprovalPending, counted
	}
	return ApprovalApproved, counted
}

// FindGate returns the one ApprovalGate with this id, or says why nobody can approve under it.
func FindGate(gates []spec.Gate, id, role string) (spec.Gate, *spec.Reason) {
	gate, found := findGate(gates, id, role)
	return gate, found.because()
}

func findGate(gates []spec.Gate, id, role string) (spec.Gate, *finding) {
	matching := slices.DeleteFunc(slices.Clone(gates), func(gate spec.Gate) bool { return gate.ID != id })
	switch {
	case len(matching) == 0:
		return spec.Gate{}, find(spec.Fail, CodeGateUnavailable, id, "No ApprovalGate has the id %s.", id).
			fix("An admin must apply one with that spec.id and the role %s.", role)
	case len(matching) > 1:
		return spec.Gate{}, find(spec.Fail, CodeGateUnavailable, id, "%d ApprovalGates have the id %s.", len(matching), id).
			fix("An admin must delete all but one.")
	case matching[0].Role != role:
		return spec.Gate{}, find(spec.Fail, CodeGateUnavailable, id, "The ApprovalGate %s has the role %s, and the pack requires %s.",
			id, matching[0].Role, role).fix("An admin must correct its spec.role.")
	}
	return matching[0], nil
}

// Cast adds a vote to a request, or says why it does not count. An approving
// vote must give the digest of the action that its voter was shown.
func Cast(approval Approval, gates []spec.Gate, vote Vote, shown string) (Approval, *spec.Reason) {
	gate, refused := FindGate(gates, approval.Gate, approval.Role)
	if refused == nil {
		refused = approval.RefuseVote(gate, vote, shown)
	}
	if refused != nil {
		return approval, refused
	}
	if approval.Execution != nil && approval.State == ApprovalPending {
		// An attempt may have found the gate changed, and given up for want of this vote.
		approval.Execution = &Execution{Runs: approval.Execution.Runs}
	}
	approval.Votes = append(slices.Clone(approval.Votes), vote)
	approval.State, _ = approval.Tally(gate)
	approval.Quorum = gate.Needs()
	return approval, nil
}

// RefuseVote says why a vote does not count under a gate, or returns nil.
func (a Approval) RefuseVote(gate spec.Gate, vote Vote, shown string) *spec.Reason {
	return a.refuseVote(gate, vote, shown).because()
}

func (a Approval) refuseVote(gate spec.Gate, vote Vote, shown string) *finding {
	state, _ := a.Tally(gate)
	switch {
	case slices.ContainsFunc(a.Barred, func(name string) bool { return strings.EqualFold(name, vote.User) }):
		return refuse(CodeSelfApproval, a.Gate, "%s asked for this, and nobody answers for their own run.", vote.User).
			fix("Ask another %s.", a.Role)
	case !gate.Admits(vote.User, vote.Groups):
		return refuse(CodeNotAnApprover, a.Gate, "%s is not among the users or groups of the gate %s.", vote.User, a.Gate).
			fix("Ask a %s, or an admin to add you to the ApprovalGate.", a.Role)
	case a.State == ApprovalRedeemed || a.State == ApprovalVoid || state == ApprovalDenied:
		return refuse(CodeApprovalClosed, a.Gate, "%s is already %s.", a.ID, a.State).fix("It takes no more answers.")
	case !a.lasts(gate, vote.At):
		return refuse(CodeApprovalExpired, a.Gate, "%s has expired.", a.ID).fix("The agent's next attempt asks again.")
	case shown != a.Digest && (vote.Approve || shown != ""):
		return refuse(CodeApprovalMismatch, a.Gate, "The action that was shown is not the one that %s asks for.", a.ID).
			fix("Look at it again with: kubectl writ approve %s", a.ID)
	case vote.Approve && slices.ContainsFunc(a.Votes, func(earlier Vote) bool { return earlier.User == vote.User }):
		return refuse(CodeDuplicateVote, a.Gate, "%s has approved %s already, and one person counts once.", vote.User, a.ID).
			fix("Ask another %s.", a.Role)
	}
	return nil
}
