package authorize

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/baseline"
	"github.com/writ-dev/writ/internal/core/model"
)

// Request is one call in one run, at one moment.
type Request struct {
	// Run and Opening are stored once, with the run.
	Run     *model.Run `json:"-"`
	Opening *Opening   `json:"-"`

	// Revision lets a run that opened under an earlier release be decided by today's rules.
	Revision int            `json:"revision,omitempty"`
	Progress model.Progress `json:"progress"`
	// Seq is the sequence number that the decision will have in the run's chain.
	Seq int64     `json:"seq"`
	Now time.Time `json:"now"`
	// User comes from the token sent with this call.
	User    *spec.User     `json:"user,omitempty"`
	Call    Call           `json:"call"`
	Lookups LookupProgress `json:"lookups,omitzero"`
	// Salts are in the digests of the call's arguments, so that nobody can test a guess against those once they are erased.
	Salts PerDigest[string] `json:"salts,omitzero"`
	// NoObservedLookups is set if no lookup can be made for what is under Observe. The call goes on without.
	NoObservedLookups bool `json:"no_observed_lookups,omitempty"`
	// Destination and Timeout come from the Capability's connection.
	Destination string        `json:"destination,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	// Authority digests the Release's environment and the signing key, for a call whose result is reviewed.
	Authority string `json:"authority,omitempty"`
	// Baselines are those that bind the run's namespace at this moment, in order of name.
	Baselines []baseline.Policy `json:"baselines,omitempty"`
}

// Call is what the agent proposes.
type Call struct {
	ID         string          `json:"id,omitempty"`
	Capability string          `json:"capability"`
	Args       json.RawMessage `json:"args"`
	// Key is the idempotency key sent beside the arguments.
	Key string `json:"key,omitempty"`
	// Compensates is the operation that the call undoes.
	Compensates string `json:"compensates,omitempty"`
	// Repeats is the operation that the call sends again on purpose.
	Repeats string `json:"repeats,omitempty"`
	// Lookup is the name of the lookup, for a read that the gateway makes for a rule.
	Lookup string `json:"lookup,omitempty"`
	// AgentDecision is set, and nothing else, for a decision that calls no tool.
	AgentDecision *AgentDecision `json:"statement,omitempty"`
}

// Query says which facts a decision needs. An empty field asks for nothing.
type Query struct {
	// Stops finds the stops that have any of these keys.
	Stops []string
	// Ancestors finds which of these runs are closed.
	Ancestors []string
	// Operation is the Key of the operation to find: the latest, if several have it.
	Operation string
	// Customer leaves out the operations of other customers.
	Customer string
	// Holds finds the unsettled operations that have any of these among their Holds.
	Holds []string
	// Subjects are the ids whose state is needed.
	Subjects []string
	// Evidence finds, in this run, the newest evidence of each name under each of these Keys.
	Evidence []string
	// ApprovalCall and ApprovalAction find the requests with that Call or that Action which still matter.
	// ApprovalScope finds at least one unexpired request with that Scope for each Binding.
	ApprovalCall, ApprovalAction, ApprovalScope string
	// Compensated is the ID of an operation to find.
	Compensated string
	// Cited is the ID of another operation to find. OpenIn is a run whose unsettled operations are needed too.
	Cited, OpenIn string
	Tallies       []Tally
	// Marks finds which of these marks a write has left, in any run.
	Marks []string
}

// Facts answer a Query.
type Facts struct {
	Stops       []model.Stop                  `json:"stops,omitempty"`
	Operation   *model.Operation              `json:"operation,omitempty"`
	Unsettled   []model.Operation             `json:"unsettled,omitempty"`
	Subjects    map[string]model.SubjectState `json:"subjects,omitempty"`
	Evidence    []Evidence                    `json:"evidence,omitempty"`
	Approvals   []model.Approval              `json:"approvals,omitempty"`
	Compensated *model.Operation              `json:"compensated,omitempty"`
	Closed      []string                      `json:"closed,omitempty"`
	// Overtaken says that another write of Operation's owner may have taken effect after it.
	Overtaken bool `json:"overtaken,omitempty"`
	// Compensation is an operation that undoes Compensated, or may still do so.
	Compensation *model.Operation `json:"compensation,omitempty"`
	Cited        *model.Operation `json:"cited,omitempty"`
	// Totals are keyed by their tallies' keys.
	Totals map[string]Total `json:"totals,omitempty"`
	// Marks are in order.
	Marks []string `json:"marks,omitempty"`
	// Gates are the namespace's ApprovalGates.
	Gates []spec.Gate `json:"gates,omitempty"`
}

// Changes are the writes that a store must make, atomically, after a decision or a settlement.
type Changes struct {
	Progress model.Progress
	// Operation and Approvals are created, or replace those with their IDs.
	Operation *model.Operation
	Approvals []model.Approval
	// Replaced is Operation as it was before a settlement.
	Replaced *model.Operation
	// Evidence replaces evidence of its name under its Keys, unless that is newer.
	Evidence []Evidence
	// Subjects are the new states of those that a write changed.
	Subjects map[string]model.SubjectState
	// Marks name the values that a tainted agent writes. They hold those values, so a store must keep only keyed digests.
	Marks []string
}

// Relevant drops the facts that cannot affect this call, so that a stored decision does not grow with other activity.
func (a *Action) Relevant(facts Facts) Facts {
	if a.tool == nil && a.agentRules == nil {
		return Facts{Stops: facts.Stops}
	}
	facts.Approvals = a.relevantApprovals(facts.Approvals)
	facts.Gates = slices.DeleteFunc(slices.Clone(facts.Gates), func(gate spec.Gate) bool {
		_, declared := a.pack.Gates[gate.ID]
		asked := slices.ContainsFunc(facts.Approvals, func(approval model.Approval) bool { return approval.Gate == gate.ID })
		return !declared && !asked && gate.ID != a.escalationGate() && !baseline.IsGate(gate.ID)
	})
	return facts
}

// Subjects returns what the call's arguments say it is about.
func (a *Action) Subjects() model.Subjects { return a.subjects }

// Reads returns a filter for the evidence whose Content is needed to decide a call about these subjects.
func (r Request) Reads(subjects model.Subjects) func(Evidence) bool {
	about := r.Run.Tied(r.Progress).With(subjects)
	return func(e Evidence) bool { return len(about.Shared(e.Subjects)) > 0 }
}

// ClaimedArguments is the part of a DecisionPayload that rules read of an earlier call.
type ClaimedArguments struct {
	Request struct{ Call Call }
}

// LoadContent fills in the Content of the evidence that is wanted. payload
// decodes the payload of an entry of the run's chain, and is called once for each.
func LoadContent(evidence []Evidence, wanted func(Evidence) bool, payload func(entry int64, into any) error) error {
	loaded := map[int64]json.RawMessage{}
	for i, e := range evidence {
		if (!e.Met && e.SourceValue == nil) || !wanted(e) {
			continue
		}
		if _, ok := loaded[e.Entry]; !ok && e.CallOutcome != "" {
			var claim ClaimedArguments
			if err := payload(e.Entry, &claim); err != nil {
				return err
			}
			loaded[e.Entry] = claim.Request.Call.Args
		} else if !ok {
			var settled SettlementPayload
			if err := payload(e.Entry, &settled); err != nil {
				return err
			}
			loaded[e.Entry] = settled.Result.Value
		}
		evidence[i].Content = loaded[e.Entry]
	}
	return nil
}

// EvidenceIndex holds one run's evidence in memory, by name and then by each of its Keys.
type EvidenceIndex map[string]map[string]Evidence

// Add stores evidence under each key for which it is the newest of its name.
func (index EvidenceIndex) Add(e Evidence) {
	if index[e.Name] == nil {
		index[e.Name] = map[string]Evidence{}
	}
	for _, key := range e.Keys() {
		if e.Claim > index[e.Name][key].Claim {
			index[e.Name][key] = e
		}
	}
}

// Find answers Query.Evidence, in order of name and then of age.
func (index EvidenceIndex) Find(keys []string) []Evidence {
	var matches []Evidence
	for _, name := range slices.Sorted(maps.Keys(index)) {
		start := len(matches)
		for _, key := range keys {
			if e, held := index[name][key]; held {
				if i, present := slices.BinarySearchFunc(matches[start:], e, byClaim); !present {
					matches = slices.Insert(matches, start+i, e)
				}
			}
		}
	}
	return matches
}

// byClaim also tells apart the values that one result gave a source.
func byClaim(a, b Evidence) int {
	return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.SourceKey, b.SourceKey))
}
