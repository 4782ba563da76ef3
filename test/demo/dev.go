package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/writ-dev/writ/test/harness"
)

const instructions = `
Writ is running. Open the console, as a finance lead who may do everything. The link works once:

  %[6]s

Or, in another terminal:

  source %[1]s

See what waits, and approve it as the finance lead:

  kubectl writ status
  kubectl get approvals
  KUBECONFIG=$FINANCE_LEAD kubectl writ approve %[2]s

Be the agent: open a run, read the order, and send the refund. Send it again, and it is a repeat.

  post() { curl -sS -H "Authorization: Bearer $USER_TOKEN" -H 'Content-Type: application/json' -d "$2" "$WRIT_URL$1"; }
  RUN=$(post /v1/runs '{}' | sed -n 's/.*"run_id":"\([^"]*\)".*/\1/p')
  post /v1/runs/$RUN/calls '{"capability_id": "orders.lookup", "args": {"order_id": "ord_chair"}}'
  post /v1/runs/$RUN/calls '{"capability_id": "returns.check", "args": {"order_id": "ord_chair"}}'
  post /v1/runs/$RUN/calls '{"capability_id": "payments.refund",
    "args": {"order_id": "ord_chair", "amount_inr": 4200, "idempotency_key": "ord_chair-4200"}}'

See what was decided, and why:

  kubectl get decisions
  kubectl writ explain %[3]s

An MCP client needs %[4]s and $USER_TOKEN as its bearer token.
The logs are in %[5]s. Press Ctrl-C here to stop and remove everything.`

// widenPack lets the sample data have memories and a mandate.
func widenPack(s *story) { s.AllowMemoryAndMandates() }

// handOver leaves a request pending, says how to go on, and waits to be interrupted.
func handOver(s *story) {
	s.Scene("Put the agent through a morning's work")
	s.Do(func() error { return s.Populate(s.Ctx) })
	s.Confirm("refunds are paid, refused and waiting, one has an unknown outcome, and a looser pack is proposed")
	s.Confirm("one decision is corrected, two facts are remembered, and a CronJob has a mandate")

	s.Scene("Leave a refund of 4,200 waiting")
	run := s.newRun("ord_chair")
	call := s.refund(run, "ord_chair", 4200, pending)
	request := s.request(call)
	s.Do(func() error {
		script, err := s.writeEnvironment(run.Agent)
		if err != nil {
			return err
		}
		viewer, err := s.cluster.AddUser(s.Namespace, "head-of-finance", harness.FinanceLeads, "system:masters")
		if err != nil {
			return err
		}
		link, err := viewer.ServeConsole(s.Ctx)
		if err != nil {
			return err
		}
		logs := filepath.Dir(s.cluster.LogFile(s.Gateway.Name))
		s.Print("", fmt.Sprintf(instructions, quote(script), request, call.Decision, s.Gateway.MCPURL, logs, link))
		<-s.Ctx.Done()
		s.Print("", "\nStopping.")
		return nil
	})
}

// writeEnvironment writes a shell script that points a terminal at the cluster.
func (s *story) writeEnvironment(agent harness.Agent) (string, error) {
	// The directory of assets may hold programs that would hide the user's own.
	bin := filepath.Join(s.cluster.Dir, "bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return "", err
	}
	for _, program := range []string{filepath.Join(s.cluster.Assets, "kubectl"), filepath.Join(s.cluster.Bin(), "kubectl-writ")} {
		if err := os.Symlink(program, filepath.Join(bin, filepath.Base(program))); err != nil {
			return "", err
		}
	}
	lines := []string{
		"PATH=" + quote(bin) + `:"$PATH"`,
		"KUBECONFIG=" + quote(s.Admin.Kubeconfig),
		"FINANCE_LEAD=" + quote(s.FinanceLead.Kubeconfig),
		"WRIT_URL=" + quote(s.Gateway.URL),
		"WRIT_MCP_URL=" + quote(s.Gateway.MCPURL),
		"USER_TOKEN=" + quote(agent.Token),
	}
	script := filepath.Join(s.cluster.Dir, "env.sh")
	return script, os.WriteFile(script, []byte("export "+strings.Join(lines, "\nexport ")+"\n"), 0o600)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
