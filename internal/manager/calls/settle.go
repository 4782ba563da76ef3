package calls

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/breakers"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// Settle records a gateway's report of a claimed call, however late and whatever has been revoked since.
// It returns what the agent may be told.
func (s *Service) Settle(ctx context.Context, gateway sessions.Gateway, request uplink.SettleRequest) (*uplink.Answer, error) {
	ctx = context.WithoutCancel(ctx)
	details, base, err := s.findClaim(ctx, gateway, request.Attempt)
	if err != nil {
		return nil, err
	}
	if details.Report != 0 {
		return settledAnswer(details), nil
	}
	pin, err := s.Catalog.Pin(ctx, gateway.Tenant, details.Run.Pin)
	if err != nil {
		return nil, err
	}
	tool := pin.Tool(details.Capability())
	if err := s.Limiter.ReserveResult(ctx, tool, &request.Result, false); err != nil {
		return nil, err
	}
	settlement := Settlement{Result: request.Result, pod: gateway.Pod, base: base}
	_, err = s.Sessions.Admit(ctx, gateway)
	if refused := model.AsError(err); refused != nil {
		settlement.revoked = &spec.Reason{Code: authorize.CodeRevoked, Message: refused.Message, Fix: refused.Fix}
	} else if err != nil {
		return nil, err
	}
	if err := s.Catalog.Observe(ctx, gateway.Tenant, tool.Capability, request.Result.Listing); err != nil {
		return nil, err
	}
	if err := s.Record(ctx, details, settlement); errors.Is(err, store.ErrConflict) {
		// Another copy of this report, or a resolution, came first.
		return s.Settle(ctx, gateway, request)
	} else if err != nil {
		return nil, err
	}
	// The gateway has the result already, and needs only permission to pass it on.
	answer := settledAnswer(details)
	answer.Release, answer.Result = answer.Result != nil, nil
	return answer, nil
}

// findClaim returns the call of a gateway's attempt, with the gateway's own report if it has made one.
func (s *Service) findClaim(ctx context.Context, g sessions.Gateway, attempt string) (_ *records.CallDetails, _ store.Base, err error) {
	// Only the report that removes a claim from the cache may use it.
	key := claimKey{g.Tenant, attempt}
	cached, _ := s.claims.Peek(key)
	details := cached.details
	if !s.claims.Remove(key) || details == nil {
		cached = openClaim{}
		details, err = store.Get(ctx, s.DB, func(tx *store.Tx) (*records.CallDetails, error) {
			var call store.Call
			if err := tx.Read(func(r store.Reader) { r.Attempt(g.Tenant, attempt, &call) }); err != nil || call.ID == "" {
				return nil, err
			}
			run, err := tx.Runs().Get(g.Tenant, call.Run)
			if err != nil {
				return nil, err
			}
			call.Last = cmp.Or(call.Report, call.Last)
			return records.ReadCall(tx, run, call)
		})
	}
	isOwn := details != nil && details.Run.Owner.Release == g.Release && details.Run.Owner.ServiceAccount == g.ServiceAccount
	if errors.Is(err, replay.ErrMissing) || (err == nil && !isOwn) {
		return nil, store.Base{}, model.NoSuch("claim for the attempt", attempt)
	}
	return details, cached.base, err
}

// Settlement is what is known of a claimed call's outcome.
type Settlement struct {
	Result spec.Result
	// Resolution is set unless Result is the gateway's own report.
	Resolution *authorize.Resolution
	// Precondition, if it is set, checks the write's operation inside the transaction.
	Precondition func(operation model.Operation, now time.Time) error

	// pod is the pod of the reporting gateway, and revoked says why that gateway may not pass the result on.
	pod     string
	revoked *spec.Reason
	// base is the entry of the claim, if that is at hand.
	base store.Base
}

// Record settles a call, and sets details.Settled. It returns store.ErrConflict if the call has changed since it was read.
func (s *Service) Record(ctx context.Context, details *records.CallDetails, settlement Settlement) error {
	pin, err := s.Catalog.Pin(ctx, details.Tenant, details.Run.Pin)
	if err != nil {
		return err
	}
	if request := &details.Decided.Request; request.Opening == nil && pin.Pack.HasTrust() {
		if request.Opening, err = s.Sessions.Opening(ctx, details.Run); err != nil {
			return err
		}
	}
	settlement.Result.Listing = nil
	step := &settleStep{
		details: details, given: settlement, pin: pin, run: *details.Run, command: commands.From(ctx).ID,
		observation: authorize.Examine(pin, details.Decided, settlement.Result, settlement.Resolution),
	}
	// A write counts when it is first settled, and not again for each status query that finds nothing.
	if step.observation.Outcome() == spec.Unknown && details.Decided.Decision.Write && details.Last == details.First {
		if step.count, err = s.countUnknown(ctx, details); err != nil {
			return err
		}
	}
	return s.Sessions.Locked(ctx, details.Run.ID, func() error {
		if err := s.DB.Commit(ctx, step); err != nil {
			return err
		}
		details.Settled = &step.settled
		s.Cache.Advance(step.before, &step.run, step.settled.State.Subjects, step.changes)
		if s.Observer != nil {
			s.Observer.Settled(details.Decided, step.settled)
		}
		return nil
	})
}

