package authorize

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
)

func newBudget(s spec.Budget) model.Budget {
	return model.Budget{
		ToolCalls:    *cmp.Or(s.ToolCalls, new(int64(100))),
		Tokens:       *cmp.Or(s.Tokens, new(int64(1_000_000))),
		BucketTokens: maps.Clone(s.BucketTokens),
		Cost:         model.Cost(*cmp.Or(s.CostCents, new(int64(1000)))) * model.Cent,
		Replans:      *cmp.Or(s.Replans, new(int64(10))),
		WallClock:    s.WallClock.Or(30 * time.Minute),
	}
}

func lower(limit, asked *int64) {
	if asked != nil {
		*limit = min(*limit, max(0, *asked))
	}
}

// narrowBudget applies what the agent asks for. Asking for more changes nothing.
func narrowBudget(b *model.Budget, asked spec.Budget, runtime contract.Runtime) error {
	lower(&b.ToolCalls, asked.ToolCalls)
	lower(&b.ToolCalls, runtime.MaxToolCalls)
	lower(&b.Tokens, asked.Tokens)
	lower(&b.Replans, asked.Replans)
	b.WallClock = min(b.WallClock, asked.WallClock.Or(b.WallClock))
	if ms := runtime.MaxSessionDurationMS; ms != nil && *ms < b.WallClock.Milliseconds() {
		b.WallClock = time.Duration(max(0, *ms)) * time.Millisecond
	}
	if runtime.MaxPayloadBytes != nil {
		b.PayloadBytes = max(1, *runtime.MaxPayloadBytes)
	}
	if asked.CostCents != nil {
		b.Cost = min(b.Cost, model.Cost(*asked.CostCents)*model.Cent)
	}
	if runtime.MaxCostCents != "" {
		cost, err := model.ParseCost(runtime.MaxCostCents)
		if err != nil {
			return fmt.Errorf("runtime.max_cost_cents: %w", err)
		}
		b.Cost = min(b.Cost, cost)
	}
	narrowBuckets(b, asked.BucketTokens)
	return nil
}

func narrowBuckets(b *model.Budget, asked map[string]int64) {
	if b.BucketTokens == nil {
		b.BucketTokens = map[string]int64{}
	}
	for bucket, tokens := range asked {
		if limit, capped := b.BucketTokens[bucket]; !capped || tokens < limit {
			b.BucketTokens[bucket] = min(tokens, b.Tokens)
		}
	}
}

// checkBudget refuses if the run's budget does not allow this many more calls.
func checkBudget(b model.Budget, p model.Progress, calls int64) *rejection {
	const fix = "Nothing more is sent in this run. Tell the user what is left undone."
	// An agent may report any number, and adding to it could overflow. So the children's shares are taken off the limits.
	p.Sent, b.Tokens, b.Cost = p.Sent+p.Given.ToolCalls, b.Tokens-p.Given.Tokens, b.Cost-p.Given.Cost
	switch {
	case p.Sent+calls > b.ToolCalls:
		return refuse(CodeBudgetExhausted, "max_tool_calls", "The run has used %d of its %d calls, and needs %d more.",
			p.Sent, b.ToolCalls, calls).fix(fix)
	case p.Tokens > 0 && p.Tokens >= b.Tokens:
		return refuse(CodeBudgetExhausted, "total_tokens", "The run has used %d of its %d tokens.", p.Tokens, b.Tokens).fix(fix)
	case p.Cost > 0 && p.Cost >= b.Cost:
		return refuse(CodeBudgetExhausted, "max_cost_cents", "The run has cost %s of its %s cents.",
			p.Cost.Cents(), b.Cost.Cents()).fix(fix)
	}
	return nil
}

// MayPlan says why the run may not have another plan checked, or returns nil.
func MayPlan(b model.Budget, p model.Progress) *spec.Reason {
	if p.Plans <= b.Replans {
		return nil
	}
	return refuse(CodeBudgetExhausted, "max_replan_attempts", "The run has had its first plan and %d more checked.", b.Replans).
		fix("Carry out the last plan that passed, or tell the user.").toReason()
}
