// Package packtest gives tests a small pack and its capabilities to vary.
package packtest

import (
	_ "embed" // For the fixture.
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

//go:embed desk.yaml
var desk string

// TB is what both testing.TB and rapid.T offer.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Fixture is the content of desk.yaml.
type Fixture struct {
	Pack         spec.Pack         `json:"pack"`
	Capabilities []spec.Definition `json:"capabilities"`
}

// Desk returns the fixture after edits, which are pairs of a text in it and its replacement.
func Desk(t TB, edits ...string) Fixture {
	t.Helper()
	return read(t, desk, edits)
}

func read(t TB, text string, edits []string) Fixture {
	t.Helper()
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("the fixture does not hold %q", edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	var fixture Fixture
	if err := yaml.UnmarshalStrict([]byte(text), &fixture); err != nil {
		t.Fatalf("reading the fixture: %v", err)
	}
	return fixture
}

// Load prepares the fixture, which must have no faults.
func (f Fixture) Load(t TB) (*pack.Pack, []*pack.Capability) {
	t.Helper()
	p, faults := pack.Load(f.Pack)
	var capabilities []*pack.Capability
	for _, definition := range f.Capabilities {
		capability, more := pack.LoadCapability(definition)
		capabilities, faults = append(capabilities, capability), append(faults, more...)
	}
	if len(faults) > 0 {
		t.Fatalf("the fixture has faults: %v", faults)
	}
	return p, capabilities
}

// Pin returns the fixture after edits as a pin, which must be fit to serve.
func Pin(t TB, edits ...string) *pack.Pin {
	t.Helper()
	return Desk(t, edits...).Pin(t)
}

// Pin pins the fixture, which must be fit to serve.
func (f Fixture) Pin(t TB) *pack.Pin {
	t.Helper()
	pin, faults := pack.NewPin(f.Load(t))
	if faults = append(faults, pin.Pack.Gaps...); len(faults) > 0 {
		t.Fatalf("the fixture may not serve: %v", faults)
	}
	return pin
}
