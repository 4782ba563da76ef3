package records

import (
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/replay"
)

// ReplaySample counts the decisions that replay equal, out of those that can be replayed.
// It has a time limit, so long chains make the sample smaller.
func (s *Service) ReplaySample(ctx context.Context, tenant string, decisions []string) (equal graph.Ratio, _ error) {
	const timeLimit = 10 * time.Second
	for start := time.Now(); len(decisions) > 0 && time.Since(start) < timeLimit; decisions = decisions[1:] {
		report, err := s.Replay(ctx, tenant, decisions[0])
		if err != nil {
			return equal, err
		}
		if report.Status != replay.Incomplete {
			equal.Total++
		}
		if report.Status == replay.Equal {
			equal.Count++
		}
	}
	return equal, nil
}
