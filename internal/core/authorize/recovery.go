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

	// These fields are set if a person resolved the claim.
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
		// If this copy was rejected or failed, the first one may still have taken effect.
		if outcome := o.classify(data); outcome != spec.NotApplied && outcome != spec.Failed {
			return outcome
		}
	case r.Method == model.Queried && result.Delivery == spec.Answered:
		outcome, _ := firstMatch(result, data, matchRules{spec.Confirmed, capability.Query.Applied},
			matchRules{spec.NotApplied, capability.Query.NotFound})
		waitedEnough := r.AskedAt.Sub(r.Since) >= capability.Spec.Reconcile.NotFoundAfter.Or(0)
		if outcome == spec.Confirmed || (outcome == spec.NotApplied && waitedEnough) {
			return outcome
		}
	}
	return spec.Unknown
}

// StatusQuery is a call that finds out what became of a write whose outcome is unknown.
type StatusQuery struct {
	Method model.Method
	HTTP   *spec.HTTPOperation
	MCP    *spec.MCPOperation
	Args   json.RawMessage
	// SendBy is when it may no longer be sent.
	SendBy time.Time
}

// PlanStatusQuery returns the query that a gateway can send about an unknown write now, or nil if a person must resolve it.
func PlanStatusQuery(pin *pack.Pin, claim DecisionPayload, operation model.Operation, now time.Time) *StatusQuery {
	definition := pin.Tool(operation.Capability).Capability.Spec
	args, _ := canon.Decode(claim.Request.Call.Args)
	next := &StatusQuery{SendBy: now.Add(maxSendWindow)}
	if query := definition.Reconcile; query != nil {
		values := map[string]any{}
		for name, from := range query.Args {
			values[name] = claim.Decision.ProviderKey()
			if from != pack.OperationArgument {
				values[name], _ = canon.Get(args, strings.Split(from, ".")[1:])
			}
			if values[name] == nil {
				return nil
			}
		}
		next.Method, next.HTTP, next.MCP, next.Args = model.Queried, query.HTTP, query.MCP, mustJSON(values)
		return next
	}
	// The provider deduplicates for a time that starts at the first attempt. That time must cover this attempt.
	remembered := operation.CreatedAt.Add(definition.Idempotency.Deduplicates.Or(0))
	object, _ := args.(map[string]any)
	key := claim.Request.keyPath(definition.Idempotency.KeyArgument, object)
	if !next.SendBy.Add(claim.Request.Timeout).Before(remembered) || (definition.Idempotency.Header == "" && key == nil) {
		return nil
	}
	next.Method, next.HTTP, next.MCP, next.Args = model.Resent, definition.HTTP, definition.MCP, claim.Request.Call.Args
	return next
}
