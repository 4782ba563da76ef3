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
	// cachedAt is when they were taken from the cache. It is zero if they came from the database.
	cachedAt time.Time
}

func (a *attempt) prepare(now time.Time) inputs {
	request := a.Request(now)
	request.Call, request.Authority = a.call, a.authority
	request.Destination, request.Timeout = a.connection.URL, a.connection.CallTimeout()
	action := authorize.Prepare(a.Pin, request)
	return inputs{action: action, query: action.Query()}
}

// readCached takes the inputs from the run cache. Most calls need no more.
func (s *Service) readCached(ctx context.Context, a *attempt) (in inputs, ok bool) {
	run, _ := s.Cache.Get(a.Tenant, a.Run.ID)
	if run == nil || a.waited || s.Limiter.CheckCalls(run.Progress) != nil {
		return in, false
	}
	a.Run = run
	in = a.prepare(s.DB.EstimateNow())
	in.cachedAt = time.Now()
	if in.stored, ok = s.Cache.Facts(run, in.query); !ok {
		return in, false
	}
	err := s.loadEvidence(&in, func(seq int64, into any) error {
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
		if in.stored, err = tx.Runs().Facts(a.Run, in.query); err != nil {
			return err
		}
		return s.loadEvidence(&in, tx.Payloads().Of(a.Run))
	})
	if err == nil && claimed.ID == "" {
		err = s.addGates(ctx, a, &in)
	}
	return in, claimed, err
}

// loadEvidence starts the decision's facts from the stored ones, with the content of the evidence that it reads.
func (s *Service) loadEvidence(in *inputs, payload func(int64, any) error) error {
	in.facts = in.stored
	isRead := in.action.Reads(in.action.Subjects())
	missing := func(e authorize.Evidence) bool { return e.Content == nil && isRead(e) }
	return authorize.LoadContent(in.facts.Evidence, missing, s.Limiter.LimitEvidence(payload))
}

func (s *Service) addGates(ctx context.Context, a *attempt, in *inputs) (err error) {
	// Votes are counted under the gate as it is now, not as a cache last saw it.
	voted := slices.ContainsFunc(in.facts.Approvals, func(approval model.Approval) bool { return len(approval.Votes) > 0 })
	in.facts.Gates, err = s.Cluster.Gates(ctx, a.Namespace, voted)
	in.facts = in.action.Relevant(in.facts)
	return err
}
