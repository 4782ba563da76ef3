package cli_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/writ-dev/writ/internal/cli"
)

// bumpDir is a user's directory, and the current one.
type bumpDir struct{ *testing.T }

func newBumpDir(t *testing.T, files map[string]string) bumpDir {
	t.Chdir(t.TempDir())
	d := bumpDir{t}
	for name, text := range files {
		d.save(name, text)
	}
	return d
}

func (d bumpDir) save(name, text string) {
	d.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		d.Fatal(err)
	}
}

func (d bumpDir) edit(name, old, replacement string) {
	d.Helper()
	text := readText(d.T, name)
	if !strings.Contains(text, old) {
		d.Fatalf("%s lacks %q:\n%s", name, old, text)
	}
	d.save(name, strings.Replace(text, old, replacement, 1))
}

func (d bumpDir) manifests() map[string]string {
	files := map[string]string{}
	names, _ := filepath.Glob("*.yaml")
	for _, name := range names {
		files[name] = readText(d.T, name)
	}
	return files
}

func (d bumpDir) run(command string, wants ...string) string {
	d.Helper()
	var out strings.Builder
	status := cli.Run(d.Context(), strings.Fields(command), strings.NewReader(""), &out, &out)
	for _, want := range wants {
		if !strings.Contains(out.String(), want) {
			d.Errorf("%s: want %q, got %d and:\n%s", command, want, status, &out)
		}
	}
	return out.String()
}

// wantRaised checks that bump raises just these, once, and leaves files that serve.
func (d bumpDir) wantRaised(raised ...string) {
	d.Helper()
	if out := d.run("bump .", raised...); strings.Count(out, "raised   ") != len(raised) {
		d.Errorf("want only %q raised:\n%s", raised, out)
	}
	d.run("bump .", "Nothing was edited.")
	if out := d.run("lint --strict .", " 0 errors, 0 warnings"); strings.Contains(out, "note:") {
		d.Error(out)
	}
}

const raisedPack = "ContextPack library 1.0.0 -> 1.1.0"

