// Package runs serves an agent's requests about a run as a whole: to open it, read it, check a plan, report usage and close it.
package runs

import (
	"cmp"
	"context"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// Memories gives runs what earlier runs have remembered.
type Memories interface {
	CreateRun(context.Context, *sessions.Session) (*contract.CompiledContext, error)
	ForContext(context.Context, *sessions.Session) ([]compile.Memory, error)
}

// Service is safe for concurrent use.
type Service struct {
	DB       *store.Store
	Sessions *sessions.Service
	Memories Memories
	Limiter  *quota.Limiter
}

// Open opens a run under the serving pin.
func (s *Service) Open(ctx context.Context, gateway sessions.Gateway, request uplink.OpenRequest) (uplink.Run, error) {
	session, err := s.Sessions.Begin(ctx, gateway, uplink.Scope{UserToken: request.UserToken})
	if err != nil {
		return uplink.Run{}, err
	}
	if session.Run != nil {
		// The pod's Job runs under a mandate. It has just one run, whose limits come from that mandate.
		return s.get(ctx, session)
	}
	proposal := authorize.Proposal{Request: request.Request, SafetyMode: request.SafetyMode, Budget: request.Budget}
	compiled, err := s.Sessions.Draft(ctx, session, proposal)
	if err == nil && session.Pin.Pack.Memory != nil {
		compiled, err = s.Memories.CreateRun(ctx, session)
	} else if err == nil {
		err = s.Sessions.Create(ctx, nil, session, "")
	}
	if err != nil {
		return uplink.Run{}, err
	}
	return session.View(session.Run.OpenedAt, compiled), nil
}

// Get returns a run, with its context compiled again from its newest evidence.
func (s *Service) Get(ctx context.Context, gateway sessions.Gateway, scope uplink.Scope) (uplink.Run, error) {
	session, err := s.Sessions.Resume(ctx, gateway, scope)
	if err != nil {
		return uplink.Run{}, err
	}
	return s.get(ctx, session)
}

func (s *Service) get(ctx context.Context, session *sessions.Session) (uplink.Run, error) {
	request, facts, err := s.snapshot(ctx, session)
	if err != nil {
		return uplink.Run{}, err
	}
	memories, err := s.Memories.ForContext(ctx, session)
	if err != nil {
		return uplink.Run{}, err
	}
	candidates := authorize.NewContextInputs(facts, request.Now).WithMemories(memories)
	compiled, reason := authorize.Compile(session.Pin, request.Run, session.Opening, candidates)
	if reason != nil {
		return uplink.Run{}, authorize.Refusal(reason)
	}
	return session.View(request.Now, compiled), nil
}

// snapshot reloads the run. It returns the run's newest evidence of each name, with the states of its subjects.
func (s *Service) snapshot(ctx context.Context, session *sessions.Session) (request authorize.Request, facts authorize.Facts, err error) {
	err = s.DB.View(ctx, func(tx *store.Tx) error {
		if err := s.Sessions.Reload(tx, session); err != nil {
			return err
		}
		request = session.Request(tx.Now)
		facts, err = s.Sessions.Evidence(tx, session, authorize.AnySubject)
		return err
	})
	return request, facts, err
}

// Plan checks a plan. Each one after the first uses up a replan.
func (s *Service) Plan(ctx context.Context, gateway sessions.Gateway, asked uplink.PlanRequest) (report contract.PlanReport, _ error) {
	type body struct {
		Passed bool `json:"passed"`
	}
	type payload struct {
		Plan   contract.Plan       `json:"plan"`
		Report contract.PlanReport `json:"report"`
	}
	session, err := s.Sessions.Resume(ctx, gateway, asked.Scope)
	if err != nil {
		return report, err
	}
	if err := s.Sessions.Storage.Hold(session.Tenant); err != nil {
		return report, err
	}
	request, facts, err := s.snapshot(ctx, session)
	if err != nil {
		return report, err
	}
	check := func(ctx context.Context) { report = authorize.CheckPlan(ctx, session.Pin, request, facts, asked.Plan) }
	if err := s.Limiter.Evaluate(ctx, session.Tenant, check); err != nil {
		return report, err
	}
	_, err = s.Sessions.Update(ctx, session, func(tx *store.Tx) error {
		run, progress := session.Run, session.Run.Progress
		if reason := cmp.Or(authorize.Ended(&run.Run, progress, tx.Now), authorize.MayPlan(run.Budget, progress)); reason != nil {
			return authorize.Refusal(reason)
		}
		progress.Plans++
		return tx.Runs().Record(run, record.KindPlan, body{report.Passed}, payload{asked.Plan, report}, progress)
	})
	return report, err
}

// Usage takes the totals of tokens and cost that an agent reports.
func (s *Service) Usage(ctx context.Context, gateway sessions.Gateway, request uplink.UsageRequest) (uplink.Run, error) {
	session, err := s.Sessions.Resume(ctx, gateway, request.Scope)
	if err != nil {
		return uplink.Run{}, err
	}
	cost, err := model.ParseCost(cmp.Or(request.CostCents, "0"))
	if err != nil {
		return uplink.Run{}, model.Invalidf("cost_cents: %v.", err)
	}
	if request.Tokens < 0 {
		return uplink.Run{}, model.Invalidf("tokens must not be negative.")
	}
	return s.Sessions.Update(ctx, session, func(tx *store.Tx) error {
		before := session.Run.Progress
		after := before.Report(request.Tokens, cost)
		if after.Tokens == before.Tokens && after.Cost == before.Cost {
			return nil
		}
		if reason := authorize.Ended(&session.Run.Run, before, tx.Now); reason != nil {
			return authorize.Refusal(reason)
		}
		if err := s.Sessions.Storage.Hold(session.Tenant); err != nil {
			return err
		}
		return tx.Runs().Record(session.Run, record.KindUsage, after, nil, after)
	})
}

// Close ends a run.
func (s *Service) Close(ctx context.Context, gateway sessions.Gateway, scope uplink.Scope) (uplink.Run, error) {
	session, err := s.Sessions.Resume(ctx, gateway, scope)
	if err != nil {
		return uplink.Run{}, err
	}
	return s.Sessions.Close(ctx, session)
}
