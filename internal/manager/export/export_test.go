package export_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func storedRun(t *testing.T, desk *servicestest.Desk, id string) store.Run {
	t.Helper()
	return must(store.List(t.Context(), desk.DB, (*store.Tx).Runs, store.Query{Name: id})).Items[0]
}

func TestAPackVerifiesAndReplays(t *testing.T) {
	desk := servicestest.New(t)
	first, keys := work(desk, "o1"), desk.Keys.Public()
	later := desk.Clock.Advance(48 * time.Hour)
	second := storedRun(t, desk, work(desk, "o2"))
	whole := must(exportPack(t, desk, export.Payloads, audit.Filter{}))
	for _, c := range []struct {
		filter audit.Filter
		runs   int
	}{
		{audit.Filter{}, 2}, {audit.Filter{Run: first}, 1}, {audit.Filter{Trace: second.TraceID}, 1},
		{audit.Filter{Since: later}, 1}, {audit.Filter{Until: later}, 1}, {audit.Filter{Until: later.Add(time.Hour)}, 2},
		{audit.Filter{Run: first, Since: later}, 0}, {audit.Filter{Run: "run-\x00"}, 0},
	} {
		pack := must(exportPack(t, desk, export.Payloads, c.filter))
		if counts, err := verify(pack, keys); err != nil || int(counts.Runs) != c.runs || int(counts.Records) != c.runs*recordsOfWork {
			t.Errorf("%+v: got %+v (%v), want %d runs", c.filter, counts, err, c.runs)
		}
		if c.runs > 0 {
			wantReplays(t, pack, keys, audit.Selection{}, replay.Equal, c.runs*recordsOfWork)
			wantReplays(t, whole, keys, audit.Selection{Filter: c.filter}, replay.Equal, c.runs*recordsOfWork)
		}
	}
	wantReplays(t, whole, keys, audit.Selection{Decision: authorize.DecisionID(first, 3)}, replay.Equal, 1)

	bare := must(exportPack(t, desk, export.Records, audit.Filter{}))
	if _, err := verify(bare, keys); err != nil || bytes.Contains(bare, []byte(`"payload":`)) {
		t.Errorf("a pack with no payloads has some, or does not verify: %v", err)
	}
	wantReplays(t, bare, keys, audit.Selection{}, replay.Incomplete, 2*recordsOfWork)
	if lines := must(exportPack(t, desk, export.Nothing, audit.Filter{})); len(lines) > 0 {
		t.Errorf("verifying handed over %s", lines)
	}
}

