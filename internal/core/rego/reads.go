package rego

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

const (
	fieldContext  = "context"
	fieldEvidence = "evidence"
)

// aliases are the names that stand for input.context or input.evidence.
type aliases map[string]ast.Ref

func (a aliases) add(name, value *ast.Term) {
	for _, field := range []string{fieldContext, fieldEvidence} {
		if ref := ast.InputRootRef.Append(ast.StringTerm(field)); value != nil && ref.Equal(value.Value) {
			a[name.String()] = ref
		}
	}
}

// step returns part i of a reference, if that part is a string literal.
func step(ref ast.Ref, i int) (string, bool) {
	if i >= len(ref) {
		return "", false
	}
	name, ok := ref[i].Value.(ast.String)
	return string(name), ok
}

// checkReads checks what a module reads and calls. Rego takes a misspelt field
// for undefined, and a deny that reads one would never fire.
func (c *checker) checkReads(module *ast.Module) {
	imported := maps.Clone(c.aliases)
	for _, statement := range module.Imports {
		imported.add(ast.NewTerm(statement.Name()), statement.Path)
		reader{c, nil}.walk(statement.Path)
	}
	for _, rule := range module.Rules {
		r := reader{c, maps.Clone(imported)}
		ast.WalkExprs(rule, func(expr *ast.Expr) bool {
			if expr.IsAssignment() || expr.IsEquality() {
				r.inScope.add(expr.Operand(0), expr.Operand(1))
			}
			return false
		})
		r.walk(rule)
	}
}

type reader struct {
	*checker
	inScope aliases
}

func (r reader) walk(node any) { ast.NewGenericVisitor(r.visit).Walk(node) }

// visit reports whether it has dealt with all that is under the node.
func (r reader) visit(node any) bool {
	switch node := node.(type) {
	case *ast.Expr:
		if terms, ok := node.Terms.([]*ast.Term); ok && r.checkCall(terms, node.Location) {
			for _, with := range node.With {
				r.walk(with)
			}
			return true
		}
	case *ast.Term:
		switch value := node.Value.(type) {
		case ast.Call:
			return r.checkCall(value, node.Location)
		case ast.Ref:
			r.checkRef(value, node.Location)
		case ast.Number:
			if _, err := exact(node); err != nil {
				r.problemf(node.Location, "%v", err)
			}
		}
	}
	return false
}

// checkCall reports whether the call is an object.get that it has checked as a reference.
func (r reader) checkCall(call []*ast.Term, at *ast.Location) bool {
	name := call[0].String()
	if isForbidden(name) && !r.defined[name] {
		r.problemf(at, "%s is not allowed: %s", name, whyForbidden(name))
	}
	if name != ast.ObjectGet.Name || len(call) < 4 {
		return false
	}
	ref, isRef := call[1].Value.(ast.Ref)
	if variable, ok := call[1].Value.(ast.Var); ok {
		ref, isRef = ast.Ref{ast.NewTerm(variable)}, true
	}
	if !isRef {
		return false
	}
	r.walk(&ast.Term{Value: withKeys(ref, call[2]), Location: at})
	for _, rest := range call[3:] {
		r.walk(rest)
	}
	return true
}

func (r reader) checkRef(ref ast.Ref, at *ast.Location) {
	if alias := r.inScope[ref[0].String()]; alias != nil {
		ref = alias.Concat(ref[1:])
	}
	switch {
	case ref.HasPrefix(ast.InputRootRef):
		r.checkInput(ref, at)
	case ref.HasPrefix(ast.DefaultRootRef):
		if name, _ := step(ref, len(packagePath)); !ref.HasPrefix(packagePath) || len(ref) > len(packagePath) && !r.defined[name] {
			r.problemf(at, "%.200s does not exist: data holds only the rules of package writ", ref)
		}
	}
}

func (r reader) checkInput(ref ast.Ref, at *ast.Location) {
	fields := slices.Sorted(maps.Keys(Input{}.document()))
	field, named := step(ref, 1)
	switch {
	case !named:
		r.problemf(at, "input is read without naming a field, so the read cannot be checked; name one of: %s", strings.Join(fields, ", "))
	case !slices.Contains(fields, field):
		r.problemf(at, "input has no field %.80q; read one of: %s", field, strings.Join(fields, ", "))
	default:
		r.fields[field] = true
		switch key, named := step(ref, 2); {
		case field == fieldEvidence:
			r.evidence[key] = true
			if named && at != nil {
				r.mentions[field] = append(r.mentions[field], Mention{at.File, at.Row, key})
			}
		case field == fieldContext && named:
			r.contextKeys[key] = true
		case field == fieldContext:
			r.wholeContext = true
		}
	}
}
