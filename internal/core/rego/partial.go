package rego

import (
	"context"
	"errors"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
)

// maxSteps bounds a partial evaluation by work, so that it ends the same way on replay.
const maxSteps = 500_000

var errTooManySteps = errors.New("too many steps")

// partial evaluates rules, as OPA has compiled them, over an input with unknown parts. It finds every
// solution that some value of those parts could give, and notes which evidence each depends on.
//
// OPA's own partial evaluation is not suitable. It does not look into else or comprehensions, so it would block calls of
// other tools, and its output may change with OPA's version, while records must replay.
type partial struct {
	ctx   context.Context
	rules map[string][]*ast.Rule
	input *ast.Term
	// all names all absent evidence. A construct that cannot be analysed is taken to depend on all of it.
	all needs

	unknowns  map[ast.Var]*unknown
	documents map[string][]result
	steps     int
	// err ends the evaluation. Whatever is computed after it means nothing.
	err error
}

// state is one partial solution. It is certain if it depends on no absent evidence.
type state struct {
	vars  *binding
	needs needs
}

type binding struct {
	name  ast.Var
	value *ast.Term
	outer *binding
}

func (s state) needing(more needs) state { return state{s.vars, s.needs.and(more)} }

// nested starts a solution whose needs are counted apart from those of s.
func (s state) nested() state { return state{vars: s.vars} }

func (s state) get(name ast.Var) *ast.Term {
	for b := s.vars; b != nil; b = b.outer {
		if b.name == name {
			return b.value
		}
	}
	return nil
}

// step reports whether to go on.
func (e *partial) step() bool {
	if e.steps++; e.err == nil && e.steps > maxSteps {
		e.err = errTooManySteps
	} else if e.err == nil {
		e.err = e.ctx.Err()
	}
	return e.err == nil
}

func flatMap[T, U any](items []T, each func(T) []U) (all []U) {
	for _, item := range items {
		all = append(all, each(item)...)
	}
	return all
}

func (e *partial) body(body ast.Body, s state) []state {
	states := []state{s}
	for _, expr := range body {
		states = flatMap(states, func(s state) []state {
			if expr.Negated {
				return negate(e.expr(expr, s.nested()), s)
			}
			return e.expr(expr, s)
		})
	}
	return states
}

// summarize reports whether one of the solutions is certain, and otherwise what they need.
func summarize(solutions []state) (all needs, certain bool) {
	for _, s := range solutions {
		if len(s.needs) == 0 {
			return nil, true
		}
		all = all.and(s.needs)
	}
	return all, false
}

// negate continues s unless one of the solutions is certain.
func negate(solutions []state, s state) []state {
	all, certain := summarize(solutions)
	if certain {
		return nil
	}
	return []state{s.needing(all)}
}

// exists continues s if there is a solution, without its variables.
func exists(solutions []state, s state) []state {
	if len(solutions) == 0 {
		return nil
	}
	all, _ := summarize(solutions)
	return []state{s.needing(all)}
}

// expr ignores the expression's negation.
func (e *partial) expr(expr *ast.Expr, s state) []state {
	if !e.step() {
		return nil
	}
	if len(expr.With) > 0 {
		return []state{s.needing(e.all)}
	}
	switch terms := expr.Terms.(type) {
	case *ast.Term:
		return flatMap(e.term(terms, s), e.test)
	case []*ast.Term:
		if expr.IsEquality() {
			return e.unify(terms[1], terms[2], s)
		}
		return e.call(expr, s)
	case *ast.Every:
		return flatMap(e.term(terms.Domain, s), func(domain result) []state { return e.every(terms, domain) })
	case *ast.Not:
		return negate(e.body(terms.Body, s.nested()), s)
	case *ast.LogicalAnd:
		return flatMap(exists(e.body(terms.Lhs, s.nested()), s), func(s state) []state { return exists(e.body(terms.Rhs, s.nested()), s) })
	case *ast.LogicalOr:
		return exists(slices.Concat(e.body(terms.Lhs, s.nested()), e.body(terms.Rhs, s.nested())), s)
	}
	return []state{s.needing(e.all)}
}

