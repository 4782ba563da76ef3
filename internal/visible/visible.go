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
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if shows(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

const brailleBlank = '\u2800'

// shows leaves out the fillers and selectors that Unicode counts as graphic, though fonts draw nothing for them.
func shows(r rune) bool {
	return unicode.IsGraphic(r) && r != brailleBlank &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
