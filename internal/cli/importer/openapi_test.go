package importer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
)

func withBody(schema string) string {
	return "paths:\n  /x:\n    post: {operationId: x, requestBody: {required: true, content: {application/json: {schema: " + schema + "}}}}\n"
}

func TestBodySchemasKeepTheirMeaning(t *testing.T) {
	const components = `components:
  schemas:
    Text: {type: string}
    Id: {type: integer, readOnly: true}
    Base: {type: object, required: [id, name]}
    a/b c: {type: boolean}
    Cat: {type: object}
    Tree: {type: object, properties: {n: {type: integer}, kids: {type: array, items: {$ref: "#/components/schemas/Tree"}}}}
`
	for name, c := range map[string]struct{ version, schema, fit, unfit string }{
		"nullable":            {"3.0.3", `{type: string, nullable: true, enum: [a]}`, `["a", null]`, `["b", 1]`},
		"nullable ref":        {"3.0.3", `{allOf: [{$ref: "#/components/schemas/Text"}], nullable: true}`, `["a", null]`, `[1]`},
		"exclusive flags":     {"3.0.3", `{minimum: 0, exclusiveMinimum: true, maximum: 5, exclusiveMaximum: false}`, `[1, 5]`, `[0, 6]`},
		"large numbers":       {"3.0.3", `{maximum: 9007199254740993}`, `[9007199254740993]`, `[9007199254740994]`},
		"words of YAML 1.1":   {"3.0.3", `{enum: [no, on, 2026-01-05, "1e3"]}`, `["no", "on", "2026-01-05", "1e3"]`, `[false, true, 1000]`},
		"escaped pointer":     {"3.0.3", `{$ref: "#/components/schemas/a~1b%20c"}`, `[true]`, `[1]`},
		"beside a 3.0 ref":    {"3.0.3", `{$ref: "#/components/schemas/Text", maxLength: 1}`, `["abc"]`, `[1]`},
		"beside a 3.1 ref":    {"3.1.0", `{$ref: "#/components/schemas/Text", maxLength: 1}`, `["a"]`, `["abc", 1]`},
		"const null":          {"3.1.0", `{const: null}`, `[null]`, `[1]`},
		"recursion":           {"3.1.0", `{$ref: "#/components/schemas/Tree"}`, `[{"kids": [{"kids": [{"n": 1}]}]}]`, `[{"kids": [{"kids": [{"n": "a"}]}]}]`},
		"lookahead":           {"3.0.3", `{type: string, pattern: "^(?!a)"}`, `["b"]`, `[1]`},
		"keywords as names":   {"3.0.3", `{properties: {nullable: {type: string}, $ref: {type: string}, "<<": {type: string}}}`, `[{"$ref": "a"}]`, `[{"nullable": 1}, {"$ref": 1}, {"<<": 1}]`},
		"null beside an enum": {"3.1.0", `{anyOf: [{const: null, enum: [a]}, {const: b}]}`, `["b"]`, `[null, "a"]`},
		"null inside a const": {"3.1.0", `{const: {a: null}}`, `[{"a": null}]`, `[{}]`},
		"nullable const":      {"3.0.3", `{type: string, const: a, nullable: true}`, `["a", null]`, `["b"]`},
		"anchor":              {"3.1.0", `{$defs: {a: {$anchor: short, maxLength: 1}}, items: {$ref: "#short"}}`, `[["a"]]`, `[["ab"]]`},
		"id":                  {"3.1.0", `{$id: "https://shop.example/list", $defs: {n: {type: integer}, t: {$id: text, type: string}}, prefixItems: [{$ref: "#/$defs/n"}, {$ref: text}, {$ref: "#/components/schemas/Text"}]}`, `[[1, "a", "b"]]`, `[["a"], [1, 1], [1, "a", 1]]`},
		"dynamic ref":         {"3.1.0", `{$dynamicAnchor: node, type: array, items: {$dynamicRef: "#node"}}`, `[[[]]]`, `[[[1]]]`},
		"tuple":               {"3.0.3", `{items: [{type: integer}], additionalItems: false}`, `[[1]]`, `[["a"], [1, 2]]`},
		"dependencies":        {"3.0.3", `{dependencies: {a: [b], c: {required: [d]}}}`, `[{"a": 1, "b": 1}]`, `[{"a": 1}, {"c": 1}]`},
		"unicode escapes":     {"3.0.3", `{pattern: '^[\u0041-\u005A\u4e00-\u9fa5]\\u$'}`, `["A\\u", "中\\u"]`, `["a\\u"]`},
		"lookahead under not": {"3.0.3", `{type: string, not: {pattern: "^(?=a)"}}`, `["b"]`, `[1]`},
		"lookahead in a key":  {"3.1.0", `{patternProperties: {"^(?!x)": {}}, additionalProperties: false, required: [a]}`, `[{"a": 1}]`, `[{}]`},
		"discriminator":       {"3.0.3", `{oneOf: [{$ref: "#/components/schemas/Tree"}, {$ref: "#/components/schemas/Cat"}], discriminator: {propertyName: kind, mapping: {oak: Tree}}}`, `[{"kind": "oak"}, {"kind": "Cat"}]`, `[{}, {"kind": "Tree"}, {"kind": "oak", "n": "a"}]`},
		"writeOnly":           {"3.0.3", `{required: [pin], properties: {pin: {type: string, writeOnly: true}}}`, `[{"pin": "1"}]`, `[{}]`},
		"readOnly over oneOf": {"3.0.3", `{properties: {id: {readOnly: true}}, oneOf: [{required: [id, a]}, {required: [b]}]}`, `[{"a": 1}]`, `[{}]`},
		"readOnly over allOf": {"3.0.3", `{allOf: [{$ref: "#/components/schemas/Base"}, {properties: {id: {$ref: "#/components/schemas/Id"}}}]}`, `[{"name": "a"}]`, `[{}]`},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.load(strings.Replace(head, "3.0.3", c.version, 1) + withBody(c.schema) + components)
			capability, faults := pack.LoadCapability(p.capabilities()["x"].Definition)
			if len(faults) > 0 {
				t.Fatal(faults)
			}
			for list, want := range map[string]bool{c.fit: true, c.unfit: false} {
				values, err := canon.Decode([]byte(list))
				p.must(err)
				for _, value := range values.([]any) {
					if violations := capability.Input.Violations(map[string]any{"body": value}); (len(violations) == 0) != want {
						t.Errorf("%v: want fit=%t, got %v from %s", value, want, violations, capability.Spec.InputSchema)
					}
				}
			}
		})
	}
}

