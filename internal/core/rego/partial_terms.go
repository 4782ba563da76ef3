package rego

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// result is one possible value of a term.
type result struct {
	state
	value *ast.Term
}

// tuple is one possible value of each of several terms.
type tuple struct {
	state
	values []*ast.Term
}

func withValue(states []state, value *ast.Term) []result {
	return flatMap(states, func(s state) []result { return []result{{s, value}} })
}

func (e *partial) terms(terms []*ast.Term, states []state) []tuple {
	tuples := flatMap(states, func(s state) []tuple { return []tuple{{state: s}} })
	for _, term := range terms {
		tuples = flatMap(tuples, func(t tuple) []tuple {
			return flatMap(e.term(term, t.state), func(r result) []tuple {
				return []tuple{{r.state, append(slices.Clip(t.values), r.value)}}
			})
		})
	}
	return tuples
}

func (e *partial) term(term *ast.Term, s state) []result {
	if !e.step() {
		return nil
	}
	if ast.IsConstant(term.Value) {
		return []result{{s, term}}
	}
	switch value := term.Value.(type) {
	case ast.Var:
		if bound := s.get(value); bound != nil {
			return []result{{s, bound}}
		}
	case ast.Ref:
		return e.ref(value, s)
	case *ast.Array, ast.Set, ast.Object:
		return e.composite(term, s)
	case *ast.ArrayComprehension:
		return []result{{s, e.array(e.comprehend(value.Term, value.Term, value.Body, s))}}
	case *ast.SetComprehension:
		return []result{{s, e.set(e.comprehend(value.Term, value.Term, value.Body, s))}}
	case *ast.ObjectComprehension:
		return []result{{s, e.object(e.comprehend(value.Key, value.Value, value.Body, s))}}
	}
	return []result{{s.needing(e.all), e.newUnknown(e.all)}}
}

// composite evaluates an array, set or object that is written out.
func (e *partial) composite(term *ast.Term, s state) []result {
	written, _ := e.members(term)
	_, isObject := term.Value.(ast.Object)
	var parts []*ast.Term
	for _, m := range written {
		parts = append(parts, m.value)
		if isObject {
			parts = append(parts, m.key)
		}
	}
	return flatMap(e.terms(parts, []state{s}), func(t tuple) []result {
		switch term.Value.(type) {
		case *ast.Array:
			return []result{{t.state, ast.ArrayTerm(t.values...)}}
		case ast.Set:
			return []result{{t.state, ast.SetTerm(t.values...)}}
		}
		object := ast.NewObject()
		for pair := range slices.Chunk(t.values, 2) {
			object.Insert(pair[1], pair[0])
		}
		return []result{{t.state, ast.NewTerm(object)}}
	})
}

func (e *partial) comprehend(key, value *ast.Term, body ast.Body, s state) []member {
	return flatMap(e.terms([]*ast.Term{key, value}, e.body(body, s.nested())), func(t tuple) []member {
		return []member{{t.values[0], t.values[1], t.needs}}
	})
}

func (e *partial) ref(ref ast.Ref, s state) []result {
	var found []result
	path := ref[1:]
	switch name, named := step(ref, len(packagePath)); {
	case ref.HasPrefix(ast.InputRootRef):
		found = []result{{s, e.input}}
	case ref.HasPrefix(packagePath) && named:
		path = ref[len(packagePath)+1:]
		for _, r := range e.document(name) {
			found = append(found, result{s.needing(r.needs), r.value})
		}
	default:
		found = e.term(ref[0], s)
	}
	for _, key := range path {
		found = flatMap(found, func(r result) []result { return e.index(r, key) })
	}
	return found
}

// index follows one part of a reference, which iterates if it has unbound variables.
func (e *partial) index(collection result, key *ast.Term) []result {
	if !isPattern(key, collection.state) {
		return flatMap(e.term(key, collection.state), func(key result) []result { return e.lookup(collection.value, key.value, key.state) })
	}
	members, _ := e.members(collection.value)
	return flatMap(members, func(m member) []result { return withValue(e.match(key, m.key, collection.needing(m.needs)), m.value) })
}

func (e *partial) lookup(collection, key *ast.Term, s state) []result {
	if collection.IsGround() && key.IsGround() {
		if value := collection.Get(key); value != nil {
			return []result{{s, value}}
		}
		return nil
	}
	members, _ := e.members(collection)
	return flatMap(members, func(m member) []result { return withValue(e.compare(key, m.key, s.needing(m.needs)), m.value) })
}

// isPattern reports whether a term has variables that unification would bind.
func isPattern(term *ast.Term, s state) bool {
	switch value := term.Value.(type) {
	case ast.Var:
		return s.get(value) == nil
	case *ast.Array:
		return value.Until(func(item *ast.Term) bool { return isPattern(item, s) })
	case ast.Object:
		return value.Until(func(_, item *ast.Term) bool { return isPattern(item, s) })
	}
	return false
}

func (e *partial) unify(a, b *ast.Term, s state) []state {
	if isPattern(b, s) {
		a, b = b, a
	}
	return flatMap(e.term(b, s), func(r result) []state { return e.match(a, r.value, r.state) })
}

// match unifies a term as it is written with a value.
func (e *partial) match(pattern, value *ast.Term, s state) []state {
	if !e.step() {
		return nil
	}
	if !isPattern(pattern, s) {
		return flatMap(e.term(pattern, s), func(r result) []state { return e.compare(r.value, value, r.state) })
	}
	if name, ok := pattern.Value.(ast.Var); ok {
		return []state{{&binding{name, value, s.vars}, s.needs}}
	}
	parts, _ := e.members(pattern)
	if _, isUnknown := value.Value.(ast.Var); isUnknown {
		s = s.needing(e.needsOf(value))
	} else if members, _ := e.members(value); len(members) != len(parts) || ast.ValueName(value.Value) != ast.ValueName(pattern.Value) {
		return nil
	}
	states := []state{s}
	for _, part := range parts {
		found := flatMap(states, func(s state) []result { return e.index(result{s, value}, part.key) })
		states = flatMap(found, func(r result) []state { return e.match(part.value, r.value, r.state) })
	}
	return states
}

// compare continues s if two values may be equal.
func (e *partial) compare(a, b *ast.Term, s state) []state {
	if unknown := e.needsOf(a, b); e.step() && (len(unknown) > 0 || a.Value.Compare(b.Value) == 0) {
		return []state{s.needing(unknown)}
	}
	return nil
}
