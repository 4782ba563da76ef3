package profile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/profile"
)

const docs = "../../../docs"

var (
	namedTest = regexp.MustCompile(`\[(Test\w+)\]\(([^)]+)\)`)
	testName  = regexp.MustCompile(`\bTest[A-Z]\w*`)
)

func TestTheDocsShowEachSupportedControlByATest(t *testing.T) {
	_, evidence, _ := strings.Cut(readPage(t, "reference/profiles.md"), "\n## What shows each control\n")
	for _, control := range profile.Controls() {
		_, row, found := strings.Cut(evidence, "\n| `"+strings.TrimSuffix(control.Name, "@1")+"` |")
		row, _, _ = strings.Cut(row, "\n")
		supported := control.Unsupported == ""
		if !found || namedTest.MatchString(row) != supported || strings.Contains(row, "Not supported") == supported {
			t.Errorf("%s is supported: %t, but its row says %q", control.Name, supported, row)
		}
	}
}

func TestEveryTestThatTheDocsNameExists(t *testing.T) {
	for _, name := range []string{"reference/profiles.md", "development/acceptance.md"} {
		page := readPage(t, name)
		links := namedTest.FindAllStringSubmatch(page, -1)
		if len(links) == 0 {
			t.Errorf("%s names no test", name)
		}
		for _, link := range links {
			source, err := os.ReadFile(filepath.Join(docs, filepath.Dir(name), link[2]))
			if err != nil || !strings.Contains(string(source), "\nfunc "+link[1]+"(") {
				t.Errorf("%s: %s is not in %s (%v)", name, link[1], link[2], err)
			}
		}
		for _, bare := range testName.FindAllString(namedTest.ReplaceAllString(page, ""), -1) {
			t.Errorf("%s: %s has no link to its file, so it cannot be checked", name, bare)
		}
	}
}

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(docs, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}
