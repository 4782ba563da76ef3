package graph

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
)

// Kinds returns the kinds of entry that the graph is made from.
func Kinds() []record.Kind {
	return []record.Kind{
		record.KindDecision, record.KindClaim, record.KindSettle, record.KindConclusion,
		record.KindVote, record.KindLink, record.KindErasure,
	}
}

// Event is an entry, decoded for the graph. At most one of its pointers is set.
type Event struct {
	kind record.Kind
	seq  int64
	at   time.Time

	decision *Summary
	vote     *record.VoteBody
	link     *record.Link
	erasure  *record.Erasure
}

// recordBody is the part of a DecisionRecord that the graph keeps. The rest is skipped unread, which is most of the cost.
type recordBody struct {
	RecordID        string   `json:"record_id"`
	DecisionKey     string   `json:"decision_key"`
	DecisionVersion string   `json:"decision_version"`
	IntentRef       string   `json:"intent_ref"`
	TraceID         string   `json:"trace_id"`
	SubjectIDs      []string `json:"subject_ids"`
	EvidenceRefs    []string `json:"evidence_refs"`
	InputsRefs      struct {
		Release string `json:"release"`
		Parent  string `json:"parent_run"`
	} `json:"inputs_refs"`
	Outputs         authorize.Outputs         `json:"outputs"`
	Rationale       authorize.Rationale       `json:"rationale"`
	PolicyDecisions []contract.PolicyDecision `json:"policy_decisions"`
	Approvals       []contract.Approval       `json:"approvals"`
	Lineage         contract.Lineage          `json:"lineage"`
	ControlsActive  struct {
		Gates    []string `json:"approval_gates_active"`
		Evidence []struct {
			Required   []string `json:"required"`
			Unresolved []string `json:"unresolved"`
		} `json:"evidence_gates"`
	} `json:"controls_active"`
}

// Read decodes an entry. It needs only the Chain, Seq, Kind, Time and Body.
func Read(entry record.Entry) (Event, error) {
	event := Event{kind: entry.Kind, seq: entry.Seq, at: entry.Time}
	var err error
	switch entry.Kind {
	case record.KindDecision, record.KindClaim, record.KindSettle, record.KindConclusion:
		var body recordBody
		err = json.Unmarshal(entry.Body, &body)
		event.decision = body.decision(entry)
	case record.KindVote:
		err = json.Unmarshal(entry.Body, &event.vote)
	case record.KindLink:
		err = json.Unmarshal(entry.Body, &event.link)
	case record.KindErasure:
		err = json.Unmarshal(entry.Body, &event.erasure)
	}
	if err != nil {
		return Event{}, fmt.Errorf("reading entry %d of %s: %w", entry.Seq, entry.Chain, err)
	}
	return event, nil
}

func (b *recordBody) decision(entry record.Entry) *Summary {
	// A settled call cites its own result.
	own := authorize.EvidenceRef(b.Outputs.Capability, b.RecordID)
	d := &Summary{
		ID: b.RecordID, Run: entry.Chain, At: entry.Time, Shape: b.shape(entry.Kind), Trace: b.TraceID,
		Snapshot: b.Lineage.SnapshotVersion, Subjects: set(b.SubjectIDs),
		Evidence:      set(slices.DeleteFunc(b.EvidenceRefs, func(ref string) bool { return ref == own })),
		Relationships: b.Outputs.Relationships, Parent: b.InputsRefs.Parent,
		Amount: b.Outputs.Amount, Operation: b.Outputs.Operation, Compensates: b.Outputs.Compensates, Requests: set(b.Rationale.Requests),
	}
	for _, approval := range b.Approvals {
		d.Approvals = append(d.Approvals, Vote{Gate: approval.GateID, By: approval.Approver, At: approval.DecidedAt.UTC()})
	}
	return d
}

func (b *recordBody) shape(kind record.Kind) *Shape {
	s := &Shape{
		Release: b.InputsRefs.Release, Intent: b.IntentRef, Key: b.DecisionKey,
		Capability: b.Outputs.Capability, Pack: b.Lineage.PackVersion,
		Conclusion: kind == record.KindConclusion, Write: b.Outputs.Operation != "",
		Contained: b.Rationale.Containment != spec.ContainmentNone,
		Gates:     set(b.ControlsActive.Gates),
		Verdict:   b.Outputs.Verdict, Code: b.Rationale.Code, Rule: b.Rationale.Rule, Outcome: b.Outputs.Outcome, Effect: b.Outputs.Effect,
	}
	for _, decided := range b.PolicyDecisions {
		for _, id := range decided.RuleIDs {
			s.Rules = append(s.Rules, Rule{Bundle: decided.BundleID, ID: id, Verdict: decided.Verdict})
		}
	}
	for _, gate := range b.ControlsActive.Evidence {
		s.EvidenceKinds, s.Unmet = set(append(s.EvidenceKinds, gate.Required...)), set(append(s.Unmet, gate.Unresolved...))
	}
	if b.Outputs.Lookup != "" {
		s.Key = ""
	}
	// An agent must not be able to create unlimited shapes by making up tool names.
	if unknownTool := b.DecisionVersion == "0.0.0" && len(s.Rules) == 0 && !s.WentAhead(); unknownTool {
		s.Key, s.Capability = "", ""
	}
	return s
}
