package profile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/profile"
)

const checkout = "../../.."

var namedTest = regexp.MustCompile(`\[(Test\w+)\]\(([^)]+)\)`)

func TestTheDocsShowEachControlByATestThatExists(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(checkout, "docs/profiles.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, evidence, _ := strings.Cut(string(page), "\n## What shows each control\n")
	for _, control := range profile.Controls() {
		_, row, found := strings.Cut(evidence, "\n| `"+strings.TrimSuffix(control.Name, "@1")+"` |")
		row, _, _ = strings.Cut(row, "\n")
		supported := control.Unsupported == ""
		if !found || namedTest.MatchString(row) != supported || strings.Contains(row, "Not supported") == supported {
			t.Errorf("%s is supported: %t, but its row says %q", control.Name, supported, row)
		}
	}
	for _, link := range namedTest.FindAllStringSubmatch(string(page), -1) {
		source, err := os.ReadFile(filepath.Join(checkout, "docs", link[2]))
		if err != nil || !strings.Contains(string(source), "\nfunc "+link[1]+"(") {
			t.Errorf("%s is not in %s (%v)", link[1], link[2], err)
		}
	}
}
