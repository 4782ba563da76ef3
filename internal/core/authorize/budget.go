package authorize

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
)

// Cost counts millionths of a US cent, so that sums are exact.
type Cost int64

const (
	costDecimals      = 6
	cent         Cost = 1_000_000
)

// ParseCost reads an amount of cents, and never rounds it.
func ParseCost(cents json.Number) (Cost, error) {
	units, ok := scaled(cents, costDecimals)
	if !ok {
		return 0, fmt.Errorf("%.40s is not a cost; give cents, at least 0, with at most %d decimals", cents, costDecimals)
	}
	return Cost(units), nil
}

// Cents returns the cost as a decimal number of cents.
func (c Cost) Cents() json.Number {
	text := big.NewRat(int64(c), int64(cent)).FloatString(costDecimals)
	return json.Number(strings.TrimSuffix(strings.TrimRight(text, "0"), "."))
}

// scaled returns number × 10^decimals, if that is a whole number that is not negative.
func scaled(number json.Number, decimals int) (int64, bool) {
	exact, err := canon.Rat(number)
	if err != nil {
		return 0, false
	}
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	exact.Mul(exact, new(big.Rat).SetInt(factor))
	return exact.Num().Int64(), exact.IsInt() && exact.Sign() >= 0 && exact.Num().IsInt64()
}

// Budget holds a run's ceilings.
type Budget struct {
	ToolCalls    int64            `json:"tool_calls"`
	Tokens       int64            `json:"tokens"`
	BucketTokens map[string]int64 `json:"bucket_tokens,omitempty"`
	Cost         Cost             `json:"cost"`
	Replans      int64            `json:"replans"`
	WallClock    time.Duration    `json:"wall_clock"`
	// PayloadBytes bounds one call's arguments, if the agent asked for that.
	PayloadBytes int64 `json:"payload_bytes,omitempty"`
}

func newBudget(s spec.Budget) Budget {
	or := func(value *int64, fallback int64) int64 {
		if value == nil {
			return fallback
		}
		return *value
	}
	return Budget{
		ToolCalls: or(s.ToolCalls, 100), Tokens: or(s.Tokens, 1_000_000), BucketTokens: maps.Clone(s.BucketTokens),
		Cost: Cost(or(s.CostCents, 1000)) * cent, Replans: or(s.Replans, 10), WallClock: s.WallClock.Or(30 * time.Minute),
	}
}

func lower(ceiling, asked *int64) {
	if asked != nil {
		*ceiling = min(*ceiling, max(0, *asked))
	}
}

// narrow applies what the agent asks for. Asking for more changes nothing.
func (b *Budget) narrow(asked spec.Budget, runtime contract.Runtime) error {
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
		b.Cost = min(b.Cost, Cost(*asked.CostCents)*cent)
	}
	if runtime.MaxCostCents != "" {
		cost, err := ParseCost(runtime.MaxCostCents)
		if err != nil {
			return fmt.Errorf("runtime.max_cost_cents: %w", err)
		}
		b.Cost = min(b.Cost, cost)
	}
	b.narrowBuckets(asked.BucketTokens)
	return nil
}

func (b *Budget) narrowBuckets(asked map[string]int64) {
	if b.BucketTokens == nil {
		b.BucketTokens = map[string]int64{}
	}
	for bucket, tokens := range asked {
		if ceiling, capped := b.BucketTokens[bucket]; !capped || tokens < ceiling {
			b.BucketTokens[bucket] = min(tokens, b.Tokens)
		}
	}
}

// shortfall says which ceiling keeps the run from sending this many more calls.
func (b Budget) shortfall(p Progress, calls int64) *finding {
	const fix = "Nothing more is sent in this run. Tell the user what is left undone."
	// An agent may report any number, so the ceilings come down rather than its totals go up.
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

// Report takes in the totals that an agent reports. They never go down.
func (p Progress) Report(tokens int64, cost Cost) Progress {
	p.Tokens, p.Cost = max(p.Tokens, tokens), max(p.Cost, cost)
	return p
}

// MayPlan says why the run may not have another plan checked, or returns nil.
func (b Budget) MayPlan(p Progress) *spec.Reason {
	if p.Plans <= b.Replans {
		return nil
	}
	return refuse(CodeBudgetExhausted, "max_replan_attempts", "The run has had its first plan and %d more checked.", b.Replans).
		fix("Carry out the last plan that passed, or tell the user.").because()
}
