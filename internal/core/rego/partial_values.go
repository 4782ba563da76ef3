package rego

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
)

// needs names the absent evidence that something depends on. It is sorted, and never changed.
type needs []string

// otherCause marks, in needs, an uncertainty that is not due to absent evidence.
const otherCause = ""

func (n needs) and(more needs) needs {
	switch {
	case len(more) == 0:
		return n
	case len(n) == 0:
		return more
	}
	all := slices.Concat(n, more)
	slices.Sort(all)
	return slices.Compact(all)
}

// unknown is a value that is not fully known. Inside other values, a variable stands for it.
type unknown struct {
	needs needs
	// members is set for a collection of which all possible members are known.
	members []member
	// nonexistent is set for evidence that is known not to exist.
	nonexistent bool
}

// member is an element of a collection. It is certainly there if it needs nothing.
type member struct {
	key, value *ast.Term
	needs      needs
}

func (e *partial) register(u *unknown) *ast.Term {
	name := ast.Var("unknown" + strconv.Itoa(len(e.unknowns)))
	e.unknowns[name] = u
	return ast.NewTerm(name)
}

func (e *partial) newUnknown(n needs) *ast.Term { return e.register(&unknown{needs: n}) }

// opaque returns nil unless nothing at all is known of a value.
func (e *partial) opaque(value *ast.Term) *unknown {
	if name, ok := value.Value.(ast.Var); ok && e.unknowns[name].members == nil {
		return e.unknowns[name]
	}
	return nil
}

// needsOf returns what the unknown parts of values need.
func (e *partial) needsOf(values ...*ast.Term) (all needs) {
	for _, value := range values {
		if !value.IsGround() {
			ast.WalkVars(value, func(name ast.Var) bool {
				all = all.and(e.unknowns[name].needs)
				return !e.step()
			})
		}
	}
	return all
}

// members lists what a value may hold, and reports whether it may be a collection.
func (e *partial) members(collection *ast.Term) (members []member, ok bool) {
	switch value := collection.Value.(type) {
	case *ast.Array:
		value.Foreach(func(item *ast.Term) {
			members = append(members, member{key: ast.IntNumberTerm(len(members)), value: item})
		})
	case ast.Set:
		value.Foreach(func(item *ast.Term) { members = append(members, member{key: item, value: item}) })
	case ast.Object:
		value.Foreach(func(key, item *ast.Term) { members = append(members, member{key: key, value: item}) })
	case ast.Var:
		u := e.unknowns[value]
		if u.members != nil {
			return u.members, true
		}
		anything := e.newUnknown(u.needs)
		return []member{{anything, anything, u.needs}}, true
	default:
		return nil, false
	}
	return members, true
}

// uncertain returns a collection as an unknown value, or nil if all of its members are certainly there.
func (e *partial) uncertain(members []member) *ast.Term {
	if !slices.ContainsFunc(members, func(m member) bool { return len(m.needs) > 0 }) {
		return nil
	}
	u := &unknown{members: members}
	for _, m := range members {
		u.needs = u.needs.and(m.needs).and(e.needsOf(m.key, m.value))
	}
	return e.register(u)
}

// distinct sorts members by key, and drops those whose key is certainly taken.
func distinct(members []member) (kept []member) {
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Or(a.key.Value.Compare(b.key.Value), len(a.needs)-len(b.needs)) })
	for _, m := range members {
		if last := len(kept) - 1; last < 0 || len(kept[last].needs) > 0 || !m.key.IsGround() || !kept[last].key.Equal(m.key) {
			kept = append(kept, m)
		}
	}
	return kept
}

func (e *partial) object(members []member) *ast.Term {
	members = distinct(members)
	if value := e.uncertain(members); value != nil {
		return value
	}
	object := ast.NewObject()
	for _, m := range members {
		object.Insert(m.key, m.value)
	}
	return ast.NewTerm(object)
}

func (e *partial) set(members []member) *ast.Term {
	members = distinct(members)
	if value := e.uncertain(members); value != nil {
		return value
	}
	return ast.SetTerm(flatMap(members, func(m member) []*ast.Term { return []*ast.Term{m.value} })...)
}

// array numbers its members. After one that may be missing, their places are unknown.
func (e *partial) array(members []member) *ast.Term {
	var before needs
	values := make([]*ast.Term, len(members))
	for i, m := range members {
		values[i] = m.value
		members[i].key = ast.IntNumberTerm(i)
		if len(before) > 0 {
			members[i].key = e.newUnknown(before)
		}
		before = before.and(m.needs)
	}
	if value := e.uncertain(members); value != nil {
		return value
	}
	return ast.ArrayTerm(values...)
}