func TestArgumentsThatCollideGetTheirLocation(t *testing.T) {
	p := newProject(t)
	p.load(head + `paths:
  /orders/{id}/{line}:
    parameters: [{name: id, in: path}, {name: page, in: query, required: true}]
    delete:
      operationId: x
      parameters:
        - {name: id, in: query}
        - {name: id, in: header}
        - {name: body, in: query, style: deepObject, schema: {type: object}}
        - {name: page, in: query}
        - {name: Authorization, in: header, required: true}
      requestBody:
        content:
          text/xml: {}
          application/x-www-form-urlencoded; charset=utf-8:
            schema: {properties: {tags: {type: array}}}
            encoding: {tags: {explode: false}}
`)
	got := p.capabilities()["x"]
	want := &spec.HTTPOperation{
		Method: "DELETE", Path: "/orders/{id_path}/{line}", Query: []string{"body", "id", "page"}, Headers: map[string]string{"id": "id_header"},
		Body: "body_content", ContentType: spec.FormContentType,
		Encoding: map[string]spec.Encoding{"body_content.tags": {Style: spec.StyleForm, Explode: new(false)}},
	}
	if diff := cmp.Diff(want, got.HTTP); diff != "" {
		t.Error(diff)
	}
	p.wantText(string(got.InputSchema), `"required":["id_path","line"]`, `"additionalProperties":false`)
}

