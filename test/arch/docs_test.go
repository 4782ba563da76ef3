package arch

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^( *)```ya?ml[^\n]*\n(.*?)^ *```")
	// A block without this line is an excerpt, or some other program's.
	writManifest = regexp.MustCompile(`(?m)^apiVersion: writ\.dev/`)
)

func TestManifestsInTheDocsPassLint(t *testing.T) {
	programs, err := harness.Prepare(t.Context(), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	checkout := os.DirFS(programs.Root)
	checked := 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "examples/*/README.md"} {
		pages, err := fs.Glob(checkout, pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			text, err := fs.ReadFile(checkout, page)
			if err != nil {
				t.Fatal(err)
			}
			for place, manifest := range manifestsIn(page, string(text)) {
				checked++
				lint := exec.CommandContext(t.Context(), filepath.Join(programs.Bin(), "kubectl-writ"), "lint", "-")
				lint.Stdin = strings.NewReader(manifest)
				if out, err := lint.CombinedOutput(); err != nil {
					t.Errorf("%s: %v\n%s", place, err, out)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no manifest in the docs")
	}
}

// manifestsIn returns a page's complete manifests, by file and line.
func manifestsIn(page, text string) map[string]string {
	manifests := map[string]string{}
	for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
		indent, block := text[at[2]:at[3]], text[at[4]:at[5]]
		block = strings.ReplaceAll("\n"+block, "\n"+indent, "\n")[1:]
		if writManifest.MatchString(block) {
			manifests[page+":"+strconv.Itoa(strings.Count(text[:at[4]], "\n")+1)] = block
		}
	}
	return manifests
}