func TestTamperingIsDetectedAndNeverExported(t *testing.T) {
	in, last := ` chain = `+storetest.Chain("RUN"), `(SELECT head_seq FROM runs WHERE id = 'RUN')`
	for name, statements := range map[string][]string{
		"a changed entry":   {`UPDATE bodies SET body = replace(body, '"lead"', '"boss"') WHERE` + in},
		"a changed trace":   {`UPDATE chains SET trace_id = 'other' WHERE name = 'RUN'`},
		"a removed entry":   {`DELETE FROM entries WHERE kind = 'vote' AND` + in},
		"a removed opening": {`DELETE FROM entries WHERE seq = 1 AND` + in},
		"reordered entries": {
			`UPDATE entries SET seq = -seq WHERE seq IN (3, 4) AND` + in, `UPDATE entries SET seq = 7 + seq WHERE seq < 0`,
		},
		"an appended entry": {
			`INSERT INTO entries SELECT chain, seq + 1, created_at, 0, 0, 0, format, 'close', key_id, hash, hash, substr(hash, 1, 0), signature, body, substr(hash, 1, 0)
			FROM entries WHERE seq = ` + last + ` AND` + in,
			`UPDATE runs SET head_seq = head_seq + 1 WHERE id = 'RUN'`,
		},
		"a cut tail, with its indexes mended": {
			`DELETE FROM entries WHERE seq > 4 AND` + in, `DELETE FROM calls WHERE first_seq > 4 AND` + in,
			`UPDATE runs SET head_seq = 4, head_hash = (SELECT ` + storetest.HashText("hash") + ` FROM entries WHERE seq = 4 AND` + in + `) WHERE id = 'RUN'`,
		},
		"a deleted run": {
			`DELETE FROM entries WHERE` + in, `DELETE FROM calls WHERE` + in, `DELETE FROM runs WHERE id = 'RUN'`, `DELETE FROM chains WHERE name = 'RUN'`,
		},
		"a swapped payload":     {`UPDATE entries SET payload = (SELECT payload FROM entries WHERE seq = 2 AND` + in + `) WHERE seq = 5 AND` + in},
		"a deleted payload":     {storetest.ErasePayloads + ` WHERE seq = 5 AND` + in},
		"a changed anchor":      {`UPDATE bodies SET body = '{"anchors":[]}' WHERE kind = 'anchor'`},
		"a hidden decision":     {`DELETE FROM calls WHERE first_seq = 2 AND` + in},
		"a hidden settlement":   {`UPDATE calls SET last_seq = first_seq WHERE` + in},
		"another's settlement":  {`UPDATE calls SET last_seq = 4 WHERE first_seq = 2 AND` + in},
		"a backdated decision":  {`UPDATE calls SET created_at = 1 WHERE` + in},
		"an unlisted decision":  {`UPDATE calls SET tenant = 1 WHERE` + in},
		"another's chain":       {`UPDATE runs SET chain = (SELECT chain FROM runs WHERE id <> 'RUN') WHERE id = 'RUN'`},
		"a hidden run":          {`DELETE FROM runs WHERE id = 'RUN'`},
		"a run of another user": {`UPDATE runs SET data = replace(data, '"u1"', '"u2"') WHERE id = 'RUN'`},
	} {
		t.Run(name, func(t *testing.T) {
			desk := servicestest.New(t)
			run := storedRun(t, desk, work(desk, "o1"))
			work(desk, "o2")
			must(0, desk.Checkpoint.Publish(t.Context()))
			for _, statement := range statements {
				storetest.Alter(t, desk.Options.Options, strings.ReplaceAll(statement, "RUN", run.ID))
			}
			for _, detail := range []export.Detail{export.Nothing, export.Payloads} {
				for _, filter := range []audit.Filter{{}, {Run: run.ID}, {Trace: run.TraceID}, {Since: run.OpenedAt}} {
					pack, err := exportPack(t, desk, detail, filter)
					wantTampered(t, fmt.Sprintf("exporting %+v", filter), err)
					_, err = verify(pack, desk.Keys.Public())
					wantTampered(t, "what was exported before that", err)
				}
			}
			_, err := desk.Verifier.All(t.Context())
			wantTampered(t, "verifying the whole ledger", err)
		})
	}
}

func TestALedgerThatWasCutBackWithItsAnchorsIsNotExported(t *testing.T) {
	desk := servicestest.New(t)
	work(desk, "o1")
	must(0, desk.Checkpoint.Publish(t.Context()))
	for _, table := range []string{"entries", "calls", "runs", "chains"} {
		storetest.Alter(t, desk.Options.Options, `DELETE FROM `+table)
	}
	_, err := exportPack(t, desk, export.Records, audit.Filter{})
	wantTampered(t, "exporting", err)

	must(desk.Checkpoint.Recover(t.Context(), desk.Erasure, "admin", "a backup was restored"))
	r := reader(must(exportPack(t, desk, export.Records, audit.Filter{})), desk.Keys.Public())
	if err := r.Verify(func(audit.Counts) {}); err != nil || r.Checkpoint.Recovered.IsZero() {
		t.Errorf("after a recovery, got %+v (%v), want a pack that tells of it", r.Checkpoint, err)
	}
}

func TestAChangedPackVersionIsNotExported(t *testing.T) {
	desk := servicestest.New(t)
	storetest.Alter(t, desk.Options.Options, `UPDATE versions SET data = replace(data, '3000', '5000')`)
	_, err := exportPack(t, desk, export.Records, audit.Filter{})
	wantTampered(t, "exporting", err)
}

func TestAnErasureAccountsForItsOwnPayloadsAlone(t *testing.T) {
	desk := servicestest.New(t)
	agent, keys := desk.Open("u1"), desk.Keys.Public()
	agent.Look("o1")
	agent.Look("o2")
	receipt, err := desk.Erasure.Erase(t.Context(), desk.Gateway.Tenant, record.Receipt{Subject: "order:o1", By: "privacy", Reason: "asked"}, false)
	must(0, err)
	pack := must(exportPack(t, desk, export.Payloads, audit.Filter{}))
	if counts, err := verify(pack, keys); err != nil || counts.Erased == 0 || int(counts.Erased) != receipt.Payloads {
		t.Errorf("got %+v (%v), want %d payloads erased", counts, err, receipt.Payloads)
	}
	if found := must(replays(t, pack, keys, audit.Selection{})); found[replay.Incomplete] != 2 || found[replay.Equal] != 2 {
		t.Errorf("got %v, want the records of one call incomplete, and those of the other equal", found)
	}
	storetest.Alter(t, desk.Options.Options, storetest.ErasePayloads+` WHERE seq = 4`)
	_, err = exportPack(t, desk, export.Records, audit.Filter{})
	wantTampered(t, "a payload that went beside an erasure", err)
}

