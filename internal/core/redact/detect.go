package redact

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// isWordAt reports whether a text has an ASCII letter or digit at i, which may be outside it.
func isWordAt(text string, i int) bool {
	return i >= 0 && i < len(text) && (isDigit(text[i]) || isLetter(text[i]))
}

// In lower case only a person's PAN counts, whose fourth letter is p: too many ids have the same shape.
var panShape = regexp.MustCompile(`^([A-Z]{5}[0-9]{4}[A-Z]|[a-z]{3}p[a-z][0-9]{4}[a-z])$`)

// findPANs finds Indian Permanent Account Numbers.
func findPANs(text string) []span {
	const length = 10
	var spans []span
	for start := 0; start+length <= len(text); start++ {
		end := start + length
		if isDigit(text[start+5]) && isLetter(text[start+4]) && !isWordAt(text, start-1) && !isWordAt(text, end) &&
			panShape.MatchString(text[start:end]) {
			spans = append(spans, span{start: start, end: end})
		}
	}
	return spans
}

// maxMatches bounds the memory of one search. Further matches in the same string are left for the check, which then fails.
const maxMatches = 1 << 20

func patternFinder(pattern *regexp.Regexp) finder {
	return func(text string) []span {
		var spans []span
		for _, match := range pattern.FindAllStringIndex(text, maxMatches) {
			if match[0] < match[1] {
				spans = append(spans, span{start: match[0], end: match[1]})
			}
		}
		return spans
	}
}

func secretFinder(secret string) finder {
	forms := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(secret, " ", "+")}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, base64Forms(encoding, secret)...)
	}
	slices.Sort(forms)
	forms = slices.Compact(forms)
	return func(text string) []span {
		var spans []span
		for _, form := range forms {
			spans = append(spans, occurrences(text, form)...)
		}
		return spans
	}
}

// base64Forms returns how a secret looks when encoded alone, and at each of the
// three offsets that it can have in something longer, such as user:password.
func base64Forms(encoding *base64.Encoding, secret string) []string {
	const minLength = 6 // Less would match by chance.
	alone := encoding.EncodeToString([]byte(secret))
	forms := []string{alone, strings.TrimRight(alone, "=")}
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
		// The characters at either end also hold bits of the neighbours.
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
	}
	return slices.DeleteFunc(forms, func(form string) bool { return len(form) < minLength })
}
