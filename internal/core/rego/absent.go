package rego

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Absent describes the evidence that a call could have but does not.
type Absent struct {
	// Evidence maps each name to whether the evidence is known not to exist, for example because its read found nothing.
	// A rule that only tests for such evidence is decided. One that reads its fields is not.
	Evidence map[string]bool
	// Context maps the context keys that come from that evidence to its name.
	Context map[string]string
}

// Undecided is a finding that the modules may or may not give, depending on absent evidence.
type Undecided struct {
	// File and Line locate the rule.
	File string
	Line int
	// Rule is the finding's id, if that is known. Gate or Guardrail is set unless it is a denial.
	Rule, Gate, Guardrail string
	// Evidence names what would decide it, sorted.
	Evidence []string
}

// Undecided returns the findings of a call that depend on absent evidence. When in doubt, it includes a finding.
func (p *Program) Undecided(ctx context.Context, in Input, absent Absent) ([]Undecided, error) {
	e := p.newPartial(in.context(ctx), absent)
	if e == nil {
		return nil, nil
	}
	input, err := p.input(in)
	if err != nil {
		return nil, err
	}
	return e.undecided(input, absent)
}

// UndecidedFor is Undecided for any call of a capability, whatever its arguments, user and context.
func (p *Program) UndecidedFor(ctx context.Context, capability string, absent Absent) ([]Undecided, error) {
	e := p.newPartial(withBudget(ctx), absent)
	if e == nil {
		return nil, nil
	}
	input, anything := ast.NewObject(), e.newUnknown(needs{otherCause})
	for field := range p.fields {
		input.Insert(ast.StringTerm(field), anything)
	}
	keys := ast.NewObject()
	for key := range p.contextKeys {
		keys.Insert(ast.StringTerm(key), anything)
	}
	input.Insert(ast.StringTerm("capability"), ast.StringTerm(capability))
	input.Insert(ast.StringTerm(fieldContext), ast.NewTerm(keys))
	input.Insert(ast.StringTerm(fieldEvidence), ast.ObjectTerm())
	return e.undecided(input, absent)
}

// newPartial returns nil if the modules can read nothing that is absent.
func (p *Program) newPartial(ctx context.Context, absent Absent) *partial {
	var all needs
	for name := range absent.Evidence {
		if p.ReadsEvidence(name) {
			all = all.and(needs{name})
		}
	}
	for key, name := range absent.Context {
		if p.contextKeys[key] || p.wholeContext {
			all = all.and(needs{name})
		}
	}
	if len(all) == 0 {
		return nil
	}
	return &partial{
		ctx: ctx, rules: p.rules, all: all, unknowns: map[ast.Var]*unknown{}, documents: map[string][]result{},
	}
}

func (e *partial) undecided(input ast.Object, absent Absent) ([]Undecided, error) {
	evidence := map[string]string{}
	for name := range absent.Evidence {
		evidence[name] = name
	}
	e.markAbsent(input, fieldEvidence, evidence, absent.Evidence)
	e.markAbsent(input, fieldContext, absent.Context, nil)
	e.input = ast.NewTerm(input)

	var found []Undecided
	for _, set := range verdictRules {
		for _, rule := range e.rules[set] {
			for _, element := range e.terms([]*ast.Term{rule.Head.Key}, e.body(rule.Body, state{})) {
				names := element.needs.and(e.needsOf(element.values[0]))
				if names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == otherCause }); len(names) > 0 {
					found = append(found, newUndecided(set, rule, element.values[0], names))
				}
			}
		}
	}
	switch {
	case e.ctx.Err() != nil:
		return nil, fmt.Errorf("%w: %w", ErrDeadline, e.ctx.Err())
	case errors.Is(e.err, errTooManySteps):
		return []Undecided{{Evidence: e.all}}, nil
	}
	return found, nil
}

// markAbsent puts an unknown value under some keys of a field of the input. evidence names what each needs.
func (e *partial) markAbsent(input ast.Object, field string, evidence map[string]string, nonexistent map[string]bool) {
	var members []member
	if known := input.Get(ast.StringTerm(field)); known != nil {
		members, _ = e.members(known)
	}
	members = slices.DeleteFunc(members, func(m member) bool { return evidence[text(m.key)] != "" })
	for _, key := range slices.Sorted(maps.Keys(evidence)) {
		need := needs{evidence[key]}
		members = append(members, member{ast.StringTerm(key), e.register(&unknown{needs: need, nonexistent: nonexistent[key]}), need})
	}
	input.Insert(ast.StringTerm(field), e.object(members))
}

func newUndecided(set string, rule *ast.Rule, element *ast.Term, evidence []string) Undecided {
	field := func(name string) string {
		if value := element.Get(ast.StringTerm(name)); value != nil {
			return fmt.Sprintf("%.*s", maxFindingText, text(value))
		}
		return ""
	}
	found := Undecided{File: rule.Location.File, Line: rule.Location.Row, Rule: field("rule"), Evidence: evidence}
	switch set {
	case ruleGate:
		found.Gate = field("name")
	case ruleGuardrail:
		found.Guardrail = field("name")
	}
	return found
}
