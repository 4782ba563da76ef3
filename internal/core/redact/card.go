package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	minCardDigits = 13
	maxCardDigits = 19
)

// issuers are the ranges of the first four digits that card networks use, with their lengths.
var issuers = []struct {
	from, to string
	lengths  []int
}{
	{"2200", "2204", []int{16}},             // Mir
	{"2221", "2720", []int{16}},             // Mastercard
	{"3000", "3059", []int{14, 16}},         // Diners Club
	{"3400", "3499", []int{15}},             // American Express
	{"3528", "3589", []int{16, 19}},         // JCB
	{"3600", "3699", []int{14, 16}},         // Diners Club
	{"3700", "3799", []int{15}},             // American Express
	{"3800", "3999", []int{14, 16}},         // Diners Club
	{"4000", "4999", []int{13, 16, 19}},     // Visa
	{"5000", "5899", []int{16}},             // Mastercard, Maestro, RuPay
	{"6000", "6799", []int{16, 17, 18, 19}}, // Discover, UnionPay, Maestro, RuPay
	{"8100", "8299", []int{16}},             // RuPay, UnionPay
}

var uuidShape = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// findCards tries each run of digits as the start of a card number.
func findCards(text string) []span {
	var spans []span
	for start := 0; start+minCardDigits <= len(text); start++ {
		if !isDigit(text[start]) {
			continue
		}
		isFraction := start >= 2 && text[start-1] == '.' && isDigit(text[start-2])
		if end := cardEnd(text, start); end > 0 && !isFraction && !inUUID(text, start, end) {
			spans = append(spans, span{start: start, end: end})
		}
		start = digitsEnd(text, start)
	}
	return spans
}

// cardEnd returns where the longest card number that begins at start ends, or 0.
// Cards are written whole, or in groups of four digits or more and a shorter last one.
func cardEnd(text string, start int) (end int) {
	digits := make([]byte, 0, maxCardDigits)
	for at := start; ; {
		groupEnd := digitsEnd(text, at)
		group := text[at:groupEnd]
		if group == "" || len(digits)+len(group) > maxCardDigits {
			return end
		}
		digits = append(digits, group...)
		// Unbroken digits that touch a letter are part of an id or a hash.
		inWord := at == start && (isWordAt(text, start-1) || isWordAt(text, groupEnd))
		if !inWord && isIssued(digits) && passesLuhn(digits) {
			end = groupEnd
		}
		if at = separatorEnd(text, groupEnd); len(group) < 4 {
			return end
		}
	}
}

func digitsEnd(text string, at int) int {
	for at < len(text) && isDigit(text[at]) {
		at++
	}
	return at
}

// separatorEnd skips up to three spaces and dashes of any kind.
func separatorEnd(text string, at int) int {
	for range 3 {
		r, width := utf8.DecodeRuneInString(text[at:])
		if !unicode.In(r, unicode.Zs, unicode.Pd) {
			break
		}
		at += width
	}
	return at
}

func isIssued(digits []byte) bool {
	for _, issuer := range issuers {
		if slices.Contains(issuer.lengths, len(digits)) && issuer.from <= string(digits[:4]) && string(digits[:4]) <= issuer.to {
			return true
		}
	}
	return false
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		value := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			value = value*2%10 + value/5
		}
		sum += value
	}
	return sum%10 == 0
}

func inUUID(text string, start, end int) bool {
	const length = 36
	if !strings.Contains(text[start:end], "-") {
		return false
	}
	return uuidShape.MatchString(text[max(end-length, 0):min(start+length, len(text))])
}
