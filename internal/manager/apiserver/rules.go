package apiserver

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/manager/records"
)

// convertRules lists the rule that withheld the result, the rule named leading, and the rules that sent the call to a
// person, before the others.
func convertRules(details *records.CallDetails, leading string) (rules []ledgerv1.RuleOutcome) {
	for _, outcome := range details.Decided.Decision.Rules {
		rules = append(rules, convertRule(outcome))
	}
	rank := func(rule ledgerv1.RuleOutcome) int {
		switch {
		case rule.Verdict != authorize.RuleAllow && rule.Rule == leading:
			return 0
		case rule.Verdict == authorize.RuleRequireApproval, rule.Verdict == authorize.RuleEscalate:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(rules, func(a, b ledgerv1.RuleOutcome) int { return cmp.Compare(rank(a), rank(b)) })
	if details.Settled == nil || details.Settled.Settlement.BrokenRule == nil {
		return rules
	}
	broken := convertRule(*details.Settled.Settlement.BrokenRule)
	broken.OfResult = true
	// If the rule demanded nothing before the call, that it allowed the call says nothing more.
	rules = slices.DeleteFunc(rules, func(rule ledgerv1.RuleOutcome) bool {
		return rule.Bundle == broken.Bundle && rule.Rule == broken.Rule && rule.Expression == ""
	})
	return slices.Insert(rules, 0, broken)
}

func convertRule(outcome authorize.RuleOutcome) ledgerv1.RuleOutcome {
	rule := ledgerv1.RuleOutcome{
		Rule: outcome.Rule, Bundle: outcome.Bundle, Priority: outcome.Priority, Verdict: outcome.Verdict, Gate: outcome.Gate,
		Rationale: strings.TrimSpace(outcome.Rationale), Expression: strings.TrimSpace(outcome.Expression), Error: outcome.Error,
	}
	for _, value := range outcome.Values {
		rule.Values = append(rule.Values, ledgerv1.RuleValue{Expression: joinLines(value.Expression), Value: value.Value})
	}
	return rule
}

// joinLines puts an expression on one line, and keeps the spaces within its string literals.
func joinLines(expression string) string {
	var lines []string
	for line := range strings.Lines(expression) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, " ")
}

// convertLookups returns the results that the rules used, and the reads for this call that failed. It leaves out stale
// results, which had no part in the decision.
func convertLookups(payload authorize.DecisionPayload) (lookups []ledgerv1.Lookup) {
	first := payload.Request.Lookups.From
	for _, e := range payload.Facts.Evidence {
		if e.Lookup == nil || e.Lookup.ByAgent {
			continue
		}
		lookup := ledgerv1.Lookup{
			Subject: e.Lookup.ID, Capability: e.Capability, Decision: e.Ref[strings.LastIndex(e.Ref, ":")+1:],
			ObservedAt: metav1.NewTime(e.ObservedAt), Result: runtime.RawExtension{Raw: e.Content},
		}
		switch {
		case e.Met && slices.Contains(payload.Decision.LookedUp, e.Lookup.ID):
			lookups = append(lookups, lookup)
		case !e.Met && first > 0 && e.Claim >= first:
			// A lookup that was refused has no ref.
			lookup.Decision, lookup.Failure = authorize.DecisionID(payload.Request.Run.ID, e.Claim), cmp.Or(e.Lookup.Code, "no_result")
			lookups = append(lookups, lookup)
		}
	}
	slices.SortFunc(lookups, func(a, b ledgerv1.Lookup) int { return strings.Compare(a.Subject, b.Subject) })
	return lookups
}

func convertEarlierCalls(payload authorize.DecisionPayload) (calls []ledgerv1.EarlierCall) {
	for _, e := range payload.Facts.Evidence {
		if e.CallOutcome != "" {
			calls = append(calls, ledgerv1.EarlierCall{
				Decision: authorize.DecisionID(payload.Request.Run.ID, e.Entry), Capability: e.Capability,
				Time: metav1.NewTime(e.ObservedAt), Outcome: string(e.CallOutcome),
			})
		}
	}
	return calls
}
