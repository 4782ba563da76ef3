package importer_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/cli/importer/importertest"
)

func TestRequestsFitRealDocuments(t *testing.T) {
	t.Parallel()
	fetch := exec.CommandContext(t.Context(), filepath.Join("..", "..", "..", "hack", "tools.sh"), "openapi")
	fetch.Stderr = t.Output()
	dir, err := fetch.Output()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"github", "notion"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			importertest.CheckDocument(t, filepath.Join(strings.TrimSpace(string(dir)), name+".json"))
		})
	}
}
