package profile_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/profile"
	"github.com/writ-dev/writ/internal/core/profile/profiletest"
)

type setting struct {
	packtest.Fixture
	profile.Environment
}

func enterprise(t packtest.TB) *setting {
	return &setting{profiletest.Desk(t), profiletest.Environment()}
}

// unmet returns the names of what is not supported, in order and once each.
func (s *setting) unmet(t packtest.TB) []string {
	var names []string
	for _, unmet := range profile.Admit(profiletest.Pin(t, s.Fixture), s.Environment) {
		names = append(names, unmet.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *setting) dropGate(id string) {
	s.Gates = slices.DeleteFunc(s.Gates, func(gate spec.Gate) bool { return gate.ID == id })
}

// weakenings each take one control away from the enterprise setting.
var weakenings = map[string]struct {
	control string
	apply   func(*setting)
}{
	"no identity":        {"identity.authenticated@1", func(s *setting) { s.Release.Identity = nil }},
	"no containment":     {"isolation.required@1", func(s *setting) { s.Release.Containment = spec.ContainmentNone }},
	"only credentials":   {"isolation.required@1", func(s *setting) { s.Release.Containment = "" }},
	"a tool in reach":    {"isolation.required@1", func(s *setting) { s.Release.AllowedHosts = []string{"shop.example"} }},
	"no gate":            {"approval.bound@1", func(s *setting) { s.dropGate("FINANCE") }},
	"an open write":      {"credentials.brokered@1", func(s *setting) { s.Connections["money.note"] = spec.Connection{} }},
	"no clearance":       {"data.flow_policy@1", func(s *setting) { s.Pack.DataFlow = nil }},
	"no processor":       {"data.flow_policy@1", func(s *setting) { s.Capabilities[0].Destination.Processor = "" }},
	"disabled gates":     {"release.pinned@1", func(s *setting) { s.Release.Gates.Disabled = true }},
	"no sign-off":        {"governance.separation@1", func(s *setting) { s.Release.Gates.Approval = "" }},
	"nobody to sign off": {"governance.separation@1", func(s *setting) { s.dropGate("signoff") }},
	"an unenforced guardrail": {"policy.fail_visible@1", func(s *setting) {
		s.Pack.Guardrails = []spec.Guardrail{{Name: "risky", Unenforced: true}}
	}},
	"a browser": {"network.mediated@1", func(s *setting) { s.Capabilities[0].Risk.Interaction = "browser" }},
}

func TestEachWeakeningIsRefusedByItsControl(t *testing.T) {
	if unmet := enterprise(t).unmet(t); len(unmet) > 0 {
		t.Fatalf("with everything in place, %v are unmet", unmet)
	}
	for name, weakening := range weakenings {
		s := enterprise(t)
		if weakening.apply(s); !slices.Equal(s.unmet(t), []string{weakening.control}) {
			t.Errorf("%s: %v are unmet, want %s", name, s.unmet(t), weakening.control)
		}
	}
}

func TestWhatEachProfileAsksOfTheWeakestEnvironment(t *testing.T) {
	const everyEnterpriseControl = "credentials.brokered data.flow_policy governance.separation identity.authenticated isolation.required release.pinned"
	for named, want := range map[profile.Profile]string{
		profile.Core:              "approval.bound identity.authenticated",
		profile.PersonalProactive: "approval.bound credentials.brokered data.flow_policy identity.authenticated isolation.required",
		profile.Enterprise:        "approval.bound " + everyEnterpriseControl,
		profile.DurableDelegated:  "approval.bound identity.authenticated isolation.required",
		profile.HighAssurance:     "approval.bound assurance.fault_evidence " + everyEnterpriseControl,
	} {
		s := &setting{packtest.Desk(t), profile.Environment{Release: spec.Release{Gates: spec.Gates{Disabled: true}}}}
		s.Pack.Profiles = []string{string(named)}
		if got := strings.ReplaceAll(strings.Join(s.unmet(t), " "), "@1", ""); got != want {
			t.Errorf("%s lacks\n%s, want\n%s", named, got, want)
		}
	}
}

func TestNoOtherVersionStandsInForAProfile(t *testing.T) {
	for _, named := range []string{"contextos.enterprise@2", "contextos.enterprise@1.0", "contextos.enterprise@01", "acme.strict@1"} {
		s := enterprise(t)
		if s.Pack.Profiles = append(s.Pack.Profiles, named); !slices.Equal(s.unmet(t), []string{named}) {
			t.Errorf("%s: %v are unmet", named, s.unmet(t))
		}
	}
	for _, named := range []string{"contextos.enterprise", "contextos.enterprise@latest", "contextos.enterprise@>=1", string(profile.Enterprise)} {
		s := enterprise(t)
		s.Pack.Profiles = append(s.Pack.Profiles, named)
		if _, faults := pack.Load(s.Pack); len(faults) != 1 || faults[0].Path != "profiles[1]" {
			t.Errorf("%s: the faults are %v", named, faults)
		}
	}
}

func TestFeaturesFollowFromWhatIsUsed(t *testing.T) {
	always := []profile.Feature{profile.CheckpointResume, profile.ExternalEffects}
	for _, c := range []struct {
		use  func(*setting)
		adds []profile.Feature
	}{
		{func(*setting) {}, nil},
		{func(s *setting) { s.Capabilities[0].Risk.DataScope = "RESTRICTED" }, []profile.Feature{profile.SensitiveData}},
		{func(s *setting) { s.Capabilities[0].Risk.Interaction = "computer" }, []profile.Feature{profile.ArbitraryCode, profile.ExternalNetwork}},
		{func(s *setting) {
			s.Fixture = profiletest.Desk(t, "write_classes_allowed: []", "write_classes_allowed: [preference]")
			s.Pack.Memory = &spec.Memory{Predicates: []spec.Predicate{{Name: "language", NotPersonal: true}}, ReviewGate: "FINANCE"}
		}, []profile.Feature{profile.PersistentMemory}},
		{func(s *setting) { s.Pack.Delegation = &spec.Delegation{ServiceAccounts: []string{"other"}} }, []profile.Feature{profile.Delegation}},
		{func(s *setting) { s.Pack.Runs.Mandates = &spec.Mandates{Capabilities: []string{"orders.get"}} }, []profile.Feature{profile.ProactiveTriggers}},
	} {
		s := enterprise(t)
		c.use(s)
		want := slices.Sorted(slices.Values(slices.Concat(always, c.adds)))
		if got := profile.Features(profiletest.Pin(t, s.Fixture)); !slices.Equal(got, want) {
			t.Errorf("the features are %v, want %v", got, want)
		}
	}
}

func TestAFeatureAddsItsControlsUnderAnyProfile(t *testing.T) {
	s := enterprise(t)
	s.Fixture = profiletest.Desk(t, "data_classification: INTERNAL", "data_classification: CONFIDENTIAL")
	s.Pack.Profiles, s.Pack.DataFlow[0].Class = []string{string(profile.Core)}, "RESTRICTED"
	unmet := profile.Admit(profiletest.Pin(t, s.Fixture), s.Environment)
	const want = "the feature sensitive_data needs data.flow_policy@1: nothing says where CONFIDENTIAL data may go"
	if len(unmet) != 1 || !strings.HasPrefix(unmet[0].String(), want) {
		t.Errorf("got %v", unmet)
	}
}

func TestNoWeakeningOrFurtherProfileHidesAnUnmetControl(t *testing.T) {
	names := slices.Sorted(maps.Keys(weakenings))
	further := []profile.Profile{profile.Core, profile.PersonalProactive, profile.DurableDelegated, profile.HighAssurance, "acme.strict@1"}
	rapid.Check(t, func(t *rapid.T) {
		s := enterprise(t)
		for _, named := range rapid.SliceOfDistinct(rapid.SampledFrom(further), rapid.ID).Draw(t, "profiles") {
			s.Pack.Profiles = append(s.Pack.Profiles, string(named))
		}
		drawn := rapid.SliceOfDistinct(rapid.SampledFrom(names), rapid.ID).Draw(t, "weakenings")
		for _, name := range drawn {
			weakenings[name].apply(s)
		}
		unmet := s.unmet(t)
		for _, name := range drawn {
			if !slices.Contains(unmet, weakenings[name].control) {
				t.Fatalf("with %s, only %v are unmet", name, unmet)
			}
		}
		if s.Pack.Profiles = nil; len(s.unmet(t)) > 0 {
			t.Fatalf("a pack with no profile lacks %v", s.unmet(t))
		}
	})
}

func BenchmarkAdmit(b *testing.B) {
	pin, environment := profiletest.Pin(b, profiletest.Desk(b)), profiletest.Environment()
	for b.Loop() {
		profile.Admit(pin, environment)
	}
}
