package promotion

import "strings"

// Explain says in one line which gates a pin has not passed, and why.
func Explain(verdicts []GateVerdict) string {
	var parts []string
	for _, gate := range verdicts {
		if gate.Verdict != GatePassed {
			parts = append(parts, gate.Gate+" "+string(gate.Verdict)+" ("+strings.TrimSuffix(gate.Message, ".")+")")
		}
	}
	return strings.Join(parts, "; ")
}

// Withdrawal says who made a Withdrawn event, and why.
func (e Event) Withdrawal() string {
	if e.Reason == "" {
		return "withdrawn by " + e.By
	}
	return "withdrawn by " + e.By + " (" + e.Reason + ")"
}
