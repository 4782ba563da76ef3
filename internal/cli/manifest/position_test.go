package manifest_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/cli/manifest"
)

func TestLine(t *testing.T) {
	const list = "{}\n{\"kind\": \"List\", \"items\": [\n\t{},\n\t{\"spec\": {\n\t\t\"id\": 1}}]}"
	const modules = "a: 1\n---\n---\n# note\nspec:\n  rego:\n    a: x\n    a.rego: |\n      one\n      two\n"
	for _, c := range []struct {
		text, path string
		want       int
	}{
		{list, "spec.id", 5}, {list, "spec.absent[1]", 4},
		{modules, "spec.rego[a.rego]:2", 10}, {modules, "spec.rego.a.rego", 8}, {modules, "spec.rego[a]:1", 7}, {modules, "", 0},
	} {
		objects, err := manifest.Read("file", strings.NewReader(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if got := objects[len(objects)-1].Line(c.path); got != c.want {
			t.Errorf("%s is on line %d, want %d", c.path, got, c.want)
		}
	}
}

func TestAValueOfTheWrongTypeHasItsOwnLine(t *testing.T) {
	const head = "apiVersion: writ.dev/v1alpha1\nkind: ContextPack\nmetadata: {name: a}\nspec:\n"
	for text, want := range map[string]string{
		"  rules:\n  - tools: [a]\n  - tools: b\n":      "spec.rules[1].tools",
		"  rules:\n  - tools: [a]\n  - tools: {b: c}\n": "spec.rules[1].tools",
		"  lookups:\n    a:\n      tool: [b]\n":         "spec.lookups.a.tool",
	} {
		objects, err := manifest.Read("file", strings.NewReader(head+text))
		if err != nil || len(objects[0].Faults) != 1 {
			t.Fatalf("%s: got %v, %v", text, objects, err)
		}
		if path := objects[0].Faults[0].Path; path != want || objects[0].Line(path) != 7 {
			t.Errorf("got %s on line %d, want %s on line 7", path, objects[0].Line(path), want)
		}
	}
}

func FuzzLine(f *testing.F) {
	const head = "kind: ContextPack\nspec:\n"
	f.Add(head+"  rules: [{require: &a ! x, requireOfResult: *a}]\n  variables: {a.b: f(a, b)}", "spec.rules[0].require:2")
	f.Add(head+"  identify: [a, b]\r  rules: {a: b}", "spec.identify.a")
	f.Fuzz(func(t *testing.T, text, path string) {
		objects, _ := manifest.Read("file", strings.NewReader(text))
		for _, object := range objects {
			if line := object.Line(path); line < 0 {
				t.Errorf("got line %d", line)
			}
		}
	})
}