func TestNothingOfAnotherNamespaceIsRevealed(t *testing.T) {
	desk := servicestest.New(t)
	theirs := work(desk, "their-order")
	desk.Gateway.Tenant, desk.Gateway.Namespace = "uid-2", "other"
	desk.Serve(packtest.Pin(t))
	work(desk, "o2")
	must(0, desk.Checkpoint.Publish(t.Context()))
	storetest.Alter(t, desk.Options.Options, `DELETE FROM entries WHERE chain = `+storetest.Chain(theirs))
	reveals := func(text string) bool {
		return strings.Contains(text, theirs) || strings.Contains(text, "uid-1") || strings.Contains(text, "their-order")
	}
	if pack := must(exportPack(t, desk, export.Payloads, audit.Filter{})); reveals(string(pack)) {
		t.Errorf("the pack tells of another namespace:\n%s", pack)
	}
	if counts := must(verify(must(exportPack(t, desk, export.Payloads, audit.Filter{Run: theirs})), desk.Keys.Public())); counts.Entries != 0 {
		t.Errorf("asking for another namespace's run gave %+v", counts)
	}
	must(0, desk.Checkpoint.Audit(t.Context()))
	if pack, err := exportPack(t, desk, export.Payloads, audit.Filter{}); err != nil || reveals(string(pack)) || desk.Checkpoint.Gap() == "" {
		t.Errorf("with the gap %q in another namespace, got %v", desk.Checkpoint.Gap(), err)
	}
}

func TestAnExportOfManyPagesGoesOnWhileTheLedgerIsWritten(t *testing.T) {
	const calls = 140
	desk := servicestest.New(t)
	agent, keys := desk.Open("u1"), desk.Keys.Public()
	refuse := func() { agent.Call("orders.list", `{"padding":"`+strings.Repeat("x", 20_000)+`"}`, ``, spec.Refuse) }
	late := agent.Request("money.note", `{"order":"o9"}`)
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, late))
	for range calls {
		refuse()
	}
	must(agent.Try(late, servicestest.Answered(`{}`)))

	source := open(t.Context(), desk, export.Payloads, audit.Filter{})
	start := make([]byte, 1)
	must(source.Read(start))
	if source.last.Continue == nil {
		t.Fatal("it all fits in one page")
	}
	for _, request := range []export.Request{
		{Tenant: "uid-2", Detail: export.Payloads, Continue: source.last.Continue},
		{Tenant: desk.Gateway.Tenant, Detail: export.Records, Continue: source.last.Continue},
		{Tenant: desk.Gateway.Tenant, Detail: export.Payloads, Continue: source.last.Continue[1:]},
	} {
		if _, err := source.exporter.Page(t.Context(), request); !errors.Is(err, export.ErrBadToken) {
			t.Errorf("a token that is not for this request gave %v", err)
		}
	}
	refuse()
	work(desk, "o2")
	desk.Restart()
	source.exporter = export.New(desk.Ledger)
	pack := append(start, must(io.ReadAll(source))...)
	counts, err := verify(pack, keys)
	if err != nil || counts.Runs != 1 || counts.Records < calls+2 {
		t.Fatalf("got %+v (%v), want the one run that was there at first, whole", counts, err)
	}
	wantReplays(t, pack, keys, audit.Selection{}, replay.Equal, int(counts.Records))
}

func TestEveryRecordComesWithItsReplayPacket(t *testing.T) {
	desk := servicestest.New(t)
	work(desk, "o1")
	packets := 0
	for text := range bytes.Lines(must(exportPack(t, desk, export.Records, audit.Filter{}))) {
		var line struct {
			Entry  record.Entry
			Packet json.RawMessage
		}
		if must(0, json.Unmarshal(text, &line)); line.Packet != nil && bytes.Contains(line.Packet, []byte(line.Entry.Hash)) {
			packets++
		}
	}
	if packets != recordsOfWork {
		t.Errorf("got %d packets for %d records", packets, recordsOfWork)
	}
}
