package expr

import (
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// maxBits bounds a number's numerator and denominator together: about 600 digits.
const maxBits = 2048

// fraction is a number that is not a whole int64. Those are always a types.Int, so CEL's own equality is exact.
type fraction struct{ *big.Rat }

func (f fraction) bits() int { return f.Num().BitLen() + f.Denom().BitLen() }

func (f fraction) Type() ref.Type { return types.DoubleType }
func (f fraction) Value() any     { return f.Rat }

func (f fraction) Equal(other ref.Val) ref.Val {
	theirs, isFraction := other.(fraction)
	return types.Bool(isFraction && f.Cmp(theirs.Rat) == 0)
}

func (f fraction) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a fraction cannot be used as %s", to)
}

func (f fraction) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.StringType:
		return types.String(formatRat(f.Rat))
	case types.IntType:
		return newNumber(new(big.Rat).SetInt(new(big.Int).Quo(f.Num(), f.Denom())))
	case types.TypeType:
		return types.DoubleType
	}
	return types.NewErr("a fraction cannot be used as %s", to.TypeName())
}

func formatRat(number *big.Rat) string {
	if digits, exact := number.FloatPrec(); exact {
		return number.FloatString(digits)
	}
	return number.String()
}

func newNumber(number *big.Rat) ref.Val {
	switch {
	case number.IsInt() && number.Num().IsInt64():
		return types.Int(number.Num().Int64())
	case fraction{number}.bits() > maxBits:
		return types.NewErr("a number has too many digits")
	}
	return fraction{number}
}

var decimalPattern = regexp.MustCompile(`^[+-]?([0-9]{1,400}(\.[0-9]{0,400})?|\.[0-9]{1,400})([eE][+-]?[0-9]{1,3})?$`)

func parseNumber(text string) ref.Val {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(whole)
	}
	// big.Rat also reads ratios, other bases, and exponents that would take minutes.
	if !decimalPattern.MatchString(text) {
		return types.NewErr("%.40q is not a number, or has too many digits", text)
	}
	number, _ := new(big.Rat).SetString(text)
	return newNumber(number)
}

func ratOf(value ref.Val) (*big.Rat, bool) {
	if whole, isInt := value.(types.Int); isInt {
		return new(big.Rat).SetInt64(int64(whole)), true
	}
	f, isFraction := value.(fraction)
	return f.Rat, isFraction
}

func mismatch(operator string, a, b ref.Val) ref.Val {
	return types.NewErr("%s cannot be applied to %s and %s", operator, a.Type().TypeName(), b.Type().TypeName())
}

// arithmetic is exact for numbers. Text, lists, times and durations keep CEL's own + and -.
func arithmetic(operator string, a, b ref.Val) ref.Val {
	symbol, _ := operators.FindReverse(operator)
	x, isNumber := ratOf(a)
	y, bothNumbers := ratOf(b)
	adder, adds := a.(traits.Adder)
	subtractor, subtracts := a.(traits.Subtractor)
	switch {
	case !isNumber && adds && operator == operators.Add:
		return adder.Add(b)
	case !isNumber && subtracts && operator == operators.Subtract:
		return subtractor.Subtract(b)
	case !isNumber || !bothNumbers:
		return mismatch(symbol, a, b)
	case operator == operators.Add:
		return newNumber(new(big.Rat).Add(x, y))
	case operator == operators.Subtract:
		return newNumber(new(big.Rat).Sub(x, y))
	case operator == operators.Multiply:
		return newNumber(new(big.Rat).Mul(x, y))
	case y.Sign() == 0:
		return types.NewErr("division by zero")
	case operator == operators.Divide:
		return newNumber(new(big.Rat).Quo(x, y))
	case !x.IsInt() || !y.IsInt():
		return types.NewErr("%% needs whole numbers")
	}
	return newNumber(new(big.Rat).SetInt(new(big.Int).Rem(x.Num(), y.Num())))
}

// compare returns -1, 0 or 1, or an error for values that have no order.
func compare(a, b ref.Val) ref.Val {
	_, aIsFraction := a.(fraction)
	_, bIsFraction := b.(fraction)
	if aIsFraction || bIsFraction {
		x, aIsNumber := ratOf(a)
		if y, bIsNumber := ratOf(b); aIsNumber && bIsNumber {
			return types.Int(x.Cmp(y))
		}
	} else if comparer, ordered := a.(traits.Comparer); ordered && a.Type() == b.Type() {
		return comparer.Compare(b)
	}
	return mismatch("a comparison", a, b)
}

// toNumber implements double().
func toNumber(value ref.Val) ref.Val {
	switch value := value.(type) {
	case types.String:
		return parseNumber(string(value))
	case types.Int, fraction:
		return value
	}
	return types.NewErr("a %s is not a number", value.Type().TypeName())
}

// fold combines the items of a list. An empty one gives start, unless that is nil.
func fold(list, start ref.Val, combine func(a, b ref.Val) ref.Val) ref.Val {
	items, isList := list.(traits.Lister)
	if !isList {
		return types.NewErr("a %s is not a list", list.Type().TypeName())
	}
	for iterator := items.Iterator(); iterator.HasNext() == types.True && !types.IsError(start); {
		if item := iterator.Next(); start == nil {
			start = item
		} else {
			start = combine(start, item)
		}
	}
	if start == nil {
		return types.NewErr("the list is empty")
	}
	return start
}

func sum(list ref.Val) ref.Val {
	return fold(list, types.IntZero, func(a, b ref.Val) ref.Val { return arithmetic(operators.Add, a, b) })
}

// extreme returns the function that finds a list's least item, for -1, or its greatest, for 1.
func extreme(sign types.Int) func(ref.Val) ref.Val {
	return func(list ref.Val) ref.Val {
		return fold(list, nil, func(best, item ref.Val) ref.Val {
			switch order := compare(item, best); {
			case types.IsError(order):
				return order
			case order == sign:
				return item
			}
			return best
		})
	}
}
