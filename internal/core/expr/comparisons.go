package expr

import (
	"reflect"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// findComparisons notes the constants that a call compares a path with. Its operands must have been rewritten.
func (r *rewriter) findComparisons(call ast.Expr) {
	operands := call.AsCall().Args()
	switch call.AsCall().FunctionName() {
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		r.compareWith(operands[0], operands[1])
		r.compareWith(operands[1], operands[0])
	case operators.In:
		for _, item := range operands[1].AsList().Elements() {
			r.compareWith(operands[0], item)
		}
	}
}

func (r *rewriter) compareWith(value, constant ast.Expr) {
	path := r.paths[value.ID()]
	if path == nil {
		return
	}
	comparison := Comparison{Path: *path, Site: r.site(constant)}
	switch literal := constant.AsLiteral().(type) {
	case types.String:
		comparison.Type, comparison.Text = "string", string(literal)
	case types.Int, types.Uint, types.Double:
		comparison.Type = "number"
	case types.Bool:
		comparison.Type = "boolean"
	default:
		return
	}
	r.compare(comparison)
}

func (r *rewriter) compare(comparison Comparison) {
	if !slices.ContainsFunc(r.compiled.Comparisons, func(known Comparison) bool { return reflect.DeepEqual(known, comparison) }) {
		r.compiled.Comparisons = append(r.compiled.Comparisons, comparison)
	}
}
