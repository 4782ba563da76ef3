package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// importNotes imports the probe's stdio server, and runs the commands that import prints.
func importNotes(s *store, key string) {
	s.Helper()
	shell := func(line string) string {
		s.Helper()
		out, err := run("", "env", "NOTES_KEY="+key, "XDG_CONFIG_HOME="+s.TempDir(), "sh", "-c", line)
		must(s, err)
		return out
	}
	printed := shell(fmt.Sprintf("kubectl writ import mcp %s --stdio --image %s --read count --approver finance-lead "+
		"--env NOTES_KEY --env 'GREETING=$(HOME)' -- probe stdio", filepath.Join(s.TempDir(), "notes"), image("writ-probe")))
	for line := range strings.SplitSeq(printed, "\n") {
		if strings.HasPrefix(line, "  kubectl ") && !strings.Contains(line, "writ dev") {
			shell(line + " -n " + s.name)
		}
	}
	s.kubectl("rollout", "status", "deployment/notes-server", timeout)
}

func TestAnAgentUsesAStdioServerOnlyThroughItsGateway(t *testing.T) {
	t.Parallel()
	s, key := emptyStore(t, "restricted"), rand.Text()
	importNotes(s, key)
	pod := governedPod("probe", "containers: ["+probe("agent")+"]")
	s.apply(strings.NewReplacer("refunds", "notes", "support-agent", "notes-agent").Replace(pod))
	s.awaitReady("pod/probe")
	const service = "http://notes-server:8080"
	eventually(t, "the server's Service", func() error {
		_, err := s.asAgent("fetch", service+"/healthz")
		return err
	})
	call := func(tool string) string {
		t.Helper()
		out, err := s.asAgent("call", tool)
		must(t, err)
		return out
	}
	wantText(t, call("count"), "call 1, with $(HOME) and [")
	wantText(t, call("count"), "call 2")

	const initialize = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}`
	for _, token := range []string{"", s.kubectl("create", "token", "notes-agent")} {
		_, err := s.asAgent("fetch", service+"/mcp", token, initialize)
		wantError(t, err, "401")
	}
	credential := s.kubectl("get", "secret/notes-credential", "-o", "go-template={{.data.credential | base64decode}}")
	_, err := s.asAgent("fetch", service+"/mcp", credential, initialize)
	must(t, err)
	inAgent, err := s.asAgent("search", credential)
	must(t, err)
	if inServer := s.kubectl("exec", "deployment/notes-server", "-c", "server", "--", "/probe", "search", credential); inAgent+inServer != "" {
		t.Errorf("the bridge's credential is in the agent's %q and the server's %q", inAgent, inServer)
	}

	asked := make(chan error, 1)
	go func() {
		_, err := s.asAgent("call", "crash")
		asked <- err
	}()
	eventually(t, "the request for approval", func() error {
		request := s.kubectl("get", "approvals.ledger.writ.dev", "-o", "name")
		if request == "" {
			return errors.New("there is none")
		}
		s.approve(request)
		return nil
	})
	must(t, <-asked)
	wantText(t, call("crash"), "unknown")
	wantText(t, s.kubectl("get", "operations.ledger.writ.dev"), "unknown")
	wantText(t, call("count"), "call 1")
	wantText(t, s.kubectl("logs", "deployment/notes-server", "-c", "server"), "the server was asked to crash")
}
