// Package jsonlogic evaluates JsonLogic as json-logic-js 2.0.5 does, with
// JavaScript's coercions and float64 arithmetic, but within fixed limits. Where
// JavaScript would read a prototype or compare lists or objects by identity,
// evaluation fails.
package jsonlogic

import (
	"encoding/json"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Expr is a parsed expression. It is safe for concurrent use.
type Expr struct{ logic any }

// Parse fails only for JSON that canon refuses. An unknown operator is listed
// by Problems, and fails an evaluation that reaches it.
func Parse(raw json.RawMessage) (*Expr, error) {
	logic, err := canon.Decode(raw)
	if err != nil {
		return nil, err
	}
	return &Expr{logic}, nil
}

// Holds reports whether the value is true to JavaScript. Unlike the operators,
// it takes an empty list for true.
func (e *Expr) Holds(data any) (bool, error) {
	var m machine
	value := m.eval(e.logic, data)
	return m.err == nil && toBoolean(value), m.err
}

// operation splits an object of one key. Any other value is a literal.
func operation(logic any) (operator string, operand any, ok bool) {
	if object, _ := logic.(map[string]any); len(object) == 1 {
		for operator, operand := range object {
			return operator, operand, true
		}
	}
	return "", nil, false
}

// asList undoes the shorthand by which a single operand needs no list.
func asList(operand any) []any {
	if list, ok := operand.([]any); ok {
		return list
	}
	return []any{operand}
}

// nth returns an operand, which like a JavaScript argument may be undefined.
func nth(operands []any, i int) any {
	if i < len(operands) {
		return operands[i]
	}
	return undefined{}
}
