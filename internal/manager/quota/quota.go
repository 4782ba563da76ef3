// Package quota keeps one tenant from using up the manager that all tenants share.
package quota

import (
	"context"
	"runtime"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/rego"
	"github.com/writ-dev/writ/internal/inflight"
)

// The codes of requests that exceed a tenant's limits.
const (
	CodeLimitExceeded    = "limit_exceeded"
	CodeOverloaded       = "overloaded"
	CodeEvidenceTooLarge = "evidence_too_large"
)

// Limits apply to each namespace.
type Limits struct {
	OpenRuns         int
	PendingApprovals int
	// CallsPerSecond counts every request of an agent. Settling a call is never limited.
	CallsPerSecond int
	// CallsPerRun keeps a run's chain short enough to replay.
	CallsPerRun int64
}

// DefaultLimits returns the limits that hold unless others are set.
func DefaultLimits() Limits {
	return Limits{OpenRuns: 10000, PendingApprovals: 1000, CallsPerSecond: 2000, CallsPerRun: pack.MaxCalls}
}

// Limiter enforces Limits, and limits each tenant's concurrent work. It is safe for concurrent use.
type Limiter struct {
	// Requests limits a tenant's requests that are being served, and Searches its queries of the graph.
	Requests, Searches Semaphores
	// Writes limits its requests that are in a transaction of their own, of which the database runs few at a time.
	Writes Semaphores

	limits      Limits
	memory      *inflight.Pool
	evaluations Semaphores
	mutex       sync.Mutex
	rates       *lru.Cache[string, *rate.Limiter]
}

// NewLimiter returns a Limiter. memory is the pool of all that holds payloads.
func NewLimiter(limits Limits, memory *inflight.Pool) *Limiter {
	const tenants = 4096
	rates, _ := lru.New[string, *rate.Limiter](tenants) // It fails only for a size below 1.
	return &Limiter{
		limits: limits, rates: rates, memory: memory,
		Requests:    Semaphores{Size: 64, Timeout: time.Second},
		Searches:    Semaphores{Size: 1, Timeout: time.Second},
		Writes:      Semaphores{Size: 4},
		evaluations: Semaphores{Size: runtime.GOMAXPROCS(0) / 2, Timeout: rego.Deadline + time.Second},
	}
}

// Admit counts a request against its tenant's rate.
func (l *Limiter) Admit(tenant string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	bucket, known := l.rates.Get(tenant)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.limits.CallsPerSecond), l.limits.CallsPerSecond)
		l.rates.Add(tenant, bucket)
	}
	if bucket.Allow() {
		return nil
	}
	return overLimit("calls_per_second", l.limits.CallsPerSecond, "calls a second", "Wait a second, and call again.")
}

// CheckOpenRuns fails if a tenant with so many open runs may not open another.
func (l *Limiter) CheckOpenRuns(open int) error {
	if open < l.limits.OpenRuns {
		return nil
	}
	return overLimit("open_runs", l.limits.OpenRuns, "open runs", "Close the runs that are done, or wait for them to expire.")
}

// CheckPendingApprovals fails if a tenant with so many pending approvals may not ask for another.
func (l *Limiter) CheckPendingApprovals(pending int, fix string) error {
	if pending < l.limits.PendingApprovals {
		return nil
	}
	return overLimit("pending_approvals", l.limits.PendingApprovals, "pending approvals", fix)
}

// CheckCalls fails if a run may make no more calls. Such a call is not recorded, or the chain would have no bound.
func (l *Limiter) CheckCalls(progress model.Progress) error {
	if progress.Calls < l.limits.CallsPerRun {
		return nil
	}
	return model.Errorf(model.Forbidden, authorize.CodeCallLimit, "The run has reached the limit of %d calls.", l.limits.CallsPerRun).
		WithFix("Open a new run.")
}

func overLimit(rule string, limit int, what, fix string) error {
	err := model.Errorf(model.Overloaded, CodeLimitExceeded, "The namespace is at its limit of %d %s.", limit, what)
	err.Rule, err.Fix = rule, fix
	return err
}

// Evaluate runs policy under its deadline. A tenant gets at most half the cores for that.
func (l *Limiter) Evaluate(ctx context.Context, tenant string, policy func(context.Context)) error {
	return l.evaluations.Do(ctx, tenant, func() error {
		bounded, cancel := context.WithTimeout(ctx, rego.Deadline)
		defer cancel()
		policy(bounded)
		return nil
	})
}
