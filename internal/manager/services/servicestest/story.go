package servicestest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// A run's opening, and the claim and settlement of its look-up, come before its refund.
const firstCallEntry, firstRefundEntry = 2, 4

// A new version of the pack comes every two weeks.
const runsPerPack = 14 * 24 * 60

// story is one run: a look-up, and a refund that is paid, refused, escalated, or paid once it is approved.
type story struct {
	// written is the run as it will be if the entry that is being written is committed.
	run, written store.Run
	subjects     []string
	random       *rand.Rand
	entries      []bulkEntry
	decisions    int
	err          error
}

func newStory(bulk Bulk, n int) *story {
	id, random := bulk.runID(n), rand.New(rand.NewPCG(uint64(n), 1))
	customer := HotSubject
	if random.IntN(4) > 0 {
		customer = fmt.Sprintf("customer:c%d", 1+random.IntN(1+n/5))
	}
	s := &story{random: random, subjects: []string{customer, bulk.Order(n)}, run: store.Run{
		Tenant: bulk.Tenant, Progress: model.Progress{Closed: true},
		Run: model.Run{
			ID: id, TraceID: fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), RequestID: "req-" + id,
			Owner: model.Owner{Namespace: "shop", Release: "desk", ServiceAccount: "agent", User: "user-of-" + customer},
			Pack:  fmt.Sprintf("desk@1.%d.0", n/runsPerPack), Pin: canon.DigestText(fmt.Sprint(n / runsPerPack)),
			Intent: []string{"returns", "returns", "disputes"}[random.IntN(3)], Containment: spec.ContainmentCredentials,
			OpenedAt: BulkStart.Add(time.Duration(n) * time.Minute), ContextHash: canon.DigestText(id),
		},
	}}
	s.add(record.KindOpen, "", s.run.Run, authorize.Opening{Message: "Please refund my order."})
	lookUp := s.record("orders.get")
	s.send(lookUp, authorize.Outputs{Capability: "orders.get"}, authorize.Rationale{})
	refund := s.refund(authorize.EvidenceRef("orders.get", lookUp.RecordID))
	if random.IntN(20) == 0 && n > 0 {
		s.add(record.KindLink, "", record.Link{
			Type: record.LinkPrecedent, Decision: refund, Target: bulk.Refund(random.IntN(n)), By: s.run.Owner.Agent(),
		}, nil)
	}
	if random.IntN(20) == 0 {
		s.add(record.KindLink, "", record.Link{
			Type: record.LinkOutcome, Decision: refund, Target: "chargeback", Assessment: graph.Negative, By: "auditor",
		}, nil)
	}
	return s
}

func (s *story) now() time.Time {
	return s.run.OpenedAt.Add(time.Duration(len(s.entries)) * time.Second)
}

func (s *story) add(kind record.Kind, decision string, body, payload any) {
	// As in real calls, a settlement is compressed against its claim, and a decision against the run's first.
	var base store.Base
	switch last := len(s.entries); {
	case kind == record.KindSettle:
		base = s.entries[last-1].content.AsBase(int64(last))
	case decision != "" && last >= firstCallEntry:
		base = s.entries[firstCallEntry-1].content.AsBase(firstCallEntry)
	}
	content, err := store.NewContentLike(base, kind, body, payload)
	s.entries, s.err = append(s.entries, bulkEntry{kind: kind, at: s.now(), decision: decision, content: content}), cmp.Or(s.err, err)
}

