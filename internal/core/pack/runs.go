package pack

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

const (
	// MaxCalls is the most calls that one run may make, whatever their verdicts.
	MaxCalls = 10000
	// MaxApprovalWait keeps a waiting call below the timeouts of MCP clients.
	MaxApprovalWait = 30 * time.Second

	maxCostCents = 1_000_000_000
)

func (l *loader) loadRuns() {
	runs := l.Spec.Runs
	checkOptionalEnum(&l.faults, "runs.safetyMode", runs.SafetyMode, spec.ApprovalModes()...)
	checkOptionalEnum(&l.faults, "runs.groupBy", runs.GroupBy, spec.GroupByUser, spec.GroupByTrace, spec.GroupBySession)
	checkDuration(&l.faults, "runs.approvalWait", runs.ApprovalWait)
	if runs.ApprovalWait.Or(0) > MaxApprovalWait {
		l.faults.Addf("runs.approvalWait", "may be at most %s; a later repeat of the call finds the same request", MaxApprovalWait)
	}
	l.faults = append(l.faults, CheckBudget(runs.Budget).Under("runs.budget")...)
	l.loadIntent()
}

// CheckBudget reports ceilings that are out of range.
func CheckBudget(budget spec.Budget) contract.Faults {
	var faults contract.Faults
	const maxExact = 1 << 53
	for _, ceiling := range []struct {
		field string
		value *int64
		most  int64
	}{
		{"toolCalls", budget.ToolCalls, MaxCalls}, {"tokens", budget.Tokens, maxExact},
		{"costCents", budget.CostCents, maxCostCents}, {"replans", budget.Replans, maxExact},
	} {
		if ceiling.value != nil && (*ceiling.value < 0 || *ceiling.value > ceiling.most) {
			faults.Addf(ceiling.field, "must be from 0 to %d", ceiling.most)
		}
	}
	for _, bucket := range slices.Sorted(maps.Keys(budget.BucketTokens)) {
		checkEnum(&faults, "bucketTokens."+bucket, bucket, "business", "policy", "tool", "evidence", "memory", "session")
		if budget.BucketTokens[bucket] < 0 {
			faults.Addf("bucketTokens."+bucket, "must not be negative")
		}
	}
	checkDuration(&faults, "wallClock", budget.WallClock)
	return faults
}

func (l *loader) loadIntent() {
	var named []string
	for _, rule := range l.Rules {
		if intent := rule.AppliesTo.Intent; intent != "" && !slices.Contains(named, intent) {
			named = append(named, intent)
		}
	}
	switch l.Intent = l.Spec.Runs.DefaultIntent; {
	case l.Intent != "":
	case len(named) == 0:
		l.Intent = l.Version.ID
	case len(named) == 1:
		l.Intent = named[0]
	default:
		l.Gaps.Addf("runs.defaultIntent", "the rules name several intents (%s); say which a run has by default", strings.Join(named, ", "))
		return
	}
	for _, rule := range l.Rules {
		if intent := rule.AppliesTo.Intent; intent != "" && !l.Allows(intent) {
			l.Gaps.Addf(rule.path+".applies_to.intent",
				"no run can have the intent %q, so the rule never applies; add it to runs.intents", intent)
		}
	}
}

// Allows reports whether a run may have this intent.
func (p *Pack) Allows(intent string) bool {
	return intent == p.Intent || slices.Contains(p.Spec.Runs.Intents, intent)
}

func (l *loader) checkCases() {
	names := uniqueIDs{}
	for i, c := range l.Spec.Cases {
		path := fmt.Sprintf("cases[%d]", i)
		names.add(&l.faults, path+".name", c.Name)
		if _, err := time.Parse(time.RFC3339, c.Time); c.Time != "" && err != nil {
			l.faults.Addf(path+".time", "%q is not a time; write it like 2026-05-09T09:30:00Z", c.Time)
		}
		checkObject(&l.faults, path+".context", c.Context)
		if c.User != nil {
			checkObject(&l.faults, path+".user.claims", c.User.Claims)
		}
		if len(c.Steps) == 0 {
			l.faults.Addf(path+".steps", "is empty, so the case shows nothing; add a call")
		}
		for j, step := range c.Steps {
			at := fmt.Sprintf("%s.steps[%d]", path, j)
			l.tool(at+".call", step.Call)
			checkObject(&l.faults, at+".args", step.Args)
			for k, lookup := range step.Lookups {
				path := fmt.Sprintf("%s.lookups[%d].call", at, k)
				if tool := l.tool(path, lookup.Call); tool != nil && len(tool.Policy.Reads) == 0 && (l.isPinned || !l.HasPolicy()) {
					l.faults.Addf(path, "no lookup calls %s; make it a step of its own", tool.ID)
				}
			}
			checkDuration(&l.faults, at+".after", step.After)
			checkEnum(&l.faults, at+".expect", step.Expect, spec.Verdicts()...)
			checkOptionalEnum(&l.faults, at+".approver", step.Approver, spec.ApproverApproves, spec.ApproverDenies)
		}
	}
}
