package canon

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// These admit every float64, and keep exact arithmetic on any number cheap.
const (
	maxLength   = 500
	maxDigits   = 400
	maxExponent = 400
)

var errNumberLimit = fmt.Errorf("the number exceeds the limit of %d digits or an exponent of ±%d", maxDigits, maxExponent)

// decimal is ±0.digits × 10^point. No digits is zero; otherwise neither end of them is 0.
type decimal struct {
	negative bool
	digits   string
	point    int
}

// parseDecimal reads text that is known to have the syntax of a JSON number.
func parseDecimal(text string) (decimal, error) {
	if len(text) > maxLength {
		return decimal{}, errNumberLimit
	}
	var d decimal
	text, d.negative = strings.CutPrefix(text, "-")
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		exponent, err := strconv.Atoi(text[e+1:])
		if err != nil || exponent > maxExponent || exponent < -maxExponent {
			return decimal{}, errNumberLimit
		}
		text, d.point = text[:e], exponent
	}
	whole, fraction, _ := strings.Cut(text, ".")
	significant := strings.TrimLeft(whole+fraction, "0")
	d.point += len(significant) - len(fraction)
	d.digits = strings.TrimRight(significant, "0")
	if d.digits == "" {
		return decimal{}, nil
	}
	if exponent := d.point - 1; len(d.digits) > maxDigits || exponent > maxExponent || exponent < -maxExponent {
		return decimal{}, errNumberLimit
	}
	return d, nil
}

func parseNumber(n json.Number) (decimal, error) {
	text := jsontext.Value(n)
	if text.Kind() != '0' || !text.IsValid() || strings.TrimSpace(string(n)) != string(n) {
		return decimal{}, fmt.Errorf("%.40q is not a number", string(n))
	}
	return parseDecimal(string(n))
}

// String lays the digits out as ECMAScript does, and so as RFC 8785 does.
func (d decimal) String() string {
	var text string
	switch count := len(d.digits); {
	case count == 0:
		return "0"
	case count <= d.point && d.point <= 21:
		text = d.digits + strings.Repeat("0", d.point-count)
	case 0 < d.point && d.point <= 21:
		text = d.digits[:d.point] + "." + d.digits[d.point:]
	case -6 < d.point && d.point <= 0:
		text = "0." + strings.Repeat("0", -d.point) + d.digits
	default:
		text = fmt.Sprintf("%se%+d", strings.TrimSuffix(d.digits[:1]+"."+d.digits[1:], "."), d.point-1)
	}
	if d.negative {
		return "-" + text
	}
	return text
}

// survivesFloat64 reports whether a number in canonical form reads the same after a trip through float64.
func survivesFloat64(canonical string) bool {
	float, err := strconv.ParseFloat(canonical, 64)
	var buffer [32]byte
	return err == nil && string(jsontext.AppendFloat(buffer[:0], float, 64)) == canonical
}

// Rat returns the exact value of a number that is within the limits of Check.
func Rat(n json.Number) (*big.Rat, error) {
	d, err := parseNumber(n)
	if err != nil {
		return nil, err
	}
	exact, _ := new(big.Rat).SetString(d.String())
	return exact, nil
}
