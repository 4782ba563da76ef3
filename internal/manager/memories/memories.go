// Package memories keeps the facts that agents propose for later runs, has people review them, and recalls them.
//
// Package core/memory makes the decisions, and package erasure deletes and corrects memories.
package memories

import (
	"context"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/chain/verify"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
)

// Service is safe for concurrent use.
type Service struct {
	DB       *store.Store
	Cluster  sessions.Gates
	Sessions *sessions.Service
	Cache    *sessions.RunCache
	Limiter  *quota.Limiter
}

// About returns the memories of some subjects that still have a value or a copy, oldest first.
func About(tx *store.Tx, tenant string, subjects ...string) ([]memory.Memory, error) {
	found, err := tx.Memories().About(tenant, subjects...)
	for i, m := range found {
		if err != nil || m.StateAt(tx.Now) != memory.Held {
			continue
		}
		// A rollback or a recovery voids requests. Nobody can answer a void review, so it counts as ended.
		var review model.Approval
		if review, err = tx.Approvals().Get(tenant, m.Review.Approval); review.State == model.ApprovalVoid {
			found[i].Review.Until = tx.Now
		}
	}
	return found, err
}

// Find returns a memory that still has its value.
func Find(tx *store.Tx, tenant, id string) (memory.Memory, error) {
	m, err := tx.Memories().Get(tenant, id)
	if state := m.StateAt(tx.Now); err == nil && !state.HasValue() {
		return m, model.Errorf(model.Gone, model.CodePayloadErased, "%s is %s, and has no value.", id, state).
			WithFix("List the others with: kubectl get memories.ledger.writ.dev")
	}
	return m, records.NotFound(err, "memory", id)
}

// readValues reads the values of memories from their payloads.
func readValues(tx *store.Tx, tenant string, memories []memory.Memory) ([]memory.Known, error) {
	known := make([]memory.Known, len(memories))
	for i, m := range memories {
		known[i].Memory = m
		if err := tx.Payloads().Decode(tenant, m.Run, m.Entry, &known[i].Fact); err != nil {
			return nil, err
		}
		if fact := known[i].Fact; fact.Subject != m.Subject || fact.Predicate != m.Predicate {
			return nil, verify.Mismatch("memories", m.ID, "differs from the signed fact of")
		}
	}
	return known, nil
}

// Save stores a memory, and records it in the chain of its run. fact is the memory.Fact of a new memory, or else nil.
func Save(tx *store.Tx, run *store.Run, m memory.Memory, fact any, progress model.Progress) error {
	if err := tx.Runs().Record(run, record.KindMemory, m, fact, progress); err != nil {
		return err
	}
	return tx.Memories().Save(run.Tenant, m)
}

// Version covers a memory and every other value that its deletion or correction would erase.
func Version(tx *store.Tx, tenant string, m memory.Memory) (string, error) {
	others, err := About(tx, tenant, m.Subject)
	parts := []string{m.ID, string(m.State)}
	for _, other := range others {
		if other.SamePredicate(m) && other.State.HasValue() {
			parts = append(parts, other.ID, string(other.State))
		}
	}
	return commands.Version(parts...), err
}

// List lists memories without their values. Only a query by name gets a Version, since that takes another query.
func (s *Service) List(ctx context.Context, q store.Query) (store.Page[store.Memory], error) {
	return store.Get(ctx, s.DB, func(tx *store.Tx) (store.Page[store.Memory], error) {
		page, err := tx.Memories().List(q)
		if err == nil && q.Name != "" && len(page.Items) > 0 {
			page.Items[0].Version, err = Version(tx, page.Items[0].Tenant, page.Items[0].Memory)
		}
		return page, err
	})
}

// scope describes the run to package memory. Reading the evidence takes more queries, so it is optional.
func (s *Service) scope(tx *store.Tx, session *sessions.Session, withEvidence bool) (memory.Scope, error) {
	scope := memory.Scope{Pack: session.Pin.Pack, Request: session.Request(tx.Now)}
	if !withEvidence {
		return scope, nil
	}
	facts, err := s.Sessions.Evidence(tx, session, scope.Subjects()...)
	// A run that is tied to several subjects has each one's newest evidence of a name. Only the latest of them counts.
	for _, e := range authorize.CurrentEvidence(facts, tx.Now) {
		isNewer := func(other authorize.Evidence) bool { return other.Name == e.Name && other.Claim > e.Claim }
		if !slices.ContainsFunc(facts.Evidence, isNewer) {
			scope.Evidence = append(scope.Evidence, e)
		}
	}
	return scope, err
}
