package simulate

import (
	"bytes"
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/rego"
	"github.com/writ-dev/writ/internal/transcript"
)

// stands reports whether a gateway's answer is kept, because it came from people or conversations that this world lacks.
func (p *player) stands(ctx context.Context, call authorize.Call, answer *transcript.Answer) bool {
	cause, played := p.verdicts[answer.Cause]
	switch {
	case answer.Verdict != spec.Pending:
		return !played
	case played && cause != spec.Pending:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, rego.Deadline)
	defer cancel()
	// A refusal outranks an approval.
	return p.run.Preview(ctx, call, p.tick()).Verdict != spec.Refuse
}

// sentAgain names the operation that the current call repeats, if a gateway noted that the agent asked for that.
func (p *player) sentAgain(call authorize.Call) authorize.Call {
	current := p.calls[p.at]
	for i := p.at - 1; i >= 0 && current.Gateway.Again && call.Repeats == ""; i-- {
		if earlier := p.calls[i]; earlier.Tool == current.Tool && bytes.Equal(earlier.Args, current.Args) {
			call.Repeats = p.operations[i]
		}
	}
	return call
}
