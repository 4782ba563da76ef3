package promotion

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Correction records that a decision was wrong. It refers to the run's payloads, and does not copy them.
type Correction struct {
	// Proposal is the name of the proposal that tracks this correction.
	Proposal   string    `json:"proposal"`
	Decision   string    `json:"decision"`
	Run        string    `json:"run"`
	Capability string    `json:"capability"`
	DecidedAt  time.Time `json:"decided_at"`
	// DecidedBy is the pack that made the decision, as id@version.
	DecidedBy string `json:"decided_by"`
	// Was is the recorded verdict, Got is the serving pin's answer to the case, and Want is the correct answer.
	Was  spec.Verdict  `json:"was"`
	Got  replay.Answer `json:"got"`
	Want replay.Answer `json:"want"`
}

// Loosens reports whether the correction asks for a more permissive verdict.
func (c Correction) Loosens() bool {
	return slices.Index(replay.Verdicts(), c.Want.Verdict) < slices.Index(replay.Verdicts(), c.Got.Verdict)
}

// Check is the result of running one proposal's case under one pin.
type Check struct {
	Proposal string `json:"proposal"`
	// Passed is never set for a case that could not be run.
	Passed  bool   `json:"passed,omitempty"`
	Message string `json:"message"`
}

// Corrections returns the corrections that have not been dismissed, oldest first.
func Corrections(history []Event) []Correction {
	var live []Correction
	for _, event := range history {
		switch event.Kind {
		case Corrected:
			live = append(live, *event.Correction)
		case Dismissed:
			live = slices.DeleteFunc(live, func(c Correction) bool { return c.Proposal == event.Correction.Proposal })
		}
	}
	return live
}

// MayLoosen returns the decisions that a candidate may loosen, because a correction asks for that.
func MayLoosen(history []Event) map[string]bool {
	allowed := map[string]bool{}
	for _, correction := range Corrections(history) {
		allowed[correction.Decision] = correction.Loosens()
	}
	return allowed
}

// checksOf returns a pin's checks by proposal.
func checksOf(history []Event, digest string) map[string]Check {
	checks := map[string]Check{}
	for _, event := range history {
		if event.Kind == Checked && event.Digest == digest {
			for _, check := range event.Checks {
				checks[check.Proposal] = check
			}
		}
	}
	return checks
}

// Unchecked returns the corrections whose cases have not been run under a pin.
func Unchecked(history []Event, digest string) []Correction {
	checks := checksOf(history, digest)
	return slices.DeleteFunc(Corrections(history), func(c Correction) bool { return checks[c.Proposal].Proposal != "" })
}

// passIsValid reports whether the Passed or Overridden event at an index is still valid. Either becomes invalid when the pin
// has not passed the case of a later correction. A pass also does when a correction that allowed a looser verdict is
// dismissed.
func passIsValid(history []Event, index int) bool {
	pass, then, now := history[index], Corrections(history[:index]), Corrections(history)
	isIn := func(list []Correction, c Correction) bool {
		return slices.ContainsFunc(list, func(other Correction) bool { return other.Proposal == c.Proposal })
	}
	if pass.Kind == Passed && slices.ContainsFunc(then, func(c Correction) bool { return c.Loosens() && !isIn(now, c) }) {
		return false
	}
	checks := checksOf(history, pass.Digest)
	return !slices.ContainsFunc(now, func(c Correction) bool { return !checks[c.Proposal].Passed && !isIn(then, c) })
}

// withCorrections inserts the corrections gate after the cases gate, if the Release has any corrections.
func (t *Evaluation) withCorrections(verdicts []GateVerdict) []GateVerdict {
	verdicts = slices.DeleteFunc(slices.Clone(verdicts), func(v GateVerdict) bool { return v.Gate == CorrectionsGate })
	live, checks := Corrections(t.history), checksOf(t.history, t.Digest)
	if len(live) == 0 {
		return verdicts
	}
	var failed, waiting []string
	for _, correction := range live {
		if check, made := checks[correction.Proposal]; !made {
			waiting = append(waiting, correction.Proposal)
		} else if !check.Passed {
			failed = append(failed, fmt.Sprintf("the proposal %s is not met: %s", check.Proposal, check.Message))
		}
	}
	result := verdict(CorrectionsGate, GatePassed, "%d of %d proposals are met", len(live), len(live))
	if len(failed) > 0 {
		result = verdict(CorrectionsGate, GateFailed, "%s", firstFew(failed, "; "))
	} else if len(waiting) > 0 {
		result = verdict(CorrectionsGate, GateWaiting, "it has not been tried on %s yet", firstFew(waiting, ", "))
	}
	return slices.Insert(verdicts, min(1, len(verdicts)), result)
}

func firstFew(parts []string, separator string) string {
	const few = 3
	if len(parts) <= few {
		return strings.Join(parts, separator)
	}
	return fmt.Sprintf("%s (and %d more)", strings.Join(parts[:few], separator), len(parts)-few)
}
