package records_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

// work gives a ledger a call of every verdict, and returns the approved refund's decision.
func work(desk *servicestest.Desk) string {
	agent := desk.Open("u1")
	agent.Refund("o1", 4200, "k", spec.Refuse)
	agent.Call("orders.list", `{}`, ``, spec.Refuse)
	desk.Approve(agent.Ask(), "lead")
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

func TestEveryRecordReplaysEqualAndFitsItsSchema(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	work(desk)
	unsettled := desk.Open("u2")
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, unsettled.Request("money.note", `{"order":"o6"}`)))
	desk.Restart()
	decisions := desk.ReplayAll()
	if len(decisions) != 14 {
		t.Fatalf("14 calls left %d decisions", len(decisions))
	}
	for _, decision := range decisions {
		contracttest.Validate(t, "decision-record.v1", decision.Record())
		contracttest.Validate(t, "replay-packet.v1", must(desk.Records.Replay(t.Context(), decision.Tenant, decision.ID)).Packet)
	}
	run := must(desk.Runs.Get(t.Context(), desk.Gateway, uplink.Scope{RunID: decisions[0].Run, UserToken: desk.Token("u1")}))
	contracttest.Validate(t, "run-context.v1", run.RunContext)
	contracttest.Validate(t, "compiled-context.v1", run.CompiledContext)
}

func TestReplayNoticesWhatWasDoneToTheDatabase(t *testing.T) {
	t.Parallel()
	const run = `chain IN (SELECT chain FROM runs)`
	for statement, want := range map[string]replay.Status{
		`UPDATE bodies SET body = replace(body, '"lead"', '"boss"')`:                                                        replay.TamperDetected,
		`DELETE FROM entries WHERE kind = 'vote'`:                                                                           replay.TamperDetected,
		`DELETE FROM entries WHERE seq > 12 AND ` + run:                                                                     replay.TamperDetected,
		`UPDATE entries SET payload = (SELECT payload FROM entries WHERE seq = 2 AND ` + run + `) WHERE seq = 5 AND ` + run: replay.TamperDetected,
		`UPDATE versions SET data = replace(data, '3000', '5000')`:                                                          replay.TamperDetected,
		`UPDATE calls SET last_seq = 2`:                                                                                     replay.TamperDetected,
		storetest.ErasePayloads + ` WHERE seq = 5`:                                                                          replay.Incomplete,
		`DELETE FROM pins`: replay.Incomplete,
		storetest.ErasePayloads + ` WHERE kind = 'decision' AND seq NOT IN (SELECT seq - payload_base FROM entries WHERE payload_base > 0)`: replay.Equal,
	} {
		t.Run(statement, func(t *testing.T) {
			t.Parallel()
			desk := servicestest.New(t)
			decision := work(desk)
			storetest.Alter(t, desk.Options.Options, statement)
			desk.Restart()
			if report := must(desk.Records.Replay(t.Context(), desk.Gateway.Tenant, decision)); report.Status != want {
				t.Errorf("got %+v, want %s", report, want)
			}
		})
	}
}

func TestPayloadsAndSecretsAreNotOnDiskInTheClear(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	work(desk)
	var disk []byte
	if storetest.Server != nil {
		disk = must(storetest.Server.Command("pg_dump", desk.Options.URL).Output())
	}
	for _, file := range must(filepath.Glob(desk.Options.Path + "*")) {
		disk = append(disk, must(os.ReadFile(file))...)
	}
	storetest.EachValue(t, desk.Options.Options, func(_, _, value string) { disk = append(disk, value...) })
	for text, want := range map[string]bool{"order:o1": true, "blue teapot": false, "receipt": false, servicestest.Secret: false} {
		if bytes.Contains(disk, []byte(text)) != want {
			t.Errorf("the ledger's files hold %q: %t", text, !want)
		}
	}
}
