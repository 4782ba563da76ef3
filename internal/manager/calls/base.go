package calls

import (
	"context"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/store"
)

// chooseBase returns the earlier entry of the run that a decision is most like, so that only their differences are stored.
// The base is valid while the run's head is, which the commit checks. Later decisions like this one find it under label.
func (s *Service) chooseBase(ctx context.Context, a *attempt, decided authorize.DecisionPayload) (base store.Base, label string, _ error) {
	var first int64
	var earlier *model.Operation
	isAsked := func(request model.Approval) bool { return slices.Contains(decided.Decision.Approvals(), request.ID) }
	if i := slices.IndexFunc(decided.Facts.Approvals, isAsked); i >= 0 {
		request := decided.Facts.Approvals[i]
		if label = request.ID; request.Run == a.Run.ID {
			first = request.Entry
		}
	} else if earlier = decided.Facts.Operation; earlier != nil && decided.Decision.Verdict != spec.Allow {
		label = earlier.ID
	} else {
		base, _ = s.Cache.Base(a.Run, a.call.Capability)
		return base, a.call.Capability, nil
	}

	// This is a poll or a repeat. It is like the one before, or else like the call itself.
	base, exact := s.Cache.Base(a.Run, label)
	if exact && base.HasPayload() {
		return base, label, nil
	} else if exact {
		first = base.Seq()
	}
	stored, err := store.Get(ctx, s.DB, func(tx *store.Tx) (store.Base, error) {
		if first == 0 && earlier != nil && earlier.Run == a.Run.ID {
			call, err := tx.Calls().Get(a.Tenant, earlier.Decision)
			if err != nil {
				return base, store.IgnoreNotFound(err)
			}
			first = call.First
		}
		return tx.Entries().Base(a.Run, first)
	})
	if stored.Seq() == 0 {
		return base, label, err
	}
	return stored, label, err
}
