package quota

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/inflight"
)

// Fits reports whether one request may hold a text and what is decoded from it.
// The later copies of the text are made after the decoded values are freed.
func (l *Limiter) Fits(text, decoded int64) bool {
	return max(text*inflight.TextCost, text*inflight.TextCost/2+decoded) <= l.memory.MaxRequest()
}

// ReserveResult takes the memory to examine a result. One that could never fit loses its body, so its call still settles.
func (l *Limiter) ReserveResult(ctx context.Context, tool *pack.Pinned, result *spec.Result, resolved bool) error {
	cost := authorize.ResultCost(tool, result.Value, resolved)
	if !l.Fits(int64(result.Size()), cost) {
		*result = authorize.Oversized(*result)
		return nil
	}
	return inflight.From(ctx).TryGrow(cost)
}

// ReserveEvidence takes the memory to decide on evidence.
func (l *Limiter) ReserveEvidence(ctx context.Context, p *pack.Pack, evidence []authorize.Evidence) error {
	cost := authorize.EvidenceCost(p, evidence)
	if !l.Fits(0, cost) {
		return evidenceTooLarge()
	}
	return inflight.From(ctx).TryGrow(cost)
}

// LimitEvidence wraps a loader of payloads, so that it fails once their results are more than one request may hold.
func (l *Limiter) LimitEvidence(payload func(int64, any) error) func(int64, any) error {
	var loaded int64
	return func(seq int64, into any) error {
		if err := payload(seq, into); err != nil {
			return err
		}
		switch content := into.(type) {
		case *authorize.SettlementPayload:
			loaded += int64(len(content.Result.Value))
		case *authorize.ClaimedArguments:
			loaded += int64(len(content.Request.Call.Args))
		}
		if !l.Fits(loaded, 0) {
			return evidenceTooLarge()
		}
		return nil
	}
}

func evidenceTooLarge() error {
	return model.Errorf(model.TooLarge, CodeEvidenceTooLarge,
		"The results that this request rests on are together too large for the manager's memory limit.").
		WithFix("Read the evidence again in a new run, and ask for less of it.")
}
