package runs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

const rememberCapability = "writ.remember"

var rememberTool = builtin{describeRemember, (*session).remember}

func describeRemember(p *pack.Pack) *uplink.Tool {
	if p.Memory == nil {
		return nil
	}
	var names, meanings []string
	for _, predicate := range p.Spec.Memory.Predicates {
		if names = append(names, predicate.Name); predicate.Description != "" {
			meanings = append(meanings, predicate.Name+": "+predicate.Description)
		}
	}
	// Strings always encode.
	predicates, _ := json.Marshal(names)
	meaning, _ := json.Marshal(strings.Join(meanings, "\n"))
	classes, _ := json.Marshal(p.Doc.MemoryLayer.MemoryPolicy.WriteClassesAllowed)
	return &uplink.Tool{
		Name: "writ_remember", Capability: rememberCapability, Risk: spec.ActionRisk{
			Effect: "local_state", Authority: "service", Reversibility: "reversible", Interaction: "api", DataScope: "CONFIDENTIAL",
		},
		Description: "Propose a fact for later runs to recall. It is promoted, held for a person's review, or refused; only a promoted one is remembered.",
		InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false,"required":["predicate","value"],"properties":{` +
			`"subject":{"type":"string","description":"TYPE:ID. Omitted, it is the one subject that the run is tied to."},` +
			`"predicate":{"type":"string","enum":` + string(predicates) + `,"description":` + string(meaning) + `},` +
			`"value":{"description":"The fact. Give it exactly as a tool's result did, if one did."},` +
			`"evidence_refs":{"type":"array","items":{"type":"string"},"description":"The evidence refs of results that bear on it."},` +
			`"confidence":{"type":"number","minimum":0,"maximum":1,"description":"How sure you are. Omitted, it is 0."},` +
			`"class":{"type":"string","enum":` + string(classes) + `},` +
			`"tier":{"type":"string","enum":["working","episodic","semantic","durable"],"description":"Omit it, unless the fact is short-lived."}}}`),
	}
}

// Remembered is the reply to a proposal. It is recorded whatever its state.
type Remembered struct {
	// State is promoted, held or refused.
	State     memory.State `json:"state"`
	Memory    string       `json:"memory,omitempty"`
	Approval  string       `json:"approval,omitempty"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`
	Reason    *spec.Reason `json:"reason,omitempty"`
}

// Remember judges a fact that an agent proposes, and records it.
func (s *Service) Remember(ctx context.Context, gateway Gateway, posted uplink.Posted) (any, error) {
	return s.overHTTP(rememberTool, "memory")(ctx, gateway, posted)
}

func (c *session) remember(ctx context.Context, args json.RawMessage) (any, error) {
	var proposal memory.Proposal
	if err := decodePosted(args, &proposal); err != nil {
		return nil, err
	}
	if reason := proposal.Check(); reason != nil {
		return nil, Refusal(reason)
	}
	gates, err := c.cluster.Gates(ctx, c.Namespace, false)
	if err != nil {
		return nil, err
	}
	var verdict memory.Verdict
	_, err = c.update(ctx, func(tx *ledger.Tx, progress model.Progress) error {
		if err := c.mayAct(tx, rememberCapability); err != nil {
			return err
		}
		scope, known, err := c.knownMemories(tx, proposal.Predicate)
		if err != nil {
			return err
		}
		progress.Calls++
		verdict = scope.Judge(proposal, known, rand.Text())
		return c.recordProposal(tx, scope, &verdict, gates, authorize.Changes{Progress: progress})
	})
	reply := Remembered{State: verdict.State, Memory: verdict.ID, Reason: verdict.Reason}
	if verdict.State != memory.Refused {
		reply.Approval, reply.ExpiresAt = verdict.Review.Approval, verdict.ExpiresAt
	}
	return reply, err
}

// knownMemories returns the values of a predicate that are kept about the run's subjects.
func (c *session) knownMemories(tx *ledger.Tx, predicate string) (memory.Scope, []memory.Known, error) {
	scope, err := c.memoryScope(tx, true)
	if err != nil {
		return scope, nil, err
	}
	memories, err := tx.MemoriesOf(c.Tenant, scope.Subjects()...)
	if err != nil {
		return scope, nil, err
	}
	known, err := tx.Known(c.Tenant, slices.DeleteFunc(memories, func(m memory.Memory) bool {
		return m.Predicate != predicate || !m.StateAt(tx.Now).HasValue()
	})...)
	return scope, known, err
}

// memoryScope describes the run as tx has it. Its evidence is read only if that is wanted.
func (c *session) memoryScope(tx *ledger.Tx, withEvidence bool) (memory.Scope, error) {
	scope := memory.Scope{Pack: c.pin.Pack, Request: c.request(tx.Now)}
	if !withEvidence {
		return scope, nil
	}
	facts, err := c.evidenceUnder(tx, scope.Subjects())
	// A run that is tied to several subjects has each one's newest evidence of a name. Only the latest of them counts.
	for _, e := range authorize.Standing(facts, tx.Now) {
		displaced := slices.ContainsFunc(facts.Evidence, func(newer authorize.Evidence) bool { return newer.Name == e.Name && newer.Claim > e.Claim })
		if !displaced {
			scope.Evidence = append(scope.Evidence, e)
		}
	}
	return scope, err
}

// unkeptBody is the body of the entry for a proposal that made no new memory.
type unkeptBody struct {
	State     memory.State `json:"state"`
	Repeats   string       `json:"repeats,omitempty"`
	Subject   string       `json:"subject,omitempty"`
	Predicate string       `json:"predicate,omitempty"`
	Code      string       `json:"code,omitempty"`
}

func (c *session) recordProposal(tx *ledger.Tx, scope memory.Scope, verdict *memory.Verdict, gates []spec.Gate, changes authorize.Changes) error {
	if verdict.Repeat || verdict.State == memory.Refused {
		// Its value is not kept at all: there may be no consent to that.
		body := unkeptBody{State: verdict.State, Repeats: verdict.ID, Subject: verdict.Subject, Predicate: verdict.Predicate}
		if verdict.Reason != nil {
			body.Code = verdict.Reason.Code
		}
		content, err := ledger.NewContent(record.KindMemory, body, nil)
		if err != nil {
			return err
		}
		return tx.Append(c.run, content, changes)
	}
	if verdict.State == memory.Held {
		review, reason := scope.Hold(&verdict.Memory, gates)
		if reason != nil {
			return Refusal(reason)
		}
		var pending int
		if err := tx.Read(func(r ledger.Reader) { r.PendingApprovals(c.Tenant, tx.Now, &pending) }); err != nil {
			return err
		}
		if pending >= c.limiter.PendingApprovals {
			return overLimit("pending_approvals", c.limiter.PendingApprovals, "pending approvals", "Go on without it, or propose it later.")
		}
		changes.Approvals = []model.Approval{review}
	}
	return tx.AddMemory(c.run, verdict.Known, changes)
}
