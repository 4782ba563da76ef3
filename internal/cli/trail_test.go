package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestALongJobShowsProgressOnStandardError(t *testing.T) {
	var notices strings.Builder
	var now time.Time
	root := newRoot(env{out: io.Discard, err: &notices, now: func() time.Time { now = now.Add(time.Second); return now }})
	root.SetArgs(strings.Fields("replay --all --pack ../audit/testdata/pack-v1.gz --key ../audit/testdata/pack-v1.pem"))
	if err := root.ExecuteContext(t.Context()); err != nil || strings.Count(notices.String(), "runs so far\n") != 11 {
		t.Errorf("got %v, want a line for every other one of 22 records:\n%s", err, &notices)
	}
}

// wantNoExport checks that an export from a server fails for a cause, and leaves no file.
func wantNoExport(t *testing.T, cause string, serve http.HandlerFunc) {
	t.Helper()
	server := httptest.NewServer(serve)
	defer server.Close()
	t.Setenv("KUBECONFIG", "none")
	dir := t.TempDir()
	_, _, err := runInCluster(t, "export "+filepath.Join(dir, "pack.gz")+" --server "+server.URL, "")
	if left, _ := os.ReadDir(dir); len(left) > 0 || err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestAnInterruptedExportLeavesNoFile(t *testing.T) {
	wantNoExport(t, "interrupted", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "continue") {
			_, _ = io.WriteString(w, `{"gzipData":"e30K","continue":"AA=="}`)
			return
		}
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Signal(os.Interrupt)
		<-r.Context().Done()
	})
}

func TestAnExportWritesNoFileFromPagesThatAreNotCompressed(t *testing.T) {
	wantNoExport(t, "earlier release", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"data":"e30K"}`) })
}
