package ledger_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

func TestOnlySignedAdoptionsLeadToAnotherTenant(t *testing.T) {
	const redirect = `UPDATE namespaces SET tenant = 'first' WHERE uid = 'other'`
	for name, statements := range map[string][]string{
		"another's records": {redirect},
		"no records":        {`UPDATE namespaces SET tenant = 'nobody' WHERE uid = 'other'`},
		"a forged adoption": {redirect, `UPDATE entries SET body = replace(body, 'third', 'other') WHERE chain = 'adoptions'`},
	} {
		t.Run(name, func(t *testing.T) {
			desk, ctx := runstest.New(t), t.Context()
			for _, uid := range []string{"first", "second", "third", "other"} {
				must(desk.Ledger.Tenant(ctx, uid, "shop"))
			}
			for _, step := range [][2]string{{"third", "second"}, {"second", "first"}} {
				must(0, desk.Ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.Adopt(step[0], step[1], "admin", "it was pruned") }))
			}
			if tenant, err := desk.Ledger.Tenant(ctx, "third", "shop"); tenant != "first" || err != nil {
				t.Errorf("two adoptions led to %q (%v)", tenant, err)
			}
			for _, statement := range statements {
				ledgertest.Alter(t, desk.Options, statement)
			}
			desk.Restart()
			tenant, err := desk.Ledger.Tenant(ctx, "other", "shop")
			if _, tampered := errors.AsType[*record.TamperError](err); !tampered || tenant != "" {
				t.Errorf("got %q (%v), want tampering detected", tenant, err)
			}
		})
	}
}
