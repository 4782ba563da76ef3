package rego

import (
	"cmp"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// AnyKey is a step of a path that is computed, or is an index into a list.
const AnyKey = ""

// Read is a place where a module reads the input.
type Read struct {
	File string
	Line int
	// Path starts at a field of the input.
	Path []string
	// Capability is set if the rule that reads is for that capability alone.
	Capability string
}

// Reads lists the reads of the input, including those through variables and rules that stand for a part of it.
func (p *Program) Reads() (reads []Read) {
	var replaced []ast.Ref
	bodies := p.bodies()
	for _, body := range bodies {
		ast.WalkWiths(body.rule.Body, func(with *ast.With) bool {
			replaced = append(replaced, asRef(with.Target))
			return false
		})
	}
	for _, body := range bodies {
		capability := body.capability()
		add := func(term *ast.Term, at *ast.Location) {
			ref := asRef(body.resolve(term, 0))
			if len(ref) > 1 && ref.HasPrefix(ast.InputRootRef) && !slices.ContainsFunc(replaced, ref.HasPrefix) {
				at = cmp.Or(at, body.rule.Location)
				read := Read{File: at.File, Line: at.Row, Capability: capability}
				for i := range ref[1:] {
					key, _ := step(ref, i+1)
					read.Path = append(read.Path, key)
				}
				reads = append(reads, read)
			}
		}
		ast.WalkTerms(body.rule.Body, func(term *ast.Term) bool {
			if _, isRef := term.Value.(ast.Ref); isRef {
				add(term, term.Location)
			}
			return false
		})
		ast.WalkExprs(body.rule.Body, func(expr *ast.Expr) bool {
			if term := objectGet(expr); term != nil {
				add(term, expr.Location)
			}
			return false
		})
	}
	return reads
}

// Compared lists the strings that the modules compare with a field of the input, alone or as members of a collection.
func (p *Program) Compared(field string) (found []Mention) {
	for _, body := range p.bodies() {
		add := func(at *ast.Location, names []string) {
			at = cmp.Or(at, body.rule.Location)
			for _, name := range names {
				found = append(found, Mention{at.File, at.Row, name})
			}
		}
		ast.WalkExprs(body.rule.Body, func(expr *ast.Expr) bool {
			switch {
			case isCallOf(expr, ast.Equality, ast.Equal, ast.NotEqual):
				add(expr.Location, body.comparedWith(field, expr))
			case isCallOf(expr, ast.Member) && body.isField(expr.Operand(0), field):
				add(expr.Location, stringsIn(body.resolve(expr.Operand(1), 0)))
			}
			return false
		})
		ast.WalkRefs(body.rule.Body, func(ref ast.Ref) bool {
			if last := len(ref) - 1; last > 0 && body.isField(ref[last], field) {
				add(ref[0].Location, stringsIn(body.resolve(ast.NewTerm(ref[:last]), 0)))
			}
			return false
		})
	}
	return found
}

// ruleBody is one branch of a compiled rule. The compiler has resolved its imports, and given each local its own name.
type ruleBody struct {
	rule   *ast.Rule
	values map[ast.Var]*ast.Term
	// constants are the rules that have one definition, by name.
	constants map[string]*ruleBody
}

func (p *Program) bodies() (bodies []*ruleBody) {
	constants := map[string]*ruleBody{}
	for _, name := range slices.Sorted(maps.Keys(p.rules)) {
		first := len(bodies)
		for _, rule := range p.rules[name] {
			for ; rule != nil; rule = rule.Else {
				body := &ruleBody{rule: rule, values: map[ast.Var]*ast.Term{}, constants: constants}
				ast.WalkExprs(rule.Body, body.bind)
				bodies = append(bodies, body)
			}
		}
		if head := bodies[first].rule.Head; len(bodies) == first+1 && len(head.Ref()) == 1 && len(head.Args) == 0 && head.Value != nil {
			constants[name] = bodies[first]
		}
	}
	return bodies
}

// bind notes the first value that an expression gives a variable.
func (b *ruleBody) bind(expr *ast.Expr) bool {
	var name, value *ast.Term
	if every, ok := expr.Terms.(*ast.Every); ok {
		name, value = every.Value, ast.NewTerm(asRef(every.Domain).Append(ast.NullTerm()))
	} else if got := objectGet(expr); got != nil {
		name, value = expr.Operand(3), got
	} else if isCallOf(expr, ast.Equality) {
		name, value = expr.Operand(0), expr.Operand(1)
	}
	if name == nil || expr.Negated {
		return false
	}
	if variable, ok := name.Value.(ast.Var); ok && b.values[variable] == nil {
		b.values[variable] = value
	} else if ok && !variable.IsGenerated() {
		// A variable that was not declared may be another one in each comprehension.
		b.values[variable] = ast.NullTerm()
	}
	return false
}

// resolve replaces the variable or rule at the head of a term with what it stands for.
func (b *ruleBody) resolve(term *ast.Term, depth int) *ast.Term {
	const deepest = 32
	if depth > deepest {
		return term
	}
	ref := asRef(term)
	head, rest := ref[0], ref[1:]
	if name, _ := step(ref, len(packagePath)); ref.HasPrefix(packagePath) && b.constants[name] != nil {
		constant := b.constants[name]
		head, rest = constant.resolve(constant.rule.Head.Value, depth+1), ref[len(packagePath)+1:]
	} else if variable, ok := head.Value.(ast.Var); ok && b.values[variable] != nil {
		head = b.resolve(b.values[variable], depth+1)
	}
	if len(rest) == 0 {
		return head
	}
	return ast.NewTerm(asRef(head).Concat(rest))
}

func (b *ruleBody) isField(term *ast.Term, field string) bool {
	return ast.InputRootRef.Append(ast.StringTerm(field)).Equal(b.resolve(term, 0).Value)
}

// comparedWith returns the strings that one operand may be, if the other is this field of the input.
func (b *ruleBody) comparedWith(field string, expr *ast.Expr) []string {
	for i := range 2 {
		if !b.isField(expr.Operand(i), field) {
			continue
		}
		switch other := b.resolve(expr.Operand(1-i), 0).Value.(type) {
		case ast.String:
			return []string{string(other)}
		case ast.Ref:
			if len(other) == 2 && !other[1].IsGround() {
				return stringsIn(other[0])
			}
		}
	}
	return nil
}

// capability returns the one capability for which the body can hold, if it says so itself.
func (b *ruleBody) capability() string {
	for _, expr := range b.rule.Body {
		if isCallOf(expr, ast.Equality, ast.Equal) && !expr.Negated && len(expr.Operands()) == 2 {
			if ids := b.comparedWith("capability", expr); len(ids) == 1 {
				return ids[0]
			}
		}
	}
	return ""
}

// stringsIn returns the strings that are written out in a set or an array.
func stringsIn(collection *ast.Term) (found []string) {
	if members, ok := collection.Value.(interface{ Foreach(func(*ast.Term)) }); ok {
		members.Foreach(func(member *ast.Term) {
			if name, ok := member.Value.(ast.String); ok {
				found = append(found, string(name))
			}
		})
	}
	return found
}

func isCallOf(expr *ast.Expr, builtins ...*ast.Builtin) bool {
	return expr.IsCall() && len(expr.Operands()) >= 2 &&
		slices.ContainsFunc(builtins, func(builtin *ast.Builtin) bool { return expr.Operator().Equal(builtin.Ref()) })
}

// objectGet returns the reference that a call of object.get reads, or nil for any other expression.
func objectGet(expr *ast.Expr) *ast.Term {
	if !isCallOf(expr, ast.ObjectGet) {
		return nil
	}
	return ast.NewTerm(withKeys(asRef(expr.Operand(0)), expr.Operand(1)))
}

// withKeys adds the key, or the path of keys, that object.get takes.
func withKeys(ref ast.Ref, keys *ast.Term) ast.Ref {
	path, ok := keys.Value.(*ast.Array)
	if !ok {
		return ref.Append(keys)
	}
	path.Foreach(func(key *ast.Term) { ref = ref.Append(key) })
	return ref
}

func asRef(term *ast.Term) ast.Ref {
	if ref, ok := term.Value.(ast.Ref); ok {
		return ref
	}
	return ast.Ref{term}
}
