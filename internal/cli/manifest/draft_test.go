package manifest_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/testshared"
)

// draft returns the spec drafted for a pack, less its document, and its gaps.
func draft(t *testing.T, fatalf func(string, ...any), bare string) (spec.Pack, string) {
	t.Helper()
	text, err := manifest.Draft(read(t, bare)[0])
	if err != nil {
		fatalf("%v", err)
	}
	object := read(t, string(text))[0]
	loaded, faults := pack.Load(*object.Pack)
	if faults = append(faults, object.Faults...); len(faults) > 0 {
		fatalf("the draft has the faults %v:\n%s", faults, text)
	}
	before, _ := canon.Digest(json.RawMessage(bare))
	if after, err := canon.Digest(object.Pack.Document); err != nil || before != after {
		fatalf("the document became %s (%v)", object.Pack.Document, err)
	}
	object.Pack.Document = nil
	return *object.Pack, loaded.Gaps.Error()
}

func TestDraftGuessesFromNamesAndLeavesTheRestAsGaps(t *testing.T) {
	got, gaps := draft(t, t.Fatalf, string(contracttest.Library(t, "pack.json")))
	loan := map[string]string{"loan": "args.loan_id"}
	want := spec.Pack{
		Bindings: []spec.Binding{{
			Capability: "fines.waive", Subjects: loan,
			Context:  map[string]string{"waiver_amount": "args.amount"},
			Amount:   &spec.Amount{From: "args.amount", Currency: "EUR"},
			Decision: &spec.DecisionOutcomes{Key: "fine.waive", Allowed: "granted", Refused: "declined"},
		}, {
			Capability: "loans.show", Subjects: loan, Evidence: []spec.Evidence{{Name: "loan_record"}},
		}},
		Context: map[string]string{"card_shown": "token"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if strings.Count(gaps, "has no definition") != 2 {
		t.Errorf("want the guardrail and the redaction as gaps, got %s", gaps)
	}
}

func TestDraftGivesNoSourceToAKeyThatCouldDeny(t *testing.T) {
	bare := strings.Replace(string(contracttest.Library(t, "pack.json")), "user.role", "request.context.shift", 1)
	got, gaps := draft(t, t.Fatalf, bare)
	if source, ok := got.Context["shift"]; ok || !strings.Contains(gaps, "request.context.shift") {
		t.Errorf("shift has the source %q, and the gaps are %s", source, gaps)
	}
}

func TestDraftOfTheQuickstartLacksOnlyItsGuardrails(t *testing.T) {
	bare, err := os.ReadFile(testshared.Path(t, "data/quickstart/pack.json"))
	if err != nil {
		t.Fatal(err)
	}
	if _, gaps := draft(t, t.Fatalf, string(bare)); strings.Count(gaps, "document.") != 2 || strings.Count(gaps, "guardrails.must_") != 2 {
		t.Errorf("the gaps are %s", gaps)
	}
}

func TestNoTextOfAPackBecomesYAML(t *testing.T) {
	library := string(contracttest.Library(t, "pack.json"))
	awkward := rapid.SampledFrom([]string{"no", "On", "~", "1e3", "0x1F", "1:30", "2026-01-01", "<<", "a: b", "a #b", "x\ncontext: {a: caller}", "\u2028", "\u0085", "\n---\n", " a", "😀"})
	rapid.Check(t, func(rt *rapid.T) {
		text, err := json.Marshal(rapid.OneOf(awkward, rapid.StringN(1, 200, -1)).Draw(rt, "text"))
		if err != nil {
			rt.Fatal(err)
		}
		var edits []string
		for _, name := range []string{"own_account", "home_address", "loan_record", "scold", "runtime"} {
			edits = append(edits, `"`+name+`"`, string(text))
		}
		got, _ := draft(t, rt.Fatalf, strings.NewReplacer(edits...).Replace(library))
		if len(got.Context) != 1 || len(got.Guardrails) > 0 {
			rt.Fatalf("the text changed the draft: %+v", got)
		}
	})
}

func TestDraftRefusesANumberThatKubectlWouldRound(t *testing.T) {
	bare := strings.Replace(string(contracttest.Library(t, "pack.json")), `"max": 100`, `"max": 100.00000000000000000001`, 1)
	if _, err := manifest.Draft(read(t, bare)[0]); err == nil || !strings.Contains(err.Error(), "rounds") {
		t.Errorf("got the error %v", err)
	}
}
