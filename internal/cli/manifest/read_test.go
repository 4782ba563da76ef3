package manifest_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

const (
	gateYAML = "apiVersion: writ.dev/v1alpha1\nkind: ApprovalGate\nmetadata: {name: desk}\nspec:\n  role: bibliothécaire\n  quorum: 2\n"
	gateJSON = `{"apiVersion":"writ.dev\/v1alpha1","kind":"ApprovalGate","metadata":{"name":"desk"},"spec":{"role":"biblioth\u00e9caire","quorum":2.0}}`
)

func read(t *testing.T, text string) []manifest.Object {
	t.Helper()
	objects, err := manifest.Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestEveryWayOfSavingAFileReadsAlike(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(gateYAML + "---\n" + gateYAML)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"documents":      "# gates\n---\n" + gateYAML + "--- # next\n\n---\n" + gateYAML + "---\n",
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(gateYAML+"---\n"+gateYAML, "\n", "\r\n"),
		"UTF-16":         utf16,
		"JSON stream":    "\ufeff " + gateJSON + "\n" + gateJSON,
		"JSON then YAML": strings.ReplaceAll(gateJSON, `\/`, "/") + "\n---\n" + gateYAML,
		"List":           `{"apiVersion":"v1","kind":"List","items":[` + gateJSON + "," + gateJSON + "]}",
		"merged keys":    gateYAML + "---\n" + strings.Replace(gateYAML, "spec:\n", "spec:\n  <<: {quorum: 5}\n", 1),
		"with a status":  gateYAML + "status: {conditions: []}\n---\n" + gateYAML + "...\n",
	} {
		objects := read(t, text)
		if len(objects) != 2 {
			t.Errorf("%s: got %d objects, want 2", name, len(objects))
		}
		for _, o := range objects {
			if diff := cmp.Diff(&spec.Gate{Role: "bibliothécaire", Quorum: 2}, o.Gate); diff != "" || len(o.Faults) > 0 || o.Name != "desk" {
				t.Errorf("%s: %s has the faults %v and differs: %s", name, o, o.Faults, diff)
			}
		}
	}
}

func TestFaultsNameTheirPath(t *testing.T) {
	edit := func(old, new string) string { return strings.Replace(gateYAML, old, new, 1) }
	for text, want := range map[string]string{
		gateYAML + "---\n" + gateYAML + "  role: x\n":       "spec.role: duplicate key on lines 12 and 14; remove one",
		"kind: Secret\nlist: [{a: 1, a: 2}]":                "list[0].a: duplicate key on lines 2 and 2; remove one",
		strings.Replace(gateJSON, "{", `{"kind":"Pod",`, 1): "duplicate",
		gateYAML + "  Users: []\nextra: 1\n":                "extra: unknown field; remove it or correct its name; spec.Users: unknown field",
		`{"pack_meta": {/* why */ "ttl_seconds": 1}}`:       "pack_meta: the comment on line 1 would be read as part of a key or value",
		"pack_meta: [http://a,\n  20 // euros\n]":           "pack_meta[1]: the comment on line 2",
		edit("quorum: 2", "quorum: two"):                    "spec.quorum: must be a whole number, not a string",
		edit("bibliothécaire", "no"):                        "spec.role: must be a string (in quotes, if it could be read as anything else), not a boolean",
		edit("ApprovalGate", "Release") + "  identity: 1\n": "spec.identity: must be an object, not a number",
		edit("desk", "GATE_A"):                              `metadata.name: "GATE_A" is not a valid name`,
		edit("name: desk", ""):                              "metadata.name: is required",
		edit("ApprovalGate", "Approvalgate"):                "kind: must be one of ContextPack, Capability, ApprovalGate, Release",
		edit("v1alpha1", "v1"):                              "apiVersion: must be writ.dev/v1alpha1",
		edit("writ.dev/", ""):                               "apiVersion: must be writ.dev/v1alpha1",
		edit("spec:", "status:"):                            "spec: is required",
	} {
		objects := read(t, text)
		if got := objects[len(objects)-1].Faults.Error(); !strings.Contains(got, want) {
			t.Errorf("%s\nhas the faults %q, want %q", text, got, want)
		}
	}
}

func TestUnreadableTextNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		gateYAML + "---\na: 1\n b: 2\n":      "line 9",
		"{\n\"a\": 1\n\"b\": 2}":             "line 3: invalid JSON",
		gateJSON + " and more":               "line 1: invalid JSON",
		gateJSON[:40]:                        "ends before it is complete",
		"role: biblioth\xe9caire":            "not UTF-8",
		gateYAML + "...\n" + gateYAML:        "put a line of --- between documents",
		"a: " + strings.Repeat("[", 100_000): "depth",
	} {
		if _, err := manifest.Read("f", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), "f: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives the error %v, want one with %q", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte(" "), len(p))), nil }

func TestReadStopsAtItsLimit(t *testing.T) {
	if _, err := manifest.Read("f", endless{}); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("got the error %v", err)
	}
}

func TestOtherProjectsObjectsAreNotOurs(t *testing.T) {
	for _, o := range read(t, "apiVersion: helm.example.com/v1\nkind: Release\n---\nreplicas: 2\n---\n- 1\n---\ntext\n---\nkind: [1]\n") {
		if o.Ours || len(o.Faults) > 0 {
			t.Errorf("%s is taken for ours, or has the faults %v", o, o.Faults)
		}
	}
}

func TestNumbersAreAsTheAPIServerGetsThem(t *testing.T) {
	const document = `{"pack_meta":[9007199254740993,1.50,0.10000000000000000001]}`
	if got := string(read(t, document)[0].Pack.Document); got != document {
		t.Errorf("a bare pack reads as %s", got)
	}
	wrapped := read(t, `{"apiVersion":"writ.dev/v1alpha1","kind":"ContextPack","spec":{"document":`+document+`}}`)
	if got, want := string(wrapped[0].Pack.Document), `{"pack_meta":[9007199254740993,1.5,0.1]}`; got != want {
		t.Errorf("a manifest's document reads as %s, want %s", got, want)
	}
}

func TestReadValue(t *testing.T) {
	var got spec.Money
	if err := manifest.ReadValue("f", strings.NewReader("\ufeffcurrency: EUR\r\nminor_units: 5\r\n"), &got); err != nil || got != (spec.Money{MinorUnits: 5, Currency: "EUR"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]string{"": "0 documents", "{} {}": "2 documents", "euros: 1": "euros", "currency: a\ncurrency: b": "duplicate"} {
		if err := manifest.ReadValue("f", strings.NewReader(text), &got); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want one with %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{gateYAML, gateJSON, "a: &a [1]\nb: *a\n---\npack_meta: {}", `{"kind":"List","items":[{"kind":"Release"}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		objects, _ := manifest.Read("f", bytes.NewReader(text))
		for _, o := range objects {
			decoded := o.Pack != nil || o.Capability != nil || o.Gate != nil || o.Release != nil
			if o.Ours && !decoded && len(o.Faults) == 0 {
				t.Errorf("%s has neither a spec nor a fault", o)
			}
		}
	})
}
