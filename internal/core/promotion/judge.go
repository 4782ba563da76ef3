package promotion

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Verdict is where a gate stands. Only GatePassed lets a pin through.
type Verdict string

// The verdicts of a gate.
const (
	GatePassed       Verdict = "passed"
	GateFailed       Verdict = "failed"
	GateWaiting      Verdict = "waiting"
	GateInconclusive Verdict = "inconclusive"
)

// The names of the gates, in the order in which they are reported.
const (
	CasesGate       = "cases"
	CorrectionsGate = "corrections"
	ReplayGate      = "replay"
	ShadowGate      = "shadow"
	ScorecardGate   = "scorecard"
	SoakGate        = "soak"
	ApprovalGate    = "approval"
)

// GateVerdict is where one gate stands, and why.
type GateVerdict struct {
	Gate    string  `json:"gate"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	// Acceptable says that all that stands in the way are differences which a sign-off can accept.
	Acceptable bool `json:"acceptable,omitempty"`
}

func verdict(gate string, verdict Verdict, format string, args ...any) GateVerdict {
	return GateVerdict{Gate: gate, Verdict: verdict, Message: fmt.Sprintf(format, args...)}
}

// GateInputs are what a trial is judged in, beyond its own history.
type GateInputs struct {
	Now time.Time
	// Approvers is the ApprovalGate that the spec names, as it is now; nil if there is none.
	Approvers *spec.Gate
	// Candidate and Serving are the evaluation layers of the two packs.
	Candidate, Serving contract.EvaluationLayer
	// Recorded and Shadowed count the calls so far, for gates that have not been measured.
	Recorded, Shadowed int
	// Soaks holds the history of each soak gate's Release that exists.
	Soaks map[spec.SoakGate][]Event
}

// Judge returns where each gate stands, and the events that follow from that.
func (t *Trial) Judge(now GateInputs) ([]GateVerdict, []Event) {
	if t.Pass != nil && t.Pass.Kind == Passed {
		return t.withCorrections(t.Pass.Verdicts), nil
	}
	verdicts := t.withCorrections([]GateVerdict{t.judgeCases()})
	if sample := t.ReplaySample(); sample != nil {
		verdicts = append(verdicts, t.judgeReplay(*sample, now))
	}
	if sample := t.ShadowSample(); sample != nil {
		verdicts = append(verdicts, t.judgeShadow(*sample, now))
	}
	verdicts = append(verdicts, t.judgeScorecard(now)...)
	for _, gate := range t.Soaks() {
		verdicts = append(verdicts, t.judgeSoak(gate, now))
	}
	if t.Pass != nil {
		return verdicts, nil
	}
	verdicts, events := t.judgeSignOff(verdicts, now)
	if Blocking(verdicts) == nil {
		pass := t.pass(now.Approvers)
		pass.Verdicts = verdicts
		events = append(events, pass)
	}
	return verdicts, events
}

// Blocking returns the gate most in the way: one that has failed, else any that has not passed.
func Blocking(verdicts []GateVerdict) *GateVerdict {
	i := slices.IndexFunc(verdicts, func(v GateVerdict) bool { return v.Verdict == GateFailed && !v.Acceptable })
	if i < 0 {
		i = slices.IndexFunc(verdicts, func(v GateVerdict) bool { return v.Verdict != GatePassed })
	}
	if i < 0 {
		return nil
	}
	return &verdicts[i]
}

// mayAccept reports whether a sign-off can accept a difference. One that the
// gates in force object to needs the approvers in force, or a change could
// bring its own.
func (t *Trial) mayAccept(objects func(spec.Gates) bool) bool {
	var someoneSigns bool
	for _, predecessor := range t.Predecessors {
		if predecessor.Rules.Approvers != nil {
			someoneSigns = true
		} else if objects(predecessor.Rules.Gates) {
			return false
		}
	}
	switch {
	case t.InForce == nil:
		return someoneSigns
	case t.InForce.Gates.Disabled:
		return someoneSigns || t.Gates.Approval != ""
	}
	return t.InForce.Approvers != nil || (!objects(t.InForce.Gates) && (someoneSigns || (t.Gates.Approval != "" && !t.Gates.Disabled)))
}

func (t *Trial) judgeCases() GateVerdict {
	found := t.Findings.Cases
	switch {
	case found == nil:
		return verdict(CasesGate, GateWaiting, "the cases have not run yet")
	case len(found.Own) > 0:
		return verdict(CasesGate, GateFailed, "%s", describeCases(found.Own, Name(t.Pin)))
	case len(found.Serving) > 0:
		baseline, _ := t.Baseline()
		failed := verdict(CasesGate, GateFailed, "%s", describeCases(found.Serving, Name(baseline)))
		failed.Acceptable = t.mayAccept(func(spec.Gates) bool { return true })
		return failed
	}
	return verdict(CasesGate, GatePassed, "%d of %d pass", found.Run, found.Run)
}

func describeCases(failed []replay.CaseResult, pack string) string {
	text := fmt.Sprintf("the case %q of %s fails: %s", failed[0].Name, pack, failed[0].Failures[0])
	if len(failed) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(failed)-1)
	}
	return text
}

func (t *Trial) judgeReplay(sample Sample, now GateInputs) GateVerdict {
	switch {
	case t.Findings.Replay != nil:
		return t.judgeComparison(ReplayGate, *t.Findings.Replay, func(gates spec.Gates) *spec.Tolerance { return &gates.Replay.Tolerance })
	case now.Recorded < sample.MinCalls:
		return verdict(ReplayGate, GateInconclusive, "%d calls are recorded, and minCalls is %d", now.Recorded, sample.MinCalls)
	}
	return verdict(ReplayGate, GateWaiting, "recorded calls are being decided again")
}

func (t *Trial) judgeShadow(sample Sample, now GateInputs) GateVerdict {
	if t.Findings.Shadow == nil {
		return verdict(ShadowGate, GateWaiting, "watching live calls until at least %s; %d seen, %d needed",
			sample.NotBefore.Format(time.RFC3339), now.Shadowed, sample.MinCalls)
	}
	return t.judgeComparison(ShadowGate, *t.Findings.Shadow, func(gates spec.Gates) *spec.Tolerance {
		if gates.Shadow == nil {
			return nil
		}
		return &gates.Shadow.Tolerance
	})
}

func (t *Trial) judgeComparison(gate string, found replay.Comparison, of func(spec.Gates) *spec.Tolerance) GateVerdict {
	result := verdict(gate, GatePassed, "%s", found.Summary())
	for _, gates := range t.comparingSets() {
		if next, kind := Tolerate(of(gates), found); next != GatePassed && result.Verdict != GateFailed {
			result.Verdict, result.Message = next, found.Summary()+example(found, kind)
		}
	}
	if result.Verdict != GatePassed {
		result.Acceptable = t.mayAccept(func(gates spec.Gates) bool {
			verdict, _ := Tolerate(of(gates), found)
			return verdict != GatePassed
		})
	}
	return result
}

// Tolerate judges a comparison, and returns the kind of change that there is too much of.
func Tolerate(tolerance *spec.Tolerance, found replay.Comparison) (Verdict, replay.ChangeKind) {
	switch {
	case tolerance == nil:
	case found.Loosened > int(tolerance.MaxLoosened):
		return GateFailed, replay.Loosened
	case tolerance.MaxTightened != nil && found.Tightened > int(*tolerance.MaxTightened):
		return GateFailed, replay.Tightened
	case found.Missing > int(tolerance.MaxMissing):
		return GateInconclusive, replay.Missing
	}
	return GatePassed, ""
}

func example(found replay.Comparison, kind replay.ChangeKind) string {
	i := slices.IndexFunc(found.Examples, func(change replay.Change) bool { return change.Kind == kind })
	if i < 0 {
		return ""
	}
	return "; " + strings.TrimSuffix(found.Examples[i].String(), ".")
}

func (t *Trial) judgeSoak(gate spec.SoakGate, now GateInputs) GateVerdict {
	other := strings.TrimPrefix(gate.Namespace+"/"+gate.Release, "/")
	served, since, withdrawn := soaked(now.Soaks[gate], t.Pin.Pack)
	switch need := gate.Duration.Or(0); {
	case withdrawn:
		return verdict(SoakGate, GateFailed, "%s was withdrawn in %s", Name(t.Pin), other)
	case served >= need || (!since.IsZero() && now.Now.Sub(since) >= need):
		return verdict(SoakGate, GatePassed, "%s has served for %s in %s", Name(t.Pin), gate.Duration, other)
	case !since.IsZero():
		return verdict(SoakGate, GateWaiting, "%s will have served for %s in %s at %s",
			Name(t.Pin), gate.Duration, other, since.Add(need).Format(time.RFC3339))
	}
	return verdict(SoakGate, GateWaiting, "%s, with this digest, does not serve in %s", Name(t.Pin), other)
}

// soaked returns the longest finished stretch for which a pack served, and when any stretch that goes on began.
func soaked(history []Event, pack spec.Ref) (longest time.Duration, since time.Time, withdrawn bool) {
	for i, event := range history {
		if event.Kind != Served && event.Kind != Withdrawn && event.Kind != Reinstated {
			continue
		}
		switch serving := Serving(history[:i+1]); {
		case serving != nil && serving.Pin.Pack == pack:
			if since.IsZero() {
				since = event.Time
			}
		case !since.IsZero():
			longest, since = max(longest, event.Time.Sub(since)), time.Time{}
		}
	}
	last := latest(history, func(e Event) bool { return e.Kind == Served && e.Pin.Pack == pack })
	return longest, since, since.IsZero() && last != nil && Withdrawal(history, last.Digest) != nil
}