func TestNamesAreUsableAndUnique(t *testing.T) {
	p := newProject(t)
	document := head + "paths:\n"
	long := strings.Repeat("long", 30)
	ids := []string{"get.order", "get_order", "Get-Order", "same", "same", long + "a", long + "b", "注文", "on", "7", "_"}
	for i, id := range ids {
		document += fmt.Sprintf("  /p%d: {get: {operationId: '%s'}}\n", i, id)
	}
	if plan := p.load(document); len(plan.Skipped)+len(plan.Notes) > 0 {
		t.Errorf("skipped %v, noted %v", plan.Skipped, plan.Notes)
	}
	names := slices.Sorted(maps.Keys(p.capabilities()))
	if len(names) != len(ids) || slices.ContainsFunc(names, func(name string) bool { return len(name) > 64 || strings.Contains(name, ".") }) {
		t.Errorf("got the names %q", names)
	}
	// A newcomer that sorts first takes no name away.
	if plan := p.load(document + "  /a: {get: {operationId: same}}\n"); len(plan.Changes) != 1 || plan.Changes[0].Action != "added" {
		t.Errorf("got the changes %+v, want one Capability added", plan.Changes)
	}
}

func TestWhatCannotBeCalledIsNamed(t *testing.T) {
	for operation, reason := range map[string]string{
		`{options: {}}`: "does not send OPTIONS",
		`{psot: {}}`:    "does not send PSOT",
		`{post: {requestBody: {content: {multipart/mixed: {}}}}}`:                                          "multipart/mixed",
		`{get: {parameters: [{name: s, in: query, required: maybe}]}}`:                                     "required",
		`{get: {parameters: [{$ref: "#/nowhere"}]}}`:                                                       "names nothing",
		`{get: {parameters: [{$ref: "#/paths/~1bad/get/parameters/0"}]}}`:                                  "circle",
		`{get: {parameters: [{$ref: "absent.yaml"}]}}`:                                                     "absent.yaml",
		`{get: {parameters: [{$ref: "../outside.yaml"}]}}`:                                                 "--ref-root",
		`{get: {parameters: [{name: s, in: query, required: true, style: label, schema: {type: array}}]}}`: "style label",
		`{get: {parameters: [{name: s, in: query, schema: {type: text}}]}}`:                                "not a usable JSON Schema",
		`{get: {security: [{unknown: []}]}}`:                                                               "cannot set up",
		`{get: {security: [{inQuery: [], other: []}]}}`:                                                    "one credential",
		`{head: {requestBody: {required: true, content: {application/json: {schema: {}}}}}}`:               "no meaning with HEAD",
	} {
		t.Run(reason, func(t *testing.T) {
			p := newProject(t)
			p.save("outside.yaml", "{name: s, in: query}")
			plan := p.load(head + "components: {securitySchemes: {inQuery: {type: apiKey, in: query, name: key}}}\npaths:\n  /good: {get: {}}\n  /bad: " + operation)
			if p.wantText(fmt.Sprint(plan.Skipped), " /bad ", reason); len(p.capabilities()) != 1 {
				t.Errorf("imported %v", p.capabilities())
			}
		})
	}
}

func TestRefsFetchOnlyWhatTheUserAllows(t *testing.T) {
	var fetches atomic.Int32
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/api/parts.yaml", http.StatusFound))
	mux.HandleFunc("/api/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "openapi: 3.1.0\nservers: [{url: /v2}]\npaths: {/a: {get: {}}, /b: {get: {parameters: [{$ref: parts.yaml}]}}}")
	})
	mux.HandleFunc("/api/parts.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprint(w, "name: q\nin: query")
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	p := newProject(t)
	fromFile := newProject(t).load(head + "paths: {/a: {get: {}}, /b: {get: {parameters: [{$ref: '" + server.URL + "/api/parts.yaml'}]}}}")
	fromURL, err := p.tryAt(server.URL + "/api/openapi.yaml")
	p.must(err)
	_, err = p.tryAt(server.URL + "/moved")
	if p.wantText(fmt.Sprint(err), "redirects to"); len(fromFile.Skipped) != 1 || len(fromURL.Skipped) != 1 || fetches.Load() != 0 {
		t.Fatalf("skipped %v and %v, after %d fetches", fromFile.Skipped, fromURL.Skipped, fetches.Load())
	}
	p.refRoot = server.URL + "/api"
	_, err = p.tryAt(server.URL + "/api/openapi.yaml")
	p.must(err)
	if got := p.capabilities()["get_b"]; fetches.Load() != 1 || got.Connection.URL != server.URL+"/v2" {
		t.Errorf("after %d fetches, got %+v", fetches.Load(), got)
	}
}

