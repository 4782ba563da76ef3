package memories

import (
	"cmp"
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
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

const rememberCapability = "writ.remember"

// RememberTool is the tool with which an agent proposes a fact.
func (s *Service) RememberTool() sessions.Builtin {
	return sessions.Builtin{Field: "memory", Describe: describeRemember, Serve: s.remember}
}

func describeRemember(p *pack.Pack) *uplink.Tool {
	if p.Memory == nil {
		return nil
	}
	var names, meanings []string
	for _, predicate := range p.Spec.Memory.Predicates {
		names = append(names, predicate.Name)
		if predicate.Description != "" {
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
		Description: "Propose a fact for later runs to recall. " +
			"It is promoted, held for a person's review, or refused; only a promoted one is remembered.",
		InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false,"required":["predicate","value"],"properties":{` +
			`"subject":{"type":"string","description":"TYPE:ID. Omitted, it is the one subject that the run is tied to."},` +
			`"predicate":{"type":"string","enum":` + string(predicates) + `,"description":` + string(meaning) + `},` +
			`"value":{"description":"The fact. Give it exactly as a tool's result did, if one did."},` +
			`"evidence_refs":{"type":"array","items":{"type":"string"},"description":"The evidence refs of results that bear on it."},` +
			`"confidence":{"type":"number","minimum":0,"maximum":1,"description":"How sure you are. Omitted, it is 0."},` +
			`"class":{"type":"string","enum":` + string(classes) + `},` +
			`"tier":{"type":"string","enum":["working","episodic","semantic","durable"],` +
			`"description":"Omit it, unless the fact is short-lived."}}}`),
	}
}

// Remembered is the reply to a proposal. The proposal is recorded whatever its state.
type Remembered struct {
	// State is promoted, held or refused.
	State     memory.State `json:"state"`
	Memory    string       `json:"memory,omitempty"`
	Approval  string       `json:"approval,omitempty"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`
	Reason    *spec.Reason `json:"reason,omitempty"`
}

func (s *Service) remember(ctx context.Context, session *sessions.Session, args json.RawMessage) (any, error) {
	var proposal memory.Proposal
	if err := sessions.DecodeBody(args, &proposal); err != nil {
		return nil, err
	}
	if reason := proposal.Check(); reason != nil {
		return nil, authorize.Refusal(reason)
	}
	gates, err := s.Cluster.Gates(ctx, session.Namespace, false)
	if err != nil {
		return nil, err
	}
	var verdict memory.Verdict
	err = s.Sessions.Act(ctx, session, rememberCapability, func(tx *store.Tx, progress model.Progress) error {
		scope, err := s.scope(tx, session, true)
		if err != nil {
			return err
		}
		memories, err := About(tx, session.Tenant, scope.Subjects()...)
		if err != nil {
			return err
		}
		known, err := readValues(tx, session.Tenant, slices.DeleteFunc(memories, func(m memory.Memory) bool {
			return m.Predicate != proposal.Predicate || !m.StateAt(tx.Now).HasValue()
		}))
		if err != nil {
			return err
		}
		verdict = scope.Decide(proposal, known, rand.Text())
		if verdict.Repeat || verdict.State == memory.Refused {
			body := notStored{verdict.State, verdict.ID, verdict.Subject, verdict.Predicate, cmp.Or(verdict.Reason, &spec.Reason{}).Code}
			return tx.Runs().Record(session.Run, record.KindMemory, body, nil, progress)
		}
		if verdict.State == memory.Held {
			if err := s.askForReview(tx, session.Tenant, scope, &verdict.Memory, gates); err != nil {
				return err
			}
		}
		return Save(tx, session.Run, verdict.Memory, verdict.Fact, progress)
	})
	reply := Remembered{State: verdict.State, Memory: verdict.ID, Reason: verdict.Reason}
	if verdict.State != memory.Refused {
		reply.Approval, reply.ExpiresAt = verdict.Review.Approval, verdict.ExpiresAt
	}
	return reply, err
}

// notStored is the body of the entry for a proposal that made no new memory. It leaves out the value,
// because the user may not have consented to storing it.
type notStored struct {
	State     memory.State `json:"state"`
	Repeats   string       `json:"repeats,omitempty"`
	Subject   string       `json:"subject,omitempty"`
	Predicate string       `json:"predicate,omitempty"`
	Code      string       `json:"code,omitempty"`
}

func (s *Service) askForReview(tx *store.Tx, tenant string, scope memory.Scope, m *memory.Memory, gates []spec.Gate) error {
	review, reason := scope.Hold(m, gates)
	if reason != nil {
		return authorize.Refusal(reason)
	}
	var pending int
	if err := tx.Read(func(r store.Reader) { r.PendingApprovals(tenant, tx.Now, &pending) }); err != nil {
		return err
	}
	if err := s.Limiter.CheckPendingApprovals(pending, "Go on without it, or propose it later."); err != nil {
		return err
	}
	return tx.Approvals().Save(tenant, review)
}
