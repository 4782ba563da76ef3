package cli_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/internal/cli"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/compile/compiletest"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/testshared"
)

var updateOffline = flag.Bool("update-offline", false, "Write the transcripts in testdata/offline again")

// runOffline runs the plugin among files of its own.
func runOffline(t *testing.T, files map[string]string, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	home, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	defer t.Chdir(home)
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var out, errOut strings.Builder
	status = cli.Run(t.Context(), args, strings.NewReader(stdin), &out, &errOut)
	return out.String(), errOut.String(), status
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// libraryFiles returns the library's workflow, with each old text replaced by the new that follows it.
func libraryFiles(t *testing.T, edits ...string) map[string]string {
	t.Helper()
	files := map[string]string{"deploy/env.yaml": readText(t, "testdata/offline/env.yaml"), "deploy/README.md": "{"}
	for _, name := range []string{"pack.json", "request.json", "run-context.json", "deps.json"} {
		files[name] = string(contracttest.Library(t, name))
	}
	files["deploy/pack.yaml"] = "apiVersion: writ.dev/v1alpha1\nkind: ContextPack\nmetadata: {name: library}\nspec:\n" +
		readText(t, "testdata/offline/spec.yaml") + "  document: " + strings.ReplaceAll(files["pack.json"], "\n", "\n    ")
	for name, text := range files {
		files[name] = strings.NewReplacer(edits...).Replace(text)
	}
	return files
}

// Each case's output is in testdata/offline/NAME.txt.
func TestOfflineTranscripts(t *testing.T) {
	const inputs = " --request request.json --run-context run-context.json"
	badPack := []string{
		`"requires_approval_gate": null`, `"requires_approval_gate": "night-porter"`,
		`"rule_id": "large_waiver"`, `"rule_id": "members_only"`,
		`{"==": [{"var": "user.role"}`, `{"equals": [{"var": "usr.role"}`,
		`"priority": 20`, `"priority": -1`,
	}
	unknownOperator := []string{`{"==": [{"var": "user.role"}`, `{"equals": [{"var": "user.role"}`}
	failingCase := []string{"amount: 50}", "amount: 15}"}
	show, _, _ := strings.Cut(readText(t, "testdata/offline/env.yaml"), "---")
	twoConnections := []string{"apiVersion: v1\n", strings.NewReplacer("name: show", "name: again", "8080", "9090").Replace(show) + "---\napiVersion: v1\n"}
	for _, c := range []struct {
		name, command string
		edits         []string
		status        int
	}{
		{"lint-clean", "lint --strict deploy deploy/pack.yaml", nil, 0},
		{"lint-stdin", "lint -", nil, 0},
		{"lint-bare", "lint --strict pack.json", nil, 0},
		{"lint-recursive", "lint -R .", []string{`"name": "Town Library"`, `"name": 1`}, 1},
		{"lint-faults", "lint pack.json deploy", badPack, 1},
		{"lint-other-kinds", "lint deploy/env.yaml", []string{
			"version: 1.0.0", "version: latest", "http://", "ftp://", "groups:", "group:", "@2.1.0", "@^2",
			"  serviceAccounts:", "  identity: {issuer: idp, audience: desk}\n  serviceAccounts:",
		}, 1},
		{"lint-gaps", "lint deploy", []string{"  context: {card_shown: token}\n", ""}, 1},
		{"lint-case", "lint deploy", failingCase, 1},
		{"lint-partial", "lint --strict deploy/env.yaml", nil, 0},
		{"lint-warning", "lint deploy", twoConnections, 0},
		{"lint-strict", "lint --strict deploy", twoConnections, 1},
		{"lint-json", "lint -o json deploy/pack.yaml absent.yaml", failingCase, 1},
		{"lint-release", "lint deploy", []string{
			"role: head_librarian", "role: porter", "loans.show@1.0.0, ", "", "    credential: {secretRef: {name: accounts, key: token}}\n", "",
		}, 1},
		{"lint-release-no-gate", "lint deploy", []string{"{name: head-librarian}", "{name: porter}"}, 1},
		{"lint-release-digest", "lint deploy", []string{"loans.show@1.0.0", "loans.show@1.0.0@sha256:" + strings.Repeat("0", 64)}, 1},
		{"lint-version-taken", "lint deploy/env.yaml", []string{"id: fines.waive", "id: loans.show"}, 1},
		{"lint-large", "lint deploy", []string{"scold", strings.Repeat("scold ", 40_000)}, 0},
		{"lint-too-large", "lint pack.json", []string{"scold", strings.Repeat("scold ", 200_000)}, 1},
		{"lint-nothing", "lint request.json", nil, 1},
		{"lint-escapes", "lint deploy/env.yaml", []string{"groups:", `"\e[2J\u202e\n":`}, 1},
		{"lint-format", "lint -o xml pack.json", nil, 1},
		{"test-pass", "test deploy", nil, 0},
		{"test-fail", "test deploy/pack.yaml", failingCase, 1},
		{"test-filter", "test --run small deploy", failingCase, 0},
		{"test-no-match", "test --run huge deploy", nil, 1},
		{"test-no-cases", "test pack.json", nil, 1},
		{"test-real-schema", "test --run large deploy", []string{"amount: {type: number}", "amount: {type: number, maximum: 10}"}, 1},
		{"test-mismatch", "test deploy", []string{"effect: none,", "effect: local_state,"}, 1},
		{"test-faults", "test deploy", unknownOperator, 1},
		{"init", "init pack.json", nil, 0},
		{"init-faults", "init pack.json", unknownOperator, 1},
		{"init-again", "init deploy/pack.yaml", nil, 1},
		{"compile-policy-error", "compile --pack pack.json" + inputs, unknownOperator, 1},
		{"compile-faults", "compile --pack deploy/pack.yaml" + inputs, badPack[:2], 1},
		{"compile-wrong-kind", "compile --pack deploy/pack.yaml" + inputs, []string{"kind: ContextPack", "kind: Contextpack"}, 1},
		{"compile-bad-inputs", "compile --pack deploy/env.yaml --deps absent.json" + inputs, []string{`"message"`, `"mesage"`}, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			golden := "testdata/offline/" + c.name + ".txt"
			files := libraryFiles(t, c.edits...)
			stdout, stderr, status := runOffline(t, files, files["deploy/pack.yaml"], strings.Fields(c.command)...)
			got := fmt.Sprintf("$ kubectl writ %s\n%s-- stderr --\n%s", c.command, stdout, stderr)
			if *updateOffline {
				if err := os.WriteFile(golden, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(readText(t, golden), got); diff != "" || status != c.status {
				t.Errorf("exit status %d, want %d\n%s", status, c.status, diff)
			}
		})
	}
}

func TestTestTakesTheVersionThatAReleasePins(t *testing.T) {
	files := libraryFiles(t)
	capabilities, _, _ := strings.Cut(files["deploy/env.yaml"], "---\napiVersion: writ.dev/v1alpha1\nkind: ApprovalGate")
	files["old.yaml"] = capabilities
	files["new.yaml"] = strings.NewReplacer("1.0.0", "2.0.0", "type: number", "type: number, maximum: 1").Replace(capabilities)
	if stdout, stderr, status := runOffline(t, files, "", "test", "new.yaml", "deploy"); status != 0 {
		t.Errorf("with a Release: %s%s", stdout, stderr)
	}
	if _, stderr, status := runOffline(t, files, "", "test", "new.yaml", "old.yaml", "deploy/pack.yaml"); status == 0 || !strings.Contains(stderr, "hold both") {
		t.Errorf("without one: exit status %d, %s", status, stderr)
	}
}

func TestCompileTakesABarePackOrAManifest(t *testing.T) {
	files := libraryFiles(t)
	want := readText(t, "../core/compile/testdata/library.json")
	for _, pack := range []string{"pack.json", "deploy/pack.yaml", "deploy"} {
		stdout, stderr, status := runOffline(t, files, files["request.json"],
			"compile", "--pack", pack, "--request", "-", "--run-context", "run-context.json", "--deps", "deps.json")
		if diff := cmp.Diff(strings.ReplaceAll(want, `\u0026`, "&"), stdout); diff != "" || status != 0 {
			t.Errorf("%s: exit status %d, %s\n%s", pack, status, stderr, diff)
		}
	}
}

func TestSharedCompileCasesThroughThePlugin(t *testing.T) {
	for _, c := range compiletest.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			files := map[string]string{"p": string(c.Pack), "r": string(c.Request), "c": string(c.RunContext), "d": string(c.Deps)}
			stdout, stderr, status := runOffline(t, files, "", "compile", "--pack", "p", "--request", "r", "--run-context", "c", "--deps", "d")
			var compiled contract.CompiledContext
			err := errors.New(stderr)
			var printed compile.PolicyError
			if status == 0 {
				err = json.Unmarshal([]byte(stdout), &compiled)
			} else if json.Unmarshal([]byte(stdout), &printed) == nil {
				err = &printed
			}
			c.Check(t, &compiled, err)
		})
	}
}

func TestQuickstartPackLintsBareAndWrapped(t *testing.T) {
	bare := readText(t, testshared.Path(t, "data/quickstart/pack.json"))
	wrapped, stderr, status := runOffline(t, nil, bare, "init", "-")
	if status != 0 {
		t.Fatal(stderr)
	}
	if stdout, _, status := runOffline(t, nil, bare, "lint", "--strict", "-"); status != 0 {
		t.Error(stdout)
	}
	// The draft leaves two guardrails for its author to define, and lacks nothing else.
	if stdout, _, _ := runOffline(t, nil, wrapped, "lint", "-"); strings.Count(stdout, "has no definition") != 2 || !strings.Contains(stdout, " 2 errors") {
		t.Error(stdout)
	}
}
