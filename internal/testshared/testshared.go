// Package testshared finds the test data that is kept outside the repository.
package testshared

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Path returns the absolute path of rel under WRIT_SHARED, which is taken from
// the module's root and defaults to ../shared. If there is no such file the
// test is skipped, or failed when CI is set.
func Path(t testing.TB, rel string) string {
	t.Helper()
	dir := cmp.Or(os.Getenv("WRIT_SHARED"), filepath.Join("..", "shared"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(moduleRoot(t), dir)
	}
	path := filepath.Join(dir, rel)
	if _, err := os.Stat(path); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("this test needs outside data; set WRIT_SHARED to the directory that holds %s: %v", rel, err)
	}
	return path
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory; set WRIT_SHARED to an absolute path")
	return ""
}
