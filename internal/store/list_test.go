package store_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

func counter[T any](list func(store.Query) (store.Page[T], error)) func(store.Query) int {
	return func(q store.Query) int { return len(must(list(q)).Items) }
}

func TestEveryListKeepsToItsTenantNameAndRelease(t *testing.T) {
	f := newFixture(t)
	run := f.run("r1")
	f.update(func(tx *store.Tx) {
		decide(tx, run, "d1", nil)
		must(0, tx.Operations().Save(tenant, operation("o1", spec.Confirmed), nil))
		must(0, tx.Approvals().Save(tenant, approval("a1", "one", model.ApprovalPending)))
		must(0, tx.Memories().Save(tenant, memory.Memory{ID: "m1", Release: "desk", ProposedAt: start}))
		must(0, tx.Mandates().Record(tenant, model.Mandate{ID: "n1", Release: "desk", GrantedAt: start}, record.MandateBody{}))
		must(0, tx.Releases().AddProposal(tenant, "desk", promotion.Correction{Proposal: "p1"}))
		for name, count := range map[string]func(store.Query) int{
			"r1": counter(tx.Runs().List), "d1": counter(tx.Calls().List), "o1": counter(tx.Operations().List),
			"a1": counter(tx.Approvals().List), "m1": counter(tx.Memories().List), "n1": counter(tx.Mandates().List),
			"p1": counter(tx.Releases().Proposals),
		} {
			for _, q := range []store.Query{{}, {Tenant: tenant, Release: "desk"}, {Name: name}, {Tenant: tenant, Name: name}} {
				f.equal("those like "+name, count(q), 1)
			}
			for _, q := range []store.Query{
				{Tenant: otherTenant}, {Tenant: otherTenant, Name: name}, {Tenant: otherTenant, Run: "r1"}, {Name: "other"}, {Release: "other"},
			} {
				f.equal("others than "+name, count(q), 0)
			}
		}
	})
}
