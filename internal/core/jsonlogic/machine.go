package jsonlogic

import (
	"encoding/json"
	"fmt"
)

// The limits of one evaluation.
const (
	maxDepth       = 128
	maxSteps       = 100_000
	maxStringBytes = 1 << 20
	maxElements    = 100_000
)

// Work is counted in bytes scanned, so that a step cannot hide a large value.
const (
	stepCost    = 1024
	elementCost = 64
)

// machine is the state of one evaluation. After the first error its methods return at once, and their results are
// meaningless.
type machine struct {
	work, depth int
	err         error
}

func (m *machine) failf(format string, args ...any) {
	if m.err == nil {
		m.err = fmt.Errorf(format, args...)
	}
}

// spend counts work, and reports whether to go on.
func (m *machine) spend(cost int) bool {
	if m.work += cost; m.work > maxSteps*stepCost {
		m.failf("evaluation exceeds the limit of %d steps", maxSteps)
	}
	return m.err == nil
}

// enter goes a level down, and reports whether to go on. Pair it with leave either way.
func (m *machine) enter(cost int) bool {
	if m.depth++; m.depth > maxDepth {
		m.failf("evaluation exceeds the limit of %d levels of nesting", maxDepth)
	}
	return m.spend(cost)
}

func (m *machine) leave() { m.depth-- }

func (m *machine) eval(logic, data any) any {
	defer m.leave()
	if !m.enter(stepCost) {
		return nil
	}
	if list, ok := logic.([]any); ok {
		return m.evalEach(list, data)
	}
	if operator, operand, ok := operation(logic); ok {
		return m.apply(operator, asList(operand), data)
	}
	return logic
}

func (m *machine) evalEach(list []any, data any) []any {
	if !m.spend(len(list)) {
		return nil
	}
	values := make([]any, len(list))
	for i, logic := range list {
		values[i] = m.eval(logic, data)
	}
	return values
}

func (m *machine) apply(operator string, operands []any, data any) any {
	switch operator {
	case "if", "?:":
		return m.choose(operands, data)
	case "and", "or":
		return m.shortCircuit(operator == "or", operands, data)
	case "map", "filter", "reduce", "all", "none", "some":
		return m.iterate(operator, operands, data)
	case "var":
		return m.read(m.evalEach(operands, data), data)
	case "missing":
		return m.missing(operands, data)
	case "missing_some":
		return m.missingSome(m.evalEach(operands, data), data)
	}
	function, ok := functions[operator]
	if !ok {
		m.failf("unknown operator %.80q", operator)
		return nil
	}
	return function(m, m.evalEach(operands, data))
}

func (m *machine) choose(operands []any, data any) any {
	for ; len(operands) >= 2; operands = operands[2:] {
		if truthy(m.eval(operands[0], data)) {
			return m.eval(operands[1], data)
		}
	}
	if len(operands) == 1 {
		return m.eval(operands[0], data)
	}
	return nil
}

// shortCircuit returns the first operand of the wanted truth, or else the last.
func (m *machine) shortCircuit(want bool, operands []any, data any) any {
	var value any = undefined{}
	for _, operand := range operands {
		if value = m.eval(operand, data); truthy(value) == want {
			break
		}
	}
	return value
}

func (m *machine) iterate(operator string, operands []any, data any) any {
	items, _ := m.eval(nth(operands, 0), data).([]any)
	body := nth(operands, 1)
	switch operator {
	case "all":
		return len(items) > 0 && !m.anyItemIs(false, body, items)
	case "none":
		return !m.anyItemIs(true, body, items)
	case "some":
		return m.anyItemIs(true, body, items)
	case "reduce":
		var accumulator any
		if len(operands) > 2 {
			accumulator = m.eval(operands[2], data)
		}
		for i := 0; i < len(items) && m.err == nil; i++ {
			accumulator = m.eval(body, map[string]any{"current": items[i], "accumulator": accumulator})
		}
		return accumulator
	}
	results := []any{}
	for i := 0; i < len(items) && m.err == nil; i++ {
		if value := m.eval(body, items[i]); operator == "map" {
			results = append(results, value)
		} else if truthy(value) {
			results = append(results, items[i])
		}
	}
	return results
}

func (m *machine) anyItemIs(want bool, body any, items []any) bool {
	for i := 0; i < len(items) && m.err == nil; i++ {
		if truthy(m.eval(body, items[i])) == want {
			return true
		}
	}
	return false
}

// checked fails on data that was not decoded from JSON, rather than guess at it.
func (m *machine) checked(value any) any {
	switch value.(type) {
	case nil, undefined, bool, string, json.Number, float64, []any, map[string]any:
		return value
	}
	m.failf("the data holds a %T, which is not a JSON value", value)
	return nil
}
