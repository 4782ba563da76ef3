package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// The archive holds replies under their paths, and after "$ " commands with what they print.
func TestGraphTranscripts(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/graph.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		command, isCommand := strings.CutPrefix(file.Name, "$ ")
		if !isCommand {
			continue
		}
		t.Run(command, func(t *testing.T) {
			api, server := startAPI(t)
			for _, reply := range archive.Files {
				api.replies[reply.Name] = strings.ReplaceAll(string(reply.Data), "<HIDDEN>", hidden)
			}
			server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if selector := r.FormValue("fieldSelector"); selector != "" {
					api.mutex.Lock()
					fmt.Fprintln(&api.posts, "selected by", selector)
					api.mutex.Unlock()
				}
				api.ServeHTTP(w, r)
			})
			stdout, stderr, err := runInCluster(t, command, "")
			got := stdout + stderr + api.posts.String()
			if err != nil {
				got += "error: " + err.Error() + "\n"
			}
			if diff := cmp.Diff(string(file.Data), got); diff != "" {
				t.Errorf("%s\ngot:\n%s", diff, got)
			}
		})
	}
}