// record starts the DecisionRecord of the next entry.
func (s *story) record(capability string) contract.DecisionRecord {
	run := &s.run.Run
	id := authorize.DecisionID(run.ID, int64(len(s.entries)+1))
	s.decisions++
	return contract.DecisionRecord{
		RecordID: id, DecisionKey: capability, DecisionVersion: "1.0.0", TraceID: run.TraceID, IntentRef: run.Intent,
		Actor: contract.Actor{Type: "AGENT", ID: run.Owner.Agent()}, ContextSnapshotHash: run.ContextHash, SubjectIDs: s.subjects,
		InputsRefs: map[string]string{
			"run": run.ID, "request": run.RequestID, "context_pack": run.Pack, "pin": run.Pin,
			"release": run.Owner.Release, "user": run.Owner.User,
		},
		PolicyDecisions: []contract.PolicyDecision{{
			PolicyDecisionID: id + ".0", BundleID: "base", RuleIDs: []string{"SIGNED_IN"}, Verdict: authorize.RuleAllow,
		}},
		ControlsActive: contract.RuntimeControls{
			MustRefuse: []string{"frozen"}, MustEscalate: []string{"risky"}, RedactionRulesActive: []string{"credit_card"},
		},
		BudgetUsage: contract.BudgetUsage{ToolCalls: int64(s.decisions), CostUSDCents: "0"},
		Lineage:     contract.Lineage{PackVersion: run.Pack},
	}
}

func (s *story) emit(
	kind record.Kind, status contract.RecordStatus, r contract.DecisionRecord, outputs authorize.Outputs, rationale authorize.Rationale,
) {
	rationale.Containment = s.run.Containment
	var ofOutputs, ofRationale error
	r.Outputs, ofOutputs = json.Marshal(outputs)
	r.Rationale, ofRationale = json.Marshal(rationale)
	r.Status, r.Timestamp, s.err = status, s.now(), errors.Join(s.err, ofOutputs, ofRationale)
	s.add(kind, r.RecordID, r, s.payload(kind, r))
}

// bulkOrder is what a Bulk's tools take and return.
type bulkOrder struct {
	Order     string     `json:"order_id"`
	Customer  string     `json:"customer_id"`
	Reference string     `json:"reference"`
	Status    string     `json:"status,omitempty"`
	Total     spec.Money `json:"total"`
	Items     []string   `json:"items,omitempty"`
}

// bulkPayload stands for what a call was decided from, or for its result.
type bulkPayload struct {
	Attempt   string      `json:"attempt"`
	Now       time.Time   `json:"now"`
	Digest    string      `json:"digest"`
	Arguments *bulkOrder  `json:"arguments,omitempty"`
	Result    *bulkOrder  `json:"result,omitempty"`
	Evidence  []string    `json:"evidence,omitempty"`
	Decision  string      `json:"decision"`
	Subjects  []string    `json:"subjects"`
	Owner     model.Owner `json:"owner"`
}

func (s *story) payload(kind record.Kind, r contract.DecisionRecord) bulkPayload {
	order := &bulkOrder{
		Customer: s.subjects[0], Order: s.subjects[1], Reference: model.Name("ref", r.RecordID, string(kind)),
		Total: spec.Money{MinorUnits: int64(len(s.entries)) * 1299, Currency: "INR"},
	}
	p := bulkPayload{
		Attempt: model.Name("try", r.RecordID), Now: s.now(), Digest: canon.DigestText(order.Reference), Arguments: order,
		Evidence: r.EvidenceRefs, Decision: r.RecordID, Subjects: s.subjects, Owner: s.run.Owner,
	}
	if kind == record.KindSettle {
		order.Status, order.Items = "delivered", []string{model.Name("sku", order.Order), model.Name("sku", order.Reference)}
		p.Arguments, p.Result = nil, order
	}
	return p
}

func (s *story) send(r contract.DecisionRecord, outputs authorize.Outputs, rationale authorize.Rationale) {
	outputs.Verdict, outputs.Effect = spec.Allow, spec.InFlight
	s.emit(record.KindClaim, contract.RecordInFlight, r, outputs, rationale)
	outputs.Effect, r.EvidenceRefs = spec.Confirmed, append(r.EvidenceRefs, authorize.EvidenceRef(outputs.Capability, r.RecordID))
	s.emit(record.KindSettle, contract.RecordDecided, r, outputs, rationale)
}