func TestDocumentsThatAreRefused(t *testing.T) {
	many, bomb := head+"paths:\n", "a0: &a0 [x, x]\n"
	for i := range 513 {
		many += fmt.Sprintf("  /p%d: {get: {}}\n", i)
	}
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for document, reason := range map[string]string{
		`swagger: "1.2"`: "is Swagger 1.2", "openapi: 3.2.0": "3.0 and 3.1", "a: b": "not an OpenAPI document", "": "0 documents",
		"\n<html><style>\na: b: c": "a web page",
		"{\n\"openapi\": 3,}":      "line 2", head + "paths: {}\npaths: {}": "duplicate key", head: "nothing to import",
		"openapi: 3.1.0\npaths: {/a: {get: {}}}": "--url", many: "--include", bomb: "aliases", "a: &a [*a]": "deeper",
	} {
		p := newProject(t)
		_, err := p.try(document)
		if p.wantText(fmt.Sprint(err), reason); len(p.files()) > 0 {
			t.Errorf("%s: files were written", reason)
		}
	}
}

func TestHowADocumentIsSavedDoesNotMatter(t *testing.T) {
	document := head + "x-shared: &shared {summary: Café}\npaths:\n  /a:\n    get:\n      <<: *shared\n      description: |\n        One.\n        Two.\n"
	asJSON := `{"openapi": "3.0.3", "servers": [{"url": "https:\/\/shop.example"}], "paths": {"/a": {"get": {"summary": "Caf\u00e9", "description": "One.\nTwo."}}}}`
	clean := newProject(t)
	clean.load(document)
	for _, variant := range []string{"\ufeff" + strings.ReplaceAll(document, "\n", "\r\n"), "---\n" + document + "---\n", asJSON, "\ufeff" + asJSON} {
		p := newProject(t)
		p.load(variant)
		if diff := cmp.Diff(clean.files(), p.files()); diff != "" {
			t.Errorf("%q:\n%s", variant, diff)
		}
	}
}

func TestNumbersThatKubernetesRoundsAreNamed(t *testing.T) {
	p := newProject(t)
	plan := p.load(head + withBody("{minimum: 0.1, maximum: 18446744073709551615}"))
	if p.wantText(fmt.Sprint(plan.Notes), "round 18446744073709551615"); len(plan.Notes) != 1 {
		t.Errorf("got the notes %v", plan.Notes)
	}
}

// Whatever is imported passes its own cases, gates all but GET and HEAD, and is stable.
func FuzzOpenAPI(f *testing.F) {
	library, err := os.ReadFile(filepath.Join("..", "testdata", "import", "library", "openapi.yaml"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(library))
	f.Add(swagger)
	f.Add(strings.Replace(head, "3.0.3", "3.1.0", 1) + withBody(`{$id: a, required: [b], properties: {b: {const: {$id: c}}}}`))
	f.Add(head + withBody(`{allOf: [{$ref: "#/paths/~1x/post/requestBody/content/application~1json/schema"}], required: [a], default: "\n---\n"}`))
	f.Add(`{"openapi": "3.1.0", "servers": [{"url": "http://a"}], "paths": {"/{a}": {"put": {"parameters": [{"name": "a", "in": "query", "schema": true}]}}}}`)
	f.Fuzz(func(t *testing.T, document string) {
		p := newProject(t)
		plan, err := p.try(document)
		if err != nil {
			return
		}
		if notes, _ := json.Marshal(plan.Notes); strings.Contains(string(notes), `"About":"the case`) || strings.Contains(string(notes), `"About":"the Release`) {
			t.Errorf("got the notes %s", notes)
		}
		for name, capability := range p.capabilities() {
			if capability.Risk.IsWrite() == (capability.HTTP.Method == http.MethodGet || capability.HTTP.Method == http.MethodHead) {
				t.Errorf("%s is a %s with the risk %+v", name, capability.HTTP.Method, capability.Risk)
			}
		}
		if again := p.load(document); len(again.Files()) > 0 {
			t.Errorf("importing again wrote %v", again.Files())
		}
	})
}
