package mcpwire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

func TestFingerprint(t *testing.T) {
	const definition = `{"name":"t","description":"Pays.","inputSchema":{"type":"object","maximum":9007199254740993}}`
	fingerprint := func(text string) spec.Fingerprint {
		var tool mcpwire.Tool
		if err := mcpwire.Decode([]byte(text), &tool); err != nil {
			t.Fatal(err)
		}
		return tool.Fingerprint()
	}
	// Fingerprints are kept in Git and in the ledger, so these digests may never change.
	want := spec.Fingerprint{Description: "v1:1e24c951b76126d9c6e2f15dd51169b65cb2252480903038", InputSchema: "v1:7d75821e7d22785b9ab6aff0acce2598733aba259d901269"}
	want.UnorderedSchemas = "v1:5e1961119aa78997c1bdca8b498cad90737ea5652fc07e4c"
	for _, same := range []string{
		definition,
		`{"outputSchema":null, "inputSchema":{ "maximum":9007199254740993.0, "type":"\u006fbject" }, "description":"Pays.", "icons":[]}`,
	} {
		if got := fingerprint(same); got != want {
			t.Errorf("%s gave %+v", same, got)
		}
	}
	for old, changed := range map[string]string{
		"993":           "992",
		"Pays.":         "Pays twice.",
		`"description"`: `"title"`,
		`"name":"t"`:    `"annotations":{"readOnlyHint":true}`,
		`"name"`:        `"outputSchema":{},"name"`,
	} {
		if fingerprint(strings.Replace(definition, old, changed, 1)) == want {
			t.Errorf("%s in place of %s is not seen", changed, old)
		}
	}
}

func TestOrderCountsOnlyWhereJSONSchemaGivesItMeaning(t *testing.T) {
	const names, schemas = `["a","b"]`, `[{"type":"string"},{"required":["x","y"]}]`
	reorder := strings.NewReplacer(names, `["b","a"]`, schemas, `[{"required":["y","x"]},{"type":"string"}]`)
	for schema, counts := range map[string]bool{
		`{"required":` + names + `}`:                             false,
		`{"properties":{"const":{"enum":` + names + `}}}`:        false,
		`{"$defs":{"d":{"items":{"type":` + names + `}}}}`:       false,
		`{"prefixItems":[{"not":{"required":` + names + `}}]}`:   false,
		`{"dependentRequired":{"c":` + names + `}}`:              false,
		`{"dependencies":{"c":` + names + `}}`:                   false,
		`{"additionalProperties":{"anyOf":` + schemas + `}}`:     false,
		`{"allOf":` + schemas + `,"oneOf":` + schemas + `}`:      false,
		`{"prefixItems":` + schemas + `}`:                        true,
		`{"items":` + schemas + `}`:                              true,
		`{"const":` + names + `}`:                                true,
		`{"default":{"required":` + names + `}}`:                 true,
		`{"enum":[` + names + `]}`:                               true,
		`{"properties":{"required":{"examples":` + names + `}}}`: true,
		`{"anyOf":` + schemas + `,"items":{"$ref":"#/anyOf/0"}}`: true,
	} {
		was, is := json.RawMessage(schema), json.RawMessage(reorder.Replace(schema))
		got := mcpwire.Tool{InputSchema: was, OutputSchema: was}.Fingerprint().Differences(mcpwire.Tool{InputSchema: is, OutputSchema: is}.Fingerprint())
		if (got != nil) != counts {
			t.Errorf("%s and %s differ in %q", was, is, got)
		}
	}
}