// refundRecord adds what a rule of the bundle "returns" said.
func (s *story) refundRecord(evidence, rule, verdict string) contract.DecisionRecord {
	r := s.record("refund")
	r.EvidenceRefs, r.Lineage.SnapshotVersion = []string{evidence}, canon.DigestText(evidence)
	r.PolicyDecisions = append(r.PolicyDecisions, contract.PolicyDecision{
		PolicyDecisionID: r.RecordID + ".1", BundleID: "returns", RuleIDs: []string{rule}, Verdict: verdict,
	})
	required := []string{"order.open", "verified"}
	r.ControlsActive.EvidenceGates = []contract.EvidenceGate{{
		DecisionKey: "refund", Required: required, Satisfied: required, Sufficiency: contract.Sufficient, CommitAllowed: true,
	}}
	if verdict == authorize.RuleRequireApproval {
		r.ControlsActive.ApprovalGatesActive = []string{"FINANCE"}
	}
	return r
}

// refund returns the name of its last decision.
func (s *story) refund(evidence string) string {
	amount := &spec.Money{MinorUnits: 100 + s.random.Int64N(900_000), Currency: "INR"}
	outputs := authorize.Outputs{Capability: "money.refund", Amount: amount}
	rule, verdict, fate := fmt.Sprintf("WINDOW_%d", s.random.IntN(6)), authorize.RuleAllow, s.random.IntN(20)
	var rationale authorize.Rationale
	switch {
	case fate < 2:
		r := s.refundRecord(evidence, "FINAL_SALE", authorize.RuleDeny)
		outputs.Verdict, outputs.Outcome = spec.Refuse, "declined"
		s.emit(record.KindDecision, contract.RecordRejected, r, outputs,
			authorize.Rationale{Code: authorize.CodePolicyDenied, Rule: "FINAL_SALE"})
		return r.RecordID
	case fate < 3:
		r := s.refundRecord(evidence, "risky", authorize.RuleEscalate)
		outputs.Verdict = spec.Escalate
		s.emit(record.KindDecision, contract.RecordEscalated, r, outputs,
			authorize.Rationale{Code: authorize.CodeEscalation, Rule: "risky"})
		return r.RecordID
	case fate < 5:
		rule, verdict = "LARGE", authorize.RuleRequireApproval
	}
	var approvals []contract.Approval
	if verdict == authorize.RuleRequireApproval {
		r := s.refundRecord(evidence, rule, verdict)
		outputs.Verdict, rationale.Requests = spec.Pending, []string{model.Name("apr", r.RecordID)}
		s.emit(record.KindDecision, contract.RecordDeferred, r, outputs,
			authorize.Rationale{Code: authorize.CodeApprovalRequired, Rule: rule, Requests: rationale.Requests})
		s.entries[len(s.entries)-1].changes.Approvals = []model.Approval{{
			ID: rationale.Requests[0], Run: s.run.ID, State: model.ApprovalRedeemed, RequestedAt: s.now(), ExpiresAt: s.now(),
		}}
		approvals = []contract.Approval{{GateID: "FINANCE", Approver: fmt.Sprintf("finance-lead-%d", s.random.IntN(5)), DecidedAt: s.now()}}
		s.add(record.KindVote, "",
			record.VoteBody{Approval: rationale.Requests[0], Gate: "FINANCE", User: approvals[0].Approver, Approve: true}, nil)
	}
	r := s.refundRecord(evidence, rule, verdict)
	r.Approvals, outputs.Outcome, outputs.Operation = approvals, "paid", model.Name("op", r.RecordID)
	s.send(r, outputs, rationale)
	s.entries[len(s.entries)-1].changes.Operation = &model.Operation{
		ID: outputs.Operation, Key: outputs.Operation, Run: s.run.ID, Decision: r.RecordID, Outcome: spec.Confirmed,
		CreatedAt: s.now(), SettledAt: s.now(),
	}
	return r.RecordID
}
