package jsonlogic

import (
	"math"
	"strings"
)

// functions are the operators that need only the values of their operands.
var functions = map[string]func(m *machine, v []any) any{
	"==":  func(m *machine, v []any) any { return m.looseEqual(nth(v, 0), nth(v, 1)) },
	"!=":  func(m *machine, v []any) any { return !m.looseEqual(nth(v, 0), nth(v, 1)) },
	"===": func(m *machine, v []any) any { return m.strictEqual(nth(v, 0), nth(v, 1)) },
	"!==": func(m *machine, v []any) any { return !m.strictEqual(nth(v, 0), nth(v, 1)) },
	">":   func(m *machine, v []any) any { return m.less(nth(v, 1), nth(v, 0), false) },
	">=":  func(m *machine, v []any) any { return m.less(nth(v, 1), nth(v, 0), true) },
	"<":   func(m *machine, v []any) any { return m.ascending(v, false) },
	"<=":  func(m *machine, v []any) any { return m.ascending(v, true) },
	"!":   func(_ *machine, v []any) any { return !truthy(nth(v, 0)) },
	"!!":  func(_ *machine, v []any) any { return truthy(nth(v, 0)) },
	"log": func(_ *machine, v []any) any { return nth(v, 0) },
	"/":   func(m *machine, v []any) any { return m.toNumber(nth(v, 0)) / m.toNumber(nth(v, 1)) },
	"%":   func(m *machine, v []any) any { return math.Mod(m.toNumber(nth(v, 0)), m.toNumber(nth(v, 1))) },
	"+": func(m *machine, v []any) any {
		return fold(v, 0, m.parseFloat, func(a, b float64) float64 { return a + b })
	},
	"min": func(m *machine, v []any) any {
		return fold(v, math.Inf(1), m.toNumber, func(a, b float64) float64 { return min(a, b) })
	},
	"max": func(m *machine, v []any) any {
		return fold(v, math.Inf(-1), m.toNumber, func(a, b float64) float64 { return max(a, b) })
	},
	"cat": func(m *machine, v []any) any { return m.join(v, "") },

	"-":      (*machine).subtract,
	"*":      (*machine).multiply,
	"in":     (*machine).in,
	"merge":  (*machine).merge,
	"substr": (*machine).substr,
}

func (m *machine) ascending(v []any, orEqual bool) bool {
	return m.less(nth(v, 0), nth(v, 1), orEqual) && (isUndefined(nth(v, 2)) || m.less(v[1], v[2], orEqual))
}

func fold(operands []any, result float64, number func(any) float64, combine func(a, b float64) float64) float64 {
	for _, operand := range operands {
		result = combine(result, number(operand))
	}
	return result
}

func (m *machine) subtract(v []any) any {
	if isUndefined(nth(v, 1)) {
		return -m.toNumber(nth(v, 0))
	}
	return m.toNumber(v[0]) - m.toNumber(v[1])
}

// multiply leaves a single operand as it is, even a string, as the reference does.
func (m *machine) multiply(v []any) any {
	if len(v) == 0 {
		m.failf("* needs an operand")
		return nil
	}
	product := v[0]
	for _, value := range v[1:] {
		product = m.parseFloat(product) * m.parseFloat(value)
	}
	return product
}

func (m *machine) in(v []any) any {
	needle := nth(v, 0)
	switch haystack := nth(v, 1).(type) {
	case string:
		return haystack != "" && m.spend(len(haystack)) && strings.Contains(haystack, m.toString(needle))
	case []any:
		for i := 0; i < len(haystack) && m.spend(elementCost); i++ {
			if m.strictEqual(needle, haystack[i]) {
				return true
			}
		}
	case map[string]any:
		if _, ok := haystack["indexOf"]; ok {
			m.failf(`in cannot search an object that has the key "indexOf"`)
		}
	}
	return false
}

func (m *machine) merge(v []any) any {
	merged := []any{}
	for _, value := range v {
		items := asList(value)
		if len(merged)+len(items) > maxElements {
			m.failf("a list exceeds the limit of %d elements", maxElements)
		}
		if !m.spend(len(items) * elementCost) {
			return nil
		}
		merged = append(merged, items...)
	}
	return merged
}

func (m *machine) substr(v []any) any {
	units := m.codeUnits(m.toString(nth(v, 0)))
	start := m.toNumber(nth(v, 1))
	if start <= -1 {
		start = math.Trunc(start) + float64(len(units))
	}
	units = units[clamp(start, len(units)):]
	end := m.toPrimitive(nth(v, 2))
	if isUndefined(end) {
		return fromCodeUnits(units)
	}
	length := m.toNumber(end)
	// The reference adds a negative end to the length. If end is a string, that
	// concatenates them into no number, which leaves nothing.
	if length < 0 && isNumber(end) {
		length += float64(len(units))
	}
	return fromCodeUnits(units[:clamp(length, len(units))])
}

func clamp(position float64, length int) int {
	if math.IsNaN(position) {
		return 0
	}
	return int(min(max(position, 0), float64(length)))
}
