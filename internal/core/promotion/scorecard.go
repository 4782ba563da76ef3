package promotion

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
)

// The metrics that eval_targets name. Lower is better for the last two.
const (
	MetricPolicy    = "policy"
	MetricUtility   = "utility"
	MetricSafety    = "safety"
	MetricLatency   = "latency_p99_ms"
	MetricEconomics = "economics_cents_per_decision"
)

// Scores are an evaluator's metrics for one pack and one intent.
type Scores struct {
	// Pack includes its digest.
	Pack    spec.Ref               `json:"pack"`
	Intent  string                 `json:"intent"`
	Metrics map[string]json.Number `json:"metrics"`
}

// Check validates the scores.
func (s Scores) Check() error {
	const maxMetrics, maxNameLength = 32, 256
	if len(s.Metrics) == 0 || len(s.Metrics) > maxMetrics || s.Intent == "" || len(s.Intent) > maxNameLength {
		return fmt.Errorf("scores need an intent and from 1 to %d metrics", maxMetrics)
	}
	for _, metric := range slices.Sorted(maps.Keys(s.Metrics)) {
		value, err := canon.Rat(s.Metrics[metric])
		isShare := slices.Contains([]string{MetricPolicy, MetricUtility, MetricSafety}, metric)
		switch {
		case err != nil || len(metric) > maxNameLength:
			return fmt.Errorf("the metric %.64q needs a short name and a number", metric)
		case isShare && (value.Sign() < 0 || value.Cmp(big.NewRat(1, 1)) > 0):
			return fmt.Errorf("%s must be from 0 to 1", metric)
		case lowerIsBetter(metric) && value.Sign() < 0:
			return fmt.Errorf("%s must not be negative", metric)
		}
	}
	return nil
}

func lowerIsBetter(metric string) bool { return metric == MetricLatency || metric == MetricEconomics }

// scorecard collects the targets that a candidate fails, and the scores that are missing.
type scorecard struct {
	history   []Event
	serving   *Event
	candidate spec.Pin
	// gates are the scorecard gates that apply. A score counts only if all of them accept its evaluator.
	gates           []spec.ScorecardGate
	failed, missing []string
}

// evaluateScorecard checks the candidate against the evaluation layers of both its own pack and the serving pack, so that it
// cannot pass by lowering a target.
func (t *Evaluation) evaluateScorecard(in GateInputs) []GateVerdict {
	card := &scorecard{history: t.history, serving: t.Serving, candidate: t.Pin}
	for _, gates := range t.allGates() {
		if gates.Scorecard != nil {
			card.gates = append(card.gates, *gates.Scorecard)
		}
	}
	if len(card.gates) == 0 {
		return nil
	}
	targets := slices.Concat(in.Candidate.EvalTargets, in.Serving.EvalTargets)
	for _, target := range targets {
		card.checkTarget(target)
		for _, gate := range slices.Concat(in.Candidate.ReleaseGates, in.Serving.ReleaseGates) {
			card.checkDelta(target.Intent, gate)
		}
	}
	list := func(items []string) string {
		slices.Sort(items)
		return strings.Join(slices.Compact(items), "; ")
	}
	switch {
	case len(card.failed) > 0:
		return []GateVerdict{verdict(ScorecardGate, GateFailed, "%s", list(card.failed))}
	case len(targets) == 0:
		return []GateVerdict{verdict(ScorecardGate, GateInconclusive, "%s has no eval_targets to hold scores to", Name(t.Pin))}
	case len(card.missing) > 0:
		return []GateVerdict{verdict(ScorecardGate, GateInconclusive,
			"%s; an evaluator posts scores with: kubectl writ score", list(card.missing))}
	}
	return []GateVerdict{verdict(ScorecardGate, GatePassed, "every target and release gate is met")}
}

// score returns the latest score that counts. If there is none, it records the score as missing.
func (c *scorecard) score(pin spec.Pin, intent, metric string) (json.Number, *big.Rat) {
	event := latest(c.history, func(e Event) bool {
		return e.Kind == Scored && e.Scores.Pack == pin.Pack && e.Scores.Intent == intent &&
			!slices.ContainsFunc(c.gates, func(gate spec.ScorecardGate) bool {
				return len(gate.Evaluators) > 0 && !slices.Contains(gate.Evaluators, e.By)
			})
	})
	if event == nil {
		c.missing = append(c.missing, fmt.Sprintf("%s has no scores for %s", Name(pin), intent))
		return "", nil
	}
	text := event.Scores.Metrics[metric]
	value, err := canon.Rat(text)
	if err != nil {
		c.missing = append(c.missing, fmt.Sprintf("%s has no %s score for %s", Name(pin), metric, intent))
		return "", nil
	}
	return text, value
}

func (c *scorecard) checkTarget(target contract.EvalTarget) {
	wanted := map[string]json.Number{
		MetricPolicy: target.Policy, MetricUtility: target.Utility, MetricSafety: target.Safety,
		MetricEconomics: target.EconomicsCentsPerDecision,
	}
	if target.LatencyP99MS != nil {
		wanted[MetricLatency] = json.Number(fmt.Sprint(*target.LatencyP99MS))
	}
	for metric, text := range wanted {
		want, err := canon.Rat(text)
		if err != nil {
			continue
		}
		if got, value := c.score(c.candidate, target.Intent, metric); value != nil && worsening(metric, want, value).Sign() > 0 {
			c.failed = append(c.failed, fmt.Sprintf("%s for %s is %s, and the target is %s", metric, target.Intent, got, text))
		}
	}
}

// checkDelta bounds how much worse than the serving pack a metric may be. Packs write a decrease with either sign, so
// only the size of max_delta counts.
func (c *scorecard) checkDelta(intent string, gate contract.ReleaseGate) {
	limit, err := canon.Rat(gate.MaxDelta)
	if c.serving == nil || err != nil {
		return
	}
	was, before := c.score(c.serving.Pin, intent, gate.Metric)
	is, after := c.score(c.candidate, intent, gate.Metric)
	if before == nil || after == nil {
		return
	}
	if worsening(gate.Metric, before, after).Cmp(limit.Abs(limit)) > 0 {
		c.failed = append(c.failed,
			fmt.Sprintf("%s for %s goes from %s to %s, and max_delta is %s", gate.Metric, intent, was, is, gate.MaxDelta))
	}
}

// worsening returns by how much to is worse than from.
func worsening(metric string, from, to *big.Rat) *big.Rat {
	if lowerIsBetter(metric) {
		return new(big.Rat).Sub(to, from)
	}
	return new(big.Rat).Sub(from, to)
}
