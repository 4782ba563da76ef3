package export_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// recordsOfWork is how many records work leaves: two for each call that is sent, and one for any other.
const recordsOfWork = 11

// work makes a run with calls of most verdicts, and returns its name.
func work(desk *servicestest.Desk, order string) string {
	agent := desk.Open("u1")
	agent.Refund(order, 4200, order, spec.Refuse)
	agent.Look(order)
	desk.Approve(agent.Refund(order, 4200, order, spec.Pending).Approvals[0], "lead")
	paid := agent.Refund(order, 4200, order, spec.Allow)
	agent.Refund(order, 4200, order, spec.Repeat)
	agent.Call("orders.get", `{"order":"<&>"}`, `{"customer":"c2"}`, spec.Withhold)
	must(agent.Try(agent.Request("money.note", `{"order":"`+order+`"}`), spec.Result{Delivery: spec.Lost}))
	return paid.RunID
}

// pages is a pack as a client reads it.
type pages struct {
	ctx      context.Context
	exporter *export.Service
	request  export.Request
	// last is nil before the first page.
	last  *export.Page
	lines bytes.Reader
}

func open(ctx context.Context, desk *servicestest.Desk, detail export.Detail, filter audit.Filter) *pages {
	return &pages{
		ctx: ctx, exporter: export.New(desk.Ledger),
		request: export.Request{Tenant: desk.Gateway.Tenant, Namespace: desk.Gateway.Namespace, Detail: detail, Filter: filter},
	}
}

func (p *pages) Read(into []byte) (int, error) {
	for p.lines.Len() == 0 {
		if p.last != nil && p.last.Continue == nil {
			return 0, io.EOF
		}
		page, err := p.exporter.Page(p.ctx, p.request)
		if err != nil {
			return 0, err
		}
		p.last, p.request.Continue = &page, page.Continue
		p.lines.Reset(page.Lines)
	}
	return p.lines.Read(into)
}

func exportPack(t *testing.T, desk *servicestest.Desk, detail export.Detail, filter audit.Filter) ([]byte, error) {
	t.Helper()
	return io.ReadAll(open(t.Context(), desk, detail, filter))
}

func reader(pack []byte, keys record.PublicKeys) *audit.Reader {
	return must(audit.NewReader(bytes.NewReader(pack), keys))
}

func verify(pack []byte, keys record.PublicKeys) (audit.Counts, error) {
	r, err := audit.NewReader(bytes.NewReader(pack), keys)
	if err != nil {
		return audit.Counts{}, err
	}
	err = r.Verify(func(audit.Counts) {})
	return r.Counts, err
}

func replays(t *testing.T, pack []byte, keys record.PublicKeys, selection audit.Selection) (map[replay.Status]int, error) {
	t.Helper()
	found := map[replay.Status]int{}
	for replayed, err := range reader(pack, keys).Replay(t.Context(), selection) {
		if err != nil {
			return found, err
		}
		found[replayed.Status]++
	}
	return found, nil
}

func wantReplays(t *testing.T, pack []byte, keys record.PublicKeys, selection audit.Selection, status replay.Status, records int) {
	t.Helper()
	if found, err := replays(t, pack, keys, selection); err != nil || len(found) != 1 || found[status] != records {
		t.Errorf("got %v (%v), want %d records %s", found, err, records, status)
	}
}

func wantTampered(t *testing.T, what string, err error) {
	t.Helper()
	if _, tampered := errors.AsType[*record.TamperError](err); !tampered {
		t.Errorf("%s gave %v, want tampering detected", what, err)
	}
}
