package jsonlogic

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/writ-dev/writ/internal/core/canon"
)

// undefined is JavaScript's undefined, the value of an omitted operand. Go's nil stands for null.
type undefined struct{}

func isUndefined(value any) bool { return value == undefined{} }

func isNullish(value any) bool { return value == nil || isUndefined(value) }

func isNumber(value any) bool {
	switch value.(type) {
	case float64, json.Number:
		return true
	}
	return false
}

func isContainer(value any) bool {
	switch value.(type) {
	case []any, map[string]any:
		return true
	}
	return false
}

// float returns the value of something for which isNumber holds.
func float(number any) float64 {
	if written, ok := number.(json.Number); ok {
		return decimalValue(string(written))
	}
	return number.(float64)
}

func toBoolean(value any) bool {
	if isNumber(value) {
		number := float(value)
		return number != 0 && !math.IsNaN(number)
	}
	return !isNullish(value) && value != false && value != ""
}

// truthy is truth inside operators, where an empty list is false.
func truthy(value any) bool {
	if list, ok := value.([]any); ok {
		return len(list) > 0
	}
	return toBoolean(value)
}

func (m *machine) toPrimitive(value any) any {
	switch value := value.(type) {
	case []any:
		return m.join(value, ",")
	case map[string]any:
		if _, hidden := value["toString"]; hidden {
			m.failf(`an object that has the key "toString" cannot be used as a string or number`)
		}
		return "[object Object]"
	}
	return m.checked(value)
}

func (m *machine) toString(value any) string {
	switch value := m.toPrimitive(value).(type) {
	case nil:
		return "null"
	case undefined:
		return "undefined"
	case bool:
		return strconv.FormatBool(value)
	case string:
		if !m.spend(len(value)) {
			return ""
		}
		return value
	default:
		return formatNumber(float(value))
	}
}

func (m *machine) toNumber(value any) float64 {
	switch value := m.toPrimitive(value).(type) {
	case nil:
		return 0
	case undefined:
		return math.NaN()
	case bool:
		if value {
			return 1
		}
		return 0
	case string:
		return stringToNumber(m.toString(value))
	default:
		return float(value)
	}
}

// parseFloat is JavaScript's parseFloat: it returns the number at the start of the value's text.
func (m *machine) parseFloat(value any) float64 {
	return decimalValue(decimalPrefix(strings.TrimLeftFunc(m.toString(value), isSpace)))
}

func (m *machine) join(items []any, separator string) string {
	defer m.leave()
	if !m.enter(len(items) * elementCost) {
		return ""
	}
	var joined strings.Builder
	for i, item := range items {
		if i > 0 {
			joined.WriteString(separator)
		}
		if !isNullish(item) {
			joined.WriteString(m.toString(item))
		}
		if joined.Len() > maxStringBytes {
			m.failf("a string exceeds the limit of %d MiB", maxStringBytes>>20)
			return ""
		}
	}
	return joined.String()
}

func (m *machine) codeUnits(text string) []uint16 {
	if !m.spend(len(text)) {
		return nil
	}
	units := make([]uint16, 0, len(text))
	for _, r := range text {
		units = utf16.AppendRune(units, r)
	}
	return units
}

// fromCodeUnits gives U+FFFD for half of a surrogate pair, which UTF-8 cannot hold.
func fromCodeUnits(units []uint16) string { return string(utf16.Decode(units)) }

func (m *machine) strictEqual(a, b any) bool {
	switch {
	case isContainer(a) && isContainer(b):
		m.failf("two lists or objects cannot be compared, since JavaScript compares them by identity; compare their fields")
		return false
	case isNumber(a) && isNumber(b):
		return float(a) == float(b)
	}
	if text, ok := a.(string); ok {
		other, ok := b.(string)
		return ok && m.spend(min(len(text), len(other))) && text == other
	}
	return m.checked(a) == m.checked(b)
}

func (m *machine) looseEqual(a, b any) bool {
	switch {
	case isNullish(a) || isNullish(b):
		return isNullish(a) && isNullish(b)
	case isContainer(a) && isContainer(b):
		return m.strictEqual(a, b)
	}
	a, b = m.toPrimitive(a), m.toPrimitive(b)
	if bothStrings(a, b) {
		return m.strictEqual(a, b)
	}
	return m.toNumber(a) == m.toNumber(b)
}

func (m *machine) less(a, b any, orEqual bool) bool {
	a, b = m.toPrimitive(a), m.toPrimitive(b)
	if bothStrings(a, b) {
		order := canon.CompareUTF16(m.toString(a), m.toString(b))
		return order < 0 || orEqual && order == 0
	}
	x, y := m.toNumber(a), m.toNumber(b)
	return x < y || orEqual && x == y
}

func bothStrings(a, b any) bool {
	_, first := a.(string)
	_, second := b.(string)
	return first && second
}
