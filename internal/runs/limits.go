package runs

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"runtime"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/rego"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// Limits bound what one namespace may ask of a manager.
type Limits struct {
	OpenRuns         int
	PendingApprovals int
	// CallsPerSecond counts every request of an agent. Settling a call is never limited.
	CallsPerSecond int
}

// DefaultLimits returns the limits that hold unless others are set.
func DefaultLimits() Limits {
	return Limits{OpenRuns: 10000, PendingApprovals: 1000, CallsPerSecond: 2000}
}

type limiter struct {
	Limits
	mutex sync.Mutex
	rates *lru.Cache[string, *rate.Limiter]
	// working bounds the requests of a tenant's agents that are being served, evaluating
	// those whose policy is running, and searching their queries of the graph.
	working, evaluating, searching share
	// writing bounds those in a transaction of their own, of which the database takes few at a time.
	writing turns
}

// share is one tenant's part of the manager. Its other calls wait a while, and are then turned away.
type share struct {
	turns
	patience time.Duration
}

func (s *share) enter(ctx context.Context, tenant string) (leave func(), err error) {
	if leave := s.try(tenant); leave != nil {
		return leave, nil
	}
	bounded, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	if leave, err = s.take(bounded, tenant); err != nil && ctx.Err() == nil {
		err = failure(http.StatusTooManyRequests, CodeOverloaded, "This is not a denial, and nothing was sent. Wait a second, and call again.",
			"The namespace's calls arrive faster than they can be decided.")
	}
	return leave, err
}

// inShare serves an agent's request within its tenant's share.
func inShare[Request, Reply any](s *Service, serve server[Request, Reply]) server[Request, Reply] {
	return func(ctx context.Context, gateway Gateway, request Request) (reply Reply, err error) {
		leave, err := s.limiter.working.enter(ctx, gateway.Tenant)
		if err != nil {
			return reply, err
		}
		defer leave()
		return serve(ctx, gateway, request)
	}
}

// write is ledger.Update for an agent's request.
func (c *session) write(ctx context.Context, change func(*ledger.Tx) error) error {
	done, err := c.limiter.writing.take(ctx, c.Tenant)
	if err != nil {
		return err
	}
	defer done()
	return c.ledger.Update(ctx, change)
}

func isOverload(err error) bool {
	refused, ok := errors.AsType[*uplink.Error](err)
	return ok && refused.Code == CodeOverloaded
}

// evaluate runs policy under its deadline. A tenant gets at most half the cores for that.
func (c *session) evaluate(ctx context.Context, policy func(context.Context)) error {
	leave, err := c.limiter.evaluating.enter(ctx, c.Tenant)
	if err != nil {
		return err
	}
	defer leave()
	bounded, cancel := context.WithTimeout(ctx, rego.Deadline)
	defer cancel()
	policy(bounded)
	return nil
}

func newLimiter(limits Limits) *limiter {
	const tenants = 4096
	defaults := DefaultLimits()
	rates, _ := lru.New[string, *rate.Limiter](tenants) // It fails only for a size below 1.
	return &limiter{
		rates:      rates,
		working:    share{turns{extra: 63}, time.Second},
		evaluating: share{turns{extra: max(0, runtime.GOMAXPROCS(0)/2-1)}, rego.Deadline + time.Second},
		writing:    turns{extra: 3},
		searching:  share{turns{}, time.Second},
		Limits: Limits{
			OpenRuns:         cmp.Or(limits.OpenRuns, defaults.OpenRuns),
			PendingApprovals: cmp.Or(limits.PendingApprovals, defaults.PendingApprovals),
			CallsPerSecond:   cmp.Or(limits.CallsPerSecond, defaults.CallsPerSecond),
		},
	}
}

func (l *limiter) admit(tenant string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	bucket, known := l.rates.Get(tenant)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.CallsPerSecond), l.CallsPerSecond)
		l.rates.Add(tenant, bucket)
	}
	if bucket.Allow() {
		return nil
	}
	return overLimit("calls_per_second", l.CallsPerSecond, "calls a second", "Wait a second, and call again.")
}

func overLimit(rule string, limit int, what, fix string) *uplink.Error {
	err := failure(http.StatusTooManyRequests, CodeLimitExceeded, fix, "The namespace is at its limit of %d %s.", limit, what)
	err.Rule = rule
	return err
}

// checkCallLimit keeps a run's chain bounded, so what it turns away is not recorded.
func checkCallLimit(progress model.Progress) error {
	if progress.Calls < pack.MaxCalls {
		return nil
	}
	return failure(http.StatusForbidden, authorize.CodeCallLimit, "Open a new run.", "The run has reached the limit of %d calls.", pack.MaxCalls)
}
