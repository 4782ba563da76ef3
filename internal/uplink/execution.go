package uplink

import "encoding/json"

// FeatureExecute is carrying out an Execution.
const FeatureExecute = "execute"

// VerbExecuted takes an ExecutionReport, and has no reply.
const VerbExecuted = "executed"

// Execution has a gateway make the calls that carry out an approved action, in order, until one falls short.
// The manager knows what each is from its Step.
type Execution struct {
	Approval string            `json:"approval"`
	RunID    string            `json:"runId"`
	Args     []json.RawMessage `json:"args"`
}

// ExecutionReport gives the answer to the last call that was made, without its result.
type ExecutionReport struct {
	Approval string `json:"approval"`
	RunID    string `json:"runId"`
	Answer   Answer `json:"answer"`
}