// test continues unless the value is false.
func (e *partial) test(r result) []state {
	switch u := e.opaque(r.value); {
	case u != nil && u.nonexistent, r.value.Value == ast.Boolean(false):
		return nil
	case u != nil:
		return []state{r.needing(u.needs)}
	}
	return []state{r.state}
}

func (e *partial) every(every *ast.Every, domain result) []state {
	members, isCollection := e.members(domain.value)
	if !isCollection {
		return nil
	}
	s := domain.state
	for _, m := range members {
		starts := e.match(every.Value, m.value, s.nested())
		if every.Key != nil {
			starts = flatMap(starts, func(s state) []state { return e.match(every.Key, m.key, s) })
		}
		all, certain := summarize(flatMap(starts, func(s state) []state { return e.body(every.Body, s) }))
		if certain {
			continue
		}
		if all = all.and(m.needs); len(all) == 0 {
			return nil
		}
		s = s.needing(all)
	}
	return []state{s}
}

// call evaluates a function or a built-in. An operand beyond its arguments takes the output.
func (e *partial) call(expr *ast.Expr, s state) []state {
	operator, operands := expr.Operator(), expr.Operands()
	var arity int
	var apply func(args []*ast.Term) []result
	if rules := e.function(operator); len(rules) > 0 {
		arity, apply = len(rules[0].Head.Args), func(args []*ast.Term) []result { return e.define(rules, args) }
	} else if builtin := ast.BuiltinMap[operator.String()]; builtin != nil {
		arity, apply = builtin.Decl.Arity(), func(args []*ast.Term) []result { return e.builtin(builtin.Name, args, expr.Location) }
	} else {
		return []state{s.needing(e.all)}
	}
	return flatMap(e.terms(operands[:arity], []state{s}), func(args tuple) []state {
		return flatMap(apply(args.values), func(output result) []state {
			output.state = args.needing(output.needs)
			if len(operands) == arity {
				return e.test(output)
			}
			return e.match(operands[arity], output.value, output.state)
		})
	})
}

func (e *partial) builtin(name string, args []*ast.Term, at *ast.Location) (outputs []result) {
	unknown := e.needsOf(args...)
	switch {
	case len(unknown) == 0:
	case name == ast.ObjectGet.Name && args[1].IsGround():
		return e.objectGet(args[0], args[1], args[2])
	case name == ast.Member.Name:
		members, _ := e.members(args[1])
		found := flatMap(members, func(m member) []result {
			return withValue(e.compare(args[0], m.value, state{needs: m.needs}), ast.BooleanTerm(true))
		})
		return otherwise(found, func() []result { return []result{{value: ast.BooleanTerm(false)}} })
	default:
		return []result{{state{needs: unknown}, e.newUnknown(unknown)}}
	}
	call := topdown.BuiltinContext{
		Context: e.ctx, Metrics: metrics.NoOp(), Cancel: topdown.NewCancel(), Cache: builtins.Cache{}, Location: at,
	}
	err := topdown.GetBuiltin(name)(call, args, func(output *ast.Term) error {
		outputs = append(outputs, result{value: output})
		e.step()
		return e.err
	})
	if err != nil {
		// With the evidence present the evaluation would fail here, so it must not pass without the evidence.
		return []result{{state{needs: needs{otherCause}}, e.newUnknown(needs{otherCause})}}
	}
	return outputs
}

func (e *partial) objectGet(object, key, fallback *ast.Term) []result {
	path := []*ast.Term{key}
	if array, ok := key.Value.(*ast.Array); ok {
		path = nil
		array.Foreach(func(key *ast.Term) { path = append(path, key) })
	}
	found := []result{{value: object}}
	for _, key := range path {
		found = flatMap(found, func(r result) []result { return e.lookup(r.value, key, r.state) })
	}
	return otherwise(found, func() []result { return []result{{value: fallback}} })
}
