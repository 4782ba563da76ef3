package redact

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// unescape undoes one layer of JSON and URL escapes, wherever in a text they are.
func unescape(text string) string {
	if !strings.ContainsAny(text, `\%`) {
		return text
	}
	var plain strings.Builder
	plain.Grow(len(text))
	for len(text) > 0 {
		decoded, width := nextUnit(text)
		plain.WriteString(decoded)
		text = text[width:]
	}
	return plain.String()
}

// reescape moves ordered spans of unescape(text) to where they are in text.
func reescape(text string, spans []span) []span {
	at, plainAt := 0, 0
	advance := func(target int) int {
		for plainAt < target {
			decoded, width := nextUnit(text[at:])
			at, plainAt = at+width, plainAt+len(decoded)
		}
		return at
	}
	for i, s := range spans {
		spans[i].start = advance(s.start)
		spans[i].end = advance(s.end)
	}
	return spans
}

// nextUnit decodes the escape that text starts with, or else returns its first byte.
func nextUnit(text string) (decoded string, width int) {
	const escaped, meant = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if b, ok := hexAfter(text, "%", 2); ok {
		return string([]byte{byte(b)}), 3
	}
	if r, ok := hexAfter(text, `\u`, 4); ok {
		low, _ := hexAfter(text[6:], `\u`, 4)
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return string(pair), 12
		}
		return string(r), 6
	}
	if len(text) > 1 && text[0] == '\\' {
		if i := strings.IndexByte(escaped, text[1]); i >= 0 {
			return meant[i : i+1], 2
		}
	}
	return text[:1], 1
}

func hexAfter(text, prefix string, digits int) (rune, bool) {
	rest, ok := strings.CutPrefix(text, prefix)
	if !ok || len(rest) < digits {
		return 0, false
	}
	value, err := strconv.ParseUint(rest[:digits], 16, 16)
	return rune(value), err == nil
}
