package rego

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// The rules that Writ reads.
const (
	ruleDeny      = "deny"
	ruleGate      = "gate"
	ruleGuardrail = "guardrail"
)

var (
	verdictRules = []string{ruleDeny, ruleGate, ruleGuardrail}
	packagePath  = ast.MustParseRef("data.writ")
)

func shapeOf(rule string) string {
	if rule == ruleDeny {
		return `deny contains {"rule": "ID", "message": "…"} if …`
	}
	return rule + ` contains {"rule": "ID", "name": "NAME", "message": "…"} if …`
}

func nameOf(rule *ast.Rule) string { return rule.Head.Ref()[0].String() }

// declare notes what a module defines, before any module's references are checked.
func (c *checker) declare(module *ast.Module) {
	for _, rule := range module.Rules {
		c.defined[nameOf(rule)] = true
		if len(rule.Head.Ref()) == 1 && len(rule.Head.Args) == 0 {
			c.aliases.add(rule.Head.Ref()[0], rule.Head.Value)
		}
	}
}

func (c *checker) checkModule(module *ast.Module) {
	if !module.Package.Path.Equal(packagePath) {
		c.problemf(module.Package.Location, "%s would never be read; write package writ", module.Package)
	}
	for _, rule := range module.Rules {
		switch name := nameOf(rule); {
		case name == "allow":
			c.problemf(rule.Location, "allow would have no effect, since Rego can only tighten; write %s", shapeOf(ruleDeny))
		case slices.Contains(verdictRules, name):
			c.checkHead(name, rule)
		}
	}
	c.checkReads(module)
}

func (c *checker) checkHead(name string, rule *ast.Rule) {
	head := rule.Head
	if len(head.Ref()) != 1 || len(head.Args) > 0 || head.RuleKind() != ast.MultiValue {
		c.problemf(rule.Location, "%s must be a set of objects; write %s", name, shapeOf(name))
		return
	}
	element := assigned(head.Key, rule.Body)
	if name == ruleDeny && isComputed(element) {
		return
	}
	finding, err := readFinding(name, element)
	switch {
	case err != nil:
		c.problemf(rule.Location, "%v", err)
	case name != ruleDeny && finding.Name == "":
		c.problemf(rule.Location, "the name of a %s must be written out as a string, so that it can be checked against the pack", name)
	case name != ruleDeny:
		c.mentions[name] = append(c.mentions[name], Mention{rule.Location.File, rule.Location.Row, finding.Name})
	}
}

// assigned returns what a body gives a variable with :=, or else the term itself.
func assigned(term *ast.Term, body ast.Body) *ast.Term {
	for _, expr := range body {
		if expr.IsAssignment() && expr.Operand(0).Equal(term) {
			return expr.Operand(1)
		}
	}
	return term
}

// isComputed reports whether only evaluation can tell what type a term has.
func isComputed(term *ast.Term) bool {
	switch term.Value.(type) {
	case ast.Var, ast.Ref, ast.Call:
		return !isComputedText(term)
	}
	return false
}

func isComputedText(term *ast.Term) bool {
	switch value := term.Value.(type) {
	case *ast.TemplateString:
		return true
	case ast.Call:
		return value[0].String() == ast.Sprintf.Name || value[0].String() == ast.Concat.Name
	}
	return false
}

// readFinding reads an element of deny, gate or guardrail, as written or as
// evaluated. A field that is still to be computed is left empty.
func readFinding(rule string, element *ast.Term) (Finding, error) {
	var finding Finding
	wrong := func(format string, args ...any) (Finding, error) {
		return Finding{}, fmt.Errorf("an element of %s %s; write %s", rule, fmt.Sprintf(format, args...), shapeOf(rule))
	}
	object, ok := element.Value.(ast.Object)
	if !ok {
		return wrong("must be an object")
	}
	fields := map[ast.String]*string{"rule": &finding.Rule, "message": &finding.Message}
	if rule != ruleDeny {
		fields["name"] = &finding.Name
	}
	if rule != ruleGate {
		fields["fix"] = &finding.Fix
	}
	for _, key := range object.Keys() {
		name, _ := key.Value.(ast.String)
		field, value := fields[name], object.Get(key)
		text, isText := value.Value.(ast.String)
		switch {
		case field == nil:
			return wrong("has the unknown field %.80q", string(name))
		case !isText && !isComputed(value) && !isComputedText(value):
			return wrong("needs a string for %s", name)
		case isText && text == "" && name != "message" && name != "fix":
			return wrong("has an empty %s", name)
		}
		*field = string(text)
		delete(fields, name)
	}
	for _, name := range []ast.String{"rule", "name"} {
		if fields[name] != nil {
			return wrong("needs the field %s", name)
		}
	}
	return finding, nil
}

// checkEffect finds policy that would compile and then silently do nothing.
func (c *checker) checkEffect(modules []*ast.Module) {
	used := map[string]bool{}
	var findings []*ast.Rule
	for _, module := range modules {
		for _, rule := range module.Rules {
			ast.WalkTerms(rule, func(term *ast.Term) bool {
				if name, ok := ruleNamed(term); ok && name != nameOf(rule) {
					used[name] = true
				}
				return false
			})
			if rule.Head.RuleKind() == ast.MultiValue && rule.Head.Key.Get(ast.StringTerm("rule")) != nil {
				findings = append(findings, rule)
			}
		}
	}
	for _, rule := range findings {
		if name := nameOf(rule); !used[name] && !slices.Contains(verdictRules, name) {
			c.problemf(rule.Location, "nothing reads %s; name it deny, gate or guardrail", name)
		}
	}
	if len(c.problems) == 0 && !slices.ContainsFunc(verdictRules, func(name string) bool { return c.defined[name] }) {
		c.problemf(nil, "no module defines deny, gate or guardrail, so none has any effect; write %s", shapeOf(ruleDeny))
	}
}

// ruleNamed returns the name of the rule that a term may refer to.
func ruleNamed(term *ast.Term) (string, bool) {
	switch value := term.Value.(type) {
	case ast.Var:
		return string(value), true
	case ast.Ref:
		if value.HasPrefix(packagePath) {
			return step(value, len(packagePath))
		}
	}
	return "", false
}
