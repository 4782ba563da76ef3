package runs_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

// work gives a ledger a call of every verdict, and returns the approved refund's decision.
func work(desk *runstest.Desk) string {
	agent := desk.Open("u1")
	agent.Refund("o1", 4200, "k", spec.Refuse)
	agent.Call("orders.list", `{}`, ``, spec.Refuse)
	desk.Approve(ask(agent), "lead")
	paid := agent.Refund("o1", 4200, "k", spec.Allow)
	agent.Refund("o1", 4200, "k", spec.Repeat)
	agent.Call("orders.get", `{"order":"o2"}`, `{"customer":"c2"}`, spec.Withhold)
	agent.Call("orders.get", `{"order":"o3"}`, `{"customer":"c1","total":0}`, spec.Allow)
	agent.Refund("o3", 1, "k3", spec.Fail)
	agent.Call("orders.get", `{"order":"o4"}`, `{"customer":"c1","total":9,"risk":99}`, spec.Allow)
	agent.Refund("o4", 1, "k4", spec.Escalate)
	must(agent.Try(agent.Request("money.note", `{"order":"o5"}`), spec.Result{Delivery: spec.Lost}))
	agent.Call("money.note", `{"order":"o5"}`, ``, spec.Hold)
	return paid.Decision
}

func replayAll(t *testing.T, desk *runstest.Desk) []ledger.RecordedCall {
	t.Helper()
	var decisions []ledger.RecordedCall
	for query := (ledger.Query{Limit: 5}); ; {
		page := must(desk.Ledger.Decisions(t.Context(), query))
		decisions = append(decisions, page.Items...)
		if query.After = page.Next; page.Next == "" {
			break
		}
	}
	for _, decision := range decisions {
		if report := must(desk.Service.Replay(t.Context(), decision.Tenant, decision.ID)); report.Status != replay.Equal {
			t.Errorf("%s replays as %+v", decision.ID, report)
		}
	}
	return decisions
}

func TestEveryRecordReplaysEqualAndFitsItsSchema(t *testing.T) {
	desk := runstest.New(t)
	work(desk)
	unsettled := desk.Open("u2")
	must(desk.Service.Authorize(t.Context(), desk.Gateway, unsettled.Request("money.note", `{"order":"o6"}`)))
	desk.Restart()
	decisions := replayAll(t, desk)
	if len(decisions) != 14 {
		t.Fatalf("14 calls left %d decisions", len(decisions))
	}
	for _, decision := range decisions {
		contracttest.Validate(t, "decision-record.v1", decision.Record())
		contracttest.Validate(t, "replay-packet.v1", must(desk.Service.Replay(t.Context(), decision.Tenant, decision.ID)).Packet)
	}
	run := must(desk.Service.Get(t.Context(), desk.Gateway, uplink.Scope{RunID: decisions[0].Run, UserToken: desk.Token("u1")}))
	contracttest.Validate(t, "run-context.v1", run.RunContext)
	contracttest.Validate(t, "compiled-context.v1", run.CompiledContext)
}

func TestReplayNoticesWhatWasDoneToTheDatabase(t *testing.T) {
	const run = `chain LIKE 'run-%'`
	for statement, want := range map[string]replay.Status{
		`UPDATE entries SET body = replace(body, '"lead"', '"boss"')`:                                         replay.TamperDetected,
		`DELETE FROM entries WHERE kind = 'vote'`:                                                             replay.TamperDetected,
		`DELETE FROM entries WHERE seq > 12 AND ` + run:                                                       replay.TamperDetected,
		`UPDATE payloads SET ciphertext = (SELECT ciphertext FROM payloads WHERE seq = 2) WHERE seq = 5`:      replay.TamperDetected,
		`UPDATE versions SET data = replace(data, '3000', '5000')`:                                            replay.TamperDetected,
		`UPDATE decisions SET last_seq = 2`:                                                                   replay.TamperDetected,
		`DELETE FROM payloads WHERE seq = 5`:                                                                  replay.Incomplete,
		`DELETE FROM pins`:                                                                                    replay.Incomplete,
		`DELETE FROM payloads WHERE seq IN (SELECT seq FROM entries WHERE kind = 'decision' AND ` + run + `)`: replay.Equal,
	} {
		t.Run(statement, func(t *testing.T) {
			desk := runstest.New(t)
			decision := work(desk)
			ledgertest.Alter(t, desk.Options, statement)
			desk.Restart()
			if report := must(desk.Service.Replay(t.Context(), desk.Gateway.Tenant, decision)); report.Status != want {
				t.Errorf("got %+v, want %s", report, want)
			}
		})
	}
}

func TestPayloadsAndSecretsAreNotOnDiskInTheClear(t *testing.T) {
	desk := runstest.New(t)
	work(desk)
	var disk []byte
	if ledgertest.Server != nil {
		disk = must(ledgertest.Server.Command("pg_dump", desk.Options.URL).Output())
	}
	for _, file := range must(filepath.Glob(desk.Options.Path + "*")) {
		disk = append(disk, must(os.ReadFile(file))...)
	}
	for text, want := range map[string]bool{"order:o1": true, "blue teapot": false, "receipt": false, runstest.Secret: false} {
		if bytes.Contains(disk, []byte(text)) != want {
			t.Errorf("the ledger's files hold %q: %t", text, !want)
		}
	}
}
