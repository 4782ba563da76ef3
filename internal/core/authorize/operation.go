package authorize

import (
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// settleGrace is how long a gateway has to report, after its call's timeout.
const settleGrace = 30 * time.Second

// Due is when a claim that has not settled is overdue.
func (j Judgement) Due() time.Time { return j.Decision.SendBy.Add(j.Request.Timeout + settleGrace) }

// Operation is one write, across all its attempts, runs and pods.
type Operation struct {
	ID string `json:"id"`
	// Key comes from the idempotency key, or else from owner, capability and arguments.
	Key string `json:"key"`
	// Call digests owner, capability and arguments, and Action leaves out the owner and the key.
	Call   string `json:"call"`
	Action string `json:"action"`

	Release    string      `json:"release"`
	Owner      string      `json:"owner"`
	Capability string      `json:"capability"`
	Subjects   Subjects    `json:"subjects,omitempty"`
	Amount     *spec.Money `json:"amount,omitempty"`
	CreatedAt  time.Time   `json:"created_at"`
	// Scopes are what it counts towards under limits.
	Scopes []string `json:"scopes,omitempty"`
	// CompensatedBy is the capability that can undo it, and Compensates the operation that it undoes.
	CompensatedBy string `json:"compensated_by,omitempty"`
	Compensates   string `json:"compensates,omitempty"`
	// Repeats is the operation that it sends again on purpose.
	Repeats string `json:"repeats,omitempty"`
	// Ties digests the subjects that tools had tied its run to.
	Ties string `json:"ties,omitempty"`

	// Run and Decision are those of the latest attempt.
	Attempts int64        `json:"attempts"`
	Run      string       `json:"run"`
	Decision string       `json:"decision"`
	Outcome  spec.Outcome `json:"outcome"`
	// RetriedAt is when that attempt was claimed, unless it is the first.
	RetriedAt time.Time `json:"retried_at,omitzero"`
	// Refusals counts the attempts that the provider turned away.
	Refusals int64 `json:"refusals,omitempty"`
	// Executed says that a gateway sent it on approval, with no agent waiting for the answer.
	Executed bool `json:"executed,omitempty"`
	// Due is when an attempt that has not settled becomes unknown.
	Due time.Time `json:"due"`

	SettledAt time.Time `json:"settled_at,omitzero"`
	// Entry is where in the run's chain the result is.
	Entry int64 `json:"entry,omitempty"`
	// Redacted says that the result holds a redaction's marker.
	Redacted bool `json:"redacted,omitempty"`
	// Versions are those that the write left its subjects at.
	Versions map[string]int64 `json:"versions,omitempty"`
	// Proven is an effect that an earlier attempt reported late, while this one was open.
	Proven spec.Outcome `json:"proven,omitempty"`
	// Method is how the outcome is known, if not from the call's own answer.
	Method Method `json:"method,omitempty"`
	// Inquiries says how far finding out an unknown outcome has got.
	Inquiries Inquiries `json:"inquiries,omitzero"`
}

// Inquiries are the attempts to find out an operation's outcome.
type Inquiries struct {
	Count int64 `json:"count,omitempty"`
	// Next is when a gateway may be given another. It is zero once only a person can help.
	Next time.Time `json:"next,omitzero"`
	// ID, Method and AskedAt are those of the one that a gateway has now.
	ID      string    `json:"id,omitempty"`
	Method  Method    `json:"method,omitempty"`
	AskedAt time.Time `json:"asked_at,omitzero"`
	// Note says why the last one settled nothing.
	Note string `json:"note,omitempty"`
}

// OutcomeAt returns what is known of the operation at a given time.
func (o Operation) OutcomeAt(now time.Time) spec.Outcome {
	if o.Outcome == spec.InFlight && now.After(o.Due) {
		return spec.Unknown
	}
	return o.Outcome
}

// Holds returns what the operation keeps other writes away from: nothing, once its outcome is known.
func (o Operation) Holds() []string {
	if o.Outcome != spec.InFlight && o.Outcome != spec.Unknown {
		return nil
	}
	return append(o.Subjects.IDs(), o.Action)
}

// EffectBy is the latest time at which the operation may have had an effect, or zero if it had none.
func (o Operation) EffectBy() time.Time {
	switch o.Outcome {
	case spec.NotApplied:
		return time.Time{}
	case spec.InFlight:
		return o.Due
	}
	return o.SettledAt
}

// OvertakenBy reports whether another write, with this EffectBy, may have taken effect after this one.
func (o Operation) OvertakenBy(effectBy time.Time) bool {
	return effectBy.After(o.CreatedAt) && effectBy.After(o.RetriedAt)
}

func (j *judge) checkHolds() *finding {
	for _, operation := range j.facts.Unsettled {
		for _, id := range j.subjects.IDs() {
			if slices.Contains(operation.Holds(), id) {
				return j.holdBehind(operation, id)
			}
		}
	}
	return nil
}

// holdBehind holds a write for an unsettled one on the same subject. An equal action may be a retry, and is answered as one.
func (j *judge) holdBehind(operation Operation, subject string) *finding {
	found := j.hold(operation, "Another write on "+subject)
	if found.reason.Code != CodeOutcomeUnknown || operation.Action == j.actionKey || !j.since(revisionSafeDefaults) {
		return found
	}
	j.decision.HeldByOther = true
	found.reason.Message = "This call was not sent. " + found.reason.Message
	return found.fix("This is not a denial. Tell the user that it is on hold until the earlier write has been checked with the provider. " +
		"Repeat the identical call later, unless it was meant to replace that write.")
}

func (j *judge) hold(operation Operation, what string) *finding {
	if operation.Owner == j.Run.Owner.Key() {
		j.decision.Operation = operation.ID
	}
	if operation.OutcomeAt(j.Now) == spec.InFlight {
		return find(spec.Hold, CodeOperationInFlight, "", "%s is being carried out now.", what).
			fix("Repeat the identical call in a moment.")
	}
	return find(spec.Hold, CodeOutcomeUnknown, "", "%s was sent earlier, and it is not known whether it took effect.", what).
		fix(unknownFix)
}

const unknownFix = "Do not retry it, under any key, and do not tell the user that it succeeded or failed. It must be checked with the provider."

// retried returns the operation that this call tries again, if it does.
func (j *judge) retried() *Operation {
	if operation := j.facts.Operation; operation != nil && operation.Outcome == spec.NotApplied {
		return operation
	}
	return nil
}

func (j *judge) newOperation() *Operation {
	operation := &Operation{
		ID: Name("op", j.decision.ID), Key: j.operationKey, Call: j.callKey, Action: j.actionKey,
		Release: j.Run.Owner.Release, Owner: j.Run.Owner.Key(), Capability: j.tool.ID, Subjects: j.subjects, Amount: j.amount,
		CreatedAt: j.Now, Attempts: 1, Run: j.Run.ID, Decision: j.decision.ID, Executed: j.Run.Executes != "",
		Scopes: j.scopes(), CompensatedBy: j.tool.Capability.Spec.CompensatedBy, Compensates: j.Call.Compensates,
		Repeats: j.Call.Repeats, Ties: j.ties(j.pack),
		Outcome: spec.InFlight, Due: Judgement{Request: j.Request, Decision: j.decision}.Due(),
	}
	if earlier := j.retried(); earlier != nil {
		operation.ID, operation.CreatedAt, operation.Attempts = earlier.ID, earlier.CreatedAt, earlier.Attempts+1
		operation.RetriedAt, operation.Refusals, operation.Repeats = j.Now, earlier.Refusals, earlier.Repeats
	}
	return operation
}
