package runs_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/manager/audit"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

// storedLedger holds the calls of work, in the first released format. It must never be written again.
const storedLedger = "testdata/ledger-v1"

// storedRelease holds what an earlier release stored. Its README lists the contents.
const storedRelease = "testdata/release-786de46/"

// storedKeys protect nothing, so they are made of zeros.
func storedKeys() map[string][]byte {
	der := must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	return map[string][]byte{
		ledger.SigningKeyName:    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		ledger.EncryptionKeyName: make([]byte, 32),
	}
}

// storedOptions returns the options of an empty database that has the keys of the stored ledgers.
func storedOptions(t *testing.T, desk *runstest.Desk) ledger.Options {
	t.Helper()
	options := ledgertest.Empty(t)
	options.Clock, options.Keys = desk.Clock, must(ledger.ParseKeys(storedKeys()))
	return options
}

func gunzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

// restoreSQLite restarts the desk on a copy of a stored SQLite ledger.
func restoreSQLite(t *testing.T, desk *runstest.Desk, path string, checkpoint []byte) {
	t.Helper()
	desk.Options, desk.Checkpoint.Data = storedOptions(t, desk), checkpoint
	desk.Options.URL = ""
	must(0, os.WriteFile(desk.Options.Path, gunzip(path), 0o600))
	desk.Restart()
}

// restorePostgres restarts the desk on a database that is loaded from a stored dump.
func restorePostgres(t *testing.T, desk *runstest.Desk, path string, checkpoint []byte) {
	t.Helper()
	desk.Options, desk.Checkpoint.Data = storedOptions(t, desk), checkpoint
	psql := ledgertest.Server.Command("psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", desk.Options.URL)
	psql.Stdin = bytes.NewReader(gunzip(path))
	if output, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("loading %s: %v: %s", path, err, output)
	}
	desk.Restart()
}

// storedNames are the generated names of some stored objects.
type storedNames struct {
	// Approvals.
	Pending, Approved, Denied, Escalated string
	// Runs.
	Withdrawn, Erased, Grouped, Session string
	// An operation.
	Unknown string
}

// upgraded opens the release's ledger in the database under test, a minute after it was written.
func upgraded(t *testing.T) (*runstest.Desk, storedNames) {
	t.Helper()
	desk := runstest.New(t)
	desk.Clock.Advance(time.Minute)
	desk.Cluster.Gate = append(desk.Cluster.Gate, spec.Gate{ID: authorize.DefaultEscalationGate, Role: "fraud", Groups: []string{"finance"}})
	prefix, suffix, restore := storedRelease+"sqlite", ".db.gz", restoreSQLite
	if ledgertest.Server != nil {
		prefix, suffix, restore = storedRelease+"postgres", ".sql.gz", restorePostgres
	}
	restore(t, desk, prefix+suffix, must(os.ReadFile(prefix+".checkpoint.json")))
	var names storedNames
	must(0, json.Unmarshal(must(os.ReadFile(prefix+".names.json")), &names))
	return desk, names
}

// returning opens a run for the user of a stored case, and reads the order that has the same name.
func returning(desk *runstest.Desk, name string) *runstest.Agent {
	agent := desk.Open(name)
	agent.Look(name)
	return agent
}

func TestAStoredLedgerOpensWhole(t *testing.T) {
	desk := runstest.New(t)
	restoreSQLite(t, desk, storedLedger+".db.gz", nil)
	if ledgertest.Server != nil {
		target := storedOptions(t, desk)
		moved := must(ledger.Open(t.Context(), target))
		must(0, errors.Join(desk.Ledger.MoveTo(t.Context(), moved), moved.Close()))
		desk.Options = target
		desk.Restart()
	}
	if entries, decisions := must(desk.Ledger.Verify(t.Context())), replayAll(t, desk); len(decisions) != 13 || entries < 13 {
		t.Errorf("found %d entries and %d decisions, want 13 decisions", entries, len(decisions))
	}
	must(desk.Guard.Recover(t.Context(), desk.Service, "admin", "its checkpoint was not stored with it"))
	pay(desk, "u1", "new", 10, "new", spec.Allow)
}

// storedRecords counts the release's records by how they replay. Those of the erased run are incomplete.
var storedRecords = map[replay.Status]int{replay.Equal: 96, replay.Incomplete: 4}

