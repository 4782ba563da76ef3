package interop

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/internal/gateway/bridge"
)

// serveStdio returns a URL at which a stdio server needs no credential.
func serveStdio(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	local, err := bridge.Start(bridge.Config{Command: cmd.Args, Dir: cmd.Dir, Env: cmd.Env})
	must(t, err)
	target, err := url.Parse(local.URL)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+local.Credential)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { local.Close(); server.Close() })
	return server.URL
}

func TestTheGuideToStdioServers(t *testing.T) {
	t.Parallel()
	node := needNode(t).command(t)
	r := newReader(t, "guides/stdio.md", node.Dir, filepath.Dir(node.Path))
	r.addresses, r.env = []string{"/tmp/", t.TempDir() + "/"}, append(r.env, "XDG_CONFIG_HOME="+t.TempDir())
	r.follow("On your machine")
	r.enter("guide-stdio")
	r.follow("In a cluster")
	r.run("kubectl label namespace guide-stdio pod-security.kubernetes.io/warn=restricted")
	r.run("kubectl apply --warnings-as-errors -f notes/server.yaml")
}
