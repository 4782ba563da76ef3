package rego

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// OPA checks its deadline only between expressions, and one built-in can allocate gigabytes before then. So each built-in
// that builds a value is first charged an estimate of its size in bytes.
const (
	budgetBytes  = 128 << 20
	elementBytes = 16
	// termBytes is the cost of an element that is newly made rather than shared.
	termBytes = 64
)

var costs = map[string]func(operands []*ast.Term) int{
	"and": copyCost, "or": copyCost, "minus": copyCost, "array.concat": copyCost, "array.reverse": copyCost, "sort": copyCost,
	"object.keys": copyCost, "lower": copyCost, "upper": copyCost, "strings.reverse": copyCost, "substring": copyCost,
	"base64.decode": copyCost, "base64.encode": copyCost, "base64url.decode": copyCost, "base64url.encode": copyCost,
	"hex.decode": copyCost, "hex.encode": copyCost, "urlquery.decode": copyCost, "urlquery.encode": copyCost,
	"format_int": copyCost,

	"union": traversalCost, "intersection": traversalCost, "object.union": traversalCost, "object.filter": traversalCost,
	"object.remove": traversalCost, "json.marshal": traversalCost, "internal.template_string": traversalCost,

	"json.unmarshal": func(o []*ast.Term) int { return size(o[0]) * elementBytes },
	"concat":         func(o []*ast.Term) int { return size(o[0])*(size(o[1])/elementBytes) + deepSize(o[1], budgetBytes) },
	"split":          func(o []*ast.Term) int { return (strings.Count(text(o[0]), text(o[1])) + 1) * termBytes },
	"replace":        func(o []*ast.Term) int { return size(o[0]) + strings.Count(text(o[0]), text(o[1]))*size(o[2]) },
	"regex.match":    func(o []*ast.Term) int { return size(o[0]) * size(o[1]) / elementBytes },
	"regex.find_n":   regexListCost,
	"regex.split":    regexListCost,
	"regex.replace":  func(o []*ast.Term) int { return (size(o[0]) + 1) * (size(o[1]) + size(o[2]) + 1) },
	"numbers.range":  rangeCost,
	"sprintf":        sprintfCost,
}

type budgetKey struct{}

func withBudget(ctx context.Context) context.Context {
	return context.WithValue(ctx, budgetKey{}, new(budgetBytes))
}

func spend(call topdown.BuiltinContext, name string, bytes int) error {
	left := call.Context.Value(budgetKey{}).(*int)
	if *left -= bytes; *left >= 0 {
		return nil
	}
	return topdown.Halt{Err: &topdown.Error{
		Code: topdown.BuiltinErr, Location: call.Location,
		Message: fmt.Sprintf("%s: the evaluation exceeds the limit of %d MiB of computed values", name, budgetBytes>>20),
	}}
}

func size(term *ast.Term) int {
	switch value := term.Value.(type) {
	case ast.String:
		return len(value)
	case ast.Number:
		return len(value)
	case interface{ Len() int }:
		return value.Len() * elementBytes
	}
	return 0
}

// deepSize stops counting past the limit, because a value with shared parts can be exponentially larger than the memory
// that it uses.
func deepSize(term *ast.Term, limit int) int {
	total := size(term)
	add := func(part *ast.Term) bool {
		total += deepSize(part, limit-total)
		return total > limit
	}
	switch value := term.Value.(type) {
	case *ast.Array:
		value.Until(add)
	case ast.Set:
		value.Until(add)
	case ast.Object:
		value.Until(func(key, field *ast.Term) bool { return add(key) || add(field) })
	}
	return total
}

func copyCost(operands []*ast.Term) (bytes int) {
	for _, operand := range operands {
		bytes += size(operand)
	}
	return bytes
}

func traversalCost(operands []*ast.Term) (bytes int) {
	for _, operand := range operands {
		bytes += deepSize(operand, budgetBytes)
	}
	return bytes
}

func regexListCost(operands []*ast.Term) int {
	return size(operands[1]) * (size(operands[0]) + termBytes)
}

func rangeCost(operands []*ast.Term) int {
	from, fromErr := exact(operands[0])
	to, toErr := exact(operands[1])
	if fromErr != nil || toErr != nil {
		return 0
	}
	count, _ := to.Abs(to.Sub(to, from)).Float64()
	return int(min(count, budgetBytes)) * (termBytes + copyCost(operands))
}

var (
	verbFlags = regexp.MustCompile(`%[^a-zA-Z%]*`)
	verbWidth = regexp.MustCompile(`[0-9]+|\*`)
)

func sprintfCost(operands []*ast.Term) int {
	const widest = 1_000_000 // fmt refuses more.
	format, arguments := text(operands[0]), deepSize(operands[1], budgetBytes)
	bytes := len(format) + arguments + strings.Count(format, "%")*termBytes
	if bytes > budgetBytes {
		return bytes
	}
	for _, flags := range verbFlags.FindAllString(format, -1) {
		if strings.Contains(flags, "[") {
			bytes += arguments // An index can use an argument again.
		}
		for _, written := range verbWidth.FindAllString(flags, -1) {
			width, err := strconv.Atoi(written)
			if err != nil || width > widest {
				width = widest
			}
			bytes += width
		}
	}
	return bytes
}