func TestAStoredReleaseVerifiesAndReplays(t *testing.T) {
	desk, names := upgraded(t)
	ctx := t.Context()
	must(desk.Ledger.Verify(ctx))
	must(0, desk.Guard.Audit(ctx))
	if gap := desk.Guard.Gap(); gap != "" {
		t.Fatalf("calls are held: %s", gap)
	}
	found := map[replay.Status]int{}
	for _, run := range must(desk.Ledger.Runs(ctx, ledger.Query{})).Items {
		target := replay.Target{Keys: desk.Ledger.Keys().Public(), Tenant: run.Tenant, Run: run.ID, Head: run.Head}
		for report, err := range replay.Records(ctx, desk.Ledger.Source(&run), target) {
			if found[must(report, err).Status]++; report.Status != replay.Equal && run.ID != names.Erased {
				t.Errorf("%s replays as %s: %s %+v", report.Decision, report.Status, report.Problem, report.Differences)
			}
		}
	}
	if !maps.Equal(found, storedRecords) {
		t.Errorf("the records replay as %v, want %v", found, storedRecords)
	}
}

func TestAStoredReleasesAuditPackVerifiesAndReplays(t *testing.T) {
	pack, keys := gunzip(storedRelease+"audit.jsonl.gz"), must(audit.ParseKeys(must(os.ReadFile(storedRelease+"audit.pem"))))
	must(0, must(audit.NewReader(bytes.NewReader(pack), keys)).Verify(func(audit.Counts) {}))
	found := map[replay.Status]int{}
	for report, err := range must(audit.NewReader(bytes.NewReader(pack), keys)).Replay(t.Context(), audit.Selection{}) {
		found[must(report, err).Status]++
	}
	if !maps.Equal(found, storedRecords) {
		t.Errorf("the records replay as %v, want %v", found, storedRecords)
	}
}

func TestAStoredReleasesWritesAreNotSentAgain(t *testing.T) {
	desk, names := upgraded(t)
	for _, write := range []struct {
		name, capability, args, key string
		want                        spec.Verdict
	}{
		{"keyed-http", "money.refund", runstest.RefundArgs("keyed-http", 100, "keyed-http"), "", spec.Repeat},
		{"keyed-http", "money.refund", runstest.RefundArgs("keyed-http", 200, "keyed-http"), "", spec.Refuse},
		{"keyed-mcp", "money.note", `{"order":"keyed-mcp"}`, "keyed-mcp", spec.Repeat},
		{"keyless-http", "money.tag", `{"order":"keyless-http"}`, "", spec.Repeat},
		{"keyless-mcp", "money.note", `{"order":"keyless-mcp"}`, "", spec.Repeat},
		{"between", "money.tag", `{"order":"between","text":"on"}`, "", spec.Repeat},
		{"retried", "money.refund", runstest.RefundArgs("retried", 100, "retried"), "", spec.Repeat},
		{"redeemed", "money.refund", runstest.RefundArgs("redeemed", 4200, "redeemed"), "", spec.Repeat},
		{"is-error", "money.note", `{"order":"is-error"}`, "", spec.Hold},
		{"http-402", "money.refund", runstest.RefundArgs("http-402", 100, "http-402"), "", spec.Hold},
		{"http-409", "money.tag", `{"order":"http-409"}`, "", spec.Hold},
		{"unknown", "money.refund", runstest.RefundArgs("unknown", 100, "unknown"), "", spec.Hold},
		{"unknown", "money.refund", runstest.RefundArgs("unknown", 50, "another key"), "", spec.Hold},
		{"not-applied", "money.refund", runstest.RefundArgs("not-applied", 100, "not-applied"), "", spec.Allow},
	} {
		agent := returning(desk, write.name)
		call := agent.Request(write.capability, write.args)
		call.IdempotencyKey = write.key
		answer := must(agent.Try(call, runstest.Answered(`{}`)))
		if answer.Verdict != write.want || (write.want == spec.Repeat && answer.Result == nil) {
			t.Errorf("%s %s: got %s (%v), want %s", write.capability, write.args, answer.Verdict, answer.Reason, write.want)
		}
	}
	resolution := authorize.Resolution{By: "lead", Outcome: spec.Confirmed, Evidence: "the provider's statement"}
	must(0, desk.Service.Resolve(t.Context(), desk.Gateway.Tenant, names.Unknown, resolution))
	returning(desk, "unknown").Refund("unknown", 100, "unknown", spec.Repeat)
	must(desk.Ledger.Verify(t.Context()))
}

