package cli_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/cli"
)

// devShop is an MCP server. An order's id says what it is like: "asha-large-1" is Asha's, and costs 500.
type devShop struct {
	url           string
	authorization atomic.Value
	cancelled     atomic.Int64
	// The cancellation of a "slow" order receives from held twice before it answers.
	held chan struct{}
}

type devArgs struct {
	ID string `json:"id"`
}

type devOrder struct {
	Customer string `json:"customer"`
	Status   string `json:"status"`
	Total    int    `json:"total"`
}

func newDevShop(t testing.TB) *devShop {
	t.Helper()
	shop := &devShop{held: make(chan struct{})}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	for _, name := range []string{"log_in", "get_order", "cancel"} {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "cancel"}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, args devArgs) (*mcp.CallToolResult, devOrder, error) {
			order, err := shop.answer(name, args.ID)
			return nil, order, err
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shop.authorization.Store(r.Header.Get("Authorization"))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listening.Close)
	shop.url = listening.URL + "/mcp"
	return shop
}

func (s *devShop) answer(tool, id string) (devOrder, error) {
	customer, _, _ := strings.Cut(id, "-")
	order := devOrder{Customer: customer, Status: "pending", Total: 10}
	switch {
	case strings.Contains(id, "absent"):
		return order, errors.New("no such order")
	case strings.Contains(id, "large"):
		order.Total = 500
	case strings.Contains(id, "shipped"):
		order.Status = "shipped"
	case strings.Contains(id, "slow") && tool == "cancel":
		<-s.held
		<-s.held
	}
	if tool == "cancel" {
		s.cancelled.Add(1)
	}
	return order, nil
}

// devProcess is a running kubectl writ dev.
type devProcess struct {
	t         testing.TB
	dir, base string
	interrupt func()
	exited    chan struct{}
	status    int

	mutex   sync.Mutex
	output  strings.Builder
	awaited int
}

func (p *devProcess) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.Write(data)
}

func devDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/dev")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func startDev(t testing.TB, in io.Reader, dir string, flags ...string) *devProcess {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	p := &devProcess{t: t, dir: dir, interrupt: interrupt, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.status = cli.Run(ctx, append([]string{"dev", dir, "--listen", "127.0.0.1:0"}, flags...), in, p, p)
	}()
	t.Cleanup(p.stop)
	p.base = p.await(`Serving \S+ at (\S+)/mcp`)[1]
	return p
}

func (p *devProcess) stop() {
	p.interrupt()
	if <-p.exited; p.status != 0 {
		p.t.Errorf("dev exited with %d:\n%s", p.status, p.printed())
	}
}

func (p *devProcess) printed() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.String()
}

// await waits for a pattern to be printed after the last one that was awaited, and returns its groups.
func (p *devProcess) await(pattern string) []string {
	p.t.Helper()
	expression, deadline := regexp.MustCompile(pattern), time.After(30*time.Second)
	for ended := false; ; {
		text := p.printed()[p.awaited:]
		if at := expression.FindStringIndex(text); at != nil {
			p.awaited += at[1]
			return expression.FindStringSubmatch(text)
		}
		if ended {
			p.t.Fatalf("dev did not print %s:\n%s", pattern, p.printed())
		}
		select {
		case <-time.After(time.Millisecond):
		case <-p.exited:
			ended = true
		case <-deadline:
			ended = true
		}
	}
}

// edit saves the pack as an editor does, and waits for a pattern.
func (p *devProcess) edit(old, replacement, pattern string) {
	p.t.Helper()
	path := filepath.Join(p.dir, "pack.yaml")
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), old) {
		p.t.Fatalf("the pack lacks %q: %v", old, err)
	}
	text = []byte(strings.Replace(string(text), old, replacement, 1))
	if err := errors.Join(os.WriteFile(path+"~", text, 0o600), os.Rename(path+"~", path)); err != nil {
		p.t.Fatal(err)
	}
	p.await(pattern)
}

// devAgent is one conversation of an MCP client.
type devAgent struct {
	t       testing.TB
	id      string
	session *mcp.ClientSession
}

func (p *devProcess) connect(id string) devAgent {
	p.t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	session, err := client.Connect(p.t.Context(), &mcp.StreamableClientTransport{Endpoint: p.base + "/mcp"}, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = session.Close() })
	return devAgent{p.t, id, session}
}

// call checks that a call is refused with a text, or succeeds if that is empty.
func (a devAgent) call(tool, id, refusal string) {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{
		Meta: mcp.Meta{"writ.dev/session": a.id}, Name: tool, Arguments: devArgs{id},
	})
	if err != nil {
		a.t.Errorf("%s %s: %v", tool, id, err)
		return
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != (refusal != "") || !strings.Contains(text, refusal) {
		a.t.Errorf("%s %s: got %s, want the refusal %q", tool, id, text, refusal)
	}
}
