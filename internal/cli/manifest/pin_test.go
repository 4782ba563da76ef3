package manifest_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

const releaseFile = `# Production.
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent}
---
apiVersion: writ.dev/v1alpha1
kind: Release
metadata: {name: prod}
spec:
    # What serves.
    active:
        pack: p@1.0.0

        capabilities: [a.b@1.0.0]

    # Who may join.
    serviceAccounts: [agent]
`

var newPin = spec.Pin{Pack: "p@1.1.0", Capabilities: []spec.Ref{"a.b@2.0.0"}}

func TestSetPinTouchesOnlyThePin(t *testing.T) {
	const old = "        pack: p@1.0.0\n\n        capabilities: [a.b@1.0.0]\n"
	const pinned = "      pack: p@1.1.0\n      capabilities:\n        - a.b@2.0.0\n"
	for name, saved := range map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		for field, want := range map[string]string{"active": pinned, "candidate": old + "    candidate:\n" + pinned} {
			once, err := manifest.SetPin([]byte(saved(releaseFile)), field, newPin)
			if err != nil {
				t.Fatalf("%s, %s: %v", name, field, err)
			}
			twice, _ := manifest.SetPin(once, field, newPin)
			if want := saved(strings.Replace(releaseFile, old, want, 1)); string(once) != want || string(twice) != want {
				t.Errorf("%s, %s: got\n%s\nand then\n%s", name, field, once, twice)
			}
		}
	}
}

func FuzzSetPin(f *testing.F) {
	f.Add([]byte(releaseFile))
	f.Add([]byte(`{"apiVersion":"writ.dev/v1alpha1","kind":"Release","metadata":{"name":"p"},"spec":{"active":{"pack":"p@1.0.0"}}}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		if edited, err := manifest.SetPin(file, "candidate", newPin); err == nil && !strings.Contains(string(edited), "a.b@2.0.0") {
			t.Fatalf("the pin is not in:\n%s", edited)
		}
	})
}
