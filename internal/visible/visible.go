// Package visible makes text that someone else wrote safe to show to a person.
package visible

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text spells out, as Go escapes, the characters with which text could move the
// cursor, start a line, reorder what follows or hide, so that it can only be read.
// It leaves markup alone: escaping that is the job of whatever writes the markup.
func Text(s string) string { return escape(s, func(rune, rune, string) bool { return false }) }

// Prose is Text for what people write. It keeps the joiners without which Persian, the scripts of India and emoji are misspelt.
func Prose(s string) string { return escape(s, spells) }

// escape also keeps the characters that keep accepts between their neighbours.
func escape(s string, keep func(before, r rune, rest string) bool) string {
	var out strings.Builder
	for before := rune(0); len(s) > 0; {
		r, size := utf8.DecodeRuneInString(s)
		if (shows(r) && (r != utf8.RuneError || size > 1)) || keep(before, r, s[size:]) {
			out.WriteString(s[:size])
			before = r
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
			before = 0
		}
		s = s[size:]
	}
	return out.String()
}

const brailleBlank, nonJoiner, joiner, asEmoji = '\u2800', '\u200c', '\u200d', '\ufe0f'

var joiningScripts = []*unicode.RangeTable{
	unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya,
	unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala,
}

func spells(before, r rune, rest string) bool {
	isSymbol := func(r rune) bool {
		return r > unicode.MaxASCII && r != utf8.RuneError && shows(r) && unicode.In(r, unicode.So, unicode.Sk)
	}
	switch r {
	case asEmoji:
		return isSymbol(before)
	case joiner, nonJoiner:
		after, _ := utf8.DecodeRuneInString(rest)
		return unicode.In(before, joiningScripts...) || (r == joiner && (isSymbol(before) || before == asEmoji) && isSymbol(after))
	}
	return false
}

// shows leaves out the fillers and selectors that Unicode counts as graphic, though fonts draw nothing for them.
func shows(r rune) bool {
	return unicode.IsGraphic(r) && r != brailleBlank &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
