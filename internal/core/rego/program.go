// Package rego runs a pack's Rego modules, which can deny a call, demand a gate
// or trigger a guardrail. It is the only importer of OPA.
package rego

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
)

// Problem is something wrong with a module, and where.
type Problem struct {
	File    string
	Line    int
	Message string
}

// Mention is a place where a module names a gate, a guardrail or evidence.
type Mention struct {
	File string
	Line int
	Name string
}

// Program is a set of compiled modules. It is safe for concurrent use.
type Program struct {
	// query is nil if the modules have problems.
	query *opa.PreparedEvalQuery
	// rules are as compiled, by name.
	rules       map[string][]*ast.Rule
	mentions    map[string][]Mention
	fields      map[string]bool
	contextKeys map[string]bool
	// wholeContext says that the modules can read context keys that they do not name.
	wholeContext bool
	// evidence holds the names that are read, and "" if one is computed.
	evidence map[string]bool
}

// Gates lists the gates that the modules can demand.
func (p *Program) Gates() []Mention { return slices.Clone(p.mentions[ruleGate]) }

// Guardrails lists the guardrails that the modules can trigger.
func (p *Program) Guardrails() []Mention { return slices.Clone(p.mentions[ruleGuardrail]) }

// Evidence lists the evidence that the modules read by name.
func (p *Program) Evidence() []Mention { return slices.Clone(p.mentions[fieldEvidence]) }

// ContextKeys lists the keys of input.context that the modules read by name.
func (p *Program) ContextKeys() []string { return slices.Sorted(maps.Keys(p.contextKeys)) }

// ReadsEvidence reports whether the modules can read the evidence of this name.
func (p *Program) ReadsEvidence(name string) bool { return p.evidence[name] || p.evidence[""] }

// Compile prepares modules, given by file name, and returns nil for none. If there are problems, the Program still lists
// what the modules mention, but its Eval fails.
func Compile(sources map[string]string) (*Program, []Problem) {
	if len(sources) == 0 {
		return nil, nil
	}
	c := &checker{
		Program: &Program{
			mentions: map[string][]Mention{}, fields: map[string]bool{}, contextKeys: map[string]bool{}, evidence: map[string]bool{},
		},
		defined: map[string]bool{}, aliases: aliases{},
	}
	files := slices.Sorted(maps.Keys(sources))
	c.firstFile = files[0]
	var modules []*ast.Module
	for _, file := range files {
		module, err := ast.ParseModuleWithOpts(file, sources[file], ast.ParserOptions{RegoVersion: ast.RegoV1})
		if err != nil {
			c.report(file, err)
			continue
		}
		modules = append(modules, module)
	}
	for _, module := range modules {
		c.declare(module)
	}
	for _, module := range modules {
		c.checkModule(module)
	}
	// Without one of the modules, the others' references to it would be reported too.
	if len(modules) == len(files) {
		c.checkEffect(modules)
		c.prepare(modules)
	}
	slices.SortFunc(c.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return c.Program, slices.Compact(c.problems)
}

// checker fills a Program, and gathers the problems on the way.
type checker struct {
	*Program
	problems []Problem
	// firstFile takes the problems that belong to no one module.
	firstFile string
	defined   map[string]bool
	aliases   aliases
}

func (c *checker) problemf(at *ast.Location, format string, args ...any) {
	at = cmp.Or(at, &ast.Location{})
	c.problems = append(c.problems, Problem{cmp.Or(at.File, c.firstFile), max(at.Row, 1), fmt.Sprintf(format, args...)})
}

func (c *checker) report(file string, err error) {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		c.problemf(&ast.Location{File: file}, "%v", err)
	}
	for _, item := range list {
		// checkCall has already reported this, with the reason.
		if name, ok := strings.CutPrefix(item.Message, "undefined function "); ok && isForbidden(name) {
			continue
		}
		c.problemf(cmp.Or(item.Location, &ast.Location{File: file}), "%s", item.Message)
	}
}

func (c *checker) prepare(modules []*ast.Module) {
	byFile := map[string]*ast.Module{}
	for _, module := range modules {
		byFile[module.Package.Location.File] = module
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities()).SetErrorLimit(0)
	if compiler.Compile(byFile); compiler.Failed() {
		c.report(c.firstFile, compiler.Errors)
	}
	if compiler.Failed() || len(c.problems) > 0 {
		return
	}
	var parts []string
	for _, rule := range verdictRules {
		if c.defined[rule] {
			parts = append(parts, fmt.Sprintf("%s := data.writ.%[1]s", rule))
		}
	}
	query, err := opa.New(opa.Compiler(compiler), opa.Query(strings.Join(parts, "; ")), opa.StrictBuiltinErrors(true),
		opa.GenerateJSON(keepTerm)).PrepareForEval(context.Background())
	if err != nil {
		c.report(c.firstFile, err)
		return
	}
	c.query, c.rules = &query, map[string][]*ast.Rule{}
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, rule := range compiler.Modules[file].Rules {
			c.rules[nameOf(rule)] = append(c.rules[nameOf(rule)], rule)
		}
	}
}

// keepTerm stops OPA from copying results of any size before their shape is checked.
func keepTerm(term *ast.Term, _ *opa.EvalContext) (any, error) { return term.Value, nil }
