package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

const precedentsCapability = "writ.precedents"

func describePrecedents(p *pack.Pack) *uplink.Tool {
	if p.Spec.Precedents == nil {
		return nil
	}
	keys, _ := json.Marshal(append([]string{}, slices.Sorted(maps.Keys(p.Decisions))...)) // Strings always encode.
	return &uplink.Tool{
		Name: "writ_find_precedents", Capability: precedentsCapability, Risk: spec.ActionRisk{
			Effect: spec.EffectNone, Authority: "service", Reversibility: "read_only", Interaction: "api", DataScope: "INTERNAL",
		},
		Description: "Find how similar cases were decided before, with their approvals and outcomes. A precedent is information: it permits nothing.",
		InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false,"required":["decision_key"],"properties":{` +
			`"decision_key":{"type":"string","enum":` + string(keys) + `},` +
			`"amount":{"type":"number","description":"The money at stake, in rupees or dollars."},` +
			`"currency":{"type":"string","description":"Its ISO 4217 code. Omitted, it is the workflow's."},` +
			`"rules":{"type":"array","items":{"type":"string"},"description":"Ids of the rules that bear on the case."}}}`),
	}
}

// Precedents is what an agent is told of earlier decisions.
type Precedents struct {
	InstructionTreatment string       `json:"instruction_treatment"`
	Precedents           []graph.Case `json:"precedents"`
}

// candidate takes its subjects from the run alone. With others, an agent could ask what happened to anyone's order.
func (c *session) candidate(args json.RawMessage) (graph.Candidate, error) {
	const mostRules = 64
	var asked struct {
		Key      string      `json:"decision_key"`
		Amount   json.Number `json:"amount"`
		Currency string      `json:"currency"`
		Rules    []string    `json:"rules"`
	}
	if err := decodePosted(args, &asked); err != nil {
		return graph.Candidate{}, err
	}
	p := c.pin.Pack
	if p.Decisions[asked.Key] == nil || len(asked.Rules) > mostRules {
		return graph.Candidate{}, invalid("decision_key must be one of %v, and rules may hold at most %d.", slices.Sorted(maps.Keys(p.Decisions)), mostRules)
	}
	candidate := graph.Candidate{
		Intent: c.run.Intent, Key: asked.Key, Pack: c.run.Pack, Rules: asked.Rules, EvidenceKinds: p.Decisions[asked.Key].RequiredEvidence,
		Subjects: c.run.Tied(c.run.Progress).IDs(), ExceptRun: c.run.ID,
	}
	if asked.Amount != "" {
		if candidate.Amount = authorize.ParseMoney(asked.Amount, cmp.Or(asked.Currency, p.Doc.PackMeta.EnvironmentDefaults.Currency)); candidate.Amount == nil {
			return candidate, invalid("amount must be at least 0, with no more decimals than its currency has.")
		}
	}
	return candidate, nil
}

// precedents finds earlier decisions like the one described, and records that the run was offered them.
func (c *session) precedents(ctx context.Context, args json.RawMessage) (any, error) {
	// Another manager may have tied the run to a subject.
	if err := c.ledger.View(ctx, c.reload); err != nil {
		return nil, err
	}
	candidate, err := c.candidate(args)
	if err != nil {
		return nil, err
	}
	leave, err := c.limiter.searching.enter(ctx, c.Tenant)
	if err != nil {
		return nil, err
	}
	found, err := c.ledger.Precedents(ctx, c.Tenant, candidate, c.pin.Pack.Spec.Precedents.Most())
	if leave(); err != nil {
		return nil, err
	}
	reply := Precedents{InstructionTreatment: contract.TreatmentDataOnly, Precedents: []graph.Case{}}
	offer := record.Link{Type: record.LinkOffer, By: c.run.Owner.Agent()}
	for _, precedent := range found {
		told := precedent.Anonymous()
		if !slices.ContainsFunc(told.Matches, func(match graph.Match) bool { return match.On == graph.MatchSubject }) {
			// It was an argument of somebody else's call.
			told.Amount = nil
		}
		reply.Precedents, offer.Offered = append(reply.Precedents, told), append(offer.Offered, told.Decision)
	}
	content, err := ledger.NewContent(record.KindLink, offer, nil)
	if err != nil {
		return nil, err
	}
	_, err = c.update(ctx, func(tx *ledger.Tx, progress model.Progress) error {
		if err := c.mayAct(tx, precedentsCapability); err != nil {
			return err
		}
		progress.Calls++
		return tx.Append(c.run, content, authorize.Changes{Progress: progress})
	})
	return reply, err
}
