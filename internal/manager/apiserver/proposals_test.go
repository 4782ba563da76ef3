package apiserver

import (
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/releases"
)

// correctPending says that the first call which waited for approval should have been refused.
func (f *fixture) correctPending() {
	ctx := f.t.Context()
	tenant := must(f.routes["stops"].(stopStore).tenants.named(ctx, "accounts"))(f.t)
	command := releases.Command{Key: tenant.release("payouts"), By: "auditor", Reason: "the invoice was disputed"}
	decision := f.selected("decisions", "writ.dev/state=pending")[0]
	must(releases.New(f.ledger, nil, nil).Correct(ctx, command, decision, replay.Answer{Verdict: spec.Refuse}))(f.t)
}
