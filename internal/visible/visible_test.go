package visible

import (
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"Rückgabe 返金 ₹4,200 <b>":   "Rückgabe 返金 ₹4,200 <b>",
		"\x1b[2Jpaid\r\n":          `\x1b[2Jpaid\r\n`,
		"ord_\u202e188\u2066":      `ord_\u202e188\u2066`,
		"a\u200bb\ufeff\U000e0041": `a\u200bb\ufeff\U000e0041`,
		"\u3164\u034f\ufe01\u2800": `\u3164\u034f\ufe01\u2800`,
		"\xff\u2028\u009b":         `\xff\u2028\u009b`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %s, want %s", text, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("ord_\u202e188\x1b\xff")
	f.Fuzz(func(t *testing.T, text string) {
		got := Text(text)
		if !utf8.ValidString(got) || Text(got) != got {
			t.Fatalf("Text(%q) = %q, which is not final", text, got)
		}
		for _, r := range got {
			if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
				t.Fatalf("Text(%q) keeps %U", text, r)
			}
		}
	})
}
