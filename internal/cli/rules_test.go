package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/contract"
)

// rulesFiles returns a directory in the short form, with each old text in its pack replaced by the new that follows it.
func rulesFiles(t *testing.T, edits ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, name := range []string{"pack.yaml", "capabilities.yaml", "release.yaml"} {
		files[name] = readText(t, "testdata/rules/"+name)
	}
	files["pack.yaml"] = strings.NewReplacer(edits...).Replace(files["pack.yaml"])
	return files
}

func TestAMistakeInARuleIsOneErrorAtItsLine(t *testing.T) {
	const owed = "require: asked <= fine"
	for _, c := range []struct {
		old, replacement string
		line             int
		want             string
	}{
		{"args.reason", "args.reasn", 24, `"reason"`},
		{"asked: args.amount", "asked: args.amont", 14, `"amount"`},
		{"asked: args.amount", "asked: user.rol", 14, `"role"`},
		{"(args.loan_id).fine", "(args.loan_id).fin", 13, `"fine"`},
		{"loan(args", "lon(args", 13, `"loan"`},
		{"asked <= fine", "askd <= fine", 19, `"asked"`},
		{"tool: show_loan", "tool: show_laon", 11, `"show_loan"`},
		{"key: loan_id", "key: loanid", 11, `"loan_id"`},
		{"[show_*]", "[shw_*]", 16, "names no pinned tool"},
		{"call: waive_fine", "call: waive_fin", 29, `"waive_fine"`},
		{"  lookups:", "  lookup:", 10, "unknown field"},
		{owed, "requires: asked <= fine", 19, "unknown field"},
		{"amount: 5,", "amount: 6,", 26, "fails"},
		{owed, "require: false", 19, "in quotes"},
		{owed, "require:", 19, "is empty"},
		{owed, "require: !tool.write", 19, "quotes"},
		{owed, "require: ! tool.write", 19, "quotes"},
		{owed, "require: &a ! tool.write", 19, "quotes"},
		{owed, "require: !has(args.amount) || asked < 5", 19, "quotes"},
		{owed, "require: !(asked > 5 && fine > 5)", 19, "quotes"},
		{owed, "require: *x", 19, "quotes"},
		{owed, "require: asked > 5 ? false : true", 19, "quotes"},
		{owed, "require: 'ill' == args.reason", 19, "quotes"},
		{owed, "require: [1, 2].exists(n, n == asked)", 19, "quotes"},
		{"asked: args.amount", "asked: ! args.amount", 14, "quotes"},
		{"[show_*]}", "[*_loan]}", 16, "quotes"},
		{"[show_*]}", "[*]}", 16, "quotes"},
		{"[show_*]}", "[show_*], require: !tool.write}", 16, "quotes"},
		{"[show_*]}", "[show_*], require: calls.all(c, c.tool != 'a')}", 16, "quotes"},
		{"[show_*]}", "[show_*], require: args.loan_id in ['a']}", 16, "quotes"},
	} {
		for _, command := range []string{"lint .", "lint pack.yaml capabilities.yaml"} {
			files := rulesFiles(t, c.old, c.replacement)
			files["pack.yaml"] = "\ufeff" + strings.ReplaceAll(files["pack.yaml"], "\n", "\r\n")
			stdout, _, status := runOffline(t, files, "", strings.Fields(command)...)
			for _, want := range []string{"pack.yaml", fmt.Sprintf(" line %d: ", c.line), c.want, ": 1 error, 0 warnings"} {
				if status != 1 || !strings.Contains(stdout, want) {
					t.Errorf("%s with %q: want %q, got %d and:\n%s", command, c.replacement, want, status, stdout)
					break
				}
			}
		}
	}
}

func TestVerbsOnAPackWithRules(t *testing.T) {
	misspelt := []string{"args.reason", "args.reasn"}
	for _, c := range []struct {
		command, want string
		edits         []string
		status        int
	}{
		{"lint --strict .", "0 errors, 0 warnings", nil, 0},
		{"lint --strict pack.yaml capabilities.yaml", "0 errors, 0 warnings", nil, 0},
		{"lint pack.yaml", "no case was run: its rules need the tools' Capabilities", nil, 0},
		{"lint --strict pack.yaml release.yaml", "no valid loans.show@1.0.0 is among the files", nil, 1},
		{"lint -o json .", `"line": 24`, misspelt, 1},
		{"test .", "1 passed", nil, 0},
		{"test pack.yaml capabilities.yaml", "1 passed", nil, 0},
		{"test pack.yaml", "its rules need the tools' Capabilities", nil, 1},
		{"test .", "line 24: ", misspelt, 1},
		{"pin .", "- fines.waive@1.0.0@sha256:", nil, 0},
		{"pin .", "line 24: ", misspelt, 1},
		{"pin pack.yaml", "its rules need the tools' Capabilities", nil, 1},
		{"compile --document --pack pack.yaml --pack capabilities.yaml", `"permission_id": "fines.waive"`, nil, 0},
		{"compile --document --pack pack.yaml", "its rules need the tools' Capabilities", nil, 1},
		{"replay --all --pack none --key none -f .", "line 24: ", misspelt, 1},
	} {
		stdout, stderr, status := runOffline(t, rulesFiles(t, c.edits...), "", strings.Fields(c.command)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: got %d and:\n%s%swant %d and %q", c.command, status, stdout, stderr, c.status, c.want)
		}
	}
}

func TestWhatIfUnderAPackWithRules(t *testing.T) {
	for require, want := range map[string]string{"!tool.write": "4 tightened, money.refund", "args.amont == 1": "reads args.amont"} {
		files := map[string]string{
			"audit": readText(t, "../audit/testdata/pack-v1.gz"), "key": readText(t, "../audit/testdata/pack-v1.pem"),
			"pack.yaml": "{apiVersion: writ.dev/v1alpha1, kind: ContextPack, metadata: {name: desk}, " +
				"spec: {id: desk, version: 9.0.0, rules: [{name: all, tools: ['*'], require: '" + require + "'}]}}",
		}
		stdout, stderr, _ := runOffline(t, files, "", "replay", "--all", "--pack", "audit", "--key", "key", "-f", "pack.yaml")
		if !strings.Contains(stdout+stderr, want) {
			t.Errorf("want %q in:\n%s%s", want, stdout, stderr)
		}
	}
}

func TestTheDerivedDocumentIsAContextOSPack(t *testing.T) {
	stdout, stderr, _ := runOffline(t, rulesFiles(t), "", "compile", "--document", "--pack", ".")
	if _, faults := contract.ParsePack(json.RawMessage(stdout)); len(faults) > 0 {
		t.Errorf("%v\n%s", faults, stderr)
	}
}

func TestRulesBesideADocumentAreChecked(t *testing.T) {
	for require, want := range map[string]string{
		"args.amount < 1000": "0 errors", "args.amont < 1000": "line 5: spec.rules[0].require", "args.amount < 0": "fails",
	} {
		files := libraryFiles(t)
		files["deploy/pack.yaml"] = strings.Replace(files["deploy/pack.yaml"], "spec:\n",
			"spec:\n  rules: [{name: cap, tools: [fines.waive], require: "+require+"}]\n", 1)
		if stdout, _, _ := runOffline(t, files, "", "lint", "deploy"); !strings.Contains(stdout, want) {
			t.Errorf("%s: want %q in:\n%s", require, want, stdout)
		}
	}
}
