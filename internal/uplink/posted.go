package uplink

import "encoding/json"

// The verbs whose requests are a Posted, and whose replies go to the agent as they are.
const (
	VerbDecide     = "decide"
	VerbPrecedents = "precedents"
	VerbDelegate   = "delegate"
	VerbRevoke     = "revoke"
)

// Posted is a request in a run that only the manager needs to understand.
type Posted struct {
	Scope
	// Body is the agent's JSON object.
	Body json.RawMessage `json:"body"`
}
