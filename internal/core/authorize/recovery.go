package authorize

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Resolution settles a claim from outside its call.
type Resolution struct {
	Method model.Method `json:"method"`
	// AskedAt is when a query was ordered, and Since when the write became unknown.
	AskedAt time.Time `json:"asked_at,omitzero"`
	Since   time.Time `json:"since,omitzero"`

	// These are a person's.
	By       string       `json:"by,omitempty"`
	Outcome  spec.Outcome `json:"outcome,omitempty"`
	Evidence string       `json:"evidence,omitempty"`
}

// outcome says what the resolution proves, given its result.
func (r Resolution) outcome(o *Observation, data map[string]any) spec.Outcome {
	capability, result := o.tool.Capability, o.result
	switch {
	case r.Method == model.Declared:
		return r.Outcome
	case r.Method == model.Resent:
		// That this copy was turned away, or failed, says nothing of the first.
		if outcome := o.classify(data); outcome != spec.NotApplied && outcome != spec.Failed {
			return outcome
		}
	case r.Method == model.Queried && result.Delivery == spec.Answered:
		outcome, _ := firstMatch(result, data, matchRules{spec.Confirmed, capability.Query.Applied}, matchRules{spec.NotApplied, capability.Query.NotFound})
		if outcome == spec.Confirmed || (outcome == spec.NotApplied && r.AskedAt.Sub(r.Since) >= capability.Spec.Reconcile.NotFoundAfter.Or(0)) {
			return outcome
		}
	}
	return spec.Unknown
}

// StatusQuery is how to find out what became of a write whose outcome is unknown.
type StatusQuery struct {
	Method model.Method
	HTTP   *spec.HTTPOperation
	MCP    *spec.MCPOperation
	Args   json.RawMessage
	// SendBy is when it may no longer be sent.
	SendBy time.Time
}

// PlanStatusQuery returns what a gateway can do about an unknown write now, or nil if it takes a person.
func PlanStatusQuery(pin *pack.Pin, claim DecisionPayload, operation model.Operation, now time.Time) *StatusQuery {
	definition := pin.Tool(operation.Capability).Capability.Spec
	args, _ := canon.Decode(claim.Request.Call.Args)
	inquiry := &StatusQuery{SendBy: now.Add(maxSendWindow)}
	if query := definition.Reconcile; query != nil {
		values := map[string]any{}
		for name, from := range query.Args {
			if values[name] = claim.Decision.ProviderKey(); from != pack.OperationArgument {
				values[name], _ = canon.Get(args, strings.Split(from, ".")[1:])
			}
			if values[name] == nil {
				return nil
			}
		}
		inquiry.Method, inquiry.HTTP, inquiry.MCP, inquiry.Args = model.Queried, query.HTTP, query.MCP, mustJSON(values)
		return inquiry
	}
	// The provider's memory is counted from the first attempt, and must outlast this one.
	remembered := operation.CreatedAt.Add(definition.Idempotency.Deduplicates.Or(0))
	object, _ := args.(map[string]any)
	key := claim.Request.keyPath(definition.Idempotency.KeyArgument, object)
	if !inquiry.SendBy.Add(claim.Request.Timeout).Before(remembered) || (definition.Idempotency.Header == "" && key == nil) {
		return nil
	}
	inquiry.Method, inquiry.HTTP, inquiry.MCP, inquiry.Args = model.Resent, definition.HTTP, definition.MCP, claim.Request.Call.Args
	return inquiry
}

// checkCompensation lets a call undo only a write that took effect, that names its capability for that, and that is about the same things.
func (j *judge) checkCompensation() *finding {
	if j.Call.Compensates == "" {
		return nil
	}
	switch undone := j.facts.Compensated; {
	case undone == nil || undone.Owner != j.Run.Owner.Key():
		return refuse(CodeCompensationInvalid, "", "This run's owner made no operation %q.", j.Call.Compensates).
			fix("Name the operation that the write's answer gave.")
	case undone.CompensatedBy != j.tool.ID || !j.tool.IsWrite():
		return refuse(CodeCompensationInvalid, "", "%s does not undo %s.", j.tool.ID, undone.Capability).
			fix("%s", howToUndo(undone))
	case undone.Outcome != spec.Confirmed && undone.Outcome != spec.Partial:
		return refuse(CodeCompensationInvalid, "", "%s is %s, so there is nothing certain to undo.", undone.ID, undone.OutcomeAt(j.Now)).
			fix("Undo it only once it is known to have taken effect.")
	case model.Disagree(undone.Subjects, j.subjects):
		return refuse(CodeCompensationInvalid, "", "%s is about %s, and this call is about %s.",
			undone.ID, j.describeOther(undone.Subjects, "something else"), j.subjects).
			fix("Call again for %s.", j.describeOther(undone.Subjects, "what that write was about"))
	case j.facts.Compensation != nil && j.facts.Compensation.Key != j.operationKey:
		return undoneAlready(undone.ID, j.facts.Compensation.ID)
	}
	return nil
}

func undoneAlready(operation, by string) *finding {
	return refuse(CodeCompensationInvalid, "", "%s is undone by %s already.", operation, by).fix("Do not undo it again; tell the user.")
}

func howToUndo(operation *model.Operation) string {
	if operation.CompensatedBy == "" {
		return "No tool undoes it. Tell the user."
	}
	return "Call " + operation.CompensatedBy + " instead."
}
