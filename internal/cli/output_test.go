package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// Whatever text an object holds, as a key or a value, both formats read back as it and show nothing raw.
func FuzzOutputFormatsKeepText(f *testing.F) {
	for _, seed := range []string{
		"", "plain", "no", "on", "null", "~", "1e3", "0x1f", "1:30", "2026-03-02", "<<", "=", "a: b # c", " padded ", `back\slash`,
		"two\nlines\n", "\x1b[2J", "\x7f", "\u0085", "\u2028", "\ufeff", "😀", hidden, strings.Repeat("long words\t", 40),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // JSON cannot carry it.
		}
		want := map[string]any{text: []any{text}}
		asJSON, err := exactJSON(want)
		if err != nil {
			t.Fatal(err)
		}
		asYAML, err := exactYAML(asJSON)
		if err != nil {
			t.Fatal(err)
		}
		converted, err := yaml.YAMLToJSON([]byte(asYAML))
		for printed, document := range map[string][]byte{asJSON: []byte(asJSON), asYAML: converted} {
			var got map[string]any
			if err != nil || json.Unmarshal(document, &got) != nil || !cmp.Equal(got, want) {
				t.Errorf("%q reads back as %q (%v) from:\n%s", text, got, err, printed)
			}
			if oneLine := strings.ReplaceAll(printed, "\n", ""); visible(oneLine) != oneLine {
				t.Errorf("%q is printed raw: %q", text, printed)
			}
		}
	})
}
