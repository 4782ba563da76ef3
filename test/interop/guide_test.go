package interop

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/test/harness"
)

// guideServer runs the reference server, and counts the calls of the guide's write that reach it.
func guideServer(t *testing.T) (address string, writes *atomic.Int32) {
	t.Helper()
	node := needNode(t)
	listen, err := harness.FreeAddress()
	must(t, err)
	server, err := cluster.Run(t.Context(), harness.Command{
		Name: "guide-everything", Path: filepath.Join(node.bin, "node"),
		Args: []string{node.program("mcp-server-everything"), "streamableHttp"}, Env: []string{"PORT=" + strconv.Itoa(listen.Port)},
		Ready: func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", listen.String())
			if err != nil {
				return err
			}
			return conn.Close()
		},
	})
	must(t, err)
	writes = new(atomic.Int32)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: listen.String()})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("toggle-simulated-logging")) {
			writes.Add(1)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { server.Kill(); front.Close() })
	return front.URL, writes
}

func TestGuideWithAnMCPServer(t *testing.T) {
	t.Parallel()
	address, writes := guideServer(t)
	r := newGuideReader(t, "guide-mcp", "http://127.0.0.1:3001", address, "http://everything:3001", address)
	for _, heading := range []string{"Import an MCP server", "Start the agent", "Call the MCP server", "Change something", "Go SDK"} {
		r.follow(heading)
	}
	if got := writes.Load(); got != 1 {
		t.Errorf("the write reached the server %d times, want once", got)
	}
	r.run(fmt.Sprintf("go -C '%s' run '%s'", cluster.Root, filepath.Join(r.dir, "agent.go")))
	r.expect("Echo: hello")
}

// guideLibrary is the guide's OpenAPI service. It notes each request that has its token.
type guideLibrary struct {
	mu       sync.Mutex
	requests []string
}

const guideToken = "token-of-the-library"

func (l *guideLibrary) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+guideToken {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body)
	query, _ := url.QueryUnescape(r.URL.RawQuery)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s", r.Method, r.URL.Path, query, body)), " "))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"request": %d}`, len(l.requests))
}

func (l *guideLibrary) want(t *testing.T, requests ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if diff := cmp.Diff(requests, l.requests); diff != "" {
		t.Errorf("the service's requests (-want +got):\n%s", diff)
	}
}

func TestGuideWithAnOpenAPIService(t *testing.T) {
	t.Parallel()
	for version, query := range map[string]string{"3.0": "genre=poetry,drama", "3.1": "genre=poetry&genre=drama"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			library := &guideLibrary{}
			service := httptest.NewServer(library)
			t.Cleanup(service.Close)
			r := newGuideReader(t, "guide-openapi-"+strings.ReplaceAll(version, ".", "-"), "http://library:8080", service.URL)
			must(t, os.CopyFS(r.dir, os.DirFS("testdata/guide/"+version)))
			r.run("export LIBRARY_TOKEN=" + guideToken)
			for _, heading := range []string{"Import an OpenAPI service", "Start the agent", "Call the OpenAPI service"} {
				r.follow(heading)
			}
			r.expect(`{"request":2}`)
			r.run(`node agent.mts addBook '{"body": {"title": "Odyssey", "sequel": {"title": "Aeneid", "price": 0}}}'`)
			r.expect("/body/sequel/price")
			library.want(t, "GET /books "+query, `POST /books {"title":"Ulysses"}`)

			promoteChangedService(r, version == "3.1")
			r.run("node agent.mts listBooks")
			r.expect("tools: donateBook listBooks writ_repeat")
			library.want(t, "GET /books "+query, `POST /books {"title":"Ulysses"}`, "GET /shelves")
		})
	}
}

// promoteChangedService imports a new document, and runs the commands that import prints.
// The serving pack's cases call addBook, and fail without it. The sign-off accepts that.
func promoteChangedService(r *guideReader, staged bool) {
	r.t.Helper()
	r.run("sed -e s/addBook/donateBook/ -e s,/books:,/shelves:, openapi.yaml > changed.yaml")
	if staged {
		r.run("sed s/OnPass/Staged/ tools/release.yaml > release.yaml && mv release.yaml tools")
	}
	r.printed = ""
	r.run("kubectl writ import openapi changed.yaml tools")
	_, next, _ := strings.Cut(r.printed, "Next:\n")
	for line := range strings.Lines(next) {
		if r.run(strings.TrimSpace(line)); strings.Contains(line, "sign-off") {
			r.run("kubectl writ approve " + guideRequest)
		}
	}
	r.run("kubectl writ status tools --wait")
}
