package interop

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/test/harness"
)

// The suite calls tools by fixed names, which the Go SDK's reference server has.
const referenceServer = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"

// This test is not parallel, because some of the suite's checks are timed.
func TestTheConformanceSuitePassesButForItsBaseline(t *testing.T) {
	node, program := needNode(t), filepath.Join(t.TempDir(), "reference-server")
	_, err := harness.Output(exec.CommandContext(t.Context(), "go", "build", "-o", program, referenceServer))
	must(t, err)
	for _, revision := range []string{mcpwire.Modern, mcpwire.Legacy} {
		t.Run(revision, func(t *testing.T) {
			gateway := governReads(t, runReferenceServer(t, program, revision)).Gateway
			var report string
			// Some checks allow an answer half a second, which a busy machine can miss.
			must(t, harness.Eventually(t.Context(), "the suite to pass", func(context.Context) (err error) {
				report, err = harness.Output(node.command(t, node.program("conformance"), "server", "--url", gateway.MCPURL,
					"--suite", "all", "--spec-version", revision, "--expected-failures", testdata("baseline-"+revision+".yaml")))
				return err
			}))
			_, summary, _ := strings.Cut(report, "=== SUMMARY ===")
			if t.Log(summary); !strings.Contains(summary, "✓ tools-call-with-progress") {
				t.Errorf("the suite did not run the tools' scenarios:\n%s", report)
			}
		})
	}
}

// runReferenceServer returns the URL of a server whose newest revision is this one.
func runReferenceServer(t *testing.T, program, revision string) string {
	address, err := harness.FreeAddress()
	must(t, err)
	url := "http://" + address.String()
	server, err := cluster.Run(t.Context(), harness.Command{
		Name: "reference-server-" + revision, Path: program,
		Args: []string{"-http", address.String(), fmt.Sprintf("-stateless=%t", revision == mcpwire.Modern)},
		Ready: func(ctx context.Context) error {
			_, err := upstream.NewSender().List(ctx, upstream.Call{URL: url})
			return err
		},
	})
	// It has no clean way to end.
	t.Cleanup(server.Kill)
	must(t, err)
	return url
}
