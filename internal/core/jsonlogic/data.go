package jsonlogic

import (
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// The names that JavaScript would find on a value's prototype when the data lacks them.
var (
	objectPrototype = strings.Fields(`__defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ __proto__
		constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf`)
	listPrototype = strings.Fields(`at concat copyWithin entries every fill filter find findIndex findLast findLastIndex
		flat flatMap forEach includes indexOf join keys lastIndexOf map pop push reduce reduceRight reverse shift slice
		some sort splice toReversed toSorted toSpliced unshift values with`)
	stringPrototype = strings.Fields(`anchor at big blink bold charAt charCodeAt codePointAt concat endsWith fixed
		fontcolor fontsize includes indexOf isWellFormed italics lastIndexOf link localeCompare match matchAll normalize
		padEnd padStart repeat replace replaceAll search slice small split startsWith strike sub substr substring sup
		toLocaleLowerCase toLocaleUpperCase toLowerCase toUpperCase toWellFormed trim trimEnd trimLeft trimRight trimStart`)
	numberPrototype = strings.Fields(`toExponential toFixed toPrecision`)
)

// read is the operator var.
func (m *machine) read(operands []any, data any) any {
	name, fallback := nth(operands, 0), nth(operands, 1)
	if isNullish(name) || name == "" {
		return m.checked(data)
	}
	if isUndefined(fallback) {
		fallback = nil
	}
	for step := range strings.SplitSeq(m.toString(name), ".") {
		if isNullish(data) || !m.spend(elementCost) {
			return fallback
		}
		if data = m.checked(m.property(data, step)); isUndefined(data) {
			return fallback
		}
	}
	return data
}

// property is JavaScript's value[name].
func (m *machine) property(value any, name string) any {
	var prototype []string
	switch value := value.(type) {
	case map[string]any:
		if field, ok := value[name]; ok {
			return field
		}
	case []any:
		if name == "length" {
			return float64(len(value))
		}
		if i, ok := canon.Index(name, len(value)); ok {
			return value[i]
		}
		prototype = listPrototype
	case string:
		units := m.codeUnits(value)
		if name == "length" {
			return float64(len(units))
		}
		if i, ok := canon.Index(name, len(units)); ok {
			return fromCodeUnits(units[i : i+1])
		}
		prototype = stringPrototype
	default:
		if isNumber(value) {
			prototype = numberPrototype
		}
	}
	if slices.Contains(prototype, name) || slices.Contains(objectPrototype, name) {
		m.failf("var reads %q, which is JavaScript's and not the data's", name)
	}
	return undefined{}
}

func (m *machine) missing(operands []any, data any) []any {
	keys := m.evalEach(operands, data)
	if list, ok := nth(keys, 0).([]any); ok {
		keys = list
	}
	absent := []any{}
	for i := 0; i < len(keys) && m.err == nil; i++ {
		// The reference evaluates each key again, as the operand of a var.
		if value := m.eval(map[string]any{"var": keys[i]}, data); value == nil || value == "" {
			absent = append(absent, keys[i])
		}
	}
	return absent
}

func (m *machine) missingSome(operands []any, data any) []any {
	needed, keys := nth(operands, 0), nth(operands, 1)
	if isNullish(keys) {
		m.failf("missing_some needs a count and a list of names")
	}
	absent := m.missing(asList(keys), data)
	if m.toNumber(m.property(keys, "length"))-float64(len(absent)) >= m.toNumber(needed) {
		return []any{}
	}
	return absent
}
