package cli

import "testing"

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		`₹4,200 for "चुकता" 😀`: `₹4,200 for "चुकता" 😀`,
		"a\r\n\tb\x7f":         `a\r\n\tb\x7f`,
		"\x1b[2J\u009b":        `\x1b[2J\u009b`,
		"\u202e42\u2066\u200b": `\u202e42\u2066\u200b`,
		"\u2028\U000e0041":     `\u2028\U000e0041`,
		"\xff\ufffd":           `\xff` + "\ufffd",
	} {
		if got := visible(text); got != want {
			t.Errorf("visible(%q) = %q, want %q", text, got, want)
		}
	}
}
