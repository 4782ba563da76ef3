package testshared

import (
	"path/filepath"
	"testing"
)

// recorder notes how a test would have been stopped.
type recorder struct {
	testing.TB
	stopped string
}

func (r *recorder) Skipf(string, ...any)  { r.stopped = "skipped" }
func (r *recorder) Fatalf(string, ...any) { r.stopped = "failed" }

func TestPath(t *testing.T) {
	for _, c := range []struct{ rel, ci, want string }{
		{"testshared", "true", ""},
		{"absent", "", "skipped"},
		{"absent", "true", "failed"},
	} {
		t.Setenv("WRIT_SHARED", "internal")
		t.Setenv("CI", c.ci)
		r := &recorder{TB: t}
		if path := Path(r, c.rel); r.stopped != c.want || !filepath.IsAbs(path) {
			t.Errorf("Path(%q) with CI=%q is %q and %q, want %q", c.rel, c.ci, path, r.stopped, c.want)
		}
	}
}