func TestAStoredReleasesApprovalsStillMatch(t *testing.T) {
	desk, names := upgraded(t)
	waiting, escalated := returning(desk, "pending"), desk.Open("escalated")
	lookAtRisky(escalated, "escalated", "")
	asked := slices.Concat(
		waiting.Refund("pending", 4200, "pending", spec.Pending).Approvals,
		escalated.Refund("escalated", 100, "escalated", spec.Escalate).Approvals)
	if want := []string{names.Pending, names.Escalated}; !slices.Equal(asked, want) {
		t.Fatalf("the calls wait for %v, want %v", asked, want)
	}
	desk.Approve(names.Pending, "lead")
	desk.Approve(names.Escalated, "lead")
	waiting.Refund("pending", 4200, "pending", spec.Allow)
	escalated.Refund("escalated", 100, "escalated", spec.Allow)
	returning(desk, "approved").Refund("approved", 4200, "approved", spec.Allow)
	for _, id := range []string{names.Pending, names.Escalated, names.Approved} {
		if state := request(t, desk, id).State; state != model.ApprovalRedeemed {
			t.Errorf("%s is %s, want it redeemed", id, state)
		}
	}

	wantCode(t, returning(desk, "denied").Refund("denied", 4200, "denied", spec.Refuse), authorize.CodeApprovalDenied)
	if _, err := desk.Vote(names.Denied, "another-lead", true); err == nil {
		t.Error("a denied request took an approval")
	}
}

func TestAStoredReleasesStopAndRollbackHold(t *testing.T) {
	desk, names := upgraded(t)
	wantCode(t, desk.Open("stopped").Call("orders.get", `{"order":"stopped"}`, "", spec.Hold), authorize.CodeStopped)
	withdrawn := &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("withdrawn"), RunID: names.Withdrawn}}
	wantCode(t, withdrawn.Call("orders.get", `{"order":"withdrawn"}`, "", spec.Fail), authorize.CodeStopped)
	history := must(desk.Ledger.History(t.Context(), desk.Gateway.Tenant, "desk"))
	serving, promoted := promotion.Name(promotion.Serving(history).Pin), promotion.Name(promotion.LastPromoted(history).Pin)
	if serving != "desk@1.0.0" || promoted != "desk@1.1.0" {
		t.Errorf("%s serves, and %s was promoted last", serving, promoted)
	}
}

func TestAStoredReleasesMemoryAndErasureHold(t *testing.T) {
	desk, names := upgraded(t)
	remembering := memoryDesk{desk, t}
	remembering.wantNext("email")
	erased, memories := remembering.openFor("c9")
	if memories != "" {
		t.Errorf("an erased customer's run opens with %q", memories)
	}
	if repeat := erased.Refund("erased", 100, "erased", spec.Repeat); repeat.Result != nil {
		t.Errorf("the repeat of an erased write has the result %s", repeat.Result.Value)
	}
	_, err := desk.Service.Get(t.Context(), desk.Gateway, uplink.Scope{UserToken: erased.Scope.UserToken, RunID: names.Erased})
	wantRefusal(t, err, runs.CodePayloadErased)
	must(0, desk.Ledger.RebuildGraph(t.Context()))
	if found := must(desk.Ledger.About(t.Context(), desk.Gateway.Tenant, "customer:c9", "")); slices.ContainsFunc(found.Items,
		func(decision ledger.RecordedCall) bool { return decision.Run == names.Erased }) {
		t.Error("the graph has the erased customer's decisions again")
	}
}

func TestAStoredReleasesGroupedRunsGoOn(t *testing.T) {
	desk, names := upgraded(t)
	grouped := &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("grouped")}}
	// The refund rests on what the run read before the upgrade.
	paid := grouped.Refund("grouped", 100, "grouped", spec.Allow)
	if paid.RunID != names.Grouped {
		t.Errorf("the call joined %s, want %s", paid.RunID, names.Grouped)
	}
	wantReplay(t, desk, paid.Decision, replay.Equal)

	desk.Gateway.Release = "chat"
	session := &runstest.Agent{Desk: desk, Scope: uplink.Scope{UserToken: desk.Token("session")}}
	call := session.Request("orders.get", `{"order":"another"}`)
	call.SessionID = "session"
	if answer := must(session.Try(call, runstest.Answered(`{"customer":"c2"}`))); answer.RunID != names.Session || answer.Verdict != spec.Withhold {
		t.Errorf("another customer's order got %s in %s, want it withheld in %s", answer.Verdict, answer.RunID, names.Session)
	}
}
