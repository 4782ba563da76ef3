package runs

import (
	"cmp"
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// resume starts a session in a run that must be named.
func (s *Service) resume(ctx context.Context, gateway Gateway, scope uplink.Scope) (*session, error) {
	if scope.RunID == "" {
		return nil, notFound("run", "")
	}
	return s.begin(ctx, gateway, scope)
}

// Get returns a run, with its context compiled again from its newest evidence.
func (s *Service) Get(ctx context.Context, gateway Gateway, scope uplink.Scope) (uplink.Run, error) {
	c, err := s.resume(ctx, gateway, scope)
	if err != nil {
		return uplink.Run{}, err
	}
	return c.get(ctx)
}

func (c *session) get(ctx context.Context) (uplink.Run, error) {
	request, facts, err := c.newestEvidence(ctx)
	if err != nil {
		return uplink.Run{}, err
	}
	memories, err := c.recallForContext(ctx)
	if err != nil {
		return uplink.Run{}, err
	}
	compiled, reason := authorize.Compile(c.pin, request.Run, c.opening, authorize.Candidates(facts, request.Now).Remembering(memories))
	if reason != nil {
		return uplink.Run{}, Refusal(reason)
	}
	return c.view(request.Now, compiled), nil
}

// newestEvidence returns the run's newest evidence of each name, with the states of its subjects.
func (c *session) newestEvidence(ctx context.Context) (request authorize.Request, facts authorize.Facts, err error) {
	err = c.ledger.View(ctx, func(tx *ledger.Tx) error {
		if err := c.reload(tx); err != nil {
			return err
		}
		request = c.request(tx.Now)
		facts, err = c.evidenceUnder(tx, []string{authorize.AnySubject})
		return err
	})
	return request, facts, err
}

// evidenceUnder returns the run's newest evidence under some keys, with its content and the states of its subjects.
func (c *session) evidenceUnder(tx *ledger.Tx, keys []string) (authorize.Facts, error) {
	facts, err := tx.Facts(c.run, authorize.Query{Evidence: keys})
	if err != nil {
		return facts, err
	}
	var subjects []string
	for _, e := range facts.Evidence {
		subjects = append(subjects, e.Subjects.IDs()...)
	}
	if err = tx.Read(func(r ledger.Reader) { r.Subjects(c.Tenant, subjects, &facts.Subjects) }); err != nil {
		return facts, err
	}
	return facts, authorize.LoadContent(facts.Evidence, func(authorize.Evidence) bool { return true }, c.limitEvidence(payloads(tx, c.run)))
}

// Plan checks a plan. Each one after the first uses up a replan.
func (s *Service) Plan(ctx context.Context, gateway Gateway, asked uplink.PlanRequest) (contract.PlanReport, error) {
	c, err := s.resume(ctx, gateway, asked.Scope)
	if err != nil {
		return contract.PlanReport{}, err
	}
	request, facts, err := c.newestEvidence(ctx)
	if err != nil {
		return contract.PlanReport{}, err
	}
	var report contract.PlanReport
	if err := c.evaluate(ctx, func(bounded context.Context) {
		report = authorize.CheckPlan(bounded, c.pin, request, facts, asked.Plan)
	}); err != nil {
		return report, err
	}
	type outcome struct {
		Passed bool `json:"passed"`
	}
	type checked struct {
		Plan   contract.Plan       `json:"plan"`
		Report contract.PlanReport `json:"report"`
	}
	content, err := ledger.NewContent(record.KindPlan, outcome{report.Passed}, checked{asked.Plan, report})
	if err != nil {
		return contract.PlanReport{}, err
	}
	_, err = c.update(ctx, func(tx *ledger.Tx, progress model.Progress) error {
		if reason := cmp.Or(authorize.Ended(&c.run.Run, progress, tx.Now), authorize.MayPlan(c.run.Budget, progress)); reason != nil {
			return Refusal(reason)
		}
		progress.Plans++
		return tx.Append(c.run, content, authorize.Changes{Progress: progress})
	})
	return report, err
}

// Usage takes the totals of tokens and cost that an agent reports.
func (s *Service) Usage(ctx context.Context, gateway Gateway, request uplink.UsageRequest) (uplink.Run, error) {
	c, err := s.resume(ctx, gateway, request.Scope)
	if err != nil {
		return uplink.Run{}, err
	}
	cost, err := model.ParseCost(cmp.Or(request.CostCents, "0"))
	if err != nil {
		return uplink.Run{}, invalid("cost_cents: %v.", err)
	}
	if request.Tokens < 0 {
		return uplink.Run{}, invalid("tokens must not be negative.")
	}
	return c.update(ctx, func(tx *ledger.Tx, before model.Progress) error {
		after := before.Report(request.Tokens, cost)
		if after.Tokens == before.Tokens && after.Cost == before.Cost {
			return nil
		}
		if reason := authorize.Ended(&c.run.Run, before, tx.Now); reason != nil {
			return Refusal(reason)
		}
		return c.note(tx, record.KindUsage, after)
	})
}

// Close ends a run. Closing it again changes nothing, and calls in flight still settle.
func (s *Service) Close(ctx context.Context, gateway Gateway, scope uplink.Scope) (uplink.Run, error) {
	c, err := s.resume(ctx, gateway, scope)
	if err != nil {
		return uplink.Run{}, err
	}
	return c.close(ctx)
}

func (c *session) close(ctx context.Context) (uplink.Run, error) {
	return c.update(ctx, func(tx *ledger.Tx, progress model.Progress) error {
		if progress.Closed {
			return nil
		}
		progress = progress.StopWaiting(tx.Now)
		progress.Closed = true
		return c.note(tx, record.KindClose, progress)
	})
}

// update runs change on the run's current progress, and returns the run as that leaves it.
func (c *session) update(ctx context.Context, change func(*ledger.Tx, model.Progress) error) (uplink.Run, error) {
	done, err := c.turns.take(ctx, c.run.ID)
	if err != nil {
		return uplink.Run{}, err
	}
	defer done()
	var now time.Time
	var before record.Head
	err = c.write(ctx, func(tx *ledger.Tx) error {
		now = tx.Now
		if err := c.reload(tx); err != nil {
			return err
		}
		before = c.run.Head
		return change(tx, c.run.Progress)
	})
	if err == nil {
		c.recall.advance(before, c.run, nil, authorize.Changes{})
	}
	return c.view(now, nil), err
}

// note appends an entry whose body is the run's new progress.
func (c *session) note(tx *ledger.Tx, kind record.Kind, progress model.Progress) error {
	content, err := ledger.NewContent(kind, progress, nil)
	if err != nil {
		return err
	}
	return tx.Append(c.run, content, authorize.Changes{Progress: progress})
}
