package authorize

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// Tally selects the writes that one limit adds up. It leaves out the limit's name and version, so that changing them
// resets no total.
type Tally struct {
	// Scope is among the Scopes of the operations that count, and Per is the limit's name for that kind of scope.
	Scope, Per   string
	Capabilities []string
	// Window is 0 for no bound. A write that is unsettled counts however old it is.
	Window time.Duration
	// Currency is that of the amounts to add up.
	Currency string
}

// Key is where the tally's Total is among the facts.
func (t Tally) Key() string {
	return model.Digest(append([]string{t.Scope, t.Window.String(), t.Currency}, t.Capabilities...)...)
}

// Counts reports whether an operation is in the tally at a given time.
func (t Tally) Counts(o model.Operation, now time.Time) bool {
	return o.Outcome != spec.NotApplied && slices.Contains(o.Scopes, t.Scope) && slices.Contains(t.Capabilities, o.Capability) &&
		(t.Window == 0 || len(o.Holds()) > 0 || o.SettledAt.After(now.Add(-t.Window)))
}

// Total is the sum of the writes of a Tally.
type Total struct {
	Calls      int64 `json:"calls"`
	MinorUnits int64 `json:"minor_units"`
}

func (a *Action) scope(per string) string {
	owner := a.Run.RootOwner()
	switch kind, perSubject := strings.CutPrefix(per, spec.PerSubject); {
	case perSubject:
		return kind + ":" + a.about()[kind]
	case per == spec.PerUser:
		return model.Digest("user", owner.Issuer, owner.Requester())
	}
	return "release/" + owner.Release
}

// scopes returns every scope that a write counts towards, so that limits which are added later count it too.
func (a *Action) scopes() []string {
	return append(a.about().IDs(), a.scope(spec.PerUser), a.scope(spec.PerRelease))
}

func (a *Action) limits() []spec.Limit {
	if a.enforced != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.pack.Limits), func(limit spec.Limit) bool {
		return !slices.Contains(limit.Capabilities, a.tool.ID)
	})
}

func (a *Action) tally(limit spec.Limit) Tally {
	tally := Tally{Scope: a.scope(limit.Per), Per: limit.Per, Capabilities: limit.Capabilities, Window: limit.Window.Or(0)}
	if a.amount != nil {
		tally.Currency = a.amount.Currency
	}
	return tally
}

// checkLimit says how the call would go over a limit, or returns nil.
func (a *Action) checkLimit(limit spec.Limit, totals map[string]Total) *rejection {
	tally := a.tally(limit)
	total, whose := totals[tally.Key()], "this "+limit.Per
	if kind, perSubject := strings.CutPrefix(limit.Per, spec.PerSubject); perSubject {
		whose = tally.Scope
		if a.about()[kind] == "" {
			return refuse(CodeLimitExceeded, limit.Name, "The limit counts by %s, and the run is tied to none.", kind)
		}
	}
	if limit.Window != "" {
		whose += " in " + string(limit.Window)
	}
	if limit.Calls != nil && total.Calls >= *limit.Calls {
		return refuse(CodeLimitExceeded, limit.Name, "There may be %d such writes for %s, and there have been %d.",
			*limit.Calls, whose, total.Calls)
	}
	if len(limit.Amount) == 0 {
		return nil
	}
	most := spec.Money{Currency: tally.Currency, MinorUnits: limit.Amount[tally.Currency] * int64(math.Pow10(decimals(tally.Currency)))}
	if a.amount.MinorUnits <= most.MinorUnits-total.MinorUnits {
		return nil
	}
	return refuse(CodeLimitExceeded, limit.Name, "%s would go over the limit of %s for %s, of which %s is used.",
		FormatMoney(*a.amount), FormatMoney(most), whose, FormatMoney(spec.Money{Currency: most.Currency, MinorUnits: total.MinorUnits}))
}

func (ev *evaluator) checkLimits() *rejection {
	for _, limit := range ev.limits() {
		rej := ev.checkLimit(limit, ev.facts.Totals)
		if rej == nil {
			continue
		}
		outcome := RuleOutcome{
			Bundle: BundleLimits, Rule: limit.Name, Verdict: RuleRequireApproval, Gate: limit.Gate, Rationale: rej.reason.Message,
		}
		if limit.Gate == "" {
			outcome.Verdict = RuleDeny
			ev.addOutcome(outcome)
			return rej.fix("No approval lifts this, and splitting the call does not. Tell the user.")
		}
		ev.addOutcome(outcome)
		ev.needs = append(ev.needs, RequiredGate{limit.Gate, limit.Name})
	}
	return nil
}

// Unchanged reports whether facts that were read later still give the same decision.
// Totals move with every write that they count, so only crossing a limit matters.
func (a *Action) Unchanged(before, after Facts) bool {
	if a.enforced != nil && a.refusal == nil {
		return a.enforced.Unchanged(before, after)
	}
	if a.tool != nil && slices.ContainsFunc(a.limits(), func(limit spec.Limit) bool {
		return (a.checkLimit(limit, before.Totals) == nil) != (a.checkLimit(limit, after.Totals) == nil)
	}) {
		return false
	}
	before.Totals, after.Totals = nil, nil
	return reflect.DeepEqual(before, after)
}
