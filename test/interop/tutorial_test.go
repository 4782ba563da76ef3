package interop

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/writ-dev/writ/test/harness"
)

var servedURL = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/mcp`)

// terminal is a command that keeps running, with a terminal of its own.
type terminal struct {
	t        *testing.T
	keyboard io.Writer

	mu     sync.Mutex
	screen strings.Builder
}

func (term *terminal) Write(data []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Write(data)
}

func (term *terminal) String() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

func (term *terminal) await(pattern *regexp.Regexp) (match []string) {
	term.t.Helper()
	must(term.t, harness.Eventually(term.t.Context(), pattern.String(), func(context.Context) error {
		if match = pattern.FindStringSubmatch(term.String()); match == nil {
			return fmt.Errorf("the terminal shows:\n%s", term)
		}
		return nil
	}))
	return match
}

// converse types a line of a console block if it is the reader's, and otherwise waits for it.
func (term *terminal) converse(line string) {
	term.t.Helper()
	if keys, typed := map[string]string{"y": "y\n", "^C": "\x03"}[line]; typed {
		_, err := io.WriteString(term.keyboard, keys)
		must(term.t, err)
		return
	}
	term.await(regexp.MustCompile(regexp.QuoteMeta(line)))
}

// tutorialReader follows docs/tutorial.md.
type tutorialReader struct {
	*guideReader
	bin       string
	shop, dev *terminal
}

// start runs a server, and returns its origin once it has printed that.
func (r *tutorialReader) start(line string) (*terminal, string) {
	r.t.Helper()
	// Without kubectl in between, the process is the server itself.
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", "exec "+strings.Replace(line, "kubectl writ", "kubectl-writ", 1))
	cmd.Dir, cmd.Env = r.dir, slices.Concat(r.env, []string{"TMPDIR=" + r.t.TempDir()})
	file, err := pty.Start(cmd)
	must(r.t, err)
	term := &terminal{t: r.t, keyboard: file}
	go func() { _, _ = io.Copy(term, file) }()
	r.t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		must(r.t, file.Close())
		r.t.Logf("$ %s\n%s", line, term)
	})
	return term, term.await(servedURL)[1]
}

// run runs a line of the page. Servers get free ports, and the test does a kubelet's work.
func (r *tutorialReader) run(line string) {
	r.t.Helper()
	var origin string
	switch {
	case strings.HasPrefix(line, "go install "):
		// The harness has built the plugin.
		r.guideReader.run(fmt.Sprintf("go -C '%s' build -o '%s/' %s", cluster.Root, r.bin,
			strings.TrimPrefix(line, "go install ./cmd/kubectl-writ ")))
	case strings.HasPrefix(line, "tutorial serve "):
		r.shop, origin = r.start(strings.NewReplacer(":8080", ":0", " &", "").Replace(line))
		r.addresses = append(r.addresses, "http://127.0.0.1:8080", origin, "http://shop:8080", origin)
	case strings.HasPrefix(line, "kubectl writ dev "):
		r.dev, origin = r.start(line + " --listen 127.0.0.1:0")
		r.env = append(r.env, "WRIT_MCP_URL="+origin+"/mcp")
	case strings.Contains(line, "examples/tutorial/cluster.yaml"):
		r.env = append(r.env, "WRIT_MCP_URL="+r.startPod(filepath.Join(cluster.Root, "examples", "tutorial", "cluster.yaml")))
	case !strings.HasPrefix(line, "make example-images "):
		r.guideReader.run(strings.TrimPrefix(line, "kubectl exec agent -- "))
	}
}

func (r *tutorialReader) follow(headings ...string) {
	r.t.Helper()
	for _, heading := range headings {
		r.followWith(heading, map[string]func(string){"sh": r.run, "console": func(line string) { r.dev.converse(line) }})
	}
}

// wantCancelled checks which writes have reached the shop.
func (r *tutorialReader) wantCancelled(orders ...string) {
	r.t.Helper()
	r.shop.await(regexp.MustCompile(`/mcp\s+cancelled ` + strings.Join(orders, `\s+cancelled `) + `\s+$`))
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	r := &tutorialReader{guideReader: newReader(t, "tutorial.md", t.TempDir(), bin), bin: bin}
	r.follow("Install", "Import the tools", "Write the policy")
	// Each call that needs approval would wait for five seconds.
	r.run("echo '  runs: {approvalWait: 1ms}' >> shop/pack.yaml")
	r.follow("Try it", "Approve a call", "Change a rule")
	r.wantCancelled("o1", "o2")

	r.enter("tutorial")
	r.follow("On a cluster")
	r.wantCancelled("o1", "o2", "o4")
}
