package jsonlogic

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Problem is a mistake that shows without any data.
type Problem struct {
	// Path continues the expression's own, such as .and[1].
	Path    string
	Message string
}

// Var is one read of the data that the expression is given.
type Var struct {
	Path string
	// Name is the dotted path that is read. It is empty for the whole data.
	Name string
	// Dynamic says that the name is computed, and so unknown.
	Dynamic bool
}

var (
	// iterators evaluate their second operand on each item, out of reach of the root data.
	iterators = []string{"all", "filter", "map", "none", "reduce", "some"}
	operators = slices.Sorted(slices.Values(slices.Concat(
		slices.Collect(maps.Keys(functions)), iterators,
		[]string{"?:", "and", "if", "missing", "missing_some", "or", "var"},
	)))
)

// Problems lists the unknown operators, even in branches that no data reaches,
// and operations that share an object and so would always be true.
func (e *Expr) Problems() []Problem {
	var problems []Problem
	walk(e.logic, "", true, func(object map[string]any, path string, _ bool) {
		if operator, _, ok := operation(object); ok && !slices.Contains(operators, operator) {
			problems = append(problems, Problem{path,
				fmt.Sprintf("unknown operator %.80q; use one of: %s", operator, strings.Join(operators, " "))})
		} else if holdsSeveralOperations(object) {
			problems = append(problems, Problem{path, fmt.Sprintf(
				`the operators %q share one object, which makes it a literal that is always true; join them with "and" or "or"`,
				slices.Sorted(maps.Keys(object)))})
		}
	})
	return problems
}

func holdsSeveralOperations(object map[string]any) bool {
	for key, value := range object {
		if !slices.Contains(operators, key) || !isContainer(value) {
			return false
		}
	}
	return len(object) > 1
}

// Vars lists each read of the root data by var, missing and missing_some.
func (e *Expr) Vars() []Var {
	var vars []Var
	walk(e.logic, "", true, func(object map[string]any, path string, atRoot bool) {
		operator, operand, _ := operation(object)
		if !atRoot {
			return
		}
		switch operands := asList(operand); operator {
		case "var":
			vars = append(vars, named(nth(operands, 0), path))
		case "missing":
			vars = append(vars, listed(operands, path)...)
		case "missing_some":
			vars = append(vars, listed(nth(operands, 1), path)...)
		}
	})
	return vars
}

func named(name any, path string) Var {
	switch {
	case isContainer(name):
		return Var{Path: path, Dynamic: true}
	case isNullish(name):
		return Var{Path: path}
	}
	return Var{Path: path, Name: new(machine).toString(name)}
}

// listed finds the names in a list of keys, which is often put together with merge and if.
func listed(keys any, path string) []Var {
	parts, isList := keys.([]any)
	switch operator, operand, _ := operation(keys); {
	case operator == "merge":
		parts = asList(operand)
	case operator == "if" || operator == "?:":
		operands := asList(operand)
		for i, branch := range operands {
			if i%2 == 1 || i == len(operands)-1 {
				parts = append(parts, branch)
			}
		}
	case !isList:
		return []Var{named(keys, path)}
	}
	var vars []Var
	for _, part := range parts {
		vars = append(vars, listed(part, path)...)
	}
	return vars
}

// walk visits each object that evaluation could reach, outermost first.
func walk(logic any, path string, atRoot bool, visit func(object map[string]any, path string, atRoot bool)) {
	switch logic := logic.(type) {
	case []any:
		for i, item := range logic {
			walk(item, fmt.Sprintf("%s[%d]", path, i), atRoot, visit)
		}
	case map[string]any:
		visit(logic, path, atRoot)
		operator, operand, ok := operation(logic)
		if !ok {
			return
		}
		path += fmt.Sprintf(".%.80s", operator)
		operands, isList := operand.([]any)
		if !isList {
			walk(operand, path, atRoot, visit)
		}
		for i, item := range operands {
			isBody := i == 1 && slices.Contains(iterators, operator)
			walk(item, fmt.Sprintf("%s[%d]", path, i), atRoot && !isBody, visit)
		}
	}
}
