package authorize

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// DecisionPayload is a decision with all that it was made from: the payload of its entry.
type DecisionPayload struct {
	Request  Request  `json:"request"`
	Facts    Facts    `json:"facts"`
	Decision Decision `json:"decision"`
}

// Decision is the answer to a call, and how it was reached. It holds what the
// steps found up to the one that decided.
type Decision struct {
	ID      string       `json:"id"`
	Verdict spec.Verdict `json:"verdict"`
	// Reason is nil if the call is allowed.
	Reason *spec.Reason `json:"reason,omitempty"`

	Write    bool              `json:"write,omitempty"`
	Mode     spec.ApprovalMode `json:"mode,omitempty"`
	Subjects model.Subjects    `json:"subjects,omitempty"`
	Amount   *spec.Money       `json:"amount,omitempty"`

	Context []ContextValue `json:"context,omitempty"`
	// Ignored are the context keys that the agent stated otherwise.
	Ignored      []string      `json:"ignored,omitempty"`
	Rules        []RuleOutcome `json:"rules,omitempty"`
	Requirements []Requirement `json:"requirements,omitempty"`
	// Conflicts are the disagreements over required evidence.
	Conflicts []contract.EvidenceConflict `json:"conflicts,omitempty"`
	// Evidence holds the Refs of the evidence relied on, and Snapshot digests its content.
	Evidence []string `json:"evidence,omitempty"`
	Snapshot string   `json:"snapshot,omitempty"`
	// ActionDigest is what an approval binds.
	ActionDigest string `json:"action_digest,omitempty"`
	// Demands are the gates that policy asks of the call. Gates adds those
	// that earlier requests bind it to, and says where each stands.
	Demands []Demand      `json:"demands,omitempty"`
	Gates   []GateOutcome `json:"gates,omitempty"`

	// EscalatedTo is the gate of a call that was escalated, even if people have lifted that.
	EscalatedTo string `json:"escalated_to,omitempty"`
	// Beyond are the gates that policy asks of it besides.
	Beyond  []Demand  `json:"beyond,omitempty"`
	Related []Related `json:"related,omitempty"`
	// Review is the hold on an earlier result of this call, and Released that result if this call gets it.
	Review   *Review `json:"review,omitempty"`
	Released *Place  `json:"released,omitempty"`

	// Operation is the write that the call makes, repeats or waits for.
	Operation string `json:"operation,omitempty"`
	// HeldByOther says that Operation, or another owner's, is a different write whose unknown outcome holds this one.
	HeldByOther bool `json:"held_by_other,omitempty"`
	// Refusals counts the operation's earlier attempts that the provider turned away.
	Refusals int64 `json:"refusals,omitempty"`
	// SendBy is when an allowed call may no longer be sent.
	SendBy time.Time `json:"send_by,omitzero"`
}

// ProviderKey is the idempotency key that the provider gets. It changes after each
// refusal, since a provider may store its error under the key and give it again.
func (d Decision) ProviderKey() string {
	if d.Refusals == 0 {
		return d.Operation
	}
	return d.Operation + "-" + strconv.FormatInt(d.Refusals+1, 10)
}

// ContextValue is one key of request.context as the rules saw it.
type ContextValue struct {
	Key    string          `json:"key"`
	Value  json.RawMessage `json:"value"`
	Source pack.SourceKind `json:"source"`
}

// The verdicts of a RuleOutcome, as a DecisionRecord names them.
const (
	RuleAllow           = "allow"
	RuleDeny            = "deny"
	RuleRequireApproval = "require_approval"
	RuleEscalate        = "escalate"
)

// The bundles of outcomes that come from outside the document's bundles.
const (
	BundleGuardrails = "writ.guardrails"
	BundleRego       = "writ.rego"
	BundleLimits     = "writ.limits"
)

// RuleOutcome is what one active rule, triggered guardrail or Rego finding said.
type RuleOutcome struct {
	Bundle    string `json:"bundle"`
	Rule      string `json:"rule"`
	Priority  int64  `json:"priority,omitempty"`
	Verdict   string `json:"verdict"`
	Gate      string `json:"gate,omitempty"`
	Rationale string `json:"rationale,omitempty"`
}

// Requirement is one piece of evidence that a write needs.
type Requirement struct {
	Name string `json:"name"`
	// Rule is the decision or rule that asks for it.
	Rule string `json:"rule"`
	Met  bool   `json:"met"`
	// Ref is the evidence that met it, or that was too old to.
	Ref string `json:"ref,omitempty"`
}

// Demand is a gate that a call needs, and the rule that says so.
type Demand struct {
	Gate string `json:"gate"`
	Rule string `json:"rule"`
}

// GateOutcome is where one gate that a call needs stands.
type GateOutcome struct {
	Gate     string              `json:"gate"`
	Rule     string              `json:"rule"`
	Approval string              `json:"approval,omitempty"`
	State    model.ApprovalState `json:"state,omitempty"`
	// Votes are those that count.
	Votes []model.Vote `json:"votes,omitempty"`
}

// Approvals returns the names of the requests that the call depends on.
func (d Decision) Approvals() []string {
	var names []string
	for _, gate := range d.Gates {
		if gate.Approval != "" {
			names = append(names, gate.Approval)
		}
	}
	return names
}
