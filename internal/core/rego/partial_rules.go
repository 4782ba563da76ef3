package rego

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// otherwise returns the first certain value in first. If there is none, the values of fallback are possible too.
func otherwise(first []result, fallback func() []result) []result {
	var all needs
	for _, r := range first {
		if len(r.needs) == 0 {
			return []result{r}
		}
		all = all.and(r.needs)
	}
	for _, r := range fallback() {
		first = append(first, result{r.needing(all), r.value})
	}
	return first
}

// function returns the rules of the function that an operator names, if it is not a built-in.
func (e *partial) function(operator ast.Ref) []*ast.Rule {
	name, _ := step(operator, len(packagePath))
	if !operator.HasPrefix(packagePath) || name == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.rules[name]), func(rule *ast.Rule) bool {
		return !rule.Head.Ref()[1:].Equal(operator[len(packagePath)+1:])
	})
}

// define returns the possible values of a function, or of a rule with one value.
func (e *partial) define(rules []*ast.Rule, args []*ast.Term) []result {
	values := func(isDefault bool) []result {
		return flatMap(rules, func(rule *ast.Rule) []result {
			if rule.Default != isDefault {
				return nil
			}
			return e.chain(rule, args)
		})
	}
	return otherwise(values(false), func() []result { return values(true) })
}

// chain evaluates a rule with its else branches.
func (e *partial) chain(rule *ast.Rule, args []*ast.Term) []result {
	if rule == nil {
		return nil
	}
	states := []state{{}}
	for i, parameter := range rule.Head.Args {
		states = flatMap(states, func(s state) []state { return e.match(parameter, args[i], s) })
	}
	states = flatMap(states, func(s state) []state { return e.body(rule.Body, s) })
	values := flatMap(states, func(s state) []result { return e.term(rule.Head.Value, s) })
	return otherwise(values, func() []result { return e.chain(rule.Else, args) })
}

// entry is a value that a rule puts at a path below its name.
type entry struct {
	path []*ast.Term
	// value is nil for an entry which only says that there is a collection at path.
	value *ast.Term
	inSet bool
	needs needs
}

// document returns the possible values of all the rules that have one name.
func (e *partial) document(name string) []result {
	if values, done := e.documents[name]; done {
		return values
	}
	var entries []entry
	for i, rule := range e.rules[name] {
		head := rule.Head.Ref()
		sameHead := func(other *ast.Rule) bool { return other.Head.Ref().Equal(head) }
		switch isSet := rule.Head.RuleKind() == ast.MultiValue; {
		case len(rule.Head.Args) > 0:
		case isSet || !head.IsGround():
			entries = append(entries, e.generate(rule, isSet)...)
		case slices.IndexFunc(e.rules[name], sameHead) == i:
			if len(head) > 1 {
				entries = append(entries, entry{path: head[1 : len(head)-1]})
			}
			same := slices.DeleteFunc(slices.Clone(e.rules[name]), func(other *ast.Rule) bool { return !sameHead(other) })
			for _, r := range e.define(same, nil) {
				entries = append(entries, entry{path: head[1:], value: r.value, needs: r.needs})
			}
		}
	}
	e.documents[name] = e.assemble(entries)
	return e.documents[name]
}

// generate returns what a rule adds to a set or an object.
func (e *partial) generate(rule *ast.Rule, isSet bool) []entry {
	head, value := rule.Head.Ref(), rule.Head.Value
	if isSet {
		value = rule.Head.Key
	}
	entries := []entry{{path: head.GroundPrefix()[1:], inSet: isSet && head.IsGround()}}
	for _, t := range e.terms(slices.Concat(head[1:], []*ast.Term{value}), e.body(rule.Body, state{})) {
		last := len(t.values) - 1
		entries = append(entries, entry{t.values[:last], t.values[last], isSet, t.needs})
	}
	return entries
}

// assemble returns the possible values that entries make up.
func (e *partial) assemble(entries []entry) []result {
	var values []result
	var members []member
	var isSet, isObject bool
	var keys []*ast.Term
	below := map[string][]entry{}
	for _, en := range entries {
		switch {
		case len(en.path) > 0:
			key := en.path[0].String()
			if below[key] == nil {
				keys = append(keys, en.path[0])
			}
			en.path = en.path[1:]
			isObject = true
			below[key] = append(below[key], en)
		case en.inSet:
			isSet = true
			if en.value != nil {
				members = append(members, member{en.value, en.value, en.needs})
			}
		case en.value != nil:
			values = append(values, result{state{needs: en.needs}, en.value})
		default:
			isObject = true
		}
	}
	for _, key := range keys {
		for _, r := range e.assemble(below[key.String()]) {
			members = append(members, member{key, r.value, r.needs})
		}
	}
	// A collection under a computed key exists only if something is put in it.
	var origins []state
	for _, en := range entries {
		origins = append(origins, state{needs: en.needs})
	}
	switch exists, _ := summarize(origins); {
	case isSet:
		values = append(values, result{state{needs: exists}, e.set(members)})
	case isObject:
		values = append(values, result{state{needs: exists}, e.object(members)})
	}
	return values
}
