package releases

import (
	"context"
	"net/http"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
)

// Preview is how a candidate would fare against the serving pin, if it were proposed now.
type Preview struct {
	Serving *pack.Pin
	// Findings has the cases and the replay.
	Findings promotion.Findings
}

// Preview runs the cases and the replay of a candidate that need not have been
// applied, over the calls that gate selects. It stores nothing.
func (s *Service) Preview(ctx context.Context, key Key, candidate *pack.Pin, gate spec.ReplayGate) (Preview, error) {
	history, err := s.History(ctx, key)
	if err != nil {
		return Preview{}, err
	}
	event := promotion.Serving(history)
	if event == nil {
		return Preview{}, refuse(http.StatusConflict, "Release %s serves nothing yet, so there is nothing to compare with.", key.Name)
	}
	serving, err := s.ledger.Pin(ctx, key.Tenant, event.Digest)
	if err != nil {
		return Preview{}, err
	}
	now, err := s.ledger.Now(ctx)
	if err != nil {
		return Preview{}, err
	}
	comparison, err := s.compare(ctx, key, serving, candidate, promotion.ReplaySample(gate, now))
	return Preview{Serving: serving, Findings: promotion.Findings{Cases: promotion.RunCases(ctx, serving, candidate), Replay: &comparison}}, err
}
