package contract

import (
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
)

// Plan is the calls that an agent means to make.
type Plan struct {
	PlanID              string           `json:"plan_id"`
	Intent              string           `json:"intent,omitempty"`
	Steps               List[PlanStep]   `json:"steps"`
	DecisionCheckpoints []PlanCheckpoint `json:"decision_checkpoints,omitempty"`
}

// PlanStep is one intended call.
type PlanStep struct {
	ID string `json:"id"`
	// Tool is adapter_id.capability.
	Tool string `json:"tool"`
	// Params are the arguments, if they are known yet.
	Params       json.RawMessage   `json:"params,omitempty"`
	DependsOn    []string          `json:"depends_on,omitempty"`
	ApprovalMode spec.ApprovalMode `json:"approval_mode,omitempty"`
	// Requires lists the gates that the agent expects to need.
	Requires []string `json:"requires,omitempty"`
}

// PlanCheckpoint places a decision after a step.
type PlanCheckpoint struct {
	DecisionID string `json:"decision_id"`
	AfterStep  string `json:"after_step"`
}

// PlanReport is the answer to a Plan. Passing authorizes no call.
type PlanReport struct {
	PlanID string          `json:"plan_id"`
	Passed bool            `json:"passed"`
	Checks List[PlanCheck] `json:"checks"`
}

// PlanCheck is one check of a plan.
type PlanCheck struct {
	Name     string        `json:"name"`
	Passed   bool          `json:"passed"`
	Findings []PlanFinding `json:"findings,omitempty"`
}

// PlanFinding is why a check failed.
type PlanFinding struct {
	// Step is empty if the finding is about the whole plan.
	Step string `json:"step,omitempty"`
	spec.Reason
}
