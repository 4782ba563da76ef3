package jsonlogic

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const decimalDigits = "0123456789"

// radixes are the other ways in which a string can spell an integer, by prefix.
var radixes = map[string]string{"0x": decimalDigits + "abcdefABCDEF", "0o": "01234567", "0b": "01"}

// isSpace is JavaScript's white space, which differs from Unicode's by two characters.
func isSpace(r rune) bool { return r == '\ufeff' || r != '\u0085' && unicode.IsSpace(r) }

func formatNumber(number float64) string {
	switch {
	case number == 0:
		return "0"
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	}
	return string(jsontext.AppendFloat(nil, number, 64))
}

// stringToNumber is JavaScript's Number(text).
func stringToNumber(text string) float64 {
	text = strings.TrimFunc(text, isSpace)
	if text == "" {
		return 0
	}
	if len(text) > 2 {
		if digits, ok := radixes[strings.ToLower(text[:2])]; ok && strings.TrimLeft(text[2:], digits) == "" {
			return integerValue(text[:2], text[2:])
		}
	}
	if decimalPrefix(text) != text {
		return math.NaN()
	}
	return decimalValue(text)
}

func integerValue(prefix, digits string) float64 {
	const maxFloatBits = 1024
	if digits = strings.TrimLeft(digits, "0"); len(digits) > maxFloatBits {
		return math.Inf(1)
	}
	integer, _ := new(big.Int).SetString(prefix+"0"+digits, 0)
	number, _ := integer.Float64()
	return number
}

// decimalValue reads what decimalPrefix returned. Too large a number is infinite.
func decimalValue(text string) float64 {
	if text == "" {
		return math.NaN()
	}
	number, _ := strconv.ParseFloat(text, 64)
	return number
}

// decimalPrefix returns the longest start of text that is a decimal number to JavaScript.
func decimalPrefix(text string) string {
	unsigned := trimSign(text)
	if rest, ok := strings.CutPrefix(unsigned, "Infinity"); ok {
		return text[:len(text)-len(rest)]
	}
	rest := strings.TrimLeft(unsigned, decimalDigits)
	if fraction, ok := strings.CutPrefix(rest, "."); ok {
		rest = strings.TrimLeft(fraction, decimalDigits)
	}
	if mantissa := unsigned[:len(unsigned)-len(rest)]; mantissa == "" || mantissa == "." {
		return ""
	}
	if rest != "" && (rest[0] == 'e' || rest[0] == 'E') {
		exponent := trimSign(rest[1:])
		if after := strings.TrimLeft(exponent, decimalDigits); len(after) < len(exponent) {
			rest = after
		}
	}
	return text[:len(text)-len(rest)]
}

func trimSign(text string) string {
	if text != "" && (text[0] == '+' || text[0] == '-') {
		return text[1:]
	}
	return text
}
