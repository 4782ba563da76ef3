package rego

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/writ-dev/writ/internal/core/canon"
)

// quotientDigits is where a quotient that never ends is rounded, as in decimal128.
const quotientDigits = 34

// operation computes a built-in's result from its operands.
type operation func(operands []*ast.Term) (*big.Rat, error)

// arithmetic replaces OPA's, which rounds fractions to 64 binary digits: sums of money could then just miss a threshold.
var arithmetic = map[string]operation{
	"plus":    binary((*big.Rat).Add),
	"minus":   binary((*big.Rat).Sub),
	"mul":     binary((*big.Rat).Mul),
	"div":     dividing((*big.Rat).Quo),
	"rem":     dividing(remainder),
	"abs":     unary(func(x *big.Rat) *big.Rat { return x.Abs(x) }),
	"floor":   unary(floor),
	"ceil":    unary(func(x *big.Rat) *big.Rat { return x.Neg(floor(x.Neg(x))) }),
	"round":   unary(round),
	"sum":     folding(0, (*big.Rat).Add),
	"product": folding(1, (*big.Rat).Mul),
}

// errNotNumber passes the call on to OPA's own built-in, which subtracts sets and reports type errors.
var errNotNumber = errors.New("not a number")

func withExactArithmetic(compute operation, original topdown.BuiltinFunc) topdown.BuiltinFunc {
	return func(call topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		result, err := compute(operands)
		if errors.Is(err, errNotNumber) {
			return original(call, operands, yield)
		}
		if err != nil {
			return err
		}
		number, err := decimal(result)
		if err != nil {
			return err
		}
		return yield(ast.NumberTerm(number))
	}
}

func exact(term *ast.Term) (*big.Rat, error) {
	number, ok := term.Value.(ast.Number)
	if !ok {
		return nil, errNotNumber
	}
	// Rego allows .5, which JSON does not.
	if whole, fraction, _ := strings.Cut(string(number), "."); whole == "" || whole == "-" {
		number = ast.Number(whole + "0." + fraction)
	}
	return canon.Rat(json.Number(number))
}

// decimal writes a result out, and fails if it is beyond canon's limits on numbers.
func decimal(x *big.Rat) (json.Number, error) {
	var written string
	if places, ends := x.FloatPrec(); ends {
		written = x.FloatString(places)
	} else {
		written = new(big.Float).SetPrec(4*quotientDigits).SetRat(x).Text('g', quotientDigits)
	}
	return json.Number(written), canon.Check([]byte(written))
}

func unary(apply func(x *big.Rat) *big.Rat) operation {
	return func(operands []*ast.Term) (*big.Rat, error) {
		x, err := exact(operands[0])
		if err != nil {
			return nil, err
		}
		return apply(x), nil
	}
}

func binary(apply func(z, x, y *big.Rat) *big.Rat) operation {
	return func(operands []*ast.Term) (*big.Rat, error) {
		x, xErr := exact(operands[0])
		y, yErr := exact(operands[1])
		if err := errors.Join(xErr, yErr); err != nil {
			return nil, err
		}
		return apply(x, x, y), nil
	}
}

func dividing(apply func(z, x, y *big.Rat) *big.Rat) operation {
	return func(operands []*ast.Term) (*big.Rat, error) {
		if divisor, err := exact(operands[1]); err == nil && divisor.Sign() == 0 {
			return nil, errors.New("divide by zero")
		}
		return binary(apply)(operands)
	}
}

func folding(start int64, apply func(z, x, y *big.Rat) *big.Rat) operation {
	const maxBits = 4096 // Well beyond any number that decimal accepts.
	return func(operands []*ast.Term) (*big.Rat, error) {
		items, ok := operands[0].Value.(interface {
			Iter(func(*ast.Term) error) error
		})
		if !ok {
			return nil, errNotNumber
		}
		total := big.NewRat(start, 1)
		return total, items.Iter(func(item *ast.Term) error {
			x, err := exact(item)
			if err != nil {
				return err
			}
			if apply(total, total, x); max(total.Num().BitLen(), total.Denom().BitLen()) > maxBits {
				return fmt.Errorf("the running total exceeds the limit of %d bits", maxBits)
			}
			return nil
		})
	}
}

func floor(x *big.Rat) *big.Rat { return x.SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

// round takes halves away from zero.
func round(x *big.Rat) *big.Rat {
	x.SetString(x.FloatString(0))
	return x
}

// remainder has the sign of x, as OPA's has.
func remainder(z, x, y *big.Rat) *big.Rat {
	quotient := new(big.Rat).Quo(x, y)
	quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
	return z.Sub(x, quotient.Mul(quotient, y))
}
