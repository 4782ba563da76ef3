package rego

import (
	"errors"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// orderings are the built-ins behind <, <=, > and >=.
var orderings = []string{"lt", "lte", "gt", "gte"}

type strictOrderKey struct{}

// checkOrder refuses to order a number against a string. Rego puts every string
// above every number, so 500 > "100.00" is false and a denial would not fire.
func checkOrder(call topdown.BuiltinContext, operands []*ast.Term) error {
	a, b := ast.ValueName(operands[0].Value), ast.ValueName(operands[1].Value)
	if mixed := (a == "number" && b == "string") || (a == "string" && b == "number"); mixed && call.Context.Value(strictOrderKey{}) == true {
		return errors.New("a number is compared with a string; convert it with to_number")
	}
	return nil
}
