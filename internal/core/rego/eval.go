package rego

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// Deadline is how long callers give one evaluation.
const Deadline = 2 * time.Second

// Findings go into records and answers, so they are bounded.
const (
	maxFindings    = 1000
	maxFindingText = 1024
)

// ErrDeadline is for an evaluation that its context cut short.
var ErrDeadline = errors.New("the Rego modules did not finish in time")

// Input is what the modules see of a call. Its values are as canon.Decode gives them.
type Input struct {
	Intent, Capability         string
	User, Agent, Args, Context any
	Subjects                   map[string]string
	Evidence                   map[string]any
	Now                        time.Time
	// StrictOrder makes it an error to order a number against a string. Records from before that rule replay without it.
	StrictOrder bool
}

// context carries what the built-ins need to know of an evaluation.
func (in Input) context(ctx context.Context) context.Context {
	return context.WithValue(withBudget(ctx), strictOrderKey{}, in.StrictOrder)
}

func (in Input) document() map[string]any {
	return map[string]any{
		"intent": in.Intent, "capability": in.Capability, "user": in.User, "agent": in.Agent,
		"args": in.Args, fieldContext: in.Context, "subjects": in.Subjects, fieldEvidence: in.Evidence,
		"now": in.Now.UTC().Format(time.RFC3339Nano), "now_ns": in.Now.UnixNano(),
	}
}

// input leaves out the fields that no module reads, since evidence can be large.
func (p *Program) input(in Input) (ast.Object, error) {
	document := in.document()
	maps.DeleteFunc(document, func(field string, _ any) bool { return !p.fields[field] })
	input, err := ast.InterfaceToValue(document)
	if err != nil {
		return nil, fmt.Errorf("the input is not JSON: %w", err)
	}
	return input.(ast.Object), nil
}

// Finding is one element of deny, gate or guardrail. A denial has no Name, and a gate no Fix.
type Finding struct{ Rule, Name, Message, Fix string }

// Findings are the modules' objections to a call. Each list is sorted.
type Findings struct{ Deny, Gates, Guardrails []Finding }

// Eval evaluates one call. An error of any built-in fails the whole evaluation.
func (p *Program) Eval(ctx context.Context, in Input) (Findings, error) {
	if p.query == nil {
		return Findings{}, errors.New("the Rego modules did not compile")
	}
	input, err := p.input(in)
	if err != nil {
		return Findings{}, err
	}
	// OPA would otherwise start a goroutine to watch the context.
	cancel := topdown.NewCancel()
	defer context.AfterFunc(ctx, cancel.Cancel)()
	results, err := p.query.Eval(in.context(ctx), opa.EvalParsedInput(input), opa.EvalExternalCancel(cancel))
	switch {
	case ctx.Err() != nil:
		return Findings{}, fmt.Errorf("%w: %w", ErrDeadline, ctx.Err())
	case err != nil:
		// OPA's message can quote a value of any size.
		return Findings{}, fmt.Errorf("%.*s", maxFindingText, err.Error())
	case len(results) != 1:
		return Findings{}, fmt.Errorf("the Rego modules gave %d answers instead of one", len(results))
	}
	found := map[string][]Finding{}
	for _, rule := range verdictRules {
		if found[rule], err = collect(rule, results[0].Bindings); err != nil {
			return Findings{}, err
		}
	}
	return Findings{found[ruleDeny], found[ruleGate], found[ruleGuardrail]}, nil
}

func collect(rule string, bindings opa.Vars) ([]Finding, error) {
	value, defined := bindings[rule]
	if !defined {
		return nil, nil
	}
	set, ok := value.(ast.Set)
	if !ok || set.Len() > maxFindings {
		return nil, fmt.Errorf("%s must be a set of at most %d elements", rule, maxFindings)
	}
	var findings []Finding
	for _, element := range set.Slice() {
		finding, err := readFinding(rule, element)
		if err != nil {
			return nil, err
		}
		finding.Rule = fmt.Sprintf("%.*s", maxFindingText, finding.Rule)
		finding.Message = fmt.Sprintf("%.*s", maxFindingText, finding.Message)
		finding.Fix = fmt.Sprintf("%.*s", maxFindingText, finding.Fix)
		findings = append(findings, finding)
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Message, b.Message), cmp.Compare(a.Fix, b.Fix))
	})
	return slices.Compact(findings), nil
}
