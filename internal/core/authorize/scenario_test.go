package authorize_test

import (
	"encoding/json"
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
)

func TestScenarios(t *testing.T) {
	data, err := os.ReadFile("testdata/scenarios.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Scenarios []struct {
			spec.Case
			Edits     []string
			Anonymous bool
		}
	}
	if err := yaml.Unmarshal(data, &file); err != nil || len(file.Scenarios) == 0 {
		t.Fatalf("reading the scenarios: %v", err)
	}
	for _, scenario := range file.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			if scenario.User == nil && !scenario.Anonymous {
				scenario.User = &spec.CaseUser{ID: "u1", Scopes: []string{"refund"}, Claims: json.RawMessage(`{"verified":true,"customer":"c1"}`)}
			}
			for _, failure := range replay.Case(t.Context(), packtest.Pin(t, scenario.Edits...), scenario.Case).Failures {
				t.Error(failure)
			}
		})
	}
}