func (s *Service) countUnknown(ctx context.Context, details *records.CallDetails) (breakers.Count, error) {
	release, err := s.Sessions.Cluster.Release(ctx, details.Run.Owner.Namespace, details.Run.Owner.Release)
	if err != nil && !errors.Is(err, model.ErrNoObject) {
		return breakers.Count{}, err
	}
	failure := breakers.Failure{Kind: breakers.UnknownOutcomes, Run: details.Run, Capability: details.Capability(), ID: details.ID}
	return breakers.New(release.Environment, failure), nil
}

// settleStep is the store.Step that records a settlement.
type settleStep struct {
	details     *records.CallDetails
	given       Settlement
	pin         *pack.Pin
	observation *authorize.Observation
	count       breakers.Count
	// command is the ID of the request in which a person resolves the write, if one does.
	command string

	// Read and Write fill in the rest.
	lastEntry int64
	before    record.Head
	run       store.Run
	authority authorize.Facts
	settled   authorize.SettlementPayload
	changes   authorize.Changes
}

func (*settleStep) Durable() bool { return true }

func (s *settleStep) Read(r store.Reader) {
	call := s.details
	s.settled = authorize.SettlementPayload{Claim: call.First, Result: s.given.Result, Resolution: s.given.Resolution}
	r.LastEntry(call.Call, &s.lastEntry)
	r.RunState(&s.run)
	s.count.Read(r)
	r.Evidence(call.Run, s.observation.SourceKeys(), &s.settled.State.Sourced)
	r.Subjects(call.Tenant, s.observation.Subjects(), &s.settled.State.Subjects)
	r.Facts(call.Run, authorize.AuthorityQuery(&call.Run.Run, call.Capability()), time.Time{}, &s.authority)
	if id := call.Decided.Decision.Operation; id != "" {
		r.Operation(call.Tenant, id, &s.settled.State.Operation)
		r.Counters(call.Tenant)
	}
}

func (s *settleStep) Write(tx *store.Tx) error {
	call, run, state := s.details, &s.run, &s.settled.State
	switch {
	case s.lastEntry != call.Last:
		return store.ErrConflict
	case run.Head.Seq == 0, state.Operation == nil && call.Decided.Decision.Operation != "":
		return store.ErrNotFound
	case state.Operation != nil && s.given.Precondition != nil:
		if err := s.given.Precondition(*state.Operation, tx.Now); err != nil {
			return err
		}
	}
	s.before = run.Head
	state.Seq, state.Now, state.Progress = run.Head.Seq+1, tx.Now, run.Progress
	state.Revoked = cmp.Or(s.given.revoked, authorize.CheckAuthority(&run.Run, "", s.authority))
	s.settled.Settlement, s.changes = s.observation.Settle(*state)
	body := authorize.Record(s.pin, call.Decided, &s.settled)
	base := s.given.base
	if run.Head != call.Run.Head {
		// An entry since the claim may have erased its payload.
		base = base.WithoutPayload()
	}
	content, err := store.NewContentLike(base, record.KindSettle, body, s.settled.ForStorage())
	if err != nil {
		return err
	}
	if err := tx.Runs().Append(run, content, s.changes); err != nil {
		return err
	}
	if err := tx.Commands().Add(call.Tenant, s.command, nil); err != nil {
		return err
	}
	if s.settled.Settlement.Verdict == spec.Allow && call.Decided.Request.Call.Lookup == "" {
		shown := model.Exposure{Class: authorize.ClassOf(s.pin.Tool(call.Capability())), Redacted: len(s.settled.Result.Redacted) > 0}
		shown.Tainted = s.observation.Taints()
		sessions.Expose(tx, s.pin, run, s.given.pod, shown)
	}
	if err := tx.Calls().Settle(run, call.Call, s.settled.Resolution == nil); err != nil {
		return err
	}
	return s.count.Write(tx, call.Call, s.authority.Stops)
}
