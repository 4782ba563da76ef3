package interop

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync"
	"testing"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// serveStdio starts a stdio server, and returns a URL at which it gets one message at a time, unchanged.
func serveStdio(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	must(t, errors.Join(errIn, errOut, cmd.Start()))
	// The end of the test kills it.
	t.Cleanup(func() { _ = cmd.Wait() })
	var turn sync.Mutex
	lines := bufio.NewReader(out)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request mcpwire.Message
		body, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodPost || json.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		turn.Lock()
		defer turn.Unlock()
		fmt.Fprintf(in, "%s\n", bytes.TrimSpace(body))
		for request.ID != nil {
			var response mcpwire.Message
			line, err := lines.ReadBytes('\n')
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			if json.Unmarshal(line, &response) == nil && bytes.Equal(response.ID, request.ID) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(line)
				return
			}
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
