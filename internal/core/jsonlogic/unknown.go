package jsonlogic

import (
	"slices"
	"strings"
)

// Undecided returns the sorted unknown paths that could change whether the expression holds. It short-circuits and, or,
// if and !. Any other operation depends on all of its operands.
func (e *Expr) Undecided(data any, unknown []string) []string {
	paths := partial{data, unknown}.truth(e.logic)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// partial looks at expressions over data of which some paths are unknown.
type partial struct {
	data    any
	unknown []string
}

// reads returns the unknown paths that an expression reads anywhere.
func (p partial) reads(logic any) (paths []string) {
	for _, read := range (&Expr{logic}).Vars() {
		for _, path := range p.unknown {
			if read.Name == "" || strings.HasPrefix(path+".", read.Name+".") || strings.HasPrefix(read.Name, path+".") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// is reports whether an expression that depends on nothing unknown has this truth.
func (p partial) is(want bool, logic any) bool {
	var m machine
	value := m.eval(logic, p.data)
	return m.err == nil && truthy(value) == want
}

// truth returns the unknown paths on which the truth of an expression depends.
func (p partial) truth(logic any) (paths []string) {
	switch operator, operand, _ := operation(logic); operator {
	case "!", "!!":
		return p.truth(nth(asList(operand), 0))
	case "and", "or":
		for _, operand := range asList(operand) {
			needs := p.truth(operand)
			if len(needs) == 0 && p.is(operator == "or", operand) {
				return nil
			}
			paths = append(paths, needs...)
		}
		return paths
	case "if", "?:":
		return p.choose(asList(operand), p.truth)
	}
	return p.value(logic)
}

// value returns the unknown paths on which the value of an expression depends.
func (p partial) value(logic any) (paths []string) {
	operator, operand, _ := operation(logic)
	if operator == "if" || operator == "?:" {
		return p.choose(asList(operand), p.value)
	}
	if _, isFunction := functions[operator]; !isFunction {
		return p.reads(logic)
	}
	for _, operand := range asList(operand) {
		paths = append(paths, p.value(operand)...)
	}
	return paths
}

// choose returns what the conditions of an if depend on, with the branches that it could take.
func (p partial) choose(operands []any, branch func(any) []string) (paths []string) {
	for ; len(operands) >= 2; operands = operands[2:] {
		needs := p.truth(operands[0])
		if len(needs) == 0 && p.is(false, operands[0]) {
			continue
		}
		if paths = slices.Concat(paths, needs, branch(operands[1])); len(needs) == 0 {
			return paths
		}
	}
	return append(paths, branch(nth(operands, 0))...)
}
