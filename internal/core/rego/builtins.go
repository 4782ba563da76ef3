package rego

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	_ "time/tzdata" // Time zones must work in an image that has no zone files.

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ-dev/writ/internal/core/canon"
)

// unguarded lists the built-ins that are safe without any wrapper.
var unguarded = strings.Fields(`
	assign eq equal neq lt lte gt gte internal.member_2 internal.member_3
	is_array is_boolean is_null is_number is_object is_set is_string type_name
	count max min array.slice object.get walk
	contains startswith endswith indexof strings.count strings.any_prefix_match strings.any_suffix_match
	trim trim_left trim_right trim_prefix trim_suffix trim_space
	crypto.sha256 net.cidr_contains net.cidr_intersects net.cidr_is_valid semver.compare semver.is_valid
	time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns`)

// checks refuse operands that would make an answer depend on the host, or
// bring in a number too large to work with.
var checks = map[string]func(operands []*ast.Term) error{
	"json.unmarshal": func(operands []*ast.Term) error { return canon.Check([]byte(text(operands[0]))) },
	"to_number":      checkNumeral,
	"time.add_date":  checkZone,
	"time.clock":     checkZone,
	"time.date":      checkZone,
	"time.diff":      checkZone,
	"time.format":    checkZone,
	"time.weekday":   checkZone,
}

// allowed is every built-in that a module may call, sorted.
var allowed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(unguarded,
	slices.Collect(maps.Keys(checks)), slices.Collect(maps.Keys(costs)), slices.Collect(maps.Keys(arithmetic))))))

// OPA looks a built-in up in its global table before a query's own, so that is
// the only place where one can be replaced.
func init() {
	for name, operation := range arithmetic {
		topdown.RegisterBuiltinFunc(name, withExactArithmetic(operation, topdown.GetBuiltin(name)))
	}
	for name, check := range checks {
		addGuard(name, func(_ topdown.BuiltinContext, operands []*ast.Term) error { return check(operands) })
	}
	for _, name := range orderings {
		ast.BuiltinMap[name].CanSkipBctx = false
		addGuard(name, checkOrder)
	}
	for name, cost := range costs {
		ast.BuiltinMap[name].CanSkipBctx = false // The budget travels in the context.
		addGuard(name, func(call topdown.BuiltinContext, operands []*ast.Term) error {
			return spend(call, name, cost(operands[:ast.BuiltinMap[name].Decl.Arity()]))
		})
	}
}

func addGuard(name string, guard func(topdown.BuiltinContext, []*ast.Term) error) {
	builtin := topdown.GetBuiltin(name)
	topdown.RegisterBuiltinFunc(name, func(call topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		if err := guard(call, operands); err != nil {
			return err
		}
		return builtin(call, operands, yield)
	})
}

func capabilities() *ast.Capabilities {
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(capabilities.Builtins, func(b *ast.Builtin) bool { return isForbidden(b.Name) })
	return capabilities
}

func isForbidden(name string) bool {
	_, isAllowed := slices.BinarySearch(allowed, name)
	return !isAllowed && ast.BuiltinMap[name] != nil
}

func whyForbidden(name string) string {
	switch {
	case name == "http.send" || name == "net.lookup_ip_addr":
		return "it uses the network, so a decision could not be replayed; fetch the fact with a capability and read it from input.evidence"
	case name == "time.now_ns":
		return "it reads the clock, so a decision could not be replayed; read input.now_ns"
	case ast.BuiltinMap[name].Nondeterministic || strings.HasPrefix(name, "crypto.x509."):
		return "its answer depends on the clock, chance or the host, so a decision could not be replayed"
	case name == "print" || name == "trace":
		return "it could write arguments and evidence to a log; put what you need in a finding's message"
	}
	return "only built-ins that are known to be repeatable and bounded are; docs/guides/rego.md lists them"
}

func checkZone(operands []*ast.Term) error {
	for _, operand := range operands {
		if list, ok := operand.Value.(*ast.Array); ok && list.Len() > 1 && text(list.Elem(1)) == "Local" {
			return errors.New(`the zone "Local" depends on the host; name one, such as "Asia/Kolkata"`)
		}
	}
	return nil
}

func checkNumeral(operands []*ast.Term) (err error) {
	if numeral, ok := operands[0].Value.(ast.String); ok {
		_, err = canon.Rat(json.Number(numeral))
	}
	return err
}

// text returns a string's value, and "" for any other term.
func text(term *ast.Term) string {
	value, _ := term.Value.(ast.String)
	return string(value)
}

// orderings are the built-ins behind <, <=, > and >=.
var orderings = []string{"lt", "lte", "gt", "gte"}

type strictOrderKey struct{}

// checkOrder refuses to order a number against a string. Rego puts every string
// above every number, so 500 > "100.00" is false and a denial would not fire.
func checkOrder(call topdown.BuiltinContext, operands []*ast.Term) error {
	a, b := ast.ValueName(operands[0].Value), ast.ValueName(operands[1].Value)
	mixed := (a == "number" && b == "string") || (a == "string" && b == "number")
	if mixed && call.Context.Value(strictOrderKey{}) == true {
		return errors.New("a number is compared with a string; convert it with to_number")
	}
	return nil
}