func TestBumpChangesNothingButVersionsNamesAndPins(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"plain": func(text string) string { return text },
		"Windows": func(text string) string {
			return "\ufeff" + strings.TrimSpace(strings.ReplaceAll(text, "\n", "\r\n"))
		},
		"UTF-16": func(text string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return saved
		},
		"JSON": func(text string) (saved string) {
			for document := range strings.SplitSeq(strings.TrimPrefix(text, "# The library's policy.\n---\n"), "---\n") {
				data, _ := yaml.YAMLToJSON([]byte(document))
				saved += string(data) + " "
			}
			return saved
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := rulesFiles(t)
			d := newBumpDir(t, files)
			d.run("bump --record .", "recorded 3 versions")
			want := map[string]string{}
			for file, text := range files {
				text = strings.NewReplacer("fine < 100", "fine < 50", "Shows a loan", "Shows één loan", "8080", "9090").Replace(text)
				d.save(file, save(text))
				want[file] = save(strings.NewReplacer("library-1.0.0", "library-1.1.0", `"1.0.0"`, `"1.1.0"`, "library@1.0.0", "library@1.1.0",
					"show-1-0-0", "show-1-1-0", "show\n  version: 1.0.0", "show\n  version: 1.1.0", "show@1.0.0", "show@1.1.0").Replace(text))
			}
			d.run("bump --dry-run .", raisedPack, "Would write")
			d.wantRaised(raisedPack, "Capability loans.show 1.0.0 -> 1.1.0")
			if diff := cmp.Diff(want, d.manifests()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBumpFindsWhatWasEditedWithoutItsLock(t *testing.T) {
	commit := func(d bumpDir) {
		if _, err := exec.LookPath("git"); err != nil {
			d.Skip(err)
		}
		d.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
		for _, command := range []string{"init", "add .", "-c user.name=a -c user.email=a@example.com commit -m Edit"} {
			if out, err := exec.CommandContext(d.Context(), "git", strings.Fields(command)...).CombinedOutput(); err != nil {
				d.Fatalf("%v: %s", err, out)
			}
		}
	}
	for name, c := range map[string]struct{ before, after func(bumpDir) }{
		"a pin's digests":   {func(d bumpDir) { d.run("pin . --release-file release.yaml") }, func(bumpDir) {}},
		"the last commit":   {commit, func(bumpDir) {}},
		"an earlier commit": {commit, commit},
	} {
		t.Run(name, func(t *testing.T) {
			d := newBumpDir(t, rulesFiles(t))
			c.before(d)
			d.edit("pack.yaml", "fine < 100", "fine < 50")
			c.after(d)
			d.wantRaised(raisedPack)
			d.edit("pack.yaml", "fine < 50", "fine < 100")
			d.wantRaised("library 1.1.0 -> 1.2.0")
		})
	}
	t.Run("nothing", func(t *testing.T) {
		newBumpDir(t, rulesFiles(t)).wantRaised(raisedPack, "loans.show 1.0.0", "now named fines-waive-1.1.0")
	})
}

func TestBumpAfterAnImport(t *testing.T) {
	const earlier = "importer/testdata/with-document/"
	t.Run("with a document", func(t *testing.T) {
		files := map[string]string{}
		for _, name := range []string{"pack.yaml", "capabilities.yaml", "gate.yaml", "release.yaml", "import.lock"} {
			files[name] = readText(t, earlier+name)
		}
		d := newBumpDir(t, files)
		d.edit("pack.yaml", "toolCalls: 1000", "toolCalls: 10")
		d.wantRaised("ContextPack shop 1.0.0 -> 1.1.0, now named shop-1.1.0")
	})
	t.Run("in the short form", func(t *testing.T) {
		source, _ := filepath.Abs("testdata/import/library/openapi.yaml")
		d := newBumpDir(t, nil)
		d.run("import openapi "+source+" . --name shop --approver lead", "Wrote")
		d.run("bump .", "Nothing was edited.")
		d.edit("pack.yaml", "toolCalls: 1000", "toolCalls: 10")
		d.run("import openapi "+source+" . --url http://other", "Wrote")
		d.wantRaised("ContextPack shop 1.0.0 -> 1.1.0")
		d.run("import openapi "+source+" .", "Nothing has changed.")
	})
}

func TestBumpFollowsAVersionThatWasRaisedByHand(t *testing.T) {
	d := newBumpDir(t, rulesFiles(t))
	d.run("bump --record .")
	d.edit("pack.yaml", `"1.0.0"`, `"2.0.0"`)
	d.run("bump .", "renamed  ContextPack library 2.0.0, now named library-2.0.0", "in spec.active")
	d.wantRaised()
}

func TestBumpGivesAStagedReleaseACandidate(t *testing.T) {
	files := rulesFiles(t)
	staged := strings.Replace(files["release.yaml"], "OnPass", "Staged", 1)
	asJSON, _ := yaml.YAMLToJSON([]byte(staged))
	for name, c := range map[string]struct{ release, flag string }{
		"Staged": {staged, ""}, "JSON": {string(asJSON), ""}, "flag": {files["release.yaml"], " --candidate"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newBumpDir(t, files)
			d.save("release.yaml", c.release)
			d.run("bump --record .")
			d.edit("pack.yaml", "fine < 100", "fine < 50")
			d.run("bump ."+c.flag, "in spec.candidate")
			d.edit("pack.yaml", "fine < 50", "fine < 40")
			d.run("bump .", "in spec.candidate")
			var release struct {
				Spec struct{ Active, Candidate struct{ Pack string } }
			}
			err := yaml.Unmarshal([]byte(readText(t, "release.yaml")), &release)
			if got := release.Spec; err != nil || got.Active.Pack != "library@1.0.0" || got.Candidate.Pack != "library@1.2.0" {
				t.Errorf("got %+v (%v)", got, err)
			}
		})
	}
}

func TestABumpThatFailsWritesNothing(t *testing.T) {
	for want, edit := range map[string][3]string{
		"line 19: ":                 {"pack.yaml", "asked <= fine", "askd <= fine"},
		"a YAML alias":              {"pack.yaml", `version: "1.0.0"`, "version: &v 1.0.0\n  runs: {intents: [*v]}"},
		"cannot be edited in place": {"release.yaml", "library@1.0.0", `"library\x401.0.0"`},
		"versions.lock: line 2":     {"versions.lock", "\n", "\n<<<<<<< HEAD\n"},
	} {
		t.Run(want, func(t *testing.T) {
			d := newBumpDir(t, rulesFiles(t))
			d.run("bump --record .")
			d.edit("pack.yaml", "fine < 100", "fine < 50")
			d.edit(edit[0], edit[1], edit[2])
			before := d.manifests()
			if d.run("bump .", want); !maps.Equal(before, d.manifests()) {
				t.Error("files were changed")
			}
		})
	}
}

func TestBumpWarnsOfAPackThatFailsLint(t *testing.T) {
	t.Chdir(devDir(t))
	d := bumpDir{t}
	d.edit("release.yaml", "approval: absent", "approval: finance")
	if out := d.run("bump .", "raised "); strings.Contains(out, "warning") {
		t.Error(out)
	}
	d.edit("pack.yaml", "expect: pending", "expect: allow")
	for _, command := range []string{"bump --dry-run .", "bump ."} {
		d.run(command, "raised ", "waits for a reviewer", "warning: these files fail kubectl writ lint")
	}
}
