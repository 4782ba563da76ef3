package calls

import (
	"context"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/store"
)

// inputs are all that one decision takes from the ledger and the cluster.
type inputs struct {
	action *authorize.Action
	query  authorize.Query
	// stored are the facts as the ledger gave them, and facts as the decision uses them.
	stored, facts authorize.Facts
	// plain are the call's digests without salts, and unsalted says which of them stay so.
	plain    authorize.PerDigest[string]
	unsalted authorize.PerDigest[bool]
	// cachedAt is when they were taken from the cache. It is zero if they came from the database.
	cachedAt time.Time
}

func (a *attempt) prepare(now time.Time) inputs {
	request := a.Request(now)
	request.Call, request.Authority, request.Lookups = a.call, a.authority, a.lookups
	request.NoObservedLookups = a.noObservedLookups
	request.Destination, request.Timeout = a.connection.URL, a.connection.CallTimeout()
	action := authorize.Prepare(a.Pin, request)
	return inputs{action: action, plain: action.Digests()}
}

func (s *Service) addSalts(tenant string, in *inputs) {
	var salts authorize.PerDigest[string]
	if !in.unsalted.Action {
		salts.Action = s.Keys.Salt(tenant, in.plain.Action)
	}
	if !in.unsalted.Call {
		salts.Call = s.Keys.Salt(tenant, in.plain.Call)
	}
	in.action.AddSalts(salts)
}

// readCached takes the inputs from the run cache, but for the totals of limits. Most calls need no more.
func (s *Service) readCached(ctx context.Context, a *attempt) (in inputs, ok bool) {
	run, _ := s.Cache.Get(a.Tenant, a.Run.ID)
	if run == nil || a.waited || s.Limiter.CheckCalls(run.Progress) != nil {
		return in, false
	}
	a.Run = run
	in = a.prepare(s.DB.EstimateNow())
	in.cachedAt = time.Now()
	err := s.readFacts(ctx, a, &in, func(query authorize.Query) (authorize.Facts, error) {
		facts, ok := s.Cache.Facts(run, query)
		if !ok {
			return facts, store.ErrNotFound
		} else if len(query.Tallies) == 0 {
			return facts, nil
		}
		err := s.DB.Peek(ctx, func(r store.Reader) { r.Totals(run.Tenant, query.Tallies, in.action.Now, &facts.Totals) })
		return facts, err
	}, func(seq int64, into any) error {
		return s.DB.View(ctx, func(tx *store.Tx) error { return tx.Payloads().Decode(run.Tenant, run.ID, seq, into) })
	})
	return in, err == nil && s.addGates(ctx, a, &in) == nil
}

// readStored reads the inputs from the database. If this attempt was claimed before and its reply was lost,
// it returns that call instead.
func (s *Service) readStored(ctx context.Context, a *attempt) (in inputs, claimed store.Call, err error) {
	// This is not in the snapshot, which could be older than the checkpoint that it is compared with.
	var checkBehind func() error
	err = s.DB.Peek(ctx, func(r store.Reader) {
		checkBehind = s.Checkpoint.Watch(r)
		r.Attempt(a.Tenant, a.id, &claimed)
	})
	if err == nil {
		err = checkBehind()
	}
	if err != nil {
		return in, claimed, err
	}
	err = s.DB.View(ctx, func(tx *store.Tx) (err error) {
		if err := s.Sessions.Reload(tx, a.Session); err != nil || claimed.ID != "" {
			return err
		}
		if err := s.Limiter.CheckCalls(a.Run.Progress); err != nil {
			return err
		}
		in = a.prepare(tx.Now)
		if err := tx.Read(func(r store.Reader) { r.Unsalted(a.Tenant, in.plain, &in.unsalted) }); err != nil {
			return err
		}
		facts := func(query authorize.Query) (authorize.Facts, error) { return tx.Runs().Facts(a.Run, query) }
		return s.readFacts(ctx, a, &in, facts, tx.Payloads().Of(a.Run))
	})
	if err == nil && claimed.ID == "" {
		err = s.addGates(ctx, a, &in)
	}
	return in, claimed, err
}

// readFacts evaluates the call's CEL rules, and reads the decision's facts with the content of the evidence that it needs.
// facts answers a query, and payload decodes what an earlier call left.
func (s *Service) readFacts(ctx context.Context, a *attempt, in *inputs,
	facts func(authorize.Query) (authorize.Facts, error), payload func(int64, any) error,
) error {
	s.addSalts(a.Tenant, in)
	payload = s.Limiter.LimitEvidence(payload)
	err := in.action.Consult(func(query authorize.Query) (authorize.Facts, error) {
		found, err := facts(query)
		if err != nil {
			return found, err
		}
		if err := authorize.LoadContent(found.Evidence, func(e authorize.Evidence) bool { return e.Content == nil }, payload); err != nil {
			return found, err
		}
		return found, s.Limiter.ReserveEvidence(ctx, a.Pin.Pack, found.Evidence)
	})
	if err != nil {
		return err
	}
	in.query = in.action.Query()
	if in.stored, err = facts(in.query); err != nil {
		return err
	}
	in.facts = in.stored
	isRead := in.action.Reads(in.action.Subjects())
	return authorize.LoadContent(in.facts.Evidence, func(e authorize.Evidence) bool { return e.Content == nil && isRead(e) }, payload)
}

func (s *Service) addGates(ctx context.Context, a *attempt, in *inputs) (err error) {
	// Votes are counted under the gate as it is now, not as a cache last saw it.
	voted := slices.ContainsFunc(in.facts.Approvals, func(approval model.Approval) bool { return len(approval.Votes) > 0 })
	in.facts.Gates, err = s.Cluster.Gates(ctx, a.Namespace, voted)
	in.facts = in.action.Relevant(in.facts)
	return err
}
